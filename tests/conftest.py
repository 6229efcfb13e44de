import sys
import textwrap
import types

import pytest

from tests.support import end_processes_of

pytest_plugins = ["tests.sim.fixtures", "tests.remote.fixtures", "tests.outside.fixtures"]


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keeps every test away from the user's runs, settings, accounts and cluster."""
    root = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("TUIWATCH_HOME", str(root / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(root / "config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(root / "cache"))
    # Nothing listens there, so no test can reach the real service by accident.
    monkeypatch.setenv("RUNPOD_API_URL", "http://127.0.0.1:1/v2")
    monkeypatch.setenv("TUIWATCH_NO_SLURM", "1")
    for name in "RUNPOD_API_KEY", "TUIWATCH_RUN_DIR", "SLURM_JOB_ID", "NO_COLOR", "RANK", "TMUX":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("NVIDIA_VISIBLE_DEVICES", raising=False)  # NVIDIA's containers set it.
    yield root / "home"
    end_processes_of(root / "home")


@pytest.fixture
def script(tmp_path):
    """Writes a Python script, and gives the command that runs it."""

    def write(source, name="job.py"):
        (tmp_path / name).write_text(textwrap.dedent(source))
        return [sys.executable, str(tmp_path / name)]

    return write


@pytest.fixture
def gate(tmp_path):
    """A job waits at `gate.wait`, a line of Python, until the test calls `gate.open()`."""
    path = tmp_path / "gate"
    is_open = f"__import__('os').path.exists({str(path)!r})"
    wait = f"while not {is_open}: __import__('time').sleep(0.02)"
    return types.SimpleNamespace(wait=wait, is_open=is_open, open=path.touch)


@pytest.fixture
def anyio_backend():
    return "asyncio"
