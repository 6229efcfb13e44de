"""Real frameworks under `tuiwatch run`, checked against their own records."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.support import journal, status, tuiwatch, wait_for
from tests.terminal import Terminal
from tuiwatch.jobs.stored import require_run
from tuiwatch.views.dashboard.faults import FAILED

pytestmark = pytest.mark.frameworks


@pytest.fixture
def train(tmp_path):
    def train(framework, record, *arguments):
        script = Path(__file__).parent / f"scripts/with_{framework}.py"
        env = os.environ | {
            "KERAS_BACKEND": "torch",
            "KERAS_HOME": str(tmp_path),
            "HF_HUB_OFFLINE": "1",
        }
        job = [sys.executable, script, *arguments]
        done = tuiwatch("run", "--name", framework, *job, cwd=tmp_path, env=env)
        assert done.returncode == 0, done.stdout
        run = journal(require_run(framework).id)
        assert (run.step, run.total_steps, run.alerts) == (12, 12, {})
        return run, status(tmp_path / record)["runs"][0]["metrics"], done.stderr

    return train


def test_an_unmodified_transformers_script(train):
    run, theirs, _ = train("transformers", "out/trainer_state.json")
    assert list(run.series["loss"].steps) == [2, 4, 6, 8, 10, 12]
    assert run.series["loss"].last == pytest.approx(theirs["loss"]["last"], rel=1e-3)
    assert list(run.series["eval_loss"].steps) == [6, 12]


def test_the_transformers_callback_adds_what_the_text_lacks(train):
    run, theirs, lines = train("transformers", "out/trainer_state.json", "callback")
    assert (run.series["loss"].count, run.series["loss"].last) == (6, theirs["loss"]["last"])
    assert list(run.series["eval_loss"].steps) == [6, 12, 12]
    assert run.config["learning_rate"] == 5e-5
    assert ("evaluating 5/5" in lines, "finalizing (evaluation 5/5)" in lines) == (True, True)


def test_an_unmodified_lightning_script(train):
    run, theirs, _ = train("lightning", "out")
    for name in "train_loss", "val_loss":
        assert run.series[name].last == pytest.approx(theirs[name]["last"], abs=1e-3)


def test_the_lightning_callback_logs_exact_values(train):
    run, theirs, lines = train("lightning", "out", "callback")
    assert list(run.series["train_loss"].steps) == [2, 4, 6, 8, 10, 12]
    assert list(run.series["val_loss"].steps) == [6, 12]
    assert [run.series[n].last for n in theirs] == pytest.approx(
        [m["last"] for m in theirs.values()]
    )
    assert (run.config, "evaluating 5/5" in lines) == ({"lr": 0.05}, True)


def test_an_unmodified_keras_script(train):
    run, theirs, _ = train("keras", "log.csv")
    assert run.series["val_loss"].count == 2
    assert [run.series[n].last for n in theirs] == pytest.approx(
        [m["last"] for m in theirs.values()], abs=1e-4
    )


def test_finished_runs_of_all_three_are_opened_overlaid_and_browsed(train):
    headlines = {"keras": "val_loss", "lightning": "val_loss", "transformers": "eval_loss"}
    records = {
        "transformers": "out/trainer_state.json",
        "lightning": "out/lightning_logs",
        "keras": "log.csv",
    }
    values = {}
    for name, record in records.items():
        run, theirs, _ = train(name, record)
        values[name] = run.series[headlines[name]].last
        assert values[name] == pytest.approx(theirs[headlines[name]]["last"], abs=1e-3)
    assert {run["name"]: run["headline"] for run in status()["runs"]} == headlines
    for size in (80, 24), (150, 44), (200, 60):
        with Terminal(size=size) as terminal:
            terminal.shows(*headlines)
            for name, metric in headlines.items():
                row = rf"{name} .* 12/12 .* {metric} +{values[name]:.4f} .*done"
                wait_for(lambda row=row: re.search(row, terminal.text))
            for name, metric in headlines.items():
                terminal.shows(f"▌  {name}")
                browse(terminal, f"{metric} {values[name]:.4f}")
                terminal.press("j")
            terminal.press(" k k ")
            terminal.shows("● transformers", "◆ lightning", "▲ keras")
            browse(terminal, "◆ lightning")
            for key, text in (
                ("d", "cpu"),
                ("a", "Nothing is wrong"),
                ("?", "Show this screen's keys"),
            ):
                terminal.press(key)
                terminal.shows(text, "esc back")
                terminal.press(key)
                terminal.shows("headline")
            terminal.press("q")
            assert (terminal.exit_code(), FAILED.encode() in terminal.raw) == (0, False)


def browse(terminal, on_the_charts):
    """Open the selected run, go through its charts and tabs, and come back."""
    steps = [
        ("\r", [on_the_charts, "Details"]),
        ("lt+", ["log scale", "zoom x2"]),
        ("lt0" + "j" * 12, ["Details"]),
        ("\t", ["exited with code 0"]),
        ("\t", ["following"]),
        ("\x7f", ["headline"]),
    ]
    for keys, texts in steps:
        terminal.press(keys)
        assert FAILED not in terminal.shows(*texts)
