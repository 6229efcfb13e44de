"""A line that a full disk cut gives no point."""

import json
import os
import resource
import sys

import pytest

from tuiwatch.core.events import RunStarted
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.output_copier import OutputCopier
from tuiwatch.jobs.standalone import relay
from tuiwatch.jobs.transcript import Transcript
from tuiwatch.state import State

WHOLE = b"step 1 loss=0.5\nstep 2 loss=0.25\n"
MARKER = b"...[tuiwatch: the disk refused 99 bytes of output]\n"


@pytest.fixture
def folder():
    folder, lock = RunFolder.create(RunStarted(name="job"))
    with lock:
        yield folder


def points(folder, pieces=()):
    """The losses by step, when the transcript is polled after each piece is appended."""
    transcript, state = Transcript(folder), State("here")
    for piece in pieces or [b""]:
        with folder.output.open("ab") as output:
            output.write(piece)
        state.apply(transcript.poll())
    while not transcript.caught_up:
        state.apply(transcript.poll())
    state.apply(transcript.close())
    series = state.run(folder.id).series["loss"]
    return dict(zip(series.steps, series.values, strict=True))


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_neither_side_of_a_gap_gives_a_point(folder, size):
    data = WHOLE + b"step 3 loss=0.0" + MARKER + b"p 7 loss=9" + MARKER + b"loss=8\nstep 9 loss=2\n"
    pieces = [data[start : start + size] for start in range(0, len(data), size)]
    assert points(folder, pieces) == {1: 0.5, 2: 0.25, 9: 2}


@pytest.mark.parametrize(
    ("dropped", "after"), [(b"775\nstep 4 val_", b"loss=7\n"), (b"775\nstep 4 loss=7\n", b"")]
)
def test_the_first_whole_line_after_a_gap_is_read(folder, monkeypatch, dropped, after):
    monkeypatch.setattr(relay, "MAX_BACKLOG_BYTES", 1)
    output = relay.Output(str(folder.path))
    output.add(WHOLE, 0)
    with monkeypatch.context() as full:
        full.setattr(output, "_write", lambda data: 0)
        output.add(b"step 3 loss=0.0", 0)
        output.add(dropped, 0)
    output.retry()
    output.add(after + b"step 5 loss=2\n", 0)
    output.close()
    assert points(folder) == {1: 0.5, 2: 0.25, 5: 2}


@pytest.mark.parametrize(
    ("record", "is_read"),
    [
        ({"exit_code": 0}, True),
        ({"exit_code": 0, "lost_bytes": 9, "output_is_cut": False}, True),
        ({"exit_code": 0, "lost_bytes": 9, "output_is_cut": True}, False),
        ({"exit_code": 0, "lost_bytes": 9}, False),  # From a relay of version 0.1.0.
        ({}, False),  # The relay was killed.
    ],
)
def test_an_unfinished_last_line_is_read_only_if_it_is_whole(folder, record, is_read):
    (folder.path / "job.json").write_text(json.dumps({"relay_pid": 1, "started": 1.0} | record))
    assert (3 in points(folder, [WHOLE + b"step 3 loss=0.0"])) == is_read


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_function_trials_cut_line_gives_no_point(folder):
    copier, room = OutputCopier(), len(WHOLE + b"step 3 loss=0.0")
    try:
        pipe = copier.open(folder.path)
        copier.settle()  # It has finished its imports, which may write bytecode.
        resource.prlimit(copier._process.pid, resource.RLIMIT_FSIZE, (room, room))
        os.write(pipe, WHOLE + b"step 3 loss=0.00775\n")
        os.close(pipe)
        assert copier.settle() == len(b"0775\n")
    finally:
        copier._socket.close()
        copier._process.wait()
    assert points(folder) == {1: 0.5, 2: 0.25}
