"""A job that evaluates its untrained model before the first step. The lines are model-written."""

import math

import pytest

from tests.readers.answers import points, read_console
from tests.readers.test_behaviour import A, B, read, text_of
from tests.readers.test_relaunches import BATCHES, FORMS, OPENING, STOPS, launch


def with_baseline(text, value=9.5):
    return text.replace(OPENING, f"{OPENING}Epoch 0 val loss {value}\nEpoch 0 test loss {value}\n")


@pytest.mark.parametrize("form", FORMS)
def test_a_result_of_epoch_0_does_not_put_the_steps_an_epoch_late(form):
    text, its_points = launch(form, 1, 0, 4 * BATCHES, number=1)
    run = read(with_baseline(text))
    assert (points(run)["loss"], run.all_attempts) == (its_points, 1)
    assert run.series["val loss"].first == 9.5
    assert run.total_steps in (None, 9 * BATCHES)
    assert read_console(*with_baseline(text)) == read_console(with_baseline(text))


@pytest.mark.parametrize("form", FORMS)
def test_epochs_may_count_from_0_after_a_result_of_epoch_0(form):
    text, its_points = launch(form, 0, 0, 4 * BATCHES, number=1)
    assert points(read(with_baseline(text)))["loss"] == its_points


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("stop", STOPS)
def test_a_later_launch_keeps_its_steps_and_its_own_baseline(form, stop):
    epochs, batches, kept = STOPS[stop]
    first, its_points = launch(form, 1, 0, epochs * BATCHES + batches, number=1)
    second, later_points = launch(form, 1, kept * BATCHES, 8 * BATCHES, number=2)
    run = read(with_baseline(first) + (second if kept else with_baseline(second, 8.5)))
    assert (points(run)["loss"], run.all_attempts) == (its_points + later_points, 2)
    results = points(run)["val loss"]
    assert [value for step, value in results if math.isnan(step)] == [9.5, 8.5][: 1 if kept else 2]


def test_a_launch_that_only_evaluates_does_not_supersede_the_training():
    text, its_points = launch("epoch in the line", 1, 0, 4 * BATCHES, number=1)
    run = read(with_baseline(text) + with_baseline(OPENING, 0.25))
    assert (points(run)["loss"], run.all_attempts) == (its_points, 1)


def test_the_headings_of_a_baseline_do_not_cover_the_first_epoch():
    evaluation = "Running dev...\nf1 {b}\nRunning test...\nf1 {b}1\n"
    text = evaluation.format(b=5.5) + text_of("epoch {i} loss {a}\n" + evaluation)
    curves = points(read(text))
    assert (curves["loss"], curves["eval/f1"][1:]) == (A, B)
    assert curves.keys() == {"loss", "eval/f1", "test/f1"}


@pytest.mark.parametrize(
    "evaluation",
    [
        "Running validation...\nf1 0.{}5\n",
        "val [1/2] f1 0.1{0}\nval [2/2] f1 0.2{0}\nval f1 0.{0}5\n",
    ],
)
def test_a_second_launchs_baseline_does_not_cover_its_training(evaluation):
    def output(epochs, offset):
        text = OPENING + evaluation.format(offset)
        for epoch in range(1, epochs + 1):
            text += "".join(f"iter {i}/4 loss {9 - epoch}.{9 - i}{offset}\n" for i in range(1, 5))
            text += f"Epoch {epoch} done\n" + evaluation.format(f"{epoch}{offset}")
        return text

    run = read(output(3, 1) + output(5, 2))
    assert [step for step, _ in points(run)["loss"]] == [*range(1, 13), *range(1, 21)]
    assert "eval/loss" not in points(run)


@pytest.mark.parametrize("result", ["accuracy 0.1", "train loss 9.6 val loss 9.5"])
def test_a_result_of_epoch_0_needs_no_word_for_an_evaluation(result):
    text, its_points = launch("epoch in the line", 1, 0, 4 * BATCHES, number=1)
    run = read(text.replace(OPENING, f"{OPENING}Epoch 0 {result}\n"))
    assert points(run)["loss"] == its_points
