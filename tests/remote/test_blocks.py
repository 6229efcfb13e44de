"""A long history crosses a link in blocks, if both ends know them."""

import math
import os

import anyio
import pytest

from tests.environments import source_at
from tests.support import PATIENCE_S, tuiwatch
from tuiwatch import Bus
from tuiwatch.core.events import JobStatus, Metric, Progress, RunStarted
from tuiwatch.core.events.blocks import MetricBlock
from tuiwatch.core.journal import JournalReader, JournalWriter
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import background_tasks
from tuiwatch.remote.host import HostSource
from tuiwatch.remote.ssh import Ssh
from tuiwatch.state import State

pytestmark = pytest.mark.anyio

STEPS = 20_000


@pytest.fixture
def run(box, monkeypatch):
    """A finished run on the host, with gaps, a second series and values that JSON lacks."""
    with monkeypatch.context() as patch:
        patch.setenv("TUIWATCH_HOME", str(box.runs))
        folder, lock = RunFolder.create(RunStarted(name="long"))
    with lock:
        writer = JournalWriter(folder)
        for step in range(STEPS):
            values = {"loss": {7: math.nan, 8: -math.inf}.get(step, 1 / (step + 1))}
            values |= {"val_loss": step / 3} if step % 100 == 0 else {}
            at = {"run": folder.id, "time": 1.7e9 + step, "total": STEPS}
            point = Metric(values=values, step=None if step == 9 else step, epoch=step // 500, **at)
            writer.write([point, Progress(step=step, **at)] if step % 3 else [point])
        writer.write([JobStatus(run=folder.id, status="exited", exit_code=0)])
        writer.close()
    return folder


@pytest.fixture
def version_0_1_0(tmp_path):
    return source_at("2a0593e", tmp_path / "released")


async def received(box, *, follow, takes_blocks):
    link = Ssh(host="box", config=str(box.config))
    source, bus = HostSource(link, only="long", takes_blocks=takes_blocks), Bus()
    events = []
    with bus.subscribe() as batches, anyio.fail_after(PATIENCE_S):
        async with background_tasks(lambda: source.publish(bus, follow=follow)):
            while not any(isinstance(event, JobStatus) for event in events):
                events += await anext(batches)
    return events


def facts_of(events, folder, clock_ahead_s=0):
    state = State()
    state.apply(events)
    run = state.run(folder.id)
    points = {
        name: (s.steps.tobytes(), s.values.tobytes(), [round(t - clock_ahead_s) for t in s.times])
        for name, s in run.series.items()
    }
    return points, run.step, run.total_steps, run.epochs.values, run.status


def stored(folder):
    return facts_of(JournalReader(folder).read_all(), folder)


def has_blocks(events):
    return any(isinstance(event, MetricBlock) for event in events)


@pytest.mark.parametrize("follow", [True, False])
@pytest.mark.parametrize("takes_blocks", [True, False])
async def test_blocks_come_only_if_asked_for_and_hold_every_point(box, run, follow, takes_blocks):
    box.install()
    events = await received(box, follow=follow, takes_blocks=takes_blocks)
    assert has_blocks(events) == takes_blocks
    assert facts_of(events, run) == stored(run)


async def test_a_blocks_times_are_corrected_for_a_wrong_clock(box, run):
    box.install_with_wrong_clock(7200)
    events = await received(box, follow=False, takes_blocks=True)
    first = next(event for event in events if isinstance(event, MetricBlock))
    correction_s = first.times[0] - (1.7e9 + first.steps[0])
    assert correction_s == pytest.approx(-7200, abs=60)
    assert facts_of(events, run, correction_s) == stored(run)


async def test_a_host_of_version_0_1_0_sends_single_points(box, run, version_0_1_0):
    box.install(f"env PYTHONPATH={version_0_1_0}")
    events = await received(box, follow=False, takes_blocks=True)
    assert not has_blocks(events)
    assert facts_of(events, run) == stored(run)


def test_a_viewer_of_version_0_1_0_gets_every_point(box, run, version_0_1_0):
    box.install()
    old = {"env": os.environ | {"PYTHONPATH": str(version_0_1_0)}, "cwd": version_0_1_0}
    assert "0.1.0" in tuiwatch("--version", **old).stdout
    assert tuiwatch("export", "box/long", *box.flags, **old).stdout.count(",loss,") == STEPS
