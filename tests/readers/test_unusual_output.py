"""Results in odd places, and numbers that only look like results. The lines are model-written."""

import pytest

from tests.readers.answers import points
from tests.readers.test_behaviour import A, B, curve, read, text_of


@pytest.mark.parametrize("remark", ["★", "<- best"])
def test_a_tables_row_may_end_in_a_remark(remark):
    text = "Epoch  Loss  Drift\n" + text_of(f"{{i}} {{a}} {{b}} {remark}")
    assert points(read(text)) == {"Loss": A, "Drift": B}


def test_a_row_without_the_counter_is_not_of_that_table():
    text = text_of("Epoch  box_loss  cls_loss\n{i}  {a}  {b}\nall_classes  0.{i}1  0.{i}2")
    assert {name: p for name, p in points(read(text)).items() if "box" in name} == {"box_loss": A}


@pytest.mark.parametrize("first_frame", ["", "1/2 [====>.....] - loss: {a}1\n"])
def test_an_epochs_result_that_equals_the_last_is_a_point(first_frame):
    epoch = "Epoch {i}/12\n" + first_frame + "2/2 [==========] - loss: {a} - val_loss: 0.5"
    assert points(read(text_of(epoch)))["val_loss"] == curve([0.5] * 12, range(2, 25, 2))
