import pytest


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keeps every test away from the user's runs, settings and accounts."""
    root = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("TUIWATCH_HOME", str(root / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(root / "config"))
    return root / "home"


@pytest.fixture
def anyio_backend():
    return "asyncio"
