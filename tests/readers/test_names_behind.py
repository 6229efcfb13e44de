"""Values before their names, with only spaces between. The lines are model-written."""

import pytest

from tests.readers.answers import points
from tests.readers.test_behaviour import A, B, check_curves, read, text_of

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
        ("{a} loss {b} acc *", BOTH),
        ("{a} loss {b} grad_norm", {"loss": A, "grad_norm": B}),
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


@pytest.mark.parametrize(
    ("template", "curves"),
    [
        ("epoch {i} clean {a} robust {b} accuracy", {"clean": A, "robust": B}),
        ("step {i} D {a} G {b} loss", {"D": A, "G": B}),
        ("{i} train_loss {a} val_loss {b} rmse", {"train_loss": A, "val_loss": B}),
        ("{i} loss {a} mse", {"loss": A}),
    ],
)
def test_a_last_word_may_be_the_unit_of_values_that_have_their_names(template, curves):
    check_curves(template, curves)


def test_a_line_that_is_cut_after_a_name_does_not_make_its_step_a_loss():
    curves = points(read(text_of("{i} loss {a} acc {b}") + "13 loss 0.59 acc"))
    assert (curves.keys(), curves["acc"]) == (BOTH.keys(), B)
    assert 13 not in dict(curves["loss"]).values()


def test_a_first_value_may_be_nan():
    curves = points(read(text_of("step {i} {a} loss {b} acc") + "step 13 nan loss 4.05 acc\n"))
    assert (repr(curves["loss"][-1]), curves["acc"][-1]) == ("(13.0, nan)", (13, 4.05))
