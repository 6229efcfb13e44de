"""Which split and data set a value belongs to. The lines are model-written."""

import pytest

from tests.readers.answers import meanings, points, read_console
from tests.readers.test_behaviour import LOSS, OTHER, A, B, check_curves, curve, read, text_of
from tuiwatch.state import State
from tuiwatch.state.headline import headline
from tuiwatch.state.summary import summarise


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


def test_an_evaluation_before_training_may_have_the_first_epochs_number():
    evaluation = "testing\nepoch: {}, loss is: {}\n".format
    text = evaluation(0, 9.5) + text_of("epoch: {j}, loss is: {a}\n" + evaluation("{j}", "{b}"))
    found = read(text).series
    assert (list(found["loss"].values), list(found["eval/loss"].values)) == (LOSS, [9.5, *OTHER])


def test_a_baseline_with_words_of_its_own_leaves_the_plain_name_to_the_curve():
    found = points(read("Initial: loss=9.5, RMSE=8.5\n" + text_of("Epoch {j}: loss={a}, RMSE={b}")))
    assert (found["Initial/loss"], found["loss"]) == ([(0, 9.5)], curve(LOSS, range(12)))


def evaluated_in_batches(first, last):
    return text_of(
        "Train: {j} [ 0/10] Loss: 5.{i} (5.{i})\nTrain: {j} [ 9/10] Loss: {b} (4.{i})\n"
        f"Test: [ 0/4] Loss: {first}\nTest: [ 4/4] Loss: {last}"
    )


def test_the_running_average_at_an_evaluations_last_batch_is_its_result():
    text = evaluated_in_batches("3.{i} (3.{i})", "0.{i} ( {a})")
    found = points(read(text))
    assert found["eval/Loss"] == curve(LOSS, range(9, 120, 10))
    assert len(found["eval/batch/Loss"]) == 24
    assert read_console(*text) == read_console(text)


def test_a_spread_in_brackets_is_no_result():
    found = read(evaluated_in_batches("3.{i} (0.0{i})", "{a} (0.01{i})")).series
    assert (set(found), list(found["eval/Loss"].values)[1::2]) == ({"Loss", "eval/Loss"}, LOSS)


def test_explain_names_the_curve_of_a_running_average():
    found = meanings(evaluated_in_batches("3.{i} (3.{i})", "0.{i} ( {a})"), "Test")
    assert found[1:] == ["the curve eval/batch/Loss", "at the last batch, the curve eval/Loss"]


def test_a_printed_result_has_the_name_and_the_running_average_fills_in_the_rest():
    text = evaluated_in_batches(
        "3.{i} (3.{i}) Acc 1.{i} (1.{i})", "0.{i} ({a}) Acc 9.{i} ({b}3)\nTest: Acc {b}"
    )
    found = {name: list(series.values) for name, series in read(text).series.items()}
    assert found.keys() == {"Loss", "eval/Loss", "Acc", "eval/batch/Loss", "batch/Acc"}
    assert (found["eval/Loss"], found["Acc"]) == (LOSS, OTHER)
    assert read_console(*text) == read_console(text)


def test_each_epoch_may_evaluate_before_it_trains():
    found = points(read(text_of("Validation:\nEpoch {i} loss: {b}\nEpoch {i} loss: {a}")))
    assert found == {"loss": A, "eval/loss": B}


def test_the_words_of_a_lines_first_name_keep_its_other_values_apart():
    template = "step {i} loss {a}\nTest: Acc@1 {a} Acc@5 {b}\nTest: EMA Acc@1 {b} Acc@5 {a}"
    found = points(read(text_of(template)))
    assert (found["Acc@5"], found["EMA/Acc@5"]) == (B, A)


def test_each_measure_has_a_best_of_its_own():
    found = points(read(text_of("iter {i}\npsnr: {a} Best: {a}\nssim: {b} Best: {b}")))
    assert (found["psnr/Best"], found["ssim/Best"]) == (A, B)


def test_the_last_evaluation_may_come_after_the_last_printed_step():
    results = "Validation\npsnr: {0} @ {2} iter\nssim: {1} @ {2} iter".format
    text = text_of("iter {i}0 loss {a}\n" + results("{a}", "{b}", "{i}0")) + "\n"
    found = points(read(text + results(0.5, 0.7, 122)))
    assert found.keys() == {"loss", "psnr", "ssim"}
    assert (found["psnr"][-1], found["ssim"][-1]) == ((122, 0.5), (122, 0.7))


def test_an_evaluation_may_quote_the_trainings_other_counter():
    run = read(text_of("iter {i}0 step {i} loss {a}\niter {i}0: val loss {b}"))
    assert (points(run), run.step) == ({"loss": A, "val loss": B}, 12)


def test_a_line_of_averaged_values_gives_the_averages():
    template = "Epoch: [{i}] loss: 9.{i} (8.{i})\nAveraged stats: loss: {b} ({a})"
    assert points(read(text_of(template)))["Averaged stats/loss"] == A


def test_an_evaluations_result_is_the_headline_and_not_its_batches_loss():
    text = text_of(
        "Epoch: [{j}][ 1/10] Loss {a}\nEpoch: [{j}][ 6/10] Loss {a}\n"
        "Test: [1/4] Loss 3.{i}\nTest: [3/4] Loss 4.{i}\n * Acc@1 {b}"
    )
    state = State()
    state.apply(read_console(text))
    run = state.run("run")
    assert (headline(state, run).name, run.batch_metrics) == ("Acc@1", {"eval/Loss"})
    restored = State()
    restored.apply(summarise(run))
    assert headline(restored, restored.run("run")).name == "Acc@1"


@pytest.mark.parametrize("following", ["Epoch {j} train Loss {a}", "Val Loss {b}"])
def test_another_value_after_an_evaluation_leaves_it_its_result(following):
    found = read(evaluated_in_batches("3.{i} (3.{i})", "0.{i} ({a})\n" + following)).series
    assert list(found["eval/Loss"].values) == LOSS


def test_a_final_test_leaves_the_evaluations_their_results():
    found = read(evaluated_in_batches("3.{i} (3.{i})", "0.{i} ({a})") + "Test: Loss 0.62\n").series
    assert LOSS in [list(series.values) for series in found.values()]


def test_a_mean_over_seeds_is_not_replaced_by_its_spread():
    template = "Epoch {i} averaged over 5 seeds: val loss {a} (0.0{i})"
    assert points(read(text_of(template))) == {"val loss": A}


def test_an_evaluations_other_counter_need_not_be_the_last_training_lines():
    found = points(read(text_of("iter {i}00 step {i}0 loss {a}\niter {i}50: val loss {b}")))
    assert found["val loss"] == curve(OTHER, range(15, 126, 10))


def test_the_result_of_batches_that_say_test_may_say_val():
    found = read(evaluated_in_batches("3.{i} (3.{i})", "0.{i} ({a})\nVal Loss {a}")).series
    assert found.keys() == {"Loss", "eval/batch/Loss", "Val Loss"}


def test_beside_a_validation_loss_the_plain_one_is_the_trainings():
    template = "Epoch {i}/12 Val steps: 3 loss: {a} val_loss: {b}"
    check_curves(template, {"loss": A, "val_loss": B})


def test_a_count_of_correct_answers_is_no_step():
    training = "Epoch {i}: train correct 8{i:02}/1000 loss {a}\n"
    validation = "Epoch {i}: val correct 9{i:02}/999 loss {b}"
    check_curves(training + validation, {"loss": A, "eval/loss": B})


def test_a_count_of_correct_answers_is_the_curve_if_nothing_else_is_printed():
    counts = [4526, 5575, 6302, 6911, 7140, 7493]
    text = "".join(f"Epoch {at}: correct {count}/10000\n" for at, count in enumerate(counts))
    assert list(points(read(text)).values()) == [list(enumerate(counts))]


@pytest.mark.parametrize(
    "block",
    [
        "loss: 0.71, accuracy: 0.93",
        "  loss: 0.71\n  accuracy: 0.93",
        "loss = 0.71\naccuracy = 0.93",
    ],
)
def test_a_single_evaluation_under_its_heading_is_kept(block):
    run = read(text_of("step {i} Loss {a}") + f"Test results:\n{block}\n")
    assert points(run) == {"Loss": A, "loss": [(12, 0.71)], "accuracy": [(12, 0.93)]}
    assert run.evaluation_metrics == {"loss", "accuracy"}


def test_settings_under_such_a_heading_are_no_evaluation():
    launch = "Evaluation:\n  accuracy = 0.5\n" + text_of("step {i} Loss {a}")
    assert points(read(launch)) == {"Loss": A}
    assert set(points(read(launch + launch))) == {"Loss"}


def test_values_that_are_named_only_by_their_splits_may_stand_under_the_epoch():
    text = "".join(text_of("Epoch {i}\ntrain={a} val={b}").splitlines(True)[:6])
    assert points(read(text)) == {"train": A[:3], "val": B[:3]}


def test_a_heading_of_settings_is_no_evaluations():
    ending = "Test configuration:\n  iou=0.5 conf=0.25\nTest results:\n  mAP=0.44\n"
    assert points(read(text_of("step {i} loss {a}") + ending)) == {"loss": A, "mAP": [(12, 0.44)]}


BATCHES = ["batch {}/{} loss {}\n", "\r50%|##  | {}/{} [00:01<00:01, 9it/s, loss={}]"]


def passes(batch, sizes):
    """An epoch's summary follows each pass of 4 batches."""
    text, epoch = "", 0
    for turn, size in enumerate(sizes):
        text += "".join(batch.format(i, size, f"{size}.{turn}{i}") for i in range(1, size + 1))
        epoch += size == 4
        text += f"\nEpoch {epoch} acc 0.{epoch}\n" if size == 4 else "\n"
    return read(text)


@pytest.mark.parametrize("batch", BATCHES)
def test_a_short_pass_between_two_of_training_is_an_evaluation(batch):
    found = points(passes(batch, [4, 4, 2, 4, 4, 2, 4]))
    assert [(step, int(loss)) for step, loss in found["loss"]] == curve([4] * 20, range(1, 21))
    assert [step for step, _ in found["eval/loss"]] == [8, 8, 16, 16]
    assert [step for step, _ in found["acc"]] == [4, 8, 12, 16, 20]


def test_several_short_passes_in_a_row_are_a_phase_of_training():
    assert "eval/loss" not in passes(BATCHES[0], [4, 4, 2, 2, 2, 4, 4]).series


@pytest.mark.parametrize(
    "template",
    [
        "Epoch {i}\n\tloss: {a}(train)\n\tloss: {b}(valid)",
        "epoch {i} loss: {a} [train]\nepoch {i} loss: {b} [val]",
        "epoch {i} loss: {a} (train), {b} (val)",
        "epoch {i} loss: {a} (train) {b} (test)",
        "epoch {i}: loss {a} (training set), loss {b} (validation set)",
        "epoch {i} [train] loss {a} [val] loss {b}",
    ],
)
def test_a_split_may_stand_behind_its_value(template):
    check_curves(template, {"loss": A, "eval/loss": B})


def test_each_value_of_a_line_may_have_its_split_behind_it():
    template = "epoch {i} loss {a} (train) acc {b}% (train)\nloss {b} (val) acc {a}% (val)"
    check_curves(template, {"loss": A, "acc": B, "eval/loss": B, "eval/acc": A})


def test_the_size_of_a_data_set_heads_no_evaluation():
    epochs = text_of("iters: 100, epoch: {i} | loss: {a}\nEpoch: {i} | Vali Loss: {b}")
    found = read(f"train 3645\nval 493\ntest 1020\n{epochs}test 1020\n").series
    assert (set(found), list(found["loss"].values)) == ({"loss", "Vali Loss"}, LOSS)


@pytest.mark.parametrize(
    ("results", "wanted"),
    [
        ("Valid Hits@10: {b}, Hits@1: {b}, MRR: {a}", "MRR"),
        ("epoch {i} val Prec@1 {b} Prec@5 {b} Loss {a}", "Loss"),
        ("epoch {i} valid acc@5 {b} acc@1 {a}", "acc@1"),
        ("epoch {i} val acc {b}\nTest: f1 {b} Loss {a}", "val acc"),
        ("Test: f1 {b}\nValidation: auc {a}", "auc"),
    ],
)
def test_a_validation_result_competes_for_the_headline_whatever_its_name(results, wanted):
    text = text_of("epoch {i} train loss {a}\n" + results)
    for chunks in [text], text.splitlines(keepends=True):
        state, restored = State(), State()
        state.apply(read_console(*chunks))
        restored.apply(summarise(state.run("run")))
        assert [headline(s, s.run("run")).name for s in (state, restored)] == [wanted, wanted]


def test_a_last_evaluation_with_spaces_around_its_signs_is_no_list_of_settings():
    text = text_of("step = {i}, loss = {a}") + "Results on the test set: loss = 0.25, acc = 0.92\n"
    assert points(read(text)) == {"loss": A, "eval/loss": [(12, 0.25)], "acc": [(12, 0.92)]}


def test_such_a_line_before_the_training_is_a_setting():
    assert points(read("best_val_loss = 100.0\n" + text_of("step {i} loss {a}"))) == {"loss": A}


@pytest.mark.parametrize(("ending", "names"), [("n = 100", {"iou"}), ("conf = 0.25", set())])
def test_such_a_line_may_have_a_count_but_no_other_decimals(ending, names):
    text = text_of("step {i} loss {a}") + f"Eval: iou = 0.5, {ending}\n"
    assert points(read(text)).keys() == {"loss", *names}
