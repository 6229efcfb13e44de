"""Long stretches of like lines are skimmed. A line that is fed alone never is, so they compare."""

import random

import pytest

from tests.readers.answers import fold, points, read_console
from tuiwatch.readers.console import ConsoleReader, history, recaps
from tuiwatch.readers.console.interpreter import Interpreter

BAR = "{percent:3}%|██▍   | {batch}/{size} [00:01<00:02, 9.10it/s"
LINES = [
    "step {step} loss {loss}\n",
    "step {step}/900 | loss {loss} | lr {lr} | {tokens:,} tok/s\n",
    "2027-01-04 10:{minute:02}:00 INFO Epoch {epoch}/9 [{batch}/{size}] loss: {loss} lr: {lr}\n",
    "epoch {epoch} batch {batch} loss {loss} ({average})\n",
    "[{batch}/{size}] loss={loss}\n",
    "Fold {fold} epoch {epoch} step {step} loss {loss} tokens: {tokens:,}\n",
    "client {fold} step {step} loss {loss}\n",
    "\rEpoch {epoch}: " + BAR + ", loss={loss}, lr={lr}]{padding}",
    "\r" + BAR + ", loss={loss}, val_loss={last_result}]{padding}",
    "\rTraining: " + BAR + "]",
    "\r{batch}/{size} [====>.....] - ETA: 3s - loss: {loss}",
]
OPENINGS = ["", "Name   Type   Params\n", "max_steps: 700\n", "Loading data\nBuilding the model\n"]
MESSAGES = [
    "\nval loss {loss}\n",
    "\nSaved a checkpoint at step {step}\n",
    "\nValidation:\n",
    "\n{{'loss': {loss}, 'epoch': {fraction}}}\n",
    "\r" + " " * 80 + "\r",
    "\nRuntimeError: CUDA out of memory\n",
    "\nstep {step} loss nan\n",
    "\n3   0.25   17\n",
]
MISHAPS = "message", "message", "copy", "other value", "resume", "jump", "new rate", "next fold"


def training_log(seed):
    """One wording, with the things that interrupt it at random places."""
    rng = random.Random(seed)
    line, opening = LINES[seed % len(LINES)], rng.choice(OPENINGS)
    size, strides = rng.choice([60, 150, 400]), rng.choice([[1], [1], [2], [1, 2, 5], [0, 1]])
    heading = rng.choice(["", "\nEpoch {epoch}/9\n"])
    evaluates_alike = rng.random() < 0.3
    facts = {"lr": 0.001, "fold": 1, "last_result": 0.9, "size": size}
    text, step = [opening], 1

    def say(form, **changes):
        epoch, batch = divmod(step - 1, size)
        loss = f"{rng.uniform(1, 2) / (1 + epoch):.3f}"
        place = {"step": step, "epoch": epoch + 1, "batch": batch + 1, "minute": step // 60 % 60}
        place |= {"percent": 100 * batch // size, "fraction": round(step / size, 2)}
        values = {"loss": loss, "average": round(2 - step / 5000, 3), "tokens": 1000 + 7 * step}
        padding = rng.choice(["", "", " "])
        text.append(form.format(**place | values | facts | changes, padding=padding))

    while len(text) < 1200:
        say(line)
        mishap = rng.choice(MISHAPS) if rng.random() < 0.012 else None
        if mishap == "message":
            say(rng.choice(MESSAGES))
        elif mishap == "copy":
            text.append(text[-rng.randint(1, min(3, len(text)))])
        elif mishap == "other value":
            say(line)
        elif mishap == "resume":
            text.append(f"\n{opening}")
            step = max(step - rng.choice([1, 3, 40, 9999]), 0)
        elif mishap == "jump":
            step += 17
        elif mishap == "new rate":
            facts |= {"lr": round(rng.uniform(0.001, 0.009), 4), "last_result": rng.randint(1, 9)}
        elif mishap == "next fold":
            facts["fold"] += 1
            step *= rng.randint(0, 1)
        before, step = step, max(step + rng.choice(strides), 1)
        if (before - 1) // size < (step - 1) // size:
            for batch in range(1, 31) if evaluates_alike and step > 3 * size else ():
                say(line, batch=batch, size=30, epoch=(before - 1) // size + 1)
            say(heading)
    return "".join(text)


def everything_read(chunks):
    reader = ConsoleReader("run")
    events = [event for chunk in chunks for event in reader.feed(chunk, None)] + reader.close()
    return list(map(repr, events)), reader.explain(), reader.counting()


@pytest.fixture
def skimmed_lines(monkeypatch):
    """Has the number of lines in each stretch that was skimmed."""
    counts, skim = [], Interpreter.skim

    def counting_skim(interpreter, steady, skimmed):
        counts.append(len(skimmed.rows))
        skim(interpreter, steady, skimmed)

    monkeypatch.setattr(Interpreter, "skim", counting_skim)
    return counts


@pytest.fixture
def skims_early(monkeypatch):
    """Skimming begins after the lines that are kept, so keeping fewer makes the logs short."""
    monkeypatch.setattr(history, "MAX_LINES", 150)
    monkeypatch.setattr(recaps, "MAX_RECAP_LINES", 60)


@pytest.mark.parametrize("wording", range(len(LINES)))
def test_skimming_gives_the_events_of_reading_each_line(wording, skims_early, skimmed_lines):
    for seed in range(wording, 8 * len(LINES), len(LINES)):
        data = training_log(seed).encode()
        skimmed_before = sum(skimmed_lines)
        in_full = everything_read(data.splitlines(keepends=True))
        assert sum(skimmed_lines) == skimmed_before
        assert everything_read([data]) == in_full, f"seed {seed}"
    assert sum(skimmed_lines) > 500


def lines(form, first, last):
    counts = range(first, last + 1)
    return "".join(form.format(n=n, loss=f"{3 / (n + 7) ** 0.3:.5f}") + "\n" for n in counts)


def broken_off_before_a_short_pass(form):
    passes = [(1, 400, 400), (2, 400, 300), (2, 30, 30), (3, 400, 400), (3, 30, 30)]
    return "".join(
        lines(form.replace("EPOCH", str(epoch)).replace("SIZE", str(size)), 1, last)
        for epoch, size, last in passes
    )


STEP = "step {n} loss {loss}"
FRAME = " 10%|█  | {n}/400 [00:01<00:02, 9.10it/s, loss={loss}]"
WHAT_THE_INSIDE_DECIDES = {
    "whether a pass reached its end": broken_off_before_a_short_pass(
        "Epoch EPOCH [{n}/SIZE] loss {loss}"
    ),
    "whether a bar reached its end": broken_off_before_a_short_pass(FRAME.replace("400", "SIZE")),
    "that repeated steps are rare": lines(f"{STEP}\n{STEP}", 1, 90)
    + lines(STEP, 91, 900)
    + "step 900 loss 0.1\n"
    + lines(f"{STEP}\n{STEP}", 901, 903),
    "how far back a line is": lines(f"{STEP}\nstep {{n}} val_loss {{loss}}", 1, 200)
    + lines("step {n} val_loss {loss}", 200, 200)
    + lines(STEP, 201, 600)
    + lines("step {n} val_loss {loss}", 200, 200),
    "that a constant has begun to move": lines(f"{STEP} spread 0.5", 1, 400)
    + lines(f"{STEP} spread {{loss}}", 401, 600),
    "which group a line is of": lines(f"client 1 {STEP}\nclient 2 {STEP}1", 1, 100)
    + lines(f"client 1 {STEP}", 101, 400)
    + lines(f"client 2 {STEP}", 401, 600),
    "what a recap repeats": lines(STEP, 1, 200)
    + lines(STEP, 1, 200)
    + lines("{{'step': {n}, 'loss': {loss}}}", 1, 55),
    "the time behind a wide bar": lines(
        f"10%|{'█' * 120}| {{n}}/900 at=2027-01-04 10:00:00 loss={{loss}}", 1, 400
    ),
    "that training went on after a failure": lines(FRAME, 1, 200)
    + "RuntimeError: CUDA out of memory\n"
    + lines(FRAME, 200, 200) * 30
    + lines(FRAME, 201, 398)
    + lines(FRAME, 399, 399) * 30
    + lines(FRAME, 1, 5),
}


@pytest.mark.parametrize("case", WHAT_THE_INSIDE_DECIDES)
def test_skimmed_lines_still_count_as_evidence(case, skims_early, skimmed_lines):
    data = WHAT_THE_INSIDE_DECIDES[case].encode()
    assert everything_read([data]) == everything_read(data.splitlines(keepends=True))
    assert skimmed_lines


@pytest.mark.parametrize("header", ["", "Layer   Shape   Size\n"])
def test_a_long_log_has_every_point_at_its_step(header, skimmed_lines):
    losses = [(step, round(1 / step**0.1, 4)) for step in range(1, 16_001)]
    lines = (
        f"Epoch {(step - 1) // 2000 + 1} [{(step - 1) % 2000 + 1}/2000] loss: {loss:.4f}\n"
        for step, loss in losses
    )
    assert points(fold(read_console(header + "".join(lines)))) == {"loss": losses}
    assert sum(skimmed_lines) > 3500
