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


def test_a_supervisor_that_fails_before_its_job_starts_says_so(patch):
    patch("import tuiwatch.jobs.supervisor as s; s._Supervisor.begin = lambda _: 1 / 0")
    done = tuiwatch("run", "--", "true")
    log = re.search(r"supervisor failed .*traceback is in (\S+supervisor\.log)", done.stderr)[1]
    assert (done.returncode, log in tuiwatch("doctor").stdout) == (1, True)


def test_a_fault_in_the_alert_rules_is_told_and_the_job_is_still_recorded(patch):
    patch(
        "import tuiwatch.state.alerts as a; changes = a.changes\n"
        "a.changes = lambda *given: 1 / 0 if given[3:] else changes(*given)"
    )
    done = tuiwatch("run", "--", "sh", "-c", "echo step 1 loss 2; exit 3")
    assert (done.returncode, done.stderr.count("Alerts may be missing")) == (3, 1)


def test_a_viewer_that_fails_says_that_the_job_goes_on(patch):
    patch("from tuiwatch.cli.foreground import Foreground as F; F.watch = lambda _: 1 / 0")
    done = tuiwatch("run", "--name", "long", "--", "sleep", "600")
    assert (done.returncode, "goes on. To come back: tuiwatch open long" in done.stderr) == (
        1,
        True,
    )
    assert tuiwatch("stop", "long").returncode == 0


def test_a_fault_in_one_back_end_leaves_the_doctor_its_other_findings(patch):
    patch("from tuiwatch.devices.registry import BACKENDS as B; B[0].diagnose = lambda _: 1 / 0")
    done = tuiwatch("doctor")
    assert re.search(r"PROBLEM .*ZeroDivisionError.*errors\.log\n(.*\n)*ok +settings", done.stdout)


def test_a_fault_in_reading_one_log_is_named_and_hides_no_other(patch, tmp_path):
    patch("from tuiwatch.readers.console import ConsoleReader as R; R.feed = lambda *_: 1 / 0")
    (logs := tmp_path / "logs").mkdir()
    (logs / "bad.log").write_text("step 1 loss 2\n")
    (logs / "good.csv").write_text("step,loss\n1,0.25\n")
    done = tuiwatch("export", logs)
    assert (done.returncode, "0.25" in done.stdout) == (1, True)
    assert re.search(r"bad\.log could not be read .*traceback is in", done.stderr)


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
