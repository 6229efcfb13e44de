"""Results in odd places, and numbers that only look like results. The lines are model-written."""

import pytest

from tests.readers.answers import fold, points, read_console
from tests.readers.test_behaviour import A, B, curve, read, steps_of, text_of


@pytest.mark.parametrize("remark", ["★", "<- best"])
def test_a_tables_row_may_end_in_a_remark(remark):
    text = "Epoch  Loss  Drift\n" + text_of(f"{{i}} {{a}} {{b}} {remark}")
    assert points(read(text)) == {"Loss": A, "Drift": B}


def test_a_row_without_the_counter_is_not_of_that_table():
    text = text_of("Epoch  box_loss  cls_loss\n{i}  {a}  {b}\nall_classes  0.{i}1  0.{i}2")
    assert {name: p for name, p in points(read(text)).items() if "box" in name} == {"box_loss": A}


def test_a_message_before_the_first_epoch_is_not_its_heading():
    text = "loss 3.1\nloss 3.0\nSanity check passed\n" + text_of("epoch {i} acc {a}")
    assert points(read(text))["acc"] == A


@pytest.mark.parametrize("first_frame", ["", "1/2 [====>.....] - loss: {a}1\n"])
def test_an_epochs_result_that_equals_the_last_is_a_point(first_frame):
    epoch = "Epoch {i}/12\n" + first_frame + "2/2 [==========] - loss: {a} - val_loss: 0.5"
    assert points(read(text_of(epoch)))["val_loss"] == curve([0.5] * 12, range(2, 25, 2))


def test_epochs_of_a_phase_before_any_step_keep_their_numbers():
    text = text_of("epoch {i} warm loss {b}") + text_of("step {i}00 loss {a}")
    assert points(read(text))["warm loss"] == B


def test_epochs_that_a_pipe_held_back_do_not_pile_up_on_the_bar():
    frames = [f"\r 50%|██  | {i}/12 [00:0{i % 10}<00:01, 2.0it/s]" for i in range(13)]
    lines = text_of("epoch: {i}, loss: {a}").splitlines(keepends=True)
    text = "".join([*frames[:8], *lines[:7], *frames[8:], *lines[7:]])
    assert points(fold(read_console(text))) == {"loss": A}


def test_an_evaluation_at_each_epochs_last_batch_is_not_a_batch_of_its_own():
    text = text_of("pretraining epoch {i}, cost {b}")
    text += text_of("epoch {i}, minibatch 90/90, validation error {a} %")
    steps = steps_of(text, "validation error")
    assert steps == sorted(set(steps))


def test_a_counter_beside_an_index_that_seldom_moves_is_the_step():
    text = "".join(text_of(f"[{epoch}] {{i}}0 IoU: {{a}}") for epoch in range(2))
    assert steps_of(text, "IoU") == list(range(10, 241, 10))
