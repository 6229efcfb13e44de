"""Settings that trainers write to their event files as text."""

import itertools
import json
import shutil

import pytest

from tests.readers.answers import CORPUS
from tests.readers.format_writers import append
from tests.readers.sources import read
from tests.support import tuiwatch
from tests.trackers.test_one_training import A, events, record
from tuiwatch.readers.files import FileSource
from tuiwatch.state.comparison import compare
from tuiwatch.views.compare import as_text
from tuiwatch.views.dashboard.parts.ranking import Ranking
from tuiwatch.views.dashboard.table import Sorting
from tuiwatch.views.ranking import group_label, group_name

pytestmark = pytest.mark.anyio

TABLE = "|param|value|\n|-|-|\n|env_id|CartPole-v1|\n|lr|2.5e-05|\n|cuda|True|\n|kl|None|"


def training(folder, tag, text):
    text_record = record(0, tag=f"{tag}/text_summary", tensor={"strings": [text.encode()]})
    append(folder / "events.out.tfevents.1.box", text_record)
    events(folder, "loss", A)


async def test_a_transformers_folder_has_its_arguments_and_its_models_config(tmp_path):
    shutil.copytree(CORPUS / "hf-trainer-tqdm/out", tmp_path / "out")
    [run] = (await read(FileSource([tmp_path]))).runs.values()
    assert (run.settings["learning_rate"], run.settings["seed"]) == (0.005, 42)
    assert run.settings["add_cross_attention"] is False


async def test_an_argument_wins_over_the_models_setting_of_that_name(tmp_path):
    training(tmp_path, "args", '{"use_cache": false}')
    training(tmp_path, "model_config", '{"use_cache": true, "depth": 2}')
    [run] = (await read(FileSource([tmp_path]))).runs.values()
    assert run.config == {"use_cache": False, "depth": 2}


async def test_cleanrls_table_is_a_config(tmp_path):
    training(tmp_path, "hyperparameters", TABLE)
    [run] = (await read(FileSource([tmp_path]))).runs.values()
    assert run.config == {"env_id": "CartPole-v1", "lr": 2.5e-5, "cuda": True, "kl": None}


def test_compare_shows_the_arguments_that_differ_and_no_secret(tmp_path):
    for lr in 1, 2:
        arguments = {"learning_rate": lr, "seed": 0, "hub_token": f"hf_secret{lr}"}
        training(tmp_path / f"lr{lr}", "args", json.dumps(arguments))
    printed = tuiwatch("compare", tmp_path, "--format", "json").stdout
    assert (json.loads(printed)["differing"], "secret" in printed) == (["learning_rate"], False)


@pytest.mark.parametrize(
    "text",
    ["Namespace(lr=1)", "[1]", '{"a": "\\ud800"}', '{"a":' * 600 + "1" + "}" * 600],
    ids=["not JSON", "a list", "half a character", "very deep"],
)
def test_another_text_under_such_a_tag_costs_no_curve(tmp_path, text):
    training(tmp_path, "args", text)
    training(tmp_path, "hyperparameters", text)
    [run] = json.loads(tuiwatch("status", tmp_path, "--json").stdout)["runs"]
    assert run["metrics"]["loss"]["count"] == 2 * len(A)


async def test_a_new_run_with_such_settings_is_no_part_of_the_one_above_it(tmp_path):
    events(tmp_path, "loss", A)
    text_record = record(0, tag="args/text_summary", tensor={"strings": [b'{"lr": 1}']})
    append(tmp_path / "next/events.out.tfevents.1.box", text_record)
    events(tmp_path / "next", "loss", A[:1])
    assert len((await read(FileSource([tmp_path]))).runs) == 2


@pytest.fixture
def seeds(tmp_path):
    """Runs with long names, as CleanRL gives them, and more settings than fit beside those."""
    for lr, seed in itertools.product((0.001, 0.003), (1, 2)):
        folder = tmp_path / f"runs/CartPole-v1__ppo__{seed}__1798804{lr * 1000:.0f}46"
        training(
            folder, "args", json.dumps({"seed": seed, "learning_rate": lr, "out": folder.name})
        )
    return tmp_path


async def test_a_narrow_ranking_keeps_what_the_runs_tried(seeds):
    state = await read(FileSource([seeds]))
    comparison = compare(state, list(state.runs.values()), over="seed")
    lines = as_text(state, comparison, now=0, width=80).splitlines()
    headings = [line.split() for line in lines if line.startswith("#")]
    assert [("learning_rate" in each, "out" in each) for each in headings] == [(True, False)] * 2
    assert [(group_name(state, g), group_label(state, g)) for g in comparison.groups] == [
        ("runs/CartPole-v1__ppo__…", "learning_rate=1e-3"),
        ("runs/CartPole-v1__ppo__…", "learning_rate=3e-3"),
    ]


async def test_a_narrow_compare_screen_keeps_what_the_runs_tried(seeds):
    state = await read(FileSource([seeds]))
    ranking = Ranking(state, compare(state, list(state.runs.values())), now=0)
    assert "config.learning_rate" in [column.key for column in ranking.table(Sorting(), 70).columns]


@pytest.mark.parametrize("opened", ["", "out", "out/trainer_state.json"])
async def test_a_transformers_run_is_labelled_with_its_folder(tmp_path, opened):
    shutil.copytree(CORPUS / "hf-trainer-tqdm/out", tmp_path / "out")
    state = await read(FileSource([tmp_path / opened]))
    assert list(map(state.label, state.runs.values())) == ["out"]


def test_diff_leads_with_the_headline_and_gives_no_best_of_one_point(tmp_path):
    for name, shift in ("a", 0), ("b", 1):
        events(tmp_path / name, "loss", [(step, loss + shift) for step, loss in A])
        events(tmp_path / name, "val_loss", [(step, loss + shift) for step, loss in A])
        events(tmp_path / name, "test_loss", [(2, 1 + shift)])
    lines = tuiwatch("diff", tmp_path / "a", tmp_path / "b").stdout.splitlines()
    rows = [line.split()[:2] for line in lines if "→" in line]
    assert (rows[0], ["best", "test_loss"] in rows) == (["best", "val_loss"], False)
    assert ["last", "test_loss"] in rows
