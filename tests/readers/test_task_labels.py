"""Output of `srun -l`, and output that only looks like it. The lines are model-written."""

import random

import pytest

from tests.readers.answers import fold, points, read_console
from tests.readers.test_behaviour import LOSS, OTHER, A, B, curve, read, text_of
from tuiwatch.core.events import FailureSeen


def lines_of(task, width=1):
    rows = enumerate(LOSS, 1)
    return [f"{task:{width}}: step {i}/12 loss {loss + task / 100:.2f}\n" for i, loss in rows]


def start_of(tasks):
    notes = "Joining the group", "Loading the data", "Building the model", "Ready"
    return "".join(f"{task}: {note}\n" for note in notes for task in range(tasks))


@pytest.mark.parametrize("seed", range(20))
def test_the_curve_is_the_first_tasks_however_the_tasks_lag(seed):
    chance = random.Random(seed)
    count = chance.choice([2, 3, 5, 12])
    waiting = [lines_of(task, len(str(count - 1))) for task in range(count)]
    text = "Job started\n"
    while any(waiting):
        for lines in chance.sample(waiting, count):
            burst = chance.randint(1, 4)
            text += "".join(lines[:burst])
            del lines[:burst]
    run = read(text)
    assert (points(run), run.all_attempts) == ({"loss": A}, 1)
    assert read_console(*text) == read_console(text)


@pytest.mark.parametrize(
    ("text", "curves"),
    [
        (
            "0: Epoch   drift   swing\n" + text_of("0: {i:5}   {a}    {b}"),
            {"drift": A, "swing": B},
        ),
        (text_of("3: step {i} loss {a}\n0: step {i} acc {b}"), {"loss": A, "acc": B}),
        (text_of("1: epoch {i}\n0: epoch {i}\n1: loss {b}\n0: loss {a}"), {"loss": A}),
    ],
)
def test_what_follows_a_label_is_read_as_a_line(text, curves):
    assert points(read(start_of(4) + text)) == curves


@pytest.mark.parametrize(
    "pattern", [r"^0: (?P<step>\d+) ~(?P<q>\S+)", r"^(?P<step>\d+) ~(?P<q>\S+)"]
)
def test_a_pattern_may_have_the_label_or_not(pattern):
    text = start_of(2) + text_of("0: {i} ~{a}")
    assert points(fold(read_console(text, patterns=[pattern]))) == {"q": A}


def test_a_failure_before_the_labels_are_known_is_reported_once():
    events = read_console("0: CUDA error: out of memory\n" + start_of(2))
    assert sum(isinstance(event, FailureSeen) for event in events) == 1


NOT_TASKS = {
    "steps": text_of("{i:2}: loss {a}"),
    "steps with two lines each": text_of("{i:2}: training\n{i:2}: loss {a}"),
    "a second run": text_of("{i:2}: loss {a}") + text_of("{i:2}: loss {b}"),
    "epochs of two runs": 2 * text_of("{i:2}: begins\n{i:2}: batch 1 loss {a}\n{i:2}: ends"),
    "processes that print their steps": "".join(
        f"{step:2}: loss {losses[step - 1]}\n"
        for first in range(1, 13, 3)
        for losses in (LOSS, OTHER)
        for step in range(first, first + 3)
    ),
}


@pytest.mark.parametrize("case", NOT_TASKS)
def test_a_counter_before_a_colon_is_no_task(case):
    printed = [float(line.split()[-1]) for line in NOT_TASKS[case].splitlines() if "loss" in line]
    assert list(read(NOT_TASKS[case]).series["loss"].values) == printed


def test_steps_before_a_colon_stay_steps_after_a_numbered_list():
    layers = "".join(f"{i}: {layer}\n" for i, layer in enumerate(["Linear", "ReLU"] * 4))
    text = layers + text_of("{j}: begins\n{j}: loss {a}\n{j}: ends")
    assert points(read(text)) == {"loss": curve(LOSS, range(12))}
