"""A last line at an earlier step, and restated values. The lines are model-written."""

import pytest

from tests.readers.answers import points, read_console
from tests.readers.test_behaviour import LOSS, OTHER, A, B, check_curves, curve, read, text_of
from tuiwatch.readers.console import history

LOOPS = {
    "epochs": ("Epoch {i} loss {a}", "Epoch {i} val acc {b}"),
    "steps": ("step {i} loss {a}", "step {i} val acc {b}"),
    "fractions": ("step {i}/12 loss {a}", "step {i}/12 val acc {b}"),
    "records": ('{{"step": {i}, "loss": {a}}}', '{{"step": {i}, "val acc": {b}}}'),
    "a bar": ("Epoch {i}: 100%|##| 1/1 [00:01<00:00, 9.5it/s, loss={a}]", "Epoch {i} val acc {b}"),
}
each_loop = pytest.mark.parametrize(("training", "result"), LOOPS.values(), ids=LOOPS)


def outcome(text):
    assert read_console(*text.splitlines(keepends=True)) == read_console(text)
    run = read(text)
    return points(run), run.all_attempts, run.step


@each_loop
@pytest.mark.parametrize(
    ("message", "step", "name", "kept_lines"),
    [
        ("Loading the best checkpoint\n", 5, "best/val acc", history.MAX_LINES),
        ("Loading the best checkpoint\n", 5, "best/val acc", 20),
        ("", 0, "val acc (2)", history.MAX_LINES),
    ],
)
def test_a_last_result_at_an_earlier_step_is_a_single_number(
    training, result, message, step, name, kept_lines, monkeypatch
):
    monkeypatch.setattr(history, "MAX_LINES", kept_lines)
    text = text_of(f"{training}\n{result}") + message + 2 * (result.format(i=step, b=3.33) + "\n")
    assert outcome(text) == ({"loss": A, "val acc": B, name: [(12, 3.33)]}, 1, 12)


@pytest.mark.parametrize("counter", ["Epoch {i}/12", "step {i}"])
def test_the_best_line_printed_again_adds_nothing(counter):
    text = text_of(counter + " loss {a} val acc {b}")
    best = text.splitlines()[4]
    assert outcome(f"{text}Best result:\n{best}\n") == ({"loss": A, "val acc": B}, 1, 12)


def test_a_resume_that_prints_the_same_values_is_an_attempt_from_its_first_line():
    text = text_of("step {i} loss {a}")
    resumed = "".join(text.splitlines(keepends=True)[4:8])
    assert outcome(text + resumed) == ({"loss": A + A[4:8]}, 2, 8)


def test_a_resume_that_evaluates_first_keeps_that_result_in_the_curve():
    text = text_of("step {i} loss {a}\nstep {i} val acc {b}")
    text += "step 5 val acc 3.33\nstep 6 loss 0.99\nstep 6 val acc 3.21\n"
    curves = {"loss": [*A, (6, 0.99)], "val acc": [*B, (5, 3.33), (6, 3.21)]}
    assert outcome(text) == (curves, 2, 6)


def test_each_fold_may_end_with_its_best_epoch():
    fold = text_of("Epoch {i} loss {a} val acc {b}")
    fold += fold.splitlines(keepends=True)[8]
    assert outcome(2 * fold) == ({"loss": A + A, "val acc": B + B}, 2, 12)


RUN = "Reading the data\nBuilding the model\n" + text_of("step {i} loss {a}\nstep {i} val acc {b}")


@pytest.mark.parametrize(
    "between",
    [
        "Reading the data\nBuilding the model\n",
        'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nValueError: no\n',
    ],
    ids=["the opening", "a failure"],
)
def test_a_launch_that_only_evaluates_is_an_attempt(between):
    curves = {"loss": A, "val acc": [*B, (5, 3.33)]}
    assert outcome(RUN + between + "step 5 val acc 3.33\n") == (curves, 2, 5)


@pytest.mark.parametrize(
    "message",
    [
        "Resuming from last.pt",
        "Resumed at step 5",
        "resume from: a",
        "Resume checkpoint out/checkpoint.pth",
        "Resuming from runs/test_1/last.pt",
        "Resuming from /data/final_run/checkpoint-5",
        "Resuming training from the best model",
        "Restarting from checkpoint 5",
        "Continuing training from the last checkpoint",
    ],
)
@pytest.mark.parametrize("value", [3.33, OTHER[4]])
def test_a_resume_that_says_so_is_an_attempt_with_only_one_line(message, value):
    curves = {"loss": A, "val acc": [*B, (5, value)]}
    assert outcome(f"{RUN}{message}\nstep 5 val acc {value}\n") == (curves, 2, 5)


@pytest.mark.parametrize(
    "message",
    ["Resuming from the best model", "Resumed a.pt\nBest model:", "Loading runs/test/best.pt"],
)
def test_a_resume_of_the_best_model_is_no_attempt(message):
    curves = {"loss": A, "val acc": B, "best/val acc": [(12, 3.33)]}
    assert outcome(f"{RUN}{message}\nstep 5 val acc 3.33\n") == (curves, 1, 12)


def test_a_late_result_stays_in_its_curve_if_the_training_goes_on():
    curves, _, _ = outcome(RUN + "step 5 val acc 3.33\nstep 13 loss 0.6\n")
    assert curves == {"loss": [*A, (13, 0.6)], "val acc": [*B, (5, 3.33)]}


@pytest.mark.parametrize("value", [3.33, OTHER[4]])
def test_a_resume_late_in_a_long_output_keeps_its_first_result(value, monkeypatch):
    monkeypatch.setattr(history, "MAX_LINES", 20)
    curves = {"loss": [*A, (6, 0.99)], "val acc": [*B, (5, value)]}
    assert outcome(RUN + f"step 5 val acc {value}\nstep 6 loss 0.99\n") == (curves, 2, 6)


@pytest.mark.parametrize("counter", ["step {i}", "Epoch [{i}/12]"])
def test_a_loss_that_a_second_line_restates_is_one_point(counter):
    template = f"{counter} loss {{a}} acc {{b}}\n{counter} loss {{a}} val_loss {{b}}"
    check_curves(template, {"loss": A, "acc": B, "val_loss": B})


def test_equal_values_at_a_rounded_step_are_separate_points():
    text = text_of("step:{i}K seen:9K loss:{a} acc:{b}\nstep:{i}K seen:1M loss:{a} acc:{a}")
    curves, steps = points(read(text)), range(1000, 13_000, 1000)
    assert curves["loss"][::2] == curves["loss"][1::2] == curve(LOSS, steps)
    assert curves["acc"][::2] == curve(OTHER, steps)


def test_two_episodes_at_a_step_may_have_the_same_reward():
    text = text_of("step {i} reward 1.0 length {a}\nstep {i} reward 1.0 bonus {b}")
    text = text.replace("step 9 reward 1.0 bonus", "step 9 reward 0.0 bonus")
    assert list(read(text).series["reward"].values) == [1] * 17 + [0] + [1] * 6
