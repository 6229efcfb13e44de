"""Where an attempt begins. The lines are model-written."""

import pytest

from tests.readers.answers import points, read_console
from tests.readers.test_behaviour import LOSS, A, B, read, text_of


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("pretraining epoch {i}\nrecon loss {b}", "Epoch {i}/12\nloss {a}"),
        ("epoch {i} recon loss {b}", "epoch {i} loss {a}"),
        ("step {i} recon loss {b}", "step {i} loss {a}"),
    ],
)
def test_a_phase_in_a_new_wording_begins_its_attempt_at_its_first_line(first, second):
    text = text_of(first) + text_of(second)
    run = read(text)
    assert (points(run), run.all_attempts) == ({"recon loss": B, "loss": A}, 2)
    assert read_console(*text) == read_console(text)


def test_training_that_goes_back_after_an_evaluation_one_step_ahead_is_a_new_attempt():
    stretch = text_of("step {j}/500 loss {a}") + "validation loss at step 12: 0.9\n"
    run = read("validation loss at step 0: 3.1\n" + stretch + stretch.replace("2.31", "2.32"))
    assert (len(points(run)["loss"]), run.all_attempts) == (24, 2)


def test_a_step_that_ran_through_the_epochs_starts_again_only_with_an_attempt():
    fold = text_of("step {j}5 loss {a}\nstep {i}0 loss {a}\nEpoch {i} val loss {b}")
    run = read("epochs: 12\n" + fold + fold.replace("2.31", "2.32"))
    once = [(10 * step, value) for step, value in B]
    assert (points(run)["val loss"], run.all_attempts) == (once + once, 2)


def test_a_run_that_is_resumed_again_and_again_keeps_its_epochs():
    epochs = [1, 2, 3, 4, 3, 4, 5, 4, 5, 6]
    run = read("".join(f"epoch {e} loss {loss}\n" for e, loss in zip(epochs, LOSS, strict=False)))
    assert (points(run), run.all_attempts) == ({"loss": [*zip(epochs, LOSS, strict=False)]}, 3)


def test_a_bar_over_all_epochs_starts_again_with_the_next_fold():
    fold = text_of("\r50%|##  | {i}0/120 [00:01<00:01, 9it/s, loss={a}]\nEpoch {i} val loss {b}")
    run = read(fold + fold.replace("2.31", "2.32"))
    once = [(10 * step, value) for step, value in B]
    assert (points(run)["val loss"], run.all_attempts) == (once + once, 2)


def test_a_last_batch_that_is_printed_out_of_turn_ends_an_epoch_like_any_other():
    batches = [5, 10, 12] * 4
    run = read("".join(f"batch {b}/12 loss {v}\n" for b, v in zip(batches, LOSS, strict=True)))
    steps = [12 * epoch + batch for epoch in range(4) for batch in (5, 10, 12)]
    assert (list(run.series["loss"].steps), run.all_attempts) == (steps, 1)


def test_a_bar_of_all_the_declared_steps_has_no_second_pass():
    bar = "max_steps: 12\n" + text_of("\r50%|##  | {i}/12 [00:01<00:01, 9it/s, loss={a}]")
    run = read(bar + bar)
    assert (points(run), run.all_attempts) == ({"loss": A + A}, 2)
