"""Splits behind a value, sums, and other languages. The lines are model-written."""

import pytest

from tests.readers.answers import meanings, points
from tests.readers.test_behaviour import LOSS, A, B, check_curves, curve, read, text_of
from tuiwatch.state.direction import direction_of
from tuiwatch.state.names import describe, is_measure


@pytest.mark.parametrize(
    "template",
    [
        "step {i} loss {a} split=train\nstep {i} loss {b} split=val",
        '{{"it": {i}, "loss": {a}, "type": "train"}}\n{{"it": {i}, "loss": {b}, "type": "eval"}}',
        "step {i} loss {a}\nstep {i} loss {b} [val]",
        "step {i} loss: {a} train\nstep {i} loss: {b} test",
        "Epoch {i}: loss {a} on training set\nEpoch {i}: loss {b} on the validation set.",
        "Epoch {i}: loss is {a} for train and {b} for val",
        "Is_training: True. step {i} loss {a}\nIs_training: False. step {i} loss {b}",
        "Epoch {i}\n训练集 - loss: {a}\n验证集 - loss: {b}",
        "Epoch {i}\n訓練集 - loss: {a}\n驗證集 - loss: {b}",
    ],
)
def test_an_evaluation_is_kept_apart_wherever_it_is_named(template):
    check_curves(template, {"loss": A, "eval/loss": B})


def test_a_message_printed_onto_a_line_does_not_make_it_an_evaluations():
    assert describe(*read(text_of("step {i} loss {a} Validating...")).series).split == "training"


@pytest.mark.parametrize(
    ("template", "curves"),
    [
        ("step {i} loss: {a} + {b}", {"loss_term1": A, "loss_term2": B}),
        ("step {i} loss: {a} = {b} + 0.5", {"loss": A}),
        ("step {i} (mel : {a} + lin : {b})", {"mel": A, "lin": B}),
        ("Epoch {i} Recall: {a}-{b}-{a}", {"Recall": A, "Recall (2)": B, "Recall (3)": A}),
        ("Epoch {i} Recall: {a}-{b}", {"Recall": A}),
        ("Epoch {i}: loss {a} on validation accuracy {b}", {"loss": A, "validation accuracy": B}),
        ("step {i} mIoU: {a}\nThe best model with {b} mIoU at {i} iter is saved.", {"mIoU": A}),
        ("step {i} gap {a}-{b}-{a}", {"gap": A, "gap (2)": B, "gap (3)": A}),
        ("[{i}]\tcv_agg's logloss: {a} + 0.01", {"cv_agg's logloss": A}),
        ("step {i} val loss: {a} + {b}", {"val loss_term1": A, "val loss_term2": B}),
        ("Epoch {i} loss {a}\n验证损失从 {b} 下降到 {a}，保存模型", {"loss": A}),
        (
            "Gen. ({a}) | Discrim. ({b}):  5%|▌  | {i}/20 [00:01<00:02, 3.1it/s]",
            {"Gen": A, "Discrim": B},
        ),
        (
            "Epoch {i}\nAccuracy of the model on the held out test images: {a} %",
            {"eval/Accuracy": A},
        ),
        ("第 {i} 轮，训练损失: {a}，验证损失: {b}", {"训练损失": A, "验证损失": B}),
    ],
)
def test_each_value_gets_its_name(template, curves):
    check_curves(template, curves)


def test_two_fractions_count_in_any_language():
    rows = [(*divmod(at, 2), loss) for at, loss in enumerate(LOSS)]
    text = "".join(f"Época [{e + 1}/6], Lote [{b + 1}0/20], Pérdida: {a}\n" for e, b, a in rows)
    assert points(read(text)) == {"Pérdida": curve(LOSS, range(10, 130, 10))}


@pytest.mark.parametrize(
    ("name", "split", "direction"),
    [
        ("训练损失", "training", "min"),
        ("验证损失", "validation", "min"),
        ("整体测试集上的正确率", "test", "max"),
        ("平均奖励", "training", "max"),
        ("损失权重", "training", None),
    ],
)
def test_chinese_names_are_understood(name, split, direction):
    assert (describe(name).split, direction_of(name)) == (split, direction)
    assert is_measure(name) == (direction is not None)


@pytest.mark.parametrize(
    "template",
    [
        "WEIGHT LAYER {i}{i}: ABSAV = {a}, SD = {b}",
        "  -{a}, {b}]]), array([ {a}, -{b}, {b},",
    ],
)
def test_weights_are_no_curves(template):
    run = read(text_of(template))
    assert run is None or not run.series


@pytest.mark.parametrize(
    ("table", "names"),
    [
        ("Precision Recall F1\n{a} {b} {a}", ("Precision", "Recall", "F1")),
        ("| AP | AP50 | APs |\n|:--:|:--:|:--:|\n| {a} | {b} | {a} |", ("AP", "AP50", "APs")),
    ],
)
def test_a_row_of_scores_takes_the_names_above_it(table, names):
    scores = dict(zip(names, (A, B, A), strict=True))
    check_curves(f"step {{i}} loss {{a}}\n{table}", {"loss": A, **scores})


@pytest.mark.parametrize(
    ("values", "first", "second"),
    [
        ("3d_loss: {a} 2d_loss: {b}", "3d_loss", "2d_loss"),
        ("| 3D IoU {a} | 2D IoU {b}", "3D IoU", "2D IoU"),
        ("5-shot acc: {a} 1-shot acc: {b}", "5-shot acc", "1-shot acc"),
        ("loss={a}, 3px={b}", "loss", "3px"),
        ("{{'loss': {a}, '00-09': {b}}}", "loss", "00-09"),
        ("Prec@(1,5) ({a}%, {b}%)", "Prec@1", "Prec@5"),
        ("acc@[1,5] {a} {b}", "acc@1", "acc@5"),
        ("loss={a} |g|={b}", "loss", "|g|"),
        ("||grad||: {a}, loss: {b}", "||grad||", "loss"),
        ("loss {a} | mean test loss of 865 batches: {b}", "loss", "mean test loss"),
        ("loss: {a}, # wins: {b}", "loss", "wins"),
        ("G/D: {a}/{b}", "G", "D"),
        ("val: {a}/{b}", "val", "val (2)"),
        ("eta: 2d loss: {a} acc: {b}", "loss", "acc"),
    ],
)
def test_a_name_keeps_its_digits_and_its_own_value(values, first, second):
    check_curves("step {i} " + values, {first: A, second: B})


@pytest.mark.parametrize("name", ["time", "mem", "eta"])
def test_a_pair_of_times_or_sizes_is_no_sign_of_training(name):
    check_curves(f"batch {{i}} {name}: {{a}}/{{b}}", {})


def test_pairs_of_decimals_are_not_taken_for_an_epoch_and_its_batch():
    text = text_of("step {i} train: {a}/{b} val: {b}/{a}")
    assert points(read(text)) == {"train": A, "train (2)": B, "val": B, "val (2)": A}
    assert meanings(text, "train")[:3] == ["the step", "the curve train", "the curve train (2)"]


@pytest.mark.parametrize(
    ("values", "name"),
    [
        ("{i}0-class acc: {a}", "class acc"),
        ("{j}d loss: {a}", "loss"),
        ("{i}D_loss: {a}", "D_loss"),
    ],
)
def test_a_number_that_keeps_rising_is_no_part_of_a_name(values, name):
    check_curves("step {i} | " + values, {name: A})


@pytest.mark.parametrize("name", ["Recall@K", "top_k acc", "fid50k_full", "Hits@10", "EER"])
def test_a_score_with_a_cutoff_is_no_setting(name):
    assert list(read(text_of(f"{name}: {{a}}\ntop_k: {{b}}")).series[name].values) == LOSS


@pytest.mark.parametrize(
    "other",
    ["lr: 0.1 # val_loss: 0.5\n", "resume: a.pt  # epoch: 50, loss: 0.31\n"],
)
def test_a_comment_adds_no_curve(other):
    assert points(read(other + text_of("step {i} loss {a}"))) == {"loss": A}


def test_a_score_with_a_cutoff_may_stand_before_its_step():
    check_curves(
        "step {i} loss {a}\nValid HITS@10 at step {i}: {b}", {"loss": A, "Valid HITS@10": B}
    )


def test_a_pair_of_times_adds_no_curve():
    check_curves("step {i} loss {a}\nElapsed: {b}/{a} min", {"loss": A})


def test_scores_at_a_rising_cutoff_make_no_curve():
    assert not read(text_of("K={i}0 Recall@K={b} Precision@K={a}")).series
