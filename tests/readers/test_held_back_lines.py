"""Lines that a real pipe holds back behind real tqdm bars, printed as a Trainer prints them."""

import os
import subprocess
import sys

import pytest

from tests.readers.answers import fold, points, read_console

SCRIPT = """
import sys
from tqdm import tqdm

log_every, evaluates_first, digits = int(sys.argv[1]), sys.argv[2] == "True", sys.argv[3]
bar = tqdm(total=51, mininterval=0)

def write(name, step):
    epoch = format(step / 17, digits)
    bar.write(f"{{'{name}': {100 - step}.5, 'epoch': {epoch}}}")

def evaluate(step):
    inner = tqdm(total=8, leave=False, mininterval=0)  # This flushes what was held back.
    for _ in range(8):
        inner.update()
    write("eval_loss", step)
    inner.close()

if evaluates_first:
    evaluate(0)
for step in range(1, 52):
    bar.update()
    if step % log_every == 0:
        write("loss", step)
    if step % 17 == 0:
        evaluate(step)
bar.close()
"""


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    ("log_every", "evaluates_first", "digits"),
    [
        (5, False, ".4g"),
        (5, False, ".2f"),
        (5, True, ".4g"),
        (17, False, ".4g"),
        (40, False, ".4g"),
        (500, False, ".4g"),
    ],
)
def test_each_line_stands_at_the_step_that_printed_it(
    log_every, evaluates_first, digits, unbuffered
):
    output = subprocess.run(
        [sys.executable, "-c", SCRIPT, str(log_every), str(evaluates_first), digits],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, "PYTHONUNBUFFERED": unbuffered},
        check=True,
    ).stdout
    events = read_console(output)
    run = fold(events)
    steps = {
        "loss": range(log_every, 52, log_every),
        "eval_loss": range(0 if evaluates_first else 17, 52, 17),
    }
    assert points(run) == {
        name: [(step, 100.5 - step) for step in its] for name, its in steps.items() if its
    }
    assert (run.step, run.total_steps, run.all_attempts) == (51, 51, 1)
    assert read_console(*(output[at : at + 7] for at in range(0, len(output), 7))) == events


def test_whole_epochs_do_not_take_the_marks_of_other_lines():
    frame = "\r 5%|#  | {}/1000 [00:01<00:01, 9.0it/s]"
    marks = "".join(f"{frame.format(n)}\r{' ' * 60}\r{frame.format(n)}" for n in range(25, 401, 25))
    lines = "".join(
        f"Epoch {e}: loss=0.{e}1\n" * 4 + f"Epoch {e}: val_loss=0.{e}\n" for e in (1, 2, 3, 4)
    )
    steps = fold(read_console(marks + "\n" + lines)).series["val_loss"].steps
    assert list(steps) == [1, 2, 3, 4]


def test_lines_that_all_come_after_a_resumed_bar_has_ended_take_its_marks():
    frame = "\r 5%|#  | {}/200 [00:01<00:01, 9.0it/s]"
    steps = range(125, 201, 25)
    marks = "".join(f"{frame.format(n)}\r{' ' * 60}\r{frame.format(n)}" for n in steps)
    lines = "".join(f"{{'loss': 0.{n}1, 'epoch': {n / 100}}}\n" for n in steps)
    run = fold(read_console(frame.format(0) + marks + "\n" + lines))
    assert (list(run.series["loss"].steps), run.total_steps) == (list(steps), 200)


def test_a_long_runs_last_line_may_have_the_rounded_epoch_of_the_one_before():
    frame = "\r 50%|#  | {}/4000 [00:01<00:01, 9.00it/s]".format
    steps = range(10, 4001, 10)
    output = "".join(
        f"{frame(step)}\r{' ' * 50}\r{{'loss': {5000 - step}.5, 'epoch': {step / 2000:.2f}}}\n"
        + frame(step)
        for step in steps
    )
    loss = points(fold(read_console(output)))["loss"]
    assert loss == [(step, 5000.5 - step) for step in steps]
