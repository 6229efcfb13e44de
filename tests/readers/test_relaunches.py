"""A job that is launched twice into one output, in the usual ways to print epochs and batches.

Each point must stand where a run that was never stopped has it. The lines are model-written.
"""

import itertools
import random

import pytest

from tests.readers.answers import fold, points, read_console
from tuiwatch.readers.console import ConsoleReader, history

BATCHES = 40
OPENING = "Using device: cuda\nLoading the data\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "t.py", line 9\nKeyboardInterrupt\n'
FRAME = "\r{title}  50%|#####     | {batch}/40 [00:01<00:01, 9.5it/s, loss={loss}]"
NEW_BAR = "\r{title}   0%|          | 0/40 [00:00<?, ?it/s]"

# What is printed before an epoch, for a batch, and after an epoch.
FORMS = {
    "epoch in the line": ("", "Epoch [{epoch}/9] Step [{batch}/40] loss {loss}\n", ""),
    "no totals": ("", "epoch {epoch} iter {batch} loss {loss}\n", ""),
    "heading": ("Epoch {epoch}/9\n", "batch {batch}/40 loss {loss}\n", "val loss {result}\n"),
    "heading, no totals": ("Epoch {epoch}\n", "step {batch} loss {loss}\n", ""),
    "summary": ("", "batch {batch}/40 loss {loss}\n", "Epoch {epoch} val loss {result}\n"),
    "summary of both splits": (
        "",
        "step {batch}/40 loss {loss}\n",
        "Epoch {epoch}/9 train acc {result} val acc {result}\n",
    ),
    "summary, no totals": ("", "batch {batch} loss {loss}\n", "Epoch {epoch} acc {result}\n"),
    "closing line": ("", "batch {batch}/40 loss {loss}\n", "Epoch {epoch} done\nacc {result}\n"),
    "global step": ("", "step {step} loss {loss}\n", "Epoch {epoch} val loss {result}\n"),
    "lines under a bar": (
        NEW_BAR.replace("{title}", "Training:"),
        FRAME.replace("{title}", "Training:").replace(", loss={loss}", "")
        + "\nbatch {batch}/40 loss {loss}\n",
        "Epoch {epoch} val loss {result}\n",
    ),
    "heading and summary": (
        "Epoch {epoch}\n",
        "batch {batch}/40 loss {loss}\n",
        "Epoch {epoch} val loss {result}\n",
    ),
    "bar with the epoch": (
        NEW_BAR.replace("{title}", "Epoch {epoch}:"),
        FRAME.replace("{title}", "Epoch {epoch}:"),
        "\nval loss {result}\n",
    ),
    "bar under a heading": (
        "Epoch {epoch}/9\n" + NEW_BAR.replace("{title}", "Training:"),
        FRAME.replace("{title}", "Training:"),
        "\nval loss {result}\n",
    ),
    "bar above a summary": (
        NEW_BAR.replace("{title}", "Training:"),
        FRAME.replace("{title}", "Training:"),
        "\nEpoch {epoch} val loss {result}\n",
    ),
}
# The finished epochs and the batches after them when it stopped, and the epochs that it kept.
STOPS = {
    "begins anew after its end": (6, 0, 0),
    "begins anew after a kill": (4, 20, 0),
    "resumes the broken epoch": (4, 20, 4),
    "resumes an earlier epoch": (4, 20, 2),
    "resumes an earlier epoch after its end": (6, 0, 3),
    "resumes after one epoch": (4, 20, 1),
}


def launch(form, first_epoch, start, end, *, number):
    """The output from step `start` to step `end`, and its points."""
    before, line, after = FORMS[form]
    text, printed = OPENING, []
    for step in range(start + 5, end + 1, 5):
        finished, batch = divmod(step - 1, BATCHES)
        loss = round(3 / (1 + step / 50) + number / 1000, 4)
        fields = {"epoch": first_epoch + finished, "batch": batch + 1, "step": step, "loss": loss}
        parts = [before] * (batch < 5) + [line] + [after] * (batch + 1 == BATCHES)
        text += "".join(parts).format(**fields, result=round(loss / 4, 4))
        printed.append((step, loss))
    return text + "\n", printed


@pytest.mark.parametrize(("form", "stop"), list(itertools.product(FORMS, STOPS)))
@pytest.mark.parametrize("first_epoch", [0, 1])
@pytest.mark.parametrize("ending", ["", TRACEBACK], ids=["silently", "with a traceback"])
def test_a_second_launch_is_an_attempt_at_the_right_steps(form, stop, first_epoch, ending):
    epochs, batches, kept = STOPS[stop]
    first, its_points = launch(form, first_epoch, 0, epochs * BATCHES + batches, number=1)
    second, later_points = launch(form, first_epoch, kept * BATCHES, 8 * BATCHES, number=2)
    run = fold(read_console(first + ending + second))
    assert points(run)["loss"] == its_points + later_points
    assert run.all_attempts == 2


@pytest.mark.parametrize("form", FORMS)
def test_any_series_of_kills_and_launches_is_told_apart(form):
    """Each launch finishes an epoch, since some forms name none until then."""
    chance = random.Random(form)
    for _ in range(10):
        first_epoch, kept, text, expected = chance.randint(0, 1), 0, "", []
        for number in range(4):
            epochs = kept + chance.randint(1 if number else 3, 5)
            end = epochs * BATCHES + chance.choice([15, 20, 25])
            output, its_points = launch(form, first_epoch, kept * BATCHES, end, number=number)
            text += output + chance.choice(["", TRACEBACK])
            expected += its_points
            kept = chance.choice([0, epochs, chance.randint(0, epochs)])
        run = fold(read_console(text))
        assert (points(run)["loss"], run.all_attempts) == (expected, 4), text


@pytest.mark.parametrize("form", ["summary", "bar above a summary"])
def test_a_launch_too_late_to_be_read_again_is_right_from_its_second_epoch(form, monkeypatch):
    monkeypatch.setattr(history, "MAX_LINES", 30)
    first, _ = launch(form, 1, 0, 6 * BATCHES, number=1)
    second, its_points = launch(form, 1, 2 * BATCHES, 8 * BATCHES, number=2)
    run = fold(read_console(first + second))
    assert (points(run)["loss"][-40:], run.all_attempts) == (its_points[-40:], 2)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("first_epoch", [0, 1])
@pytest.mark.parametrize("kept", [0, 1, 3, 4])
def test_a_launch_with_an_output_of_its_own_counts_on_from_the_last(form, first_epoch, kept):
    reader = ConsoleReader("run")
    reader.feed(launch(form, first_epoch, 0, 4 * BATCHES + 20, number=1)[0].encode(), None)
    reader.close()
    text, its_points = launch(form, first_epoch, kept * BATCHES, 8 * BATCHES, number=2)
    run = fold(read_console(text, earlier=reader.counting()))
    assert (points(run)["loss"], run.all_attempts) == (its_points, 1)


@pytest.mark.parametrize("form", [form for form in FORMS if "no totals" not in form])
def test_a_resumed_launch_by_itself_has_the_steps_of_its_epochs(form):
    text, its_points = launch(form, 1, 4 * BATCHES, 8 * BATCHES, number=2)
    run = fold(read_console(text))
    assert (points(run)["loss"], run.all_attempts) == (its_points, 1)


def test_the_best_epochs_summary_may_come_again_at_the_end():
    text, its_points = launch("summary", 1, 0, 5 * BATCHES, number=1)
    run = fold(read_console(text + "Loading the best model\nEpoch 3 val loss 0.2\n"))
    assert (points(run)["loss"], run.all_attempts, run.step) == (its_points, 1, 200)
    assert (points(run)["best/val loss"], len(run.series["val loss"])) == ([(200, 0.2)], 5)


def test_a_resumed_launch_may_evaluate_its_checkpoint_first():
    first, its_points = launch("summary", 1, 0, 5 * BATCHES + 10, number=1)
    second, later_points = launch("summary", 1, 3 * BATCHES, 8 * BATCHES, number=2)
    run = fold(read_console(first + "Epoch 3 val loss 0.2\n" + second))
    assert (points(run)["loss"], run.all_attempts) == (its_points + later_points, 2)


LONGER_OPENING = "Using device: cuda\nLoading 600 images\nStarting the training\n"
FIRST_POINTS = {
    "epoch": "Epoch {count}/9 loss {loss}\n",
    "epoch, no total": "epoch {count}: loss = {loss}\n",
    "heading": "Epoch {count}\nloss {loss}\n",
    "step": "step {count} loss {loss}\n",
    "epoch and batch": "Epoch [1/9] Step [{count}/40] loss {loss}\n",
}


def launches(form, lengths, *, is_seeded=False):
    """The output of launches that print this many points each, and those points."""
    text, printed = "", []
    for number, length in enumerate(lengths):
        text += LONGER_OPENING
        for count in range(1, length + 1):
            loss = round(3 / (count + 0.7) + (0 if is_seeded else number / 100), 4)
            text += FIRST_POINTS[form].format(count=count, loss=loss)
            printed.append((count, loss))
    return text, printed


@pytest.mark.parametrize("form", FIRST_POINTS)
@pytest.mark.parametrize("lengths", [(1, 8), (1, 1, 1, 1, 1, 8), (6, 1, 1, 1, 1, 1, 8), (8, 1, 1)])
@pytest.mark.parametrize("is_seeded", [False, True])
def test_a_launch_that_ends_at_its_first_point_is_an_attempt(form, lengths, is_seeded):
    text, printed = launches(form, lengths, is_seeded=is_seeded)
    run = fold(read_console(text))
    assert (points(run)["loss"], run.all_attempts) == (printed, len(lengths))


def test_the_opening_before_an_epoch_that_is_not_printed_begins_no_attempt():
    def one_pass(number):
        return "".join(f"batch {batch} loss {1 / (batch + number):.4f}\n" for batch in range(1, 7))

    run = fold(read_console("".join(LONGER_OPENING + one_pass(number) for number in range(3))))
    assert (run.all_attempts, run.step) == (1, 18)


def test_a_rank_that_starts_late_begins_no_attempt():
    text, printed = launches("step", [8])
    first, *others = text.removeprefix(LONGER_OPENING).splitlines(keepends=True)
    run = fold(read_console((LONGER_OPENING + first) * 2 + "".join(line * 2 for line in others)))
    assert (points(run)["loss"], run.all_attempts) == (printed, 1)


def test_a_folds_last_evaluation_stays_with_it_though_workers_print_the_opening():
    text, _ = launches("epoch", [8])
    second_fold = text.removeprefix(LONGER_OPENING)
    run = fold(read_console(text + LONGER_OPENING + "test acc 0.91\n" + second_fold))
    assert (points(run)["test acc"], run.all_attempts) == ([(8, 0.91)], 2)


def test_a_heading_does_not_reach_into_the_next_launch():
    first, _ = launches("step", [1])
    text, printed = launches("step", [8], is_seeded=True)
    run = fold(read_console(first + "Testing:\n" + text))
    assert points(run) == {"loss": [printed[0], *printed]}


@pytest.mark.parametrize("form", FIRST_POINTS)
def test_workers_that_print_the_opening_in_every_epoch_begin_no_attempt(form):
    text, printed = launches(form, [8])
    lines = text.removeprefix(LONGER_OPENING).splitlines(keepends=True)
    run = fold(read_console("".join(LONGER_OPENING + line for line in lines)))
    assert (points(run)["loss"], run.all_attempts) == (printed, 1)


@pytest.mark.parametrize("with_messages", [3, 30])
def test_messages_before_batches_begin_no_attempt(with_messages):
    text = "".join(
        LONGER_OPENING * (batch < with_messages)
        + f"epoch {batch // 10} loss {9 / (batch + 7):.4f}\n"
        for batch in range(30)
    )
    run = fold(read_console(text))
    assert (len(points(run)["loss"]), run.all_attempts) == (30, 1)


def test_fractional_epochs_that_go_back_begin_an_attempt():
    epochs = [0.25, 0.5, 0.75, 1.0, 1.25, 0.75, 1.0, 1.25, 1.5]
    lines = (f"{{'loss': {2 - at / 10:.2f}, 'epoch': {e}}}\n" for at, e in enumerate(epochs))
    run = fold(read_console("".join(lines)))
    assert (len(points(run)["loss"]), run.all_attempts) == (9, 2)


@pytest.mark.parametrize(("form", "stop"), list(itertools.product(FORMS, STOPS)))
def test_a_launchs_baseline_is_not_the_result_of_the_launch_before(form, stop):
    epochs, batches, kept = STOPS[stop]
    first, its_points = launch(form, 1, 0, epochs * BATCHES + batches, number=1)
    second, later_points = launch(form, 1, kept * BATCHES, 8 * BATCHES, number=2)
    baseline = OPENING + "val ppl {}\n"
    text = first.replace(OPENING, baseline.format(91.5)) + "val ppl 12.5\n"
    run = fold(read_console(text + second.replace(OPENING, baseline.format(90.5))))
    assert (points(run)["loss"], run.all_attempts) == (its_points + later_points, 2)
    assert [step > 0 for step, _ in points(run)["val ppl"]] == [False, True, False]


def test_a_launch_that_only_evaluates_adds_to_the_attempt_before():
    text, _ = launches("step", [8])
    first = text.replace(LONGER_OPENING, LONGER_OPENING + "test acc 0.11\n")
    run = fold(read_console(first + LONGER_OPENING + "test acc 0.91\n" + text))
    assert (points(run)["test acc"][1:], run.all_attempts) == ([(8, 0.91)], 2)


def test_a_baseline_keeps_the_split_of_its_heading():
    text, printed = launches("epoch", [8], is_seeded=True)
    text = text.replace(LONGER_OPENING, LONGER_OPENING + "Validation:\nloss 4.5 acc 0.1\n")
    run = fold(read_console(text + text.replace("4.5", "4.6")))
    assert (points(run)["loss"], run.all_attempts) == (printed * 2, 2)
    assert [value for _, value in points(run)["eval/loss"]] == [4.5, 4.6]


@pytest.mark.parametrize("line", ["Epoch {} loss {}\n", "After {} epochs, the loss is {}\n"])
def test_the_first_point_after_each_baseline_is_the_trainings(line):
    text, printed = "", []
    for number, length in enumerate([1, 1, 8, 12]):
        its_points = [(e, round(2 / (e + 0.4) + number / 50, 4)) for e in range(1, length + 1)]
        text += f"{LONGER_OPENING}Validation:\nval_loss 2.9{number}\n"
        text += "".join(
            f"{line.format(e, loss)}val_acc {1 - loss / 2:.4f}\n" for e, loss in its_points
        )
        printed += its_points
    run = fold(read_console(text))
    assert (points(run)["loss"], run.all_attempts) == (printed, 4)
    assert [step for step, _ in points(run)["val_acc"]] == [step for step, _ in printed]
