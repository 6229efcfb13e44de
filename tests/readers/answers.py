"""The corpus's inputs, and how a run is compared with their right answers."""

import json
import math
from pathlib import Path

import pytest

from tuiwatch.readers.console import ConsoleReader
from tuiwatch.state import State

CORPUS = Path(__file__).parent.parent / "corpus"


def cases(*, text=None):
    """Each input's path and answer; with `text`, only the console output."""
    for path in sorted(CORPUS.glob("*/expected.json")):
        answers = json.loads(path.read_text())
        for answer in answers if isinstance(answers, list) else [answers]:
            if text in (None, answer["file"].endswith((".log", ".out"))):
                name = f"{path.parent.name}/{answer['file']}"
                yield pytest.param(path.parent / answer["file"], answer, id=name)


def read_console(*chunks, **options):
    reader = ConsoleReader("run", **options)
    encoded = (chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks)
    return [event for chunk in encoded for event in reader.feed(chunk, None)] + reader.close()


def meanings(text, word):
    """What `explain` says of each number in the kind of line that has `word`."""
    reader = ConsoleReader("run")
    reader.feed(text.encode(), None)
    reader.close()
    [explanation] = (each for each in reader.explain() if word in each.example)
    return [meaning for _, meaning in explanation.meanings]


def fold(events):
    state = State()
    state.apply(events)
    return state.run("run")


def summary(run):
    """A run in the form that `status --json` gives."""
    metrics = {
        n: {"count": s.count, "first": s.first, "last": s.last} for n, s in run.series.items()
    }
    return {"step": run.step, "total_steps": run.total_steps, "metrics": metrics}


def check(run, answer):
    metrics = run["metrics"]
    if not answer["series"]:
        assert (metrics, run["step"]) == ({}, None)
    assert not metrics.keys() & set(answer["not_series"])
    assert metrics.keys() == {*answer["series"], *answer.get("other_series", ())}
    for name, right in answer["series"].items():
        assert right["count"] in (None, metrics[name]["count"]), name
        for end in "first", "last":
            found, wanted = float(metrics[name][end]), float(right[end])
            both_nan = math.isnan(found) and math.isnan(wanted)
            assert both_nan or math.isclose(found, wanted, rel_tol=answer["rel_tol"]), (name, end)
    assert answer["final_step"] in (None, run["step"])
    assert answer["total_steps"] in (None, run["total_steps"])


def check_steps(run, answer):
    for name, right in answer["series"].items():
        steps = [None if math.isnan(step) else step for step in run.series[name].steps]
        if "steps" in right:
            assert steps == listed_steps(right["steps"]), name
        else:  # How often a bar is redrawn depends on timing.
            assert (right["count"], steps) == (None, sorted(steps)), name
            assert steps[-1] <= run.step, name
    assert run.all_attempts == answer.get("attempts", 1)


def listed_steps(text):
    """`1 10..30/10 ?x2` stands for 1, 10, 20, 30 and two points without a step."""
    steps = []
    for part in text.split():
        if part.startswith("?x"):
            steps += [None] * int(part[2:])
        else:
            span, _, stride = part.partition("/")
            first, _, last = span.partition("..")
            steps += range(int(first), int(last or first) + 1, int(stride or 1))
    return steps


def points(run):
    return {name: list(zip(s.steps, s.values, strict=True)) for name, s in run.series.items()}
