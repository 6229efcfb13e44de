"""Bars for each epoch, and the results around them. The lines are model-written."""

import pytest

from tests.readers.answers import points
from tests.readers.test_behaviour import LOSS, OTHER, A, curve, read, text_of

ENDS = range(10, 130, 10)
ERASURE = f"\r{' ' * 60}\r"


def frames(*counts, opening="", postfix=""):
    return "".join(f"\r{opening} 5%|#  | {n}/10 [00:01<00:01, 9.0it/s{postfix}]" for n in counts)


@pytest.mark.parametrize("drawn", ["", "━━━━━━━━━━ "])
def test_a_pass_over_other_data_after_the_last_epoch_is_an_evaluation(drawn):
    run = read(text_of("Epoch {i}/12\n10/10 " + drawn + "- 1s - loss: {a}") + "4/4 - loss: 0.7\n")
    assert points(run) == {"loss": curve(LOSS, ENDS), "eval/loss": [(120, 0.7)]}
    assert (run.step, run.all_attempts) == (120, 1)


def test_a_rate_in_the_last_frame_does_not_double_the_loss():
    frame = "10/10 ━━━━━━━━━━ 1s - loss: {a}"
    text = text_of(f"Epoch {{i}}/12\n{frame}\r{frame} - val_loss: {{b}} - learning_rate: 0.0{{i}}")
    assert points(read(text))["loss"] == curve(LOSS, ENDS)


def test_a_bar_that_learns_its_length_in_the_first_epoch_is_one_bar():
    first = "Epoch 1/2\n1/Unknown 0s - loss: 2.5\r9/Unknown 1s - loss: 2.4\r"
    rest = "10/10 ━━━━━━ 1s - loss: 2.3\nEpoch 2/2\n10/10 ━━━━━━ 1s - loss: 2.2\n"
    assert points(read(first + rest)) == {"loss": [(1, 2.5), (9, 2.4), (10, 2.3), (20, 2.2)]}


def test_a_result_stands_at_the_end_of_a_bar_that_was_taken_away_before_it():
    text = text_of(frames(0, 3, 6, 9) + ERASURE + "Epoch {i}: loss {a}")
    assert points(read(text)) == {"loss": curve(LOSS, ENDS)}


def test_epochs_too_fast_for_their_bar_to_move_are_the_steps():
    assert points(read(text_of(frames(0) + ERASURE + "Epoch {i}: loss {a}"))) == {"loss": A}


def test_an_evaluations_batches_leave_the_plain_name_to_its_result():
    training = frames(5, 10, opening="Epoch {i}:", postfix=", loss={a}")
    batches = [frames(n, opening="Validation:", postfix=f", loss={{b}}{n}") for n in (5, 10)]
    found = points(read(text_of(f"{training}\n{''.join(batches)}\nEpoch {{i}} val_loss: {{b}}")))
    assert found.keys() == {"loss", "eval/batch/loss", "val_loss"}
    assert found["val_loss"] == curve(OTHER, ENDS)


def test_a_line_of_training_that_comes_after_an_evaluations_heading_stays_training():
    line = "{{'loss': {a}, 'learning_rate': 0.001, 'epoch': 0.{i:02}}}"
    run = read(text_of("step {i}\n***** Running Evaluation *****\n" + line))
    assert list(run.series["loss"].values) == LOSS


def test_an_epochs_fraction_is_not_the_count_of_a_bar_without_a_total():
    frame = "Epoch {j}/11 ━━━━━━━━━━ %d/-- 0:00:01 9.0it/s loss: %s"
    run = read(text_of("\r".join([frame % (5, "{b}"), frame % (10, "{a}")])))
    assert points(run)["loss"][1::2] == curve(LOSS, ENDS)


REACHED = "Epoch {j}, global step {i}: 'val_loss' reached {b}1 (best {b}1), saving model as top 1"


def test_a_callback_that_quotes_a_measure_makes_a_curve_only_if_nothing_else_does():
    bar = frames(5, 10, opening="Epoch {j}:", postfix=", loss={a}")
    run = read(
        text_of(f"{bar}{frames(10, opening='Epoch {j}:', postfix=', val_loss={b}')}{REACHED}")
    )
    assert (run.series.keys(), run.step) == ({"loss", "val_loss"}, 120)
    assert points(read(text_of(REACHED))) == {"val_loss": curve([float(f"{b}1") for b in OTHER])}
