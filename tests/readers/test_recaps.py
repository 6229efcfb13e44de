"""What is printed again, or out of turn, when a job ends. The lines are model-written."""

import json
import pprint

import pytest

from tests.readers.answers import meanings, points, read_console
from tests.readers.test_behaviour import LOSS, OTHER, A, B, curve, read, text_of
from tuiwatch.readers.console import history

BY_ROUND = {at: {"train_loss": f"{loss:.4e}"} for at, loss in enumerate(LOSS, 1)}


def test_a_history_by_round_adds_no_points_to_the_curves_that_it_repeats():
    text = text_of("[ROUND {i}/12]\nResult: {{'train_loss': {a}}}") + pprint.pformat(BY_ROUND)
    run = read(text)
    assert (points(run), run.all_attempts) == ({"train_loss": A}, 1)
    assert read_console(*text) == read_console(text)


def test_a_history_by_round_is_the_curve_if_nothing_else_printed_it():
    assert list(read(pprint.pformat(BY_ROUND)).series["train_loss"].values) == LOSS


def dumped(key):
    records = ({"epoch": at, key: loss} for at, loss in enumerate(LOSS, 1))
    return "".join(json.dumps(record, indent=4) + "\n" for record in records)


def test_a_dump_of_the_epochs_results_begins_no_attempt():
    run = read(text_of("epoch {i} loss {a}") + dumped("top1"))
    assert (points(run)["loss"], run.step, run.all_attempts) == (A, 12, 1)


def test_a_run_that_prints_only_such_dumps_has_its_epochs_and_attempts():
    run = read(dumped("loss") * 2)
    assert (points(run), run.all_attempts) == ({"loss": A + A}, 2)


@pytest.mark.parametrize("kept_lines", [5, history.MAX_LINES])
def test_a_summary_that_overtakes_buffered_lines_begins_no_attempt(monkeypatch, kept_lines):
    monkeypatch.setattr(history, "MAX_LINES", kept_lines)
    lines = text_of("iter {i}: loss {a}").splitlines(keepends=True)
    lines.insert(8, "wandb: Run summary:\nwandb:    iter 12\n")
    run = read("".join(lines))
    assert (points(run), run.all_attempts) == ({"loss": A}, 1)


def test_a_bar_that_is_drawn_only_at_the_end_does_not_take_the_step_back():
    text = text_of("Epoch {j}, global step {i}00: val_loss {a}")
    run = read(text + "Epoch 11/11 ━━━━━━━━━━ 100/-- 0:00:00 59.04it/s train_loss: 0.62\n")
    assert points(run) == {
        "val_loss": curve(LOSS, range(100, 1201, 100)),
        "train_loss": [(1200, 0.62)],
    }


def test_explain_says_that_a_dumps_epoch_is_not_the_trainings():
    text = text_of("epoch {i} loss {a}") + dumped("top1")
    assert meanings(text, '"epoch"') == ["a counter that is not the training's"]


def test_a_dump_that_has_the_only_values_is_not_passed_over():
    run = read(text_of("Epoch {i}/12") + dumped("loss"))
    assert points(run)["loss"] == A


TRAINING = text_of("epoch {i} loss {a} val_loss {b}")
RECORDS = [
    {"epoch": at, "loss": a + 0.001, "val_loss": b - 0.001}
    for at, a, b in zip(range(1, 13), LOSS, OTHER, strict=True)
]
RECAPS = {
    "a record to a line": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "records on one line": f"{RECORDS}\n",
    "a table": "epoch    loss  val_loss\n" + text_of("{i:5}  {a:.4f}    {b:.1f}"),
    "a list for each name": f"{ {'loss': LOSS, 'val_loss': OTHER} }\n",
}


@pytest.mark.parametrize("kept_lines", [5, history.MAX_LINES])
@pytest.mark.parametrize("recap", RECAPS.values(), ids=RECAPS)
def test_a_history_that_is_printed_again_adds_nothing(monkeypatch, kept_lines, recap):
    monkeypatch.setattr(history, "MAX_LINES", kept_lines)
    run = read(TRAINING + recap)
    assert (points(run), run.step, run.all_attempts) == ({"loss": A, "val_loss": B}, 12, 1)
    assert read_console(*TRAINING + recap) == read_console(TRAINING + recap)


def test_each_fold_may_have_its_recap():
    run = read((TRAINING + RECAPS["a table"]) * 3)
    assert (points(run), run.all_attempts) == ({"loss": A * 3, "val_loss": B * 3}, 3)


def test_a_recaps_further_columns_stand_at_the_steps_of_the_lines_that_it_repeats():
    text = text_of("epoch {i} step {i}0 loss {a}")
    run = read(text + text_of('{{"epoch": {i}, "loss": {a}, "val_loss": {b}}}'))
    steps = range(10, 121, 10)
    assert points(run) == {"loss": curve(LOSS, steps), "val_loss": curve(OTHER, steps)}


def test_a_rerun_in_a_new_wording_is_an_attempt_once_its_values_differ():
    rerun = [*LOSS[:4], *OTHER[4:]]
    lines = (json.dumps({"epoch": at, "loss": loss}) + "\n" for at, loss in curve(rerun))
    run = read(text_of("epoch {i} loss {a}") + "".join(lines))
    assert (points(run), run.all_attempts) == ({"loss": A + curve(rerun)}, 2)


def test_a_rerun_with_the_same_seed_and_wording_is_an_attempt():
    run = read(TRAINING * 2)
    assert (points(run)["loss"], run.all_attempts) == (A + A, 2)


def test_an_evaluation_that_begins_with_the_trainings_value_is_no_recap():
    run = read(text_of("epoch {i} loss {a}") + "epoch 1 val_loss 2.31\n")
    assert list(run.series["val_loss"].values) == [2.31]


def test_explain_says_that_a_recap_repeats_earlier_lines():
    assert meanings(TRAINING + RECAPS["a record to a line"], '"epoch"') == [
        "the counter of a history that earlier lines have printed",
        *["a value of that history, which is added only if it is new"] * 2,
    ]


def test_the_values_before_a_list_of_records_stay():
    listed = ", ".join(f"{{{{'epoch': {n}, 'size': 50}}}}" for n in (1, 2, 3))
    assert points(read(text_of(f"Round {{i}} loss {{a}} local: [{listed}]"))) == {"loss": A}
    closing = f"result { ({'test_acc': 0.91, 'history': RECORDS}) }\n"
    assert points(read(TRAINING + closing)) == {"loss": A, "val_loss": B, "test_acc": [(12, 0.91)]}


@pytest.mark.parametrize("value", ["nan", "-inf", "0.000", "1.5e-07", "1e99999999999999999999"])
def test_a_recap_may_have_any_value(value):
    run = read((TRAINING + RECAPS["a table"]).replace("1.1100", value).replace("1.11", value))
    assert (run.series["loss"].count, run.all_attempts) == (12, 1)
