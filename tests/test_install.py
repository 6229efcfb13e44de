"""The package as a user gets it: outside the checkout, and without torch."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.readers.answers import CORPUS
from tests.terminal import Terminal

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def oldest_versions():
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [re.sub(">=", "==", need) for need in needs]


@pytest.mark.parametrize("source", ["wheel", "git", "wheel with the oldest dependencies"])
def test_an_installed_tuiwatch_works(source, tmp_path, monkeypatch, tpu_server):
    if source == "git":
        wanted = [f"git+file://{ROOT}"]
    else:
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
        wanted = [*tmp_path.glob("*.whl"), *oldest_versions() * ("oldest" in source)]
    monkeypatch.chdir(tmp_path)
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", *wanted)
    tuiwatch = os.path.abspath("venv/bin/tuiwatch")
    with Terminal(
        "run", "--", "printf", "step 1/2 loss 0.5\nstep 2/2 loss 0.25\n", program=[tuiwatch]
    ) as terminal:
        terminal.shows("2/2", "loss 0.2500", "done")
        terminal.press("q")
        assert terminal.exit_code() == 0
    flags = "--json", "--tpu-address", tpu_server.start()
    document = json.loads(run(tuiwatch, "status", *flags, CORPUS / "tensorboard-scalars"))
    assert (document["runs"][0]["step"], document["devices"][0]["utilization_percent"]) == (
        100,
        12.5,
    )
    refused = subprocess.run([tuiwatch, "bench"], capture_output=True, text=True)
    assert "pip install 'tuiwatch[torch]'" in refused.stderr
