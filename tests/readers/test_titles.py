"""Results that come in turns at each step. The lines are model-written, with made-up numbers."""

import pytest

from tests.readers.answers import points, read_console
from tests.readers.test_behaviour import LOSS, OTHER, A, B, check_curves, read, text_of
from tuiwatch.state import State
from tuiwatch.state.headline import headline

BAR = "100%|██████████| 9/9 [00:01<00:00,  8.10it/s]"


def headline_of(text):
    state = State()
    state.apply(read_console(text))
    return headline(state, state.run("run")).name


def test_the_tests_results_are_named_so_and_do_not_decide_the_headline():
    text = text_of("Epoch {i} loss {a}\nacc {a} on the validation set\nacc {b} on the test set")
    assert (points(read(text)), headline_of(text)) == ({"loss": A, "acc": A, "test/acc": B}, "acc")


def test_a_result_at_an_evaluations_last_count_is_the_headline_and_no_batch():
    table = "| Class | IoU | Acc |\n| road | {a} | {b} |\n| train | {b} | {a} |"
    text = text_of(f"Iter(train) [{{i}}/12] loss: {{a}}\n{table}\nIter(val) [12/12] mIoU: {{b}}")
    curves = points(read(text))
    assert (headline_of(text), curves["mIoU"], curves["road/IoU"]) == ("mIoU", B, A)


@pytest.mark.parametrize("counter", ["Epoch {i}", "step {i}/12"])
@pytest.mark.parametrize(
    ("blocks", "first", "second"),
    [
        ("== books ==\nrecall: {a}\n== films ==\nrecall: {b}", "books/recall", "films/recall"),
        ("Results on A:\n-----\nacc {a}\nResults on B:\n-----\nacc {b}", "A/acc", "B/acc"),
        (f"On Set5\n{BAR}\nPSNR {{a}}\nOn Set14\n{BAR}\nPSNR {{b}}", "Set5/PSNR", "Set14/PSNR"),
        ("Task 1\nacc: {a}\nTask 2\nacc: {b}", "Task 1/acc", "Task 2/acc"),
        ("K = 5\nrecall {a}\nK = 10\nrecall {b}", "K 5/recall", "K 10/recall"),
        ("# current_metrics\nmrr {a}\n# best_metrics\nmrr {b}", "current/mrr", "best/mrr"),
        ("acc: {a}\nEMA:\nacc: {b}", "acc", "EMA/acc"),
        ("acc: {a} on news\nacc: {b} on chat", "news/acc", "chat/acc"),
        ("{{'acc': {a}, 'data': 'news'}}\n{{'acc': {b}, 'data': 'chat'}}", "news/acc", "chat/acc"),
        ("agent_0: reward {a}\nagent_1: reward {b}", "agent_0/reward", "agent_1/reward"),
        ("Top 5: recall {a}\nTop 10: recall {b}", "Top 5/recall", "Top 10/recall"),
        ("eps=0.1 acc {a}\neps=0.3 acc {b}", "eps 0.1/acc", "eps 0.3/acc"),
    ],
)
def test_each_turn_has_a_curve_of_its_own(counter, blocks, first, second):
    curves = points(read(text_of(f"{counter} loss {{b}}\n{blocks}")))
    assert {name.removeprefix("eval/"): each for name, each in curves.items()} == {
        "loss": B,
        first: A,
        second: B,
    }


def test_lines_with_a_step_are_not_taken_for_two_ranks():
    template = "news:\n  step {i} acc {a}\nchat:\n  step {i} acc {b}"
    check_curves(template, {"news/acc": A, "chat/acc": B})


@pytest.mark.parametrize("tag", ["worker_", "W", "algo-"])
def test_the_lines_of_ranks_stay_one_curve(tag):
    check_curves(f"[{tag}0] step {{i}} loss {{a}}\n[{tag}1] step {{i}} loss {{a}}1", {"loss": A})


def test_messages_between_an_epochs_losses_are_no_titles():
    run = read(text_of("Epoch {i}\nMixing the data\nloss {a}\nHalfway there\nloss {a}1"))
    assert {name: series.count for name, series in run.series.items()} == {"loss": 24}


@pytest.mark.parametrize("label", ["checkpoint-{i}00", "Market1501"])
def test_a_table_with_one_row_keeps_its_plain_names(label):
    template = f"step {{i}} loss {{a}}\n| Model | Acc | F1 |\n| {label} | {{b}} | {{a}} |"
    check_curves(template, {"loss": A, "Acc": B, "F1": A})


def test_a_block_keeps_its_curve_when_a_message_hides_its_title():
    text = text_of("Epoch {i}\nnews\nacc {a}\nchat\nacc {b}")
    text = text.replace(f"chat\nacc {OTHER[7]}", f"chat\ncache is cold\nacc {OTHER[7]}")
    assert points(read(text)) == {"news/acc": A, "chat/acc": B}


def test_a_message_between_two_handlers_copies_is_no_title():
    check_curves("Epoch {i}\nloss {a}\ncache is cold\nloss {a}", {"loss": A})


def test_words_that_come_in_no_order_part_nothing():
    winners = ["red", "blue", "blue", "red", "none", "red"] * 4
    rows = zip(range(24), winners, [*LOSS, *OTHER], strict=True)
    text = "".join(f"round {at // 2 + 1} reward {a} won by {who}\n" for at, who, a in rows)
    assert list(read(text).series) == ["reward"]


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("teacher loss", "student loss", ["teacher/acc", "student/acc"]),
        ("loss", "EMA loss", ["acc", "EMA/acc"]),
        ("Top-5 recall", "Top-10 recall", ["Top-5/acc", "Top-10/acc"]),
    ],
)
def test_the_words_of_a_lines_first_name_hold_for_its_others(first, second, names):
    template = f"Epoch {{i}} {first}: {{b}} acc: {{a}}\nEpoch {{i}} {second}: {{a}} acc: {{b}}"
    check_curves(template, {first: B, second: A, names[0]: A, names[1]: B})


def test_folds_that_take_turns_have_a_curve_each():
    template = "Epoch {i} fold 1 loss {a}\nEpoch {i} fold 2 loss {b}"
    check_curves(template, {"fold 1/loss": A, "fold 2/loss": B})


def test_the_first_class_of_a_table_is_not_the_runs_result():
    rows = "| road | {a} | {b} |\n| car | {b} | {a} |\n| macro avg | {a} | {a} |"
    template = "Epoch {i} loss {a}\n| Class | IoU | Acc |\n|---|---|---|\n" + rows
    by_class = {"road/IoU": A, "road/Acc": B, "car/IoU": B, "car/Acc": A}
    check_curves(template, {"loss": A, **by_class, "IoU": A, "Acc": A})
    assert headline_of(text_of(template)) == "Acc"


def test_a_long_table_gives_its_first_rows_and_its_mean():
    rows = "".join(f"{chr(97 + n)}x  {{a}}  {{b}}\n" for n in range(20))
    template = f"Epoch {{i}} loss {{a}}\nClass  IoU  Acc\n{rows}mean  {{b}}  {{a}}"
    curves = points(read(text_of(template)))
    assert (len(curves), curves["lx/IoU"], curves["IoU"]) == (1 + 2 * 12 + 2, A, B)


@pytest.mark.parametrize("epochs", [4, 12])
@pytest.mark.parametrize(
    ("message", "name"),
    [
        ("Loading test data...", "test/acc"),
        ("Training is over. Now running the best model on the held-out test images.", "test/acc"),
        ("Restored runs/weights/best.pt", "best/acc"),
        ("Final results:", "final/acc"),
    ],
)
def test_a_last_result_does_not_join_the_curve(epochs, message, name):
    lines = text_of("Epoch {i} loss {a}\nacc: {b}").splitlines(keepends=True)[: 2 * epochs]
    run = read("".join(lines) + f"{message}\nacc: 0.5\n")
    assert points(run) == {"loss": A[:epochs], "acc": B[:epochs], name: [(epochs, 0.5)]}


def test_a_short_runs_last_result_adds_no_step():
    lines = text_of("Epoch {i} loss {a}\nacc: {b}").splitlines(keepends=True)[:10]
    run = read("".join(lines) + "acc: 0.5\n")
    assert (run.step, points(run)["acc"]) == (5, [*B[:5], (5, 0.5)])


@pytest.mark.parametrize("losses", [2, 6])
def test_a_message_among_batches_takes_no_point_away(losses):
    batches = "".join(f"\nloss {{a}}{digit}" for digit in range(1, losses))
    run = read(text_of("Epoch {i}\nloss {a}\nsaved the best model" + batches))
    assert {name: series.count for name, series in run.series.items()} == {"loss": 12 * losses}


@pytest.mark.parametrize(("second", "count"), [("{a}", 12), ("{a}1", 24)])
def test_a_message_parts_nothing_that_comes_twice_anyway(second, count):
    text = text_of(f"Epoch {{i}}\nval acc {{a}}\nval acc {second}")
    text = text.replace("2.31\n", "2.31\nSaving the best model\n", 1)
    assert {name: series.count for name, series in read(text).series.items()} == {"val acc": count}


def test_a_message_after_each_result_is_no_title():
    turns = "".join(f"\ntest acc {{b}}{digit}\nCooling down" for digit in range(1, 4))
    assert not any("/" in name for name in read(text_of("step {i} loss {a}" + turns)).series)


def test_a_tables_header_does_not_hide_the_title_above_it():
    table = "| AP | AP50 |\n|:--:|:--:|\n| {0} | {0} |"
    blocks = f"Results for bbox:\n{table.format('{a}')}\nResults for segm:\n{table.format('{b}')}"
    curves = points(read(text_of("step {i} loss {a}\n" + blocks)))
    assert (curves["bbox/AP"], curves["segm/AP"]) == (A, B)


def test_a_test_that_is_numbered_zero_does_not_join_the_curve():
    run = read(text_of("Epoch {i} loss {a}\nEpoch {i} mrr {b}") + "-- Test --\nEpoch 0 mrr 0.5\n")
    assert (points(run)["mrr"], run.series["eval/mrr"].last) == (B, 0.5)
