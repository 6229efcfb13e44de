"""Counters with no name, and epochs of a stated length. The lines are model-written."""

import pytest

from tests.readers.answers import meanings, points
from tests.readers.test_behaviour import LOSS, OTHER, A, B, curve, read, text_of


@pytest.mark.parametrize(
    "counter",
    [" -- {i} / 095 --", "[{i}/12]", "{i} of 12", "{i}/12 batches completed", "Progress: {i}/12"],
)
@pytest.mark.parametrize("opening", ["", "EPOCH 000\n"])
def test_a_bare_count_above_each_loss_is_its_step(counter, opening):
    assert points(read(opening + text_of(counter + "\nloss: {a}\nacc: {b}"))) == {
        "loss": A,
        "acc": B,
    }


def test_a_bare_count_may_start_again_with_each_epoch():
    curves = points(read(text_of("EPOCH {i}\n-- 10/25 --\nloss: {a}\n-- 20/25 --\nloss: {b}")))
    assert curves["loss"][::2] == curve(LOSS, range(10, 300, 25))


@pytest.mark.parametrize("training", ["Epoch {i}\nloss {a}", "Epoch {i} loss {a}"])
def test_the_items_of_a_last_evaluation_are_not_the_steps(training):
    run = read(text_of(training) + text_of("[{i}/12]\nitem loss {b}"))
    assert (points(run)["loss"], run.step) == (A, 12)


def test_a_bare_count_of_trainings_is_not_the_step():
    run = read("".join(f"[{n}/4]\n" + text_of("Epoch {i}\nloss {a}") for n in range(1, 5)))
    assert (points(run), run.all_attempts) == ({"loss": 4 * A}, 4)


@pytest.mark.parametrize(
    "batch", ["[{i}/50] Step N/20", "[{i}/50][N/20]", "Epoch: [{i}][N/20]", "[{i}/50] batch N"]
)
def test_a_summary_may_have_the_epoch_without_a_name(batch):
    batches = "".join(batch.replace("N", count) + " loss {a}\n" for count in ("10", "20"))
    text = text_of(batches + "[{i}/50] loss {b}")
    curves = points(read(text))
    assert curves["epoch/loss"] == curve(OTHER, range(20, 260, 20))
    assert [step for step, _ in curves["loss"]] == list(range(10, 250, 10))


def test_explain_calls_that_number_the_epoch():
    text = text_of("[{i}/50][10/20] loss {a}\n[{i}/50][20/20] loss {a}\n[{i}/50] avg loss {b}")
    assert meanings(text, "avg") == ["the epoch", "the curve avg loss"]


BATCHES = "iters: 100, epoch: {i} | loss: {a}\niters: 200, epoch: {i} | loss: {b}"


@pytest.mark.parametrize(
    ("opening", "summary", "length"),
    [
        ("", "\nEpoch: {i}, Steps: 283 | val loss: {a}", 283),
        ("steps_per_epoch: 283\n", "", 283),
        ("train batches: 283\n", "", 283),
        ("steps_per_epoch: 900\n", "", 200),
        ("steps_per_epoch: 150\n", "", 200),
        ("val num_batches: 283\n", "", 200),
    ],
)
def test_a_stated_length_is_the_epochs_if_the_counts_agree(opening, summary, length):
    losses = points(read(opening + text_of(BATCHES + summary)))["loss"]
    assert losses[::2] == curve(LOSS, range(100, 12 * length, length))


def test_each_training_may_state_another_length():
    summary = "\nEpoch: {i}, Steps: N | val loss: {a}"
    texts = (text_of(BATCHES + summary.replace("N", n)) for n in ("283", "210", "250", "205"))
    curves = points(read("".join(texts)))
    assert curves.keys() == {"loss", "val loss"}
    assert curves["loss"][24:48:2] == curve(LOSS, range(100, 12 * 210, 210))


@pytest.mark.parametrize(
    "block",
    ["17000000{i:02}\nloss {a}", "1/2\nloss {a}\n2/2\nloss {b}", "{i}/12" + 6 * "\nloss {a}"],
    ids=["a clock", "no epoch", "folds"],
)
def test_other_bare_numbers_are_no_steps(block):
    run = read(text_of(block))
    assert (run.step, run.all_attempts) == (None, 1)


def test_a_bare_count_with_two_totals_is_no_step():
    batches = "".join(
        f"{n}/{total}\nloss {{a}}{n}\n" for total in (4, 3) for n in range(1, total + 1)
    )
    assert read(text_of("Epoch {i}\n" + batches + "val acc {b}")).step == 12


def test_such_a_summary_may_count_from_one_below_batches_that_count_from_zero():
    text = text_of("Epoch: [{j}][10/20] loss {a}\nEpoch: [{j}][20/20] loss {a}\n[{i}/12] loss {b}")
    assert points(read(text))["epoch/loss"] == curve(OTHER, range(20, 260, 20))
