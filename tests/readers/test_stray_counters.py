"""Counters in messages that are not the training's. The lines are model-written."""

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
