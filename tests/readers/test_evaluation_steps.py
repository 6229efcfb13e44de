"""Lines whose own number is not the run's step. They are model-written, with made-up numbers."""

import pytest

from tests.readers.answers import points
from tests.readers.test_behaviour import LOSS, OTHER, A, B, check_curves, curve, read, text_of
from tuiwatch.readers.console import history

HUNDREDS = range(100, 1300, 100)
NUMBERED = [
    "Test: [{i}] acc {b}",
    "Eval {j}: acc {b}",
    "Evaluation #{i} acc {b}",
    "Validation round {i}: acc {b}",
    "Test [{i}/12] acc {b}",
    "Checkpoint {i} acc {b}",
]


@pytest.mark.parametrize("result", NUMBERED)
@pytest.mark.parametrize(
    ("training", "steps"),
    [
        ("step {i}00 loss {a}", HUNDREDS),
        ("Epoch: [{i}][100/100] loss {a}", HUNDREDS),
        ("Epoch {i}: loss {a}", range(1, 13)),
    ],
)
def test_a_numbered_result_stands_at_the_trainings_step(training, steps, result):
    check_curves(f"{training}\n{result}", {"loss": curve(LOSS, steps), "acc": curve(OTHER, steps)})


def test_a_baseline_may_be_the_first_numbered_result():
    run = read("Eval 0: acc 0.1\n" + text_of("step {i}00 loss {a}\nEval {i}: acc {b}"))
    assert points(run)["eval/acc"][1:] == curve(OTHER, HUNDREDS)


def test_a_numbered_result_is_placed_when_the_lines_before_it_are_no_longer_kept(monkeypatch):
    monkeypatch.setattr(history, "MAX_LINES", 3)
    curves = points(read(text_of("step {i}00 loss {a}\nEval {i}: acc {b}")))
    assert curves["acc"] == curve(OTHER, HUNDREDS)


def test_episodes_keep_their_own_count():
    template = "step {i}00 loss {a}\nEpisode {i} score {b}"
    check_curves(template, {"loss": curve(LOSS, HUNDREDS), "score": B})


def test_steps_that_go_up_by_one_through_the_epochs_stay_steps():
    headings = [f"Epoch {at // 4 + 1}\n" * (at % 4 == 0) for at in range(12)]
    lines = text_of("iter {i} acc {a}").splitlines(keepends=True)
    assert points(read("".join(map(str.__add__, headings, lines)))) == {"acc": A}


@pytest.mark.parametrize("below", ["Total steps: {i}00", "[step {i}00] val acc {b}"])
def test_an_epochs_loss_takes_the_step_that_follows_it(below):
    curves = points(read(text_of("Epoch {i} loss {a}\n" + below)))
    assert curves["loss"] == curve(LOSS, HUNDREDS)


def test_a_launch_that_ends_before_its_step_is_printed_moves_no_other_point():
    launch = text_of("Epoch {i} loss {a}\nTotal steps: {i}00")
    run = read(launch.removesuffix("Total steps: 1200\n") + launch)
    placed = curve(LOSS, HUNDREDS)
    assert (points(run)["loss"][:11], points(run)["loss"][12:]) == (placed[:11], placed)


def test_a_baseline_does_not_wait_for_the_steps_after_it():
    text = "Epoch 0 mean loss 3.5\n" + text_of("step {i}00 loss {a}\nEpoch {i} mean loss {b}")
    assert points(read(text))["mean loss"][1:] == curve(OTHER, HUNDREDS)


def test_results_that_count_epochs_from_zero_stand_at_the_end_of_theirs():
    template = "Epoch {i} [50/100] loss {a}\nEpoch {i} [100/100] loss {a}\nEpoch {j} val acc {b}"
    assert points(read(text_of(template)))["val acc"] == curve(OTHER, HUNDREDS)


def test_a_setting_that_grows_from_launch_to_launch_is_not_the_step():
    launch = text_of("Generation: {i}\nbest fitness: {a}")
    run = read("".join(f"Total Generations: {n}0\n{launch}" for n in range(2, 7)))
    assert (points(run), run.all_attempts) == ({"best fitness": A * 5}, 5)
