"""Which split and data set a value belongs to. The lines are model-written."""

from tests.readers.answers import points
from tests.readers.test_behaviour import LOSS, OTHER, A, B, check_curves, curve, read, text_of


def test_the_trainings_line_after_an_evaluations_result_stays_in_its_curve():
    text = ""
    for epoch, loss in enumerate(LOSS, 1):
        evaluation = "" if epoch % 3 else f"## Testing ##\ntest mAP: 0.{epoch}1\n"
        text += f"Epoch {epoch}/12\n{evaluation}mean loss {loss}\n"
    found = points(read(text))
    assert (set(found), found["mean loss"]) == ({"mean loss", "test mAP"}, A)


def test_an_evaluation_may_repeat_the_trainings_wording_after_its_result():
    template = "Epoch {i}/12\nloss {a}\nValidation\nval acc 0.5\nloss {b}"
    found = points(read(text_of(template)))
    assert (found["loss"], found["eval/loss"]) == (A, B)


def test_data_sets_of_one_epoch_stay_apart_though_batches_are_counted_between_them():
    batches = "".join(f"Steps {step}/3: loss = {step}.{{i}}\n" for step in range(3))
    results = [
        "Epoch {i}, Test: recall = {a}\n",
        "Epoch {i}, Test Rare Items: recall = {b}",
    ]
    found = read(text_of(batches + batches.join(results))).series
    recalls = [list(series.values) for name, series in found.items() if name.endswith("recall")]
    assert recalls == [LOSS, OTHER]


def test_an_evaluations_result_of_few_values_is_a_curve_whatever_its_name():
    rates = [0.5, 0.75, 0.75, 0.75, 0.875, 0.875, 0.875, 0.75, 0.75, 0.875, 0.875, 0.875]
    rows = enumerate(zip(LOSS, rates, strict=True), 1)
    text = "".join(f"epoch {i} loss {a}\nvalidation hit rate: {rate}\n" for i, (a, rate) in rows)
    assert points(read(text)) == {"loss": A, "validation hit rate": curve(rates)}


def test_an_evaluations_result_may_be_named_only_in_a_sentence():
    template = "epoch {i} loss {a}\nAverage chamfer distance on val {b}"
    check_curves(template, {"loss": A, "val": B})
