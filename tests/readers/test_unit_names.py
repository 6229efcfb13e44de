"""Names that look like the unit of the number before them. The lines are model-written."""

import pytest

from tests.readers.test_behaviour import A, B, check_curves


@pytest.mark.parametrize("sign", [" ", ": ", "="])
@pytest.mark.parametrize("name", ["tok/s", "it/s", "s/it", "ms/batch", "s/step", "s/iter", "GB/s"])
def test_a_rate_after_another_value_is_the_next_ones_name(name, sign):
    check_curves(f"step {{i}} loss{sign}{{a}} {name}{sign}{{b}}", {"loss": A, name: B})


@pytest.mark.parametrize(
    ("values", "curves"),
    [
        ("tok/s {b} loss {a}", {"tok/s": B, "loss": A}),
        ("loss {a} tok/s {b} it/s {a} acc {b}", {"loss": A, "tok/s": B, "it/s": A, "acc": B}),
        ("loss {a} sec {b}", {"loss": A, "sec": B}),
        ("max reward: {b} min reward: {a}", {"max reward": B, "min reward": A}),
        ("mean reward {b} min reward {a}", {"mean reward": B, "min reward": A}),
        ("loss {a} min {a} max {b}", {"loss": A, "min": A, "max": B}),
        ("min/max: {a}/{b}", {"min": A, "max": B}),
    ],
)
def test_a_name_keeps_a_first_word_that_is_also_a_unit(values, curves):
    check_curves("step {i} " + values, curves)


@pytest.mark.parametrize(
    ("values", "curves"),
    [
        ("MAE: {a} min RMSE: {b} min", {"MAE": A, "RMSE": B}),
        ("time {b} min loss: {a} max acc: {b}", {"time": B, "loss": A, "max acc": B}),
        ("loss {a} time {b} s {a} tok/s", {"loss": A, "time": B}),
        ("loss {a} speed {b} tok/s {a}", {"loss": A, "speed": B}),
        ("time {b} min loss {a} avg loss {b}", {"time": B, "loss": A, "avg loss": B}),
        ("loss {a} time {b} sec/batch {a} images", {"loss": A, "time": B, "images": A}),
        ("loss {a} fps {b} frames/s {a}", {"loss": A, "fps": B}),
        ("time {b} ms/batch loss {a}", {"time": B, "loss": A}),
        ("done in {b} s/epoch: {a} train loss", {"train loss": A}),
        ("done in {b} s: {a} train loss, {b} accuracy", {"train loss": A, "accuracy": B}),
        ("time {b} s/epoch loss {a}", {"time": B, "loss": A}),
    ],
)
def test_a_unit_is_no_part_of_the_next_name(values, curves):
    check_curves("step {i} " + values, curves)


@pytest.mark.parametrize("name", ["tok/s", "ms/batch", "s/it"])
def test_a_rate_before_a_pair_is_one_name(name):
    check_curves(
        f"step {{i}} {name}: {{a}}/{{b}} loss {{a}}", {name: A, f"{name} (2)": B, "loss": A}
    )
