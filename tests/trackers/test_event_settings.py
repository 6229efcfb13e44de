"""Settings that trainers write to their event files as text."""

import json
import shutil

import pytest

from tests.readers.answers import CORPUS
from tests.readers.format_writers import append
from tests.readers.sources import read
from tests.support import tuiwatch
from tests.trackers.test_one_training import A, events, record
from tuiwatch.readers.files import FileSource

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
    assert run.settings["model_config.add_cross_attention"] is False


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
