"""Results in odd places, and numbers that only look like results. The lines are model-written."""

import math

import pytest

from tests.readers.answers import fold, points, read_console
from tests.readers.test_behaviour import (
    LOSS,
    OTHER,
    A,
    B,
    check_curves,
    curve,
    read,
    steps_of,
    text_of,
)

CURVES = {
    "result in a message": ("Epoch {i}: new best accuracy {a}, saving", {"new best accuracy": A}),
    "old and new value": (
        "Epoch {i}: val_loss improved from {b} to {a}, saving model to best.h5",
        {"val_loss": A},
    ),
    "message beside a real line": ("epoch {i} loss {a}\nNew best score: {b}", {"loss": A}),
    "message in Chinese": ("epoch {i} loss {a}\n保存最佳模型，验证损失: {b}", {"loss": A}),
    "value before its average": (
        " {i}: {a}1, {a} avg loss",
        {"avg loss": A, "column 2": curve([float(f"{a}1") for a in LOSS])},
    ),
    "two lone numbers": ("Epoch: {i}\n{a}\n{b}", {"column 1": A, "column 1 (2)": B}),
    "bare rows beside an evaluation": (
        "{i} {a}\nval acc {b}",
        {"column 2": A, "val acc": B},
    ),
    "bare rows beside the loss": ("{i} {b}\nstep {i} loss {a}", {"loss": A}),
    "step after the value": ("{a}, {i}", {"column 1": A}),
    "matrix": ("step {i} loss {a}\nout tensor([[{b}, {a}, {b}],\n  [{a}, {b}, {a}]])", {"loss": A}),
    "shortened array": ("step {i} loss {a}\nout: [{b}, {a}, ..., {b}]", {"loss": A}),
    "command on a bar": (
        "{i}/12 [====>.....] [ loss={a} ]run.sh: Killed  python a.py --lr 0.{i} --depth {i}",
        {"loss": A},
    ),
}


@pytest.mark.parametrize(("template", "curves"), CURVES.values(), ids=CURVES)
def test_the_curves_are_found_and_nothing_else(template, curves):
    check_curves(template, curves)


@pytest.mark.parametrize(
    "template",
    ["Result {i}:\nScore: {a}", "     [{a}, {b}, {b}],", "{i}\n{i}0\n{a}\n{i}5"],
    ids=["ranking", "rows of a matrix", "ticks of an axis"],
)
def test_a_program_that_trains_nothing_has_no_curve(template):
    assert read(text_of(template)).series == {}


def test_the_first_announcement_may_be_worded_otherwise():
    text = "Metric loss improved. New best score: 3.5\n"
    text += text_of("Metric loss improved by 0.{i} >= min_delta = 0.0. New best score: {a}")
    assert [list(series.values) for series in read(text).series.values()] == [[3.5, *LOSS]]


def test_announcements_are_taken_back_when_a_line_of_training_comes():
    text = text_of("New best score: {b}") + text_of("step {i} loss {a}")
    assert points(read(text)) == {"loss": A}


def test_a_short_run_in_unknown_words_shows_if_it_only_falls():
    lines = text_of("vuelta {i}, desvío: {a}").splitlines(keepends=True)
    assert points(read("".join(lines[:4]))) == {"desvío": A[:4]}


def test_a_whole_number_before_the_step_labels_the_run():
    runs = (text_of(f"Ridge {size} Step: {{i}} wobble: {{a}}") for size in (10, 30, 20))
    assert read("".join(runs)).series.keys() == {"wobble"}


@pytest.mark.parametrize("remark", ["★", "<- best"])
def test_a_tables_row_may_end_in_a_remark(remark):
    text = "Epoch  Loss  Drift\n" + text_of(f"{{i}} {{a}} {{b}} {remark}")
    assert points(read(text)) == {"Loss": A, "Drift": B}


@pytest.mark.parametrize("remark", ["★", " ← best", "<- best", "| *"])
def test_a_ruled_row_with_a_percentage_and_a_remark_is_no_bar(remark):
    rows = text_of(f"{{i}} | {{b}}% | {{a}} | {{a}} {remark}")
    text = "Epoch | Acc | Loss | Drift\n" + rows
    assert points(read(text)) == {"Acc": B, "Loss": A, "Drift": A}


@pytest.mark.parametrize("stroke", [" | ", "|"])
def test_a_value_between_a_percentage_and_a_number_is_no_bar(stroke):
    line = stroke.join(["✓ epoch {i}", "acc {b}%", "loss {a}", "12s"])
    assert points(read(text_of(line))) == {"acc": B, "loss": A}


def test_a_librarys_message_on_the_end_of_a_frame_is_no_curve():
    message = "2027-01-05 12:04:31.5: I library/platform/loader.cc:53] Opened a library"
    frame = "{i}/12 [====>.....] - ETA: 3s - loss: {a} - size: 5.0"
    assert read(text_of(frame + message)).series.keys() == {"loss"}


def test_a_row_without_the_counter_is_not_of_that_table():
    text = text_of("Epoch  box_loss  cls_loss\n{i}  {a}  {b}\nall_classes  0.{i}1  0.{i}2")
    assert {name: p for name, p in points(read(text)).items() if "box" in name} == {"box_loss": A}


def test_a_message_before_the_first_epoch_is_not_its_heading():
    text = "loss 3.1\nloss 3.0\nSanity check passed\n" + text_of("epoch {i} acc {a}")
    assert points(read(text))["acc"] == A


@pytest.mark.parametrize("first_frame", ["", "1/2 [====>.....] - loss: {a}1\n"])
def test_an_epochs_result_that_equals_the_last_is_a_point(first_frame):
    epoch = "Epoch {i}/12\n" + first_frame + "2/2 [==========] - loss: {a} - val_loss: 0.5"
    assert points(read(text_of(epoch)))["val_loss"] == curve([0.5] * 12, range(2, 25, 2))


def test_epochs_of_a_phase_before_any_step_keep_their_numbers():
    text = text_of("epoch {i} warm loss {b}") + text_of("step {i}00 loss {a}")
    assert points(read(text))["warm loss"] == B


def held_back(steps):
    """A bar up to step 120, and then the lines of `steps`, with epochs of 4,000 steps."""
    frames = "".join(f"\r 1%|  | {step}/8000 [00:01<09:00, 9.00it/s]" for step in range(121))
    return frames + "".join(
        f"{{'loss': {loss}, 'epoch': {round(step / 4000, 2)}}}\n"
        for step, loss in zip(steps, LOSS, strict=True)
    )


def test_held_back_lines_are_evenly_spaced_if_their_rounded_epochs_allow():
    steps = range(10, 130, 10)
    assert points(read(held_back(steps))) == {"loss": curve(LOSS, steps)}


def test_held_back_lines_that_are_not_evenly_spaced_get_no_made_up_steps():
    loss = read(held_back([*range(1, 11), 100, 120])).series["loss"]
    assert list(loss.values) == LOSS
    assert all(map(math.isnan, loss.steps))


def test_epochs_that_a_pipe_held_back_do_not_pile_up_on_the_bar():
    frames = [f"\r 50%|██  | {i}/12 [00:0{i % 10}<00:01, 2.0it/s]" for i in range(13)]
    lines = text_of("epoch: {i}, loss: {a}").splitlines(keepends=True)
    text = "".join([*frames[:8], *lines[:7], *frames[8:], *lines[7:]])
    assert points(fold(read_console(text))) == {"loss": A}


def test_an_evaluation_at_each_epochs_last_batch_is_not_a_batch_of_its_own():
    text = text_of("pretraining epoch {i}, cost {b}")
    text += text_of("epoch {i}, minibatch 90/90, validation error {a} %")
    steps = steps_of(text, "validation error")
    assert steps == sorted(set(steps))


def test_a_counter_beside_an_index_that_seldom_moves_is_the_step():
    rows = [(epoch, batch) for epoch in range(2) for batch in range(10, 201, 10)]
    text = "".join(f"[{epoch}] {batch} IoU: {batch / 400:.3f}\n" for epoch, batch in rows)
    assert steps_of(text, "IoU") == list(range(10, 401, 10))


def test_a_step_that_a_message_quotes_is_no_curve():
    quoted = zip((900, 300, 700, 200, 800, 400), OTHER, strict=False)
    text = "".join(f"Search ended with best loss {b}, on iteration {i}\n" for i, b in quoted)
    assert "iteration" not in read(text).series


def test_an_evaluations_row_may_come_after_the_next_header():
    evaluation = "Class  Images  mAP@.5: 100%|██| 3/3 [00:01<00:00, 2it/s]"
    epoch = f"{{i}}  {{a}}  {{b}}\n{evaluation}\nEpoch  box  total\nall  80  0.{{i}}5"
    run = read("Epoch  box  total\n" + text_of(epoch))
    assert points(run)["mAP@.5"] == curve([float(f"0.{i}5") for i in range(1, 13)])


def test_a_long_curve_of_bare_numbers_outlives_the_first_known_word():
    rows = [f"{step} {1 / step:.6f}\n" for step in range(1, 13_001)]
    rows.insert(12_500, "epoch 1 loss 0.5\n")
    assert read("".join(rows)).series["column 2"].count == 13_000


def test_a_score_of_exactly_0_or_1_in_a_table_is_a_point():
    recalls = [0, 0.4, 0.85, 1, 1]
    header = "Class  Images  P  R  mAP50: 100%|██| 3/3 [00:01<00:00, 2it/s]"
    text = "".join(
        f"epoch {i} loss {LOSS[i]}\n{header}\nall  80  0.{i}1  {recall}  0.{i}5\n"
        for i, recall in enumerate(recalls)
    )
    series = read(text).series
    assert (list(series["R"].values), "Images" in series) == (recalls, False)


def frames(first, last, total):
    return "".join(
        f"\r 50%|██  | {i}/{total} [00:01<00:01, 2.0it/s]" for i in range(first, last + 1)
    )


def trainer_lines(total):
    """A bar over the whole run, and a dict with a fractional epoch after each tenth step."""
    return frames(0, 0, total) + "".join(
        frames(step - 9, step, total) + f"{{'loss': {OTHER[step // 10]}, 'epoch': {step / 20}}}\n"
        for step in range(10, total + 1, 10)
    )


def test_a_rerun_with_a_longer_bar_is_a_new_attempt_and_no_evaluation():
    run = read(trainer_lines(40) + trainer_lines(60))
    assert list(run.series["loss"].steps) == [10, 20, 30, 40, 10, 20, 30, 40, 50, 60]
    assert (run.all_attempts, run.step, run.total_steps) == (2, 60, 60)


def test_a_late_line_of_epoch_zero_comes_before_those_of_later_epochs():
    lines = "".join(f"{{'loss': {LOSS[at]}, 'epoch': {at / 100}}}\n" for at in range(3))
    assert steps_of(frames(0, 20, 1000) + lines + frames(21, 22, 1000), "loss") == [0, 10, 20]
