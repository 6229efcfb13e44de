"""A `.wandb` file that is read in blocks gives the same run as one that is read row by row."""

import math
import random
from functools import partial

import pytest

from tests.readers.answers import fold
from tests.readers.format_writers import append, wandb_bytes, wandb_row
from tests.readers.sources import read
from tuiwatch.core.events.blocks import MetricBlock
from tuiwatch.readers import limits
from tuiwatch.readers.files import FileSource, TextOptions
from tuiwatch.readers.files.wandb.block_parser import WandbBlockParser
from tuiwatch.readers.files.wandb.parser import WandbParser

START = 1.79e9
ROWS = 3000
CHUNK_BYTES = 60_000


def summary(**values):
    items = [{"nested_key": name.split("."), "json": str(value)} for name, value in values.items()]
    return {"summary": {"updated": items}}


def printed(step):
    return {"console": {"text": b"hello\n", "time": {"seconds": int(START) + step + 5}}}


def training(row_at, extras=None):
    """As wandb writes it: items in any order, and each row again in the summary."""
    rng, records = random.Random(0), [{"run": {"start_time": {"seconds": int(START)}}}]
    for step in range(ROWS):
        row = {"_step": step, "_timestamp": START + step, "_runtime": step} | row_at(step)
        records += (extras or {}).get(step, [])
        records.append(wandb_row(step, **dict(rng.sample(list(row.items()), len(row)))))
        records += [summary(**row), summary(**{"_wandb.runtime": step}), printed(step)]
    return records


def events_in(records, parser_class):
    data = wandb_bytes([*records, {"exit": {}}])
    parser = parser_class("run", "run-a.wandb", limits.SeriesLimit("run"), TextOptions())
    chunks = (data[at : at + CHUNK_BYTES] for at in range(0, len(data), CHUNK_BYTES))
    return [event for chunk in chunks for event in parser.feed(chunk, None)] + parser.close()


def facts(run):
    points = {n: [bytes(c) for c in (s.steps, s.times, s.values)] for n, s in run.series.items()}
    return list(points.items()), run.step, run.steps.epoch, run.ended_at, list(run.notices)


def rows_in_blocks(records):
    """It also checks that both parsers give the same run."""
    events = events_in(records, WandbBlockParser)
    assert facts(fold(events)) == facts(fold(events_in(records, WandbParser)))
    return sum(len(event.steps) for event in events if type(event) is MetricBlock)


def plain(step):
    return {"loss": 1 / (step + 1), "lr": 3e-4}


def counted_in(step_metric, glob="*"):
    return {"metric": {"glob": glob, "step_metric": step_metric}}


USUAL = {
    "plain": partial(training, plain),
    "with epochs and a rare series": partial(
        training,
        lambda step: plain(step) | ({} if step % 40 else {"epoch": step / 40, "val/acc": step / 9}),
    ),
    "with rows of only an epoch": partial(
        training, lambda s: plain(s) if s % 40 else {"epoch": s // 40}
    ),
    "diverged": partial(
        training, lambda step: {"loss": [1.0, math.inf, math.nan][step // 1000], "lr": 1}
    ),
    "with a step metric in some rows": partial(
        training,
        lambda step: plain(step) | ({"batch": 8 * step} if step % 700 == 3 else {}),
        {0: [counted_in("batch")]},
    ),
    "with a step metric that never comes": partial(training, plain, {0: [counted_in("batch")]}),
    "with a step metric that is defined late": partial(
        training, lambda step: plain(step) | {"batch": 8 * step}, {1500: [counted_in("batch")]}
    ),
    "with a new series": partial(
        training, lambda step: plain(step) | ({"kl": 1} if step > 1500 else {})
    ),
    "with a result": partial(training, plain, {1500: [summary(runtime=5, **{"loss.lr": 0.5})]}),
    "with an image": partial(
        training,
        lambda step: plain(step) | ({"sample": {"_type": "image"}} if step == 1500 else {}),
    ),
}
UNUSUAL = {
    "two step metrics": partial(
        training,
        lambda step: plain(step) | {"batch": 8 * step, "round": step // 9},
        {0: [counted_in("batch"), counted_in("round", "lr")]},
    ),
    "a step metric that gets a fraction": partial(
        training,
        lambda step: plain(step) | {"batch": step + (step > 1500) / 2},
        {0: [counted_in("batch")]},
    ),
    "a huge step": partial(training, lambda step: plain(step) | {"_step": 2**60 + 1024 * step}),
    "flags": partial(training, lambda step: plain(step) | {"lr": step % 100 == 50 or 0.5}),
    "a name that is a NUL": partial(training, lambda step: plain(step) | {"\0": 1}),
    "rows without wandb's own items": lambda: [
        wandb_row(2 * step, **plain(step)) for step in range(ROWS)
    ],
    "a name twice in a row": lambda: [
        {"history": {"items": wandb_row(step, _step=step, loss=step)["history"]["items"] * 2}}
        for step in range(ROWS)
    ],
}


@pytest.mark.parametrize("name", USUAL)
def test_most_rows_of_a_usual_run_come_in_blocks(name):
    assert rows_in_blocks(USUAL[name]()) > 0.7 * ROWS


@pytest.mark.parametrize("name", UNUSUAL)
def test_rows_that_make_no_block_are_read_one_by_one(name):
    assert rows_in_blocks(UNUSUAL[name]()) < ROWS


def test_no_block_has_a_series_that_is_past_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SERIES", 1)
    assert rows_in_blocks(training(plain)) == 0


@pytest.mark.anyio
async def test_a_large_file_gives_its_points_and_its_output(tmp_path):
    path = append(tmp_path / "run-a.wandb", wandb_bytes(training(plain) * 3))
    source = FileSource([path], TextOptions(takes_blocks=True))
    [run] = (await read(source)).runs.values()
    assert list(run.series["loss"].values) == [1 / (step + 1) for step in range(ROWS)] * 3
    output = [data async for data in source.output(run.id, follow=False, tail_bytes=10**6)]
    assert b"".join(output) == b"hello\n" * 3 * ROWS
