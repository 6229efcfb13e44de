"""Values before their names, with only spaces between. The lines are model-written."""

import pytest

from tests.readers.test_behaviour import A, B, check_curves

BOTH = {"loss": A, "acc": B}


@pytest.mark.parametrize("counter", ["step {i}", "epoch {i}/12:", "[{i}/12]", "{i} steps"])
@pytest.mark.parametrize("space", [" ", "  ", "\t"])
def test_each_name_has_the_value_before_it(counter, space):
    check_curves(space.join([counter, "{a} loss", "{b} acc"]), BOTH)


@pytest.mark.parametrize(
    ("values", "curves"),
    [
        ("{a} loss {b}% acc", BOTH),
        ("{a} loss {b} acc.", BOTH),
        ("{a} loss {b} acc {b}s", BOTH),
        ("{a} loss {b} acc {b} tok/s", BOTH),
        ("{a} loss {b} acc | lr {b}", BOTH | {"lr": B}),
        ("{a} loss {b} lr", {"loss": A, "lr": B}),
        ("{b} wobble {a} loss", {"wobble": B, "loss": A}),
        ("{a} loss {b} avg loss", {"loss": A, "avg loss": B}),
        ("{a} G loss {b} D loss", {"G loss": A, "D loss": B}),
        ("{a} train loss {b} val loss", {"train loss": A, "val loss": B}),
        (
            "train {a} loss {b} acc val {b} loss {a} acc",
            BOTH | {"eval/loss": B, "eval/acc": A},
        ),
    ],
)
def test_a_phrase_that_ends_in_a_name_has_its_values_first(values, curves):
    check_curves("step {i} " + values, curves)


@pytest.mark.parametrize("counter", ["step {i}", "{i}"])
@pytest.mark.parametrize("ending", ["", " done", " best acc", " lowest loss", " {b}s", " (acc)"])
def test_a_remark_at_the_end_leaves_the_names_before_their_values(counter, ending):
    check_curves(counter + " loss {a} acc {b}" + ending, BOTH)
