"""Counters in messages that are not the training's. The lines are model-written."""

import math
import re

import pytest

from tests.readers.answers import points, read_console
from tests.readers.test_behaviour import LOSS, OTHER, A, curve, read, text_of

FRAME = "\r {i}%|#  | COUNT/120 [00:{i:02}<00:30, 1.00it/s]"
TRAINER = text_of(
    FRAME.replace("COUNT", "{j}9")
    + FRAME.replace("COUNT", "{i}0")
    + "\r     \r{{'loss': {a}, 'epoch': 0.{i:02}}}\n"
    + FRAME.replace("COUNT", "{i}0")
)


@pytest.mark.parametrize(
    "message",
    [
        "[2027-01-05 12:04:31,333] [INFO] [Rank 0] step=0, skipped=0, lr=[0.0, 0.0]",
        "Example prompt:\n[Round 1]",
        "Starting from step 0",
    ],
)
def test_a_counter_that_stands_still_does_not_take_the_place_of_the_bar(message):
    text = f"{message}\n{TRAINER}"
    run = read(text)
    assert points(run) == {"loss": curve(LOSS, range(10, 130, 10))}
    assert (run.step, run.total_steps, run.all_attempts) == (120, 120, 1)
    assert read_console(*text) == read_console(text)


def test_a_counter_that_moves_keeps_its_place_beside_a_bar():
    frames = "\r {i}%|#  | {i}/500 [00:{i:02}<00:30, 1.00it/s]\n"
    run = read(text_of("step {i}00\n" + frames + "loss {a}"))
    assert points(run) == {"loss": curve(LOSS, range(100, 1300, 100))}


@pytest.mark.parametrize("opening", ["  training_iteration: 1\n", "Starting from step 0\n"])
@pytest.mark.parametrize("template", ["Epoch {i}/12\nloss: {a}", "Epoch {i}/12, loss: {a}"])
def test_epochs_are_the_steps_though_a_counter_came_before_them(opening, template):
    run = read(opening + text_of(template))
    assert (points(run), run.step, run.total_steps) == ({"loss": A}, 12, 12)


def test_a_counter_that_goes_on_through_the_epochs_stays_the_step():
    run = read(text_of("Epoch {i}\nstep {i}00\nloss: {a}"))
    assert points(run) == {"loss": curve(LOSS, range(100, 1300, 100))}


def epochs(losses, first=1):
    """Three steps in each epoch, whose scoring begins at once and ends during the next."""
    lines = []
    for step, loss in enumerate(losses[3 * first - 3 :], 3 * first - 2):
        epoch, place = divmod(step + 2, 3)
        lines += [f"begin, epoch {epoch}"] if place == 0 else []
        lines += [f"iter {step} loss {loss}"]
        lines += [f"scored, epoch {epoch - 1}"] if place == 1 and epoch > first else []
    return "\n".join(lines) + "\n"


def test_a_late_mention_of_an_epoch_begins_no_attempt():
    run = read(epochs(LOSS))
    assert (points(run), run.step, run.all_attempts) == ({"loss": A}, 12, 1)


def test_a_restart_still_shows_among_late_mentions():
    run = read(epochs(LOSS) + epochs(OTHER, first=3))
    assert points(run) == {"loss": A + curve(OTHER[6:], range(7, 13))}
    assert run.all_attempts == 2


def batches(epoch, *counts):
    return f"Epoch {epoch}/4\n" + "".join(f"batch {n}/50 loss {1 / (epoch + n)}\n" for n in counts)


def test_a_resume_within_an_earlier_epoch_is_an_attempt_though_its_batch_is_a_later_one():
    run = read(batches(1, 10, 30, 50) + batches(2, 10, 30, 50) + batches(3, 10) + batches(2, 30))
    assert (run.all_attempts, run.step) == (2, 80)


@pytest.mark.parametrize(
    ("headings", "total"),
    [("Epoch {i}/12\n", 240), ("begin, epoch {i}\nStarting epoch {j}\n", None)],
)
def test_the_training_lines_epoch_holds_against_headings_that_count_from_one(headings, total):
    text = text_of(headings + "Epoch: [{j}][10/20] loss {a}\nEpoch: [{j}][20/20] loss {b}")
    losses = [loss for pair in zip(LOSS, OTHER, strict=True) for loss in pair]
    run = read(text)
    assert (points(run), run.all_attempts) == ({"loss": curve(losses, range(10, 250, 10))}, 1)
    assert run.total_steps == total


@pytest.mark.parametrize("unit", ["epoch", "step"])
@pytest.mark.parametrize("best", ["Best val loss: 4.0 at {unit} {n}", "best: 4.0 ({unit} {n})"])
def test_the_counter_of_the_best_value_is_not_that_of_its_line(unit, best):
    text = "".join(
        f"{unit} {i} loss {a}\nVal loss: {b}, {best.format(unit=unit, n=i - (i - 1) % 4)}\n"
        for i, (a, b) in enumerate(zip(LOSS, OTHER, strict=True), 1)
    )
    run = read(text)
    assert (points(run)["Val loss"], run.all_attempts) == (curve(OTHER), 1)


@pytest.mark.parametrize(
    "opening",
    ["best_acc: 0.{j}1,", "Best: 0.{j}1 |", "[best_config]", "run=best_model", "best run:"],
)
def test_a_line_that_starts_with_the_best_may_still_begin_an_attempt(opening):
    lines = text_of(opening + " epoch {i} loss {a}").splitlines(keepends=True)
    run = read("".join(lines + lines[5:]))
    assert ((A + A[5:]) in points(run).values(), run.all_attempts) == (True, 2)


def test_the_best_result_at_the_end_stays_at_the_epoch_that_it_names():
    run = read(text_of("epoch {i} loss {a}") + "Best val acc: 0.91 at epoch 8\n")
    assert points(run)["Best val acc"] == [(8, 0.91)]


@pytest.mark.parametrize("unit", ["epoch", "step"])
@pytest.mark.parametrize("opening", ["Best model:", "Chosen:"])
def test_a_recap_of_an_earlier_point_begins_no_attempt(unit, opening):
    run = read(text_of(unit + " {i} loss {a}") + f"{opening} {unit} 7 loss 0.87\n")
    assert (points(run)["loss"][:12], run.step, run.all_attempts) == (A, 12, 1)


def test_a_resume_whose_first_line_says_more_begins_an_attempt():
    resumed = "step 7 loss 0.9 compile time 3.5\nstep 8 loss 0.8\nstep 9 loss 0.7\n"
    run = read(text_of("step {i} loss {a}") + resumed)
    assert (len(run.series["loss"]), run.step, run.all_attempts) == (15, 9, 2)


def test_the_numbers_of_classes_are_no_steps():
    found = points(read(text_of("epoch {i} loss {a}\n0: acc {a}\n1: acc {b}\n2: acc 0.{i}")))
    assert (found["loss"], found["0/acc"], found["1/acc"]) == (A, A, curve(OTHER))


def test_a_step_may_be_rounded_to_three_digits():
    steps = range(99_000, 102_000, 250)
    rows = (
        f"| loss | {a} |\n| step | {n:.3g} |\n-----\n" for n, a in zip(steps, LOSS, strict=True)
    )
    assert points(read("".join(rows))) == {"loss": curve(LOSS, [float(f"{n:.3g}") for n in steps])}


def test_an_epochs_first_line_keeps_its_step_when_it_is_worded_otherwise():
    line = "Epoch: [{}] [{}/4] eta: {}1:02:03 loss: {} kl: 0.2\n"
    text = "".join(
        line.format(*divmod(at, 4), "" if at % 4 else "2 days, ", a) for at, a in enumerate(LOSS)
    )
    assert points(read(text))["loss"] == curve(LOSS, range(12))


@pytest.mark.parametrize("work", ["Dropping empty examples from", "Shuffling"])
def test_a_bar_that_goes_through_the_training_data_counts_no_steps(work):
    frames = (f"{work} train dataset: 50%|## | {n}/400 [00:00<00:00, 9.5 examples/s]" for n in "19")
    run = read("\r".join(frames) + "\n" + TRAINER)
    assert (points(run), run.total_steps) == ({"loss": curve(LOSS, range(10, 121, 10))}, 120)


def test_a_count_of_tokens_that_rises_evenly_is_not_the_step():
    found = points(read(re.sub(r"'epoch': 0\.0?(\d+)", r"'num_tokens': \g<1>000, \g<0>", TRAINER)))
    assert found["loss"] == curve(LOSS, range(10, 121, 10))
    assert found["num_tokens"][-1] == (120, 12_000)


def test_a_librarys_step_is_not_that_of_lines_with_fractions_of_an_epoch():
    text = "[Rank 0] step=0, skipped=0\n" + text_of("{{'loss': {a}, 'epoch': 0.{i:02}}}")
    series = read(text).series["loss"]
    assert list(series.values) == LOSS
    assert all(map(math.isnan, series.steps))


def test_a_count_of_tokens_is_the_step_where_nothing_else_counts():
    run = read(text_of("loss {a} | tokens {i}000 | epoch 0.{i:02}") * 2)
    assert points(run) == {"loss": curve(LOSS, range(1000, 12_001, 1000)) * 2}
    assert run.all_attempts == 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_limit_on_the_steps_is_the_total_before_any_other_number_of_them(order):
    config = "".join(["  MAX_ITER: 16\n", "    NUM_ITER: 200\n"][::order])
    assert read(config + text_of("iter: {i} loss: {a}")).total_steps == 16


@pytest.mark.parametrize(
    "template", ["Unfrozen blocks: {i}0\nEpoch {i} loss {a}", "Epoch {i} loss {a}\nBuffer: {i}000"]
)
def test_an_amount_that_rises_evenly_does_not_displace_the_epoch(template):
    run = read(text_of(template))
    assert (points(run), run.step) == ({"loss": A}, 12)


@pytest.mark.parametrize("template", ["Epoch {i}\nloss: {a}", "Epoch {i} loss: {a}"])
@pytest.mark.parametrize(
    "message",
    [
        "Resumed at epoch 6 step 900",
        "[INFO] load at epoch 6, global step 900",
        "Continue training at epoch 6, iteration 900",
    ],
)
def test_a_step_that_only_a_resume_names_leaves_the_epochs_as_steps(template, message):
    text = text_of(template + "\nval loss: {b}").replace("Epoch 7", f"{message}\nEpoch 7")
    run = read(text)
    assert points(run) == {"loss": A, "val loss": curve(OTHER)}
    assert (run.step, run.all_attempts) == (12, 1)
    assert read_console(*text) == read_console(text)


def test_a_step_in_every_epoch_stays_the_step_when_it_pauses():
    text = text_of("Epoch {i}\nstep {i}00\nloss: {a}")
    run = read(re.sub(r"step 1[0-2]00\n", "", text))
    assert points(run)["loss"][:9] == curve(LOSS[:9], range(100, 901, 100))


def test_launches_that_end_in_their_first_epoch_do_not_cost_the_last_its_steps():
    false_starts = "".join(f"Epoch 1/12\nloss: 2.3{k}\n" for k in range(2, 8))
    run = read(false_starts + text_of("Epoch {i}/12\nloss: {a}"))
    assert points(run)["loss"][-12:] == A


@pytest.mark.parametrize(
    "message",
    [
        "Finished at step 4000",
        "Step 4000 completed",
        "Training complete at step 4000. Best val loss: 0.1385",
    ],
)
def test_a_step_that_is_named_once_at_the_end_leaves_the_epochs_as_steps(message):
    run = read(text_of("Epoch {i}\nloss: {a}") + message + "\n")
    assert (points(run)["loss"], run.step) == (A, 12)


def test_a_later_phase_that_counts_steps_has_them_from_its_first_line():
    run = read(text_of("Epoch {i} loss: {a}") + text_of("step {i}00 reward: {b}"))
    assert points(run)["reward"] == curve(OTHER, range(100, 1201, 100))


@pytest.mark.parametrize("values", [", loss={a}]\n", "]\nloss: {a}\n"])
def test_a_start_from_epoch_zero_puts_no_epoch_before_bars_that_count_from_one(values):
    frames = "\rEpoch {i}: 0%|  | 0/30 [00:00<?, ?it/s]\rEpoch {i}: 100%|##| 30/30 [00:01<00:00"
    text = text_of(f"{frames}, 9.1it/s{values}")
    run = read(f"Starting training from epoch 0...\n{text}")
    assert points(run) == {"loss": curve(LOSS, range(30, 361, 30))}


def test_a_start_from_epoch_zero_puts_no_epoch_before_headings_that_count_from_one():
    text = text_of("Epoch {i}/12\n30/30 [======] - 1s 9ms/step - loss: {a}")
    assert points(read(f"Starting from epoch 0\n{text}")) == {
        "loss": curve(LOSS, range(30, 361, 30))
    }


def test_a_rare_step_with_a_value_below_it_is_that_values_step():
    lines = text_of("Epoch {i} acc: {b}").splitlines(keepends=True)
    for turn in 3, 2, 1:
        lines.insert(4 * turn - 1, f"Step {turn}00\nloss: 0.{9 - turn}\n")
    assert points(read("".join(lines)))["loss"] == [(100, 0.8), (200, 0.7), (300, 0.6)]


def test_the_first_batch_of_an_evaluation_is_no_late_mention_of_a_step():
    training = [f"epoch {at / 4} loss {loss}\n" for at, loss in enumerate(LOSS, 1)]
    for turn in 3, 2, 1:
        batches = (f"Eval step {batch}0/30 loss {9 - turn}.{batch}\n" for batch in (1, 2, 3))
        training.insert(4 * turn, "".join(batches))
    counts = {name: len(series) for name, series in read("".join(training)).series.items()}
    assert counts == {"loss": 12, "eval/batch/loss": 9}
