import math
import os

import pytest

from tests.support import tuiwatch
from tuiwatch.core import events
from tuiwatch.core.journal import JournalReader, JournalWriter
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.summaries import POINTS_FILE, SummaryReader
from tuiwatch.state import State

STEPS = 12_000


@pytest.fixture
def folder():
    folder, lock = RunFolder.create(events.RunStarted(name="long"))
    run, writer = folder.id, JournalWriter(folder)
    with lock:
        for step in range(STEPS):
            values = {"loss": math.nan if step == 7 else 0.25, "lr": step / 8}
            values |= {"val_loss": math.inf} if step % 1000 == 0 else {}
            writer.write([events.Metric(run=run, values=values, step=step, epoch=step // 500)])
        gpu = events.DeviceUse(id="GPU-1", kind="gpu", index=0, utilization_percent=50.0)
        writer.write(
            [
                events.DevicesUsed(run=run, interval_s=5, devices=(gpu,)),
                events.AlertRaised(run=run, kind="stalled", message="first"),
                events.AlertCleared(run=run, kind="stalled"),
                events.AlertRaised(run=run, kind="stalled", message="second"),
                events.ItemFailed(run=run, stage="answers", item="q2", error="timeout"),
                events.JobStatus(run=run, status="exited", exit_code=0),
            ]
        )
        writer.close()
    return folder


def shown(folder, reader):
    state = State()
    state.apply([folder.started(), *reader.read_all()])
    run = state.run(folder.id)
    every_series = [*run.series.values(), *run.usage.history.values(), run.epochs]
    arrays = [(s.name, *map(bytes, (s.steps, s.times, s.values))) for s in every_series]
    return arrays, run.step, state.alerts, state.cleared, run.stages["answers"].failures


def with_points(folder):
    reader = SummaryReader(folder, folder.started())
    reader.ask_for_points()
    return shown(folder, reader)


def test_a_long_run_opens_without_its_journal_the_second_time(folder, monkeypatch):
    whole = shown(folder, JournalReader(folder))
    assert with_points(folder) == whole
    monkeypatch.delattr(JournalReader, "poll")
    assert with_points(folder) == whole


@pytest.mark.parametrize("change", ["damaged", "unwritable", "grown", "shrunk", "same size"])
def test_the_points_are_always_those_of_the_journal(folder, change):
    before = with_points(folder)
    [journal], stored = folder.events.iterdir(), folder.path / POINTS_FILE
    data, status = journal.read_bytes(), journal.stat()
    match change:
        case "damaged":
            stored.write_bytes(stored.read_bytes()[:-1] + b"\x01")
        case "unwritable":
            stored.unlink()
            stored.mkdir()
        case "grown":
            JournalWriter(folder).write([events.Metric(run=folder.id, values={"late": 1.0})])
        case "shrunk":
            lines = data.splitlines(keepends=True)
            journal.write_bytes(b"".join(lines[:50] + lines[60:]))
        case "same size":
            journal.write_bytes(data.replace(b'"loss":0.25', b'"loss":0.75', 1))
            os.utime(journal, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = with_points(folder)
    assert after == with_points(folder) == shown(folder, JournalReader(folder))
    assert (after == before) == (change in ("damaged", "unwritable"))


@pytest.mark.parametrize("earlier", [(), ("status",)], ids=["first", "after a listing"])
def test_export_gives_every_point_each_time(folder, earlier):
    if earlier:
        tuiwatch(*earlier)
    first = tuiwatch("export", "long").stdout
    assert len(first.splitlines()) == 1 + 2 * STEPS + STEPS // 1000
    assert (folder.path / POINTS_FILE).exists()
    assert tuiwatch("export", "long").stdout == first
