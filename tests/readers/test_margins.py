"""What a launcher writes before every line changes nothing. The lines are model-written."""

import pickle
import re

import pytest

from tests.readers.answers import fold, points, read_console
from tests.readers.test_behaviour import LOSS, A, B, read, text_of
from tuiwatch.core.events import FailureSeen
from tuiwatch.readers.console import ConsoleReader, history

OPENING = "".join(
    f"{thing} is ready\n"
    for thing in ("Device", "Data", "Model", "Plan", "Log", "Disk", "Net", "All")
)
MARGINS = [
    "0: ",
    "  0: ",
    "Jan  2 10:11:{n:02} 0: ",
    "trainer-1  | ",
    "node01: ",
    "10.0.0.12: ",
    "[pod/train-7d9f8-x2x4q/main] ",
    "(Trainer pid=4242, ip=10.0.0.3) ",
    "Jan  2 10:11:{n:02} ",
    "Jan 12 10:11:{n:02} box python[4242]: ",
    "{n}.5s\t{n}\t",
]
OUTPUTS = {
    "lines": OPENING + text_of("step {i}/12 loss {a}"),
    "no counter": OPENING + text_of("loss: {a}"),
    "bare numbers": OPENING + text_of("{i} {a}"),
    "an index": OPENING + text_of("{i}: loss {a}"),
    "a header as the first line": "epoch   loss   acc\n" + OPENING + text_of("{i:5}   {a}   {b}"),
    "boxed rows": OPENING + text_of("------\n| step | {i} |\n| loss | {a} |"),
    "a value under its name": OPENING + text_of("Epoch {i}\nloss:\n{a}"),
}


def with_margin(margin, text):
    return "".join(f"{margin.format(n=n)}{line}\n" for n, line in enumerate(text.splitlines(), 1))


@pytest.mark.parametrize("margin", MARGINS)
@pytest.mark.parametrize("output", OUTPUTS)
def test_a_margin_changes_no_point(margin, output):
    text = with_margin(margin, OUTPUTS[output])
    run = read(text)
    assert LOSS in [list(series.values) for series in run.series.values()]
    assert repr(points(run)) == repr(points(read(OUTPUTS[output])))  # NaN != NaN.
    assert read_console(*text) == read_console(text)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_tasks_that_print_little_else_show_when_they_take_turns(order):
    outputs = [
        [
            "Using device cuda\n",
            "Model is ready\n",
            *text_of(f"step {{i}} loss {value}").splitlines(True),
        ]
        for value in ("{a}", "{b}")
    ]
    turns = [(rank, outputs[rank][at : at + 7]) for at in (0, 7) for rank in order]
    text = "".join(with_margin(f"{rank}: ", "".join(lines)) for rank, lines in turns)
    run = read(text)
    assert (points(run), run.all_attempts, run.step) == ({"loss": A}, 1, 12)
    assert read_console(*text) == read_console(text)


def test_a_number_that_only_rises_stays_the_step_with_a_few_lines_for_each():
    text = text_of("{i}: collecting\n{i}: updating\n{i}: loss {a}")
    assert points(read(text)) == {"loss": A}
    assert points(read(text + text)) == {"loss": A + A}


def test_the_number_that_srun_puts_first_is_a_rank():
    ours, theirs = (
        text_of(f"step {{i}} loss {value}").splitlines(True) for value in ("{a}", "{b}")
    )
    text = "Job starts\n" + with_margin("1: ", OPENING) + with_margin("0: ", OPENING)
    for at in 0, 4, 8:
        text += with_margin("1: ", "".join(theirs[at : at + 4]))
        text += with_margin("0: ", "".join(ours[at : at + 4]))
    run = read(text)
    assert (points(run), run.all_attempts) == ({"loss": A}, 1)


@pytest.mark.parametrize(
    "opening",
    ["", "0: NVIDIA A100\n1: NVIDIA A100\n", "0: cat\n1: dog\nsizes:\n0: small\nsplits:\n0: old\n"],
)
def test_a_number_that_only_looks_like_a_margin_stays_the_step(opening):
    assert points(read(opening + text_of("{i}: loss {a}"))) == {"loss": A}


def test_a_second_service_keeps_a_curve_of_its_own():
    text = with_margin("big-1  | ", OPENING)
    text += text_of("big-1  | step {i} loss {a}\nsmall-1  | step {i} loss {b}")
    assert points(read(text)) == {"loss": A, "small/loss": B}


@pytest.mark.parametrize("pattern", [r"^node01: got (?P<x>\S+)", r"^got (?P<x>\S+)"])
def test_a_pattern_may_have_the_margin_or_not(pattern):
    text = with_margin("node01: ", OPENING + "got 3\ngot 4\n")
    assert list(fold(read_console(text, patterns=[pattern])).series["x"].values) == [3, 4]


@pytest.mark.parametrize("opening", ["", "CUDA out of memory.\n"])
def test_a_failure_in_the_opening_is_reported_once(opening):
    crash = 'Traceback (most recent call last):\n  File "t.py", line 9\n    go()\nKeyError: 3\n'
    events = read_console(with_margin("0: ", opening + crash))
    messages = [event.message for event in events if isinstance(event, FailureSeen)]
    assert (len(messages), messages[-1]) == (2 if opening else 1, "KeyError: 3")


def test_lines_that_are_read_again_keep_their_times():
    reader, events = ConsoleReader("run"), []
    rows = text_of("tick {i} wobble {a}").splitlines(True)
    rows.insert(1, OPENING)
    text = with_margin("0: ", "Using device cuda\n" + "".join(rows))
    for second, line in enumerate(text.splitlines(True)):
        events += reader.feed(line.encode(), 100.0 + second)
    assert list(fold(events + reader.close()).series["wobble"].times) == [101, *range(110, 121)]


def test_an_opening_may_prove_longer_than_the_history_once_its_margin_is_off(monkeypatch):
    monkeypatch.setattr(history, "MAX_LINES", 20)
    text = with_margin("0: ", text_of("step {i} loss {a}" + "\n" * 3) + OPENING)
    assert points(read(text)) == {"loss": A}


def test_skypilots_rank_counts():
    other, head = "(worker1, rank=1, pid=7, ip=10.0.0.2)", "(head, rank=0, pid=9)"
    text = text_of(f"{other} step {{i}} loss {{b}}\n{head} step {{i}} loss {{a}}")
    assert points(read(text)) == {"loss": A}


def test_a_models_name_is_no_host():
    text = with_margin("clip16: ", OPENING + text_of("step {i} loss {a}"))
    text += with_margin("resnet50: ", OPENING + text_of("step {i} loss {b}"))
    assert points(read(text)) == {"clip16/loss": A, "resnet50/loss": B}


def test_an_epoch_in_brackets_after_a_date_is_no_process():
    text = text_of("Jan 02 10:00:00 Train Epoch[{i}]: loss {a}")
    assert points(read(text)) == {"loss": A}


def test_a_reader_from_the_cache_goes_on_looking_for_the_margin():
    text = with_margin("0: ", text_of("step {i} loss {a}") + OPENING).encode()
    reader = ConsoleReader("run")
    events = reader.feed(text[:100], None)
    re.purge()  # Another process compiles the patterns anew.
    reader = pickle.loads(pickle.dumps(reader))
    assert events + reader.feed(text[100:], None) + reader.close() == read_console(text)
