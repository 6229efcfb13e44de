import json

import pytest

from tests.pods.standin import KEY, Api
from tests.remote.fixtures import SSHD

QUICK = {
    **dict.fromkeys(["tick_s", "backoff_s", "miss_s"], 0.05),
    **dict.fromkeys(["poll_s", "check_s", "watchdog_retry_s"], 0.2),
    "search_s": [0.1, 0.3],
    "confirm_s": 1,
    "linger_s": 20,
    "release_s": 60,
}


@pytest.fixture
def pace(monkeypatch):
    def change(**values):
        monkeypatch.setenv("TUIWATCH_POD_PACE", json.dumps(QUICK | values))

    change()
    return change


@pytest.fixture
def api(tmp_path_factory, tmp_path, monkeypatch, pace):
    if SSHD is None:
        pytest.skip("needs an OpenSSH server (sshd)")
    api = Api(tmp_path_factory.mktemp("pods"))
    monkeypatch.setenv("RUNPOD_API_URL", api.url)
    monkeypatch.setenv("RUNPOD_API_KEY", KEY)
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    yield api
    api.close()
    assert api.violations == []
