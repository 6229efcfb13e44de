"""Values and counters that stand in sentences or in growing lists. The lines are model-written."""

from collections import deque

import pytest

from tests.readers.answers import points
from tests.readers.test_behaviour import LOSS, OTHER, A, B, check_curves, curve, read, text_of

CURVES = {
    "After {i} epochs, the loss is {a}": {"loss": A},
    "loss {a} after {i} epochs": {"loss": A},
    "After {i}\N{NO-BREAK SPACE}epochs, the loss is\N{NO-BREAK SPACE}{a}": {"loss": A},
    "Loss after {i} epoch(s): {a}": {"Loss": A},
    "Epoch {i} loss {a}\nProbe accuracy after 100 epochs: {b}": {"loss": A, "Probe accuracy": B},
    "Epoch {i} loss {a}\nNothing changed after 3 epochs": {"loss": A},
    "Loss after {i} steps is {a}": {"Loss": A},
    "Loss at {i} steps is {a}": {"Loss": A},
    "Accuracy at {i} iterations is {a}": {"Accuracy": A},
    "epoch {i} recall: {{10: {a}, 20: {b}}}": {"recall(10)": A, "recall(20)": B},
    "epoch {i} acc={{'0': {a}, '1': {b}}}": {"acc(0)": A, "acc(1)": B},
    "epoch {i} acc: {{'cat': {a}}} f1: {{'cat': {b}}}": {"acc/cat": A, "f1/cat": B},
    "epoch {i} loss {a} counts: {{0: 500, 1: 400}}": {"loss": A},
    "Loss after {i} iterations = {a}": {"Loss": A},
    "Epoch {i} loss over 50 batches was {a}": {"loss": A},
    "epoch {i} steps=50 loss={a}": {"loss": A},
    "Round {i}\nmean_acc: {{'even': {a}, 'skewed': {b}}}": {"even": A, "skewed": B},
    "Batch: {i} ended with {a} loss.": {"loss": A},
    "step {i}: {a} loss, {b} acc.": {"loss": A, "acc": B},
    "Epoch {i}: got {a} validation loss on 50 images": {"validation loss": A},
    "Epoch {i} has a loss of {a} and an accuracy of {b}": {"loss": A, "accuracy": B},
    "Epoch {i}: loss is now {a}": {"loss": A},
    "Epoch {i}: loss is equal to {a}": {"loss": A},
    "Saved the model at epoch {i} with loss: {a}": {"loss": A},
    "Saving model at iteration {i} with loss {a} and accuracy {b}": {"loss": A, "accuracy": B},
    "epoch {i} loss {a}\nSaving the model of iteration {i}00 with loss {a}": {"loss": A},
    "epoch {i} result: mIoU/mAcc/allAcc {a}/{b}/{a}.": {"mIoU": A, "mAcc": B, "allAcc": A},
    "epoch {i} Loss train/test: {a}/{b}": {"Loss train": A, "Loss test": B},
    "epoch {i} train/val loss {a}/{b}": {"train loss": A, "val loss": B},
    "epoch {i} train|val loss: {a}|{b}": {"train loss": A, "val loss": B},
    "epoch {i} Loss (train/val): {a}/{b}": {"Loss (train)": A, "Loss (val)": B},
    "epoch {i} loss (cls, box): ({a}, {b})": {"loss (cls)": A, "loss (box)": B},
    "epoch {i} Loss(D/G/E): {a}/{b}/{a}": {"Loss(D)": A, "Loss(G)": B, "Loss(E)": A},
    "epoch {i} loss (train) {a} (val) {b}": {"loss (train)": A, "loss (val)": B},
    "epoch {i} loss {a} (train) {b} (val)": {"loss": A, "eval/loss": B},
    "epoch {i} loss D/G: {a}/{b}": {"loss D": A, "loss G": B},
    "epoch {i} D/G loss: {a}/{b}": {"D loss": A, "G loss": B},
    "epoch {i} P/R/F: {a}/{b}/{a}": {"P": A, "R": B, "F": A},
    "step {i}/inf loss {a}": {"loss": A},
    "Epoch {i}/inf\nloss: {a}": {"loss": A},
    " 0%|   | {i}/inf [00:01<?, 3.00it/s, loss={a}]": {"loss": A},
    "k/K: {i}/20 loss: {a}": {"loss": A},
    "epoch {i} loss {a} H/W: 5{j}8/3{i}6 B/T/C: 32/{i}9/768": {"loss": A},
    "epoch {i} loss {a}\nrtt min/avg/max/mdev = {a}/{b}/{a}/{b} ms": {"loss": A},
    "epoch {i} loss / acc: {a} / {b}": {"loss": A, "acc": B},
    "epoch {i} loss | acc: {a} | {b}": {"loss": A, "acc": B},
    "epoch {i} train/loss, val/loss: {a}, {b}": {"train/loss": A, "val/loss": B},
    "epoch {i} loss, recall and f1: {a}, {b} and {a}": {"loss": A, "recall": B, "f1": A},
    "epoch {i} acc (top1) {a} (top5) {b}": {"acc (top1)": A, "acc (top5)": B},
    " 5%|#  | {i}/90 [00:01<00:30, 1.00it/s, loss/acc={a}/{b}]": {"loss": A, "acc": B},
    "epoch {i} dev P/R/F1: {a}/{b}/{a}": {"dev P": A, "dev R": B, "dev F1": A},
    "epoch {i} reward mean/max: {a}/{b}": {"reward mean": A, "reward max": B},
    "epoch {i} R@1/R@5/R@10: {a}/{b}/{a}": {"R@1": A, "R@5": B, "R@10": A},
    "epoch {i} Hits@1/3/10 = {a}/{b}/{a}": {"Hits@1": A, "Hits@3": B, "Hits@10": A},
    "epoch {i} {{'hits@[1,10]': tensor([{a}, {b}])}}": {"hits@1": A, "hits@10": B},
    "epoch {i} {{'mrr': {a}, 'hits@[1,3]': [{a}, {b}]}}": {"mrr": A, "hits@1": A, "hits@3": B},
    "epoch {i} val Prec@1/5 {a}/{b}": {"val Prec@1": A, "val Prec@5": B},
    "epoch {i} val/acc@1/5: {a}/{b}": {"val/acc@1": A, "val/acc@5": B},
    "epoch {i} Recall@[1, 5]: [{a}, {b}]": {"Recall@1": A, "Recall@5": B},
    "epoch {i} Top-1/5 acc: {a}/{b}": {"Top-1 acc": A, "Top-5 acc": B},
    "epoch {i} ROUGE-1/2/L: {a}/{b}/{a}": {"ROUGE-1": A, "ROUGE-2": B, "ROUGE-L": A},
    "epoch {i} AP50/75: {a}/{b}": {"AP50": A, "AP75": B},
    "epoch {i} loss: {a}/{b}/{a}": {"loss": A, "loss (2)": B, "loss (3)": A},
    "epoch {i} loss, acc: {a} {b}": {"loss": A, "acc": B},
    "epoch {i} loss and accuracy: {a} and {b}": {"loss": A, "accuracy": B},
    "epoch {i} is done, loss: {a} {b}": {"loss": A, "loss (2)": B},
    "epoch, loss: {i} {a}": {"loss": A},
    "epoch {i} loss {a} correct/total 3{i:02}/500": {"loss": A},
    "fit progress: ({i}, {a}, {{'accuracy': {b}}}, {i}1.5)": {"loss": A, "accuracy": B},
    "Epoch {i}\nbatch 0 loss {a}": {"loss": A},
    "Epoch {i}\nstep 400 loss {a}": {"loss": A},
    "step:{i}Loss:{a}": {"Loss": A},
    "epoch: {i}, G_L1: {a}D_fake: {b}": {"G_L1": A, "D_fake": B},
    "epoch {i} loss: {a} id: {b}": {"loss": A, "id": B},
    "epoch {i} loss: {a} id: {j}{i}": {"loss": A},
    "Epoch of: {i}\nRMSE: {a}": {"RMSE": A},
    "{i}-th iteration, loss {a}": {"loss": A},
    "loss by {i}'th iteration is {a}": {"loss": A},
    "epoch;{i};loss;{a}": {"loss": A},
    "epoch|{i}|loss|{a}": {"loss": A},
    "Epoch {i} loss: Some({a})": {"loss": A},
    "Epoch {i} loss: Decimal('{a}')": {"loss": A},
    "Episode {i} profit: -${a}": {"profit": curve([-value for value in LOSS])},
    "Episode {i} profit: -$ {a}": {"profit": curve([-value for value in LOSS])},
    "Epoch {i} loss {a}\nformat of the loss:{{0:<6.5f}}": {"loss": A},
}


@pytest.mark.parametrize(("template", "curves"), CURVES.items(), ids=list(CURVES))
def test_the_curves_are_found_and_nothing_else(template, curves):
    check_curves(template, curves)


def test_ordinals_of_any_ending_make_one_curve():
    ordinals = ["1st", "2nd", "3rd", *(f"{number}th" for number in range(4, 13))]
    text = "".join(f"{nth} epoch loss: {loss}\n" for nth, loss in zip(ordinals, LOSS, strict=True))
    assert points(read(text)) == {"loss": A}


def test_a_length_between_a_name_and_its_value_is_a_curve_of_its_own():
    lengths = [177, 23, 91, 200, 14, 66, 130, 45, 188, 72, 19, 154]
    rows = enumerate(zip(lengths, LOSS, strict=True), 1)
    text = "".join(f"Episode {n}: reward after {steps} steps is {a}\n" for n, (steps, a) in rows)
    assert points(read(text)) == {"reward": A, "steps": curve(lengths)}


def listed(values, element="{}"):
    return "[" + ", ".join(map(element.format, values)) + "]"


@pytest.mark.parametrize("element", ["{}", "'{}'", "np.float64({})", "tensor({}, device='cuda:0')"])
def test_a_list_that_grows_gives_its_last_element(element):
    text = "".join(f"epoch {n} losses: {listed(LOSS[:n], element)}\n" for n in range(1, 13))
    assert points(read(text)) == {"losses": A}


@pytest.mark.parametrize("kept", [2, 3, 10])
def test_a_list_of_the_last_few_values_gives_its_last_element(kept):
    text = "".join(f"epoch {n} losses: {listed(LOSS[:n][-kept:])}\n" for n in range(1, 13))
    assert points(read(text)) == {"losses": A}


def test_each_list_of_a_growing_history_is_a_curve():
    text = "".join(
        f"epoch {n}\n{{'loss': {listed(LOSS[:n])}, 'val_loss': {listed(OTHER[:n])}}}\n"
        for n in range(1, 13)
    )
    assert points(read(text)) == {"loss": A, "val_loss": B}


def test_each_split_may_have_a_list_of_one_name():
    text = "".join(
        f"epoch {n}\nTraining\nloss: {listed(LOSS[:n])}\nValidation\nloss: {listed(OTHER[:n])}\n"
        for n in range(1, 13)
    )
    assert points(read(text)) == {"loss": A, "eval/loss": B}


def test_a_list_that_has_not_grown_gives_no_point():
    lines = (f"epoch {n} val_acc: {listed(OTHER[: n // 2 + 1])}\n" for n in range(2, 13))
    text = f"epoch 0 val_acc: {listed(OTHER[:1])}\n" + "".join(lines)
    assert points(read(text)) == {"val_acc": curve(OTHER[:7], range(0, 13, 2))}


def test_a_list_of_fixed_length_keeps_its_elements_beside_one_that_grows():
    text = "".join(
        f"epoch {n} total loss: {listed(LOSS[:n])}\nepoch {n} head loss: [{b}, {a}]\n"
        for n, (a, b) in enumerate(zip(LOSS, OTHER, strict=True), 1)
    )
    assert points(read(text)) == {"total loss": A, "head loss": B, "head loss (2)": A}


def test_a_growing_list_of_ids_is_neither_step_nor_curve():
    lines = (
        f"Epoch {n} loss {loss}\nUnfrozen blocks: {listed(range(2, 2 * n + 1, 2))}\n"
        for n, loss in enumerate(LOSS, 1)
    )
    assert points(read("".join(lines))) == {"loss": A}


def test_a_list_may_start_again_in_the_next_fold():
    fold = "".join(f"epoch {n} losses: {listed(LOSS[:n])}\n" for n in range(1, 13))
    run = read(fold + fold.replace("2.31", "2.4"))
    assert (points(run), run.all_attempts) == ({"losses": [*A, (1, 2.4), *A[1:]]}, 2)


@pytest.mark.parametrize("kept", [None, 3, 20])
def test_a_deque_of_the_last_few_values_gives_its_last_element(kept):
    text = "".join(f"epoch {n} losses: {deque(LOSS[:n], maxlen=kept)}\n" for n in range(1, 13))
    assert points(read(text)) == {"losses": A}


def test_a_dict_that_grows_by_a_numbered_key_gives_its_last_value():
    text = "".join(f"epoch {n} losses: {dict(enumerate(LOSS[:n], 1))}\n" for n in range(1, 13))
    assert points(read(text)) == {"losses": A}


def test_a_long_dict_with_numbered_keys_is_an_array():
    rows = enumerate(zip(LOSS, OTHER, strict=True), 1)
    text = "".join(f"epoch {n} loss {a} acc: {dict.fromkeys(range(13), b)}\n" for n, (a, b) in rows)
    assert points(read(text)) == {"loss": A}


def test_a_name_with_a_slash_before_a_fraction_is_one_name():
    found = points(read(text_of("epoch {i} train/loss {a} val/acc 3{i:02}/500")))
    assert found == {"train/loss": A, "val/acc": curve(range(301, 313))}


def test_a_list_of_whole_numbers_is_of_ids_and_makes_no_curve():
    lines = (
        f"Round {i} selected: [{i * 7 % 10}, {i * i % 7}, {i * 5 % 9}]\n" for i in range(1, 13)
    )
    assert points(read("".join(lines))) == {}


@pytest.mark.parametrize("names", ["loss/acc:", "loss (cls/box):", "train/val loss", "acc@1/5 ="])
@pytest.mark.parametrize("last", ["nan/0.65", "0.65/nan", "nan/nan", "inf/-0.5", "-inf/NaN"])
def test_a_listed_value_may_be_no_finite_number(names, last):
    values = ["0.9/0.5", "0.8/0.55", "0.7/0.6", last]
    run = read("".join(f"step {i} {names} {pair}\n" for i, pair in enumerate(values, 1)))
    assert [len(series) for series in run.series.values()] == [4, 4]
    shown = [repr(series.values[-1]) for series in run.series.values()]
    assert shown == [repr(float(text)) for text in last.split("/")]


def test_a_folder_that_is_named_like_no_number_is_no_value():
    assert not read("step 1 loss: nan/runs\nstep 2 loss: logs/inf/3\n").series


def test_a_fraction_after_two_measures_is_not_a_value_for_each():
    run = read(text_of("epoch {i} loss, accuracy: 5{i:02}/1000 loss {a}"))
    assert points(run) == {"accuracy": [(i, 500 + i) for i, _ in A], "loss": A}
