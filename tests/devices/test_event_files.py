"""Which of the files that a job writes join its run. The test's own process stands for the job."""

import os
import time

import pytest

from tests.readers.format_writers import event_file, table
from tuiwatch import Bus
from tuiwatch.core.events import Metric, Notice
from tuiwatch.core.locks import host_name
from tuiwatch.devices.event_files import EventFiles
from tuiwatch.devices.job_logs import JobLogs
from tuiwatch.readers.files.formats.event_files import EventFileFormat
from tuiwatch.readers.files.formats.parsed import ParsedFormat
from tuiwatch.readers.files.registry import FORMATS

pytestmark = pytest.mark.anyio

POINTS = [(1, 1.5), (2, 0.5)]


class JoiningFormat(ParsedFormat):
    description = "tables that join a job"
    patterns = ("*.joined.csv",)
    joins_job = True


@pytest.fixture
def joining_format():
    FORMATS.append(JoiningFormat())
    yield
    FORMATS.pop()


def event_file_named_for_job(folder, suffix=""):
    path = event_file(folder, "train", POINTS)
    name = f"events.out.tfevents.{int(time.time())}.{host_name()}.{os.getpid()}.0{suffix}"
    return path.rename(path.with_name(name))


async def joined_points(folder):
    since = time.time() - 60
    files = EventFiles(
        "run",
        JobLogs([os.getpid()], since=since, cwd=str(folder), argv=["train.py"]),
        since=since,
        list_file=folder / "found.json",
    )
    bus = Bus()
    with bus.subscribe() as batches:
        await files.scan(os.getpid())
        await files.read(bus)
        events = batches.take()
    assert not [event for event in events if isinstance(event, Notice)]
    return [(event.step, event.values["loss"]) for event in events if isinstance(event, Metric)]


async def test_an_open_event_file_joins_the_job_and_an_open_table_does_not(tmp_path):
    with event_file(tmp_path, "train", POINTS).open(), table(tmp_path, "data", [(9, 9.0)]).open():
        assert await joined_points(tmp_path) == POINTS


@pytest.mark.parametrize(("suffix", "expected"), [("", POINTS), (".sagemaker-uploaded", [])])
async def test_a_file_named_for_the_job_joins_it_if_a_format_owns_it(tmp_path, suffix, expected):
    event_file_named_for_job(tmp_path, suffix)
    assert await joined_points(tmp_path) == expected


async def test_a_format_that_does_not_set_joins_job_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(EventFileFormat, "joins_job", False)
    with event_file_named_for_job(tmp_path).open():
        assert await joined_points(tmp_path) == []


async def test_a_new_format_joins_the_job_and_a_later_supervisor_finds_it(tmp_path, joining_format):
    with table(tmp_path, "metrics.joined", POINTS).open():
        assert await joined_points(tmp_path) == POINTS
    assert await joined_points(tmp_path) == POINTS
