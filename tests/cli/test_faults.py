"""An error that no code expected leaves a trace, and no secret does."""

import os
import re
from pathlib import Path

import pytest

from tests.support import tuiwatch
from tuiwatch.core.logs import LARGEST_BYTES, without_secrets

BROKEN_STATUS = """
import os, tuiwatch.views.status
def fail(*_, **__): raise ValueError("no entry for " + os.environ["HF_TOKEN"])
tuiwatch.views.status.as_text = fail
"""


@pytest.fixture
def patch(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("HF_TOKEN", "hf_abcdefgh")
    return (tmp_path / "sitecustomize.py").write_text


@pytest.mark.parametrize("home_is_usable", [True, False])
def test_a_traceback_lands_in_the_file_that_the_message_names(
    patch, home, tmp_path, monkeypatch, home_is_usable
):
    patch(BROKEN_STATUS)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    if not home_is_usable:
        (home / "errors.log").mkdir(parents=True)
    done = tuiwatch("status")
    said = re.fullmatch(r"tuiwatch: (.*); the traceback is in (.*)\n", done.stderr)
    assert (done.returncode, said[1]) == (1, "ValueError: no entry for ***")
    assert (said[2] == str(home / "errors.log")) == home_is_usable
    logged = Path(said[2]).read_text()
    assert ("in fail\n" in logged, "hf_abcdefgh" in logged) == (True, False)


def test_a_fault_that_a_supervisor_survives_is_in_its_log(patch):
    patch("from tuiwatch.readers.console import ConsoleReader as R; R.feed = lambda *_: 1 / 0")
    done = tuiwatch("run", "--", "echo", "step 1 loss 2")
    log = Path(re.search(r"traceback is in (\S+supervisor\.log)", done.stderr)[1])
    assert log.read_text().count("ZeroDivisionError") == 1


def test_the_debug_log_is_asked_for_bounded_and_has_what_was_swallowed(patch, home):
    assert (tuiwatch("run", "--", "true").returncode, list(home.glob("*.log"))) == (0, [])
    (home / "debug.log").write_bytes(b"x" * LARGEST_BYTES)
    patch("import os; del os.statvfs; os.statvfs = lambda _: open('/no/such/disk')")
    tuiwatch("run", "--", "echo", "--token", "abc123xyz", env=os.environ | {"TUIWATCH_DEBUG": "1"})
    logged = (home / "debug.log").read_text()
    assert ("is exited, exit code 0" in logged, len(logged) < LARGEST_BYTES) == (True, True)
    assert re.search(r"devices\.host:\d+ went on after /no/such/disk", logged)
    assert "abc123xyz" not in logged


def test_the_doctor_gives_what_a_bug_report_needs(patch, home):
    said = tuiwatch("doctor").stdout
    for text in "on Python 3.", "Linux", "textual ", f"TUIWATCH_DEBUG=1 writes {home}/debug.log":
        assert text in said


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("GET https://me:pw@host/x?api_key=abc&n=1", "GET https://***@host/x?api_key=***&n=1"),
        ("Authorization: Bearer abc.def", "Authorization: Bearer ***"),
        ("['--hf-token', 'abc'] --password abc", "['--hf-token', '***'] --password ***"),
        ("max_tokens=5 at https://host/x KeyError: 'obs'",) * 2,
    ],
)
def test_secrets_are_masked_and_the_rest_is_kept(text, masked):
    assert without_secrets(text) == masked
