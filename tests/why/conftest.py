import json
import sys
from pathlib import Path

import pytest

from tests.support import detach, journal, tuiwatch, wait_for

JOBS = Path(__file__).parent / "jobs"


def line_of(marker, path):
    """`train.py:88`, for the line that ends in the comment `# marker`."""
    lines = Path(path).read_text().splitlines()
    [number] = [at for at, line in enumerate(lines, 1) if line.endswith(f"# {marker}")]
    return f"{Path(path).name}:{number}"


def started(*command, step=3):
    run = detach("run", "--", *command)
    wait_for(lambda: (journal(run).step or 0) >= step, timeout_s=120)
    return run


def why(run, *flags, **options):
    done = tuiwatch("why", run, "--json", *flags, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def stuck_job(script):
    """Makes five steps and then waits for ever, at the line that ends in `# stuck`."""
    return script("""
        import threading
        for step in range(1, 6):
            print(f"step {step} loss {1 / step}", flush=True)
        password = "correct" + "horse"
        threading.Event().wait()  # stuck
    """)


@pytest.fixture
def torchrun():
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "3"]
    return [
        *launcher,
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
