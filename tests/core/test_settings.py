import pytest

from tuiwatch.core.errors import UsageError
from tuiwatch.core.settings import Settings, load_settings, settings_path

SAMPLE = """\
# Café
hosts = ["a", "b"]
theme = "light"

[alerts]
stalled_after = "1h30m"
idle_after = 90
underused_percent = 20
off = ["ecc"]
"""


def load(data):
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_bytes(data.encode() if isinstance(data, str) else data)
    return load_settings()


def test_no_file_means_the_defaults():
    assert load_settings() == Settings()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_settings_are_read_however_they_were_saved(encoding, newline):
    settings = load(SAMPLE.replace("\n", newline).encode(encoding))
    assert (settings.hosts, settings.theme, settings.notify) == (("a", "b"), "light", None)
    alerts = settings.alerts
    assert (alerts.stalled_after, alerts.idle_after, alerts.underused_percent) == (5400, 90, 20)
    assert alerts.off == {"ecc"}


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("them = 'dark'", "there is no key `them`. Did you mean `theme`?"),
        ("[alerts]\nidle_aftr = 3", "no key `alerts.idle_aftr`. Did you mean `idle_after`?"),
        ("zzz = 1", "The keys here are: hosts, notify,"),
        ("theme = 'blue'", "`theme`: cannot be 'blue'. Choose from: dark, light."),
        ("hosts = 'box'", "`hosts`: expected a list, got text in quotes."),
        ("hosts = [3]", "`hosts[0]`: expected text in quotes, got a whole number."),
        ("notify = true", "`notify`: expected text in quotes, got true or false."),
        ("[alerts]\nidle_after = 'soon'", "`alerts.idle_after`: 'soon' is not a duration"),
        ("[alerts]\nidle_after = -1", "`alerts.idle_after`: -1 is not a duration"),
        ("[alerts]\nidle_after = nan", "`alerts.idle_after`: nan is not a duration"),
        ("[alerts]\nidle_percent = 101", "`alerts.idle_percent`: expected a number <= 100"),
        ("[alerts]\nidle_percent = nan", "`alerts.idle_percent`: expected a number"),
        ("[alerts]\noff = ['hot']", "`alerts.off[0]`: cannot be 'hot'. Choose from: crashed,"),
        ("[alerts]\nidle_after = 10m\n", "The line reads: 'idle_after = 10m'"),
        ("theme = ", "The line reads: 'theme ='"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * 2**21, "over 1 MiB", id="large"),
    ],
)
def test_a_bad_setting_names_its_key(text, told):
    with pytest.raises(UsageError) as caught:
        load(text)
    assert told in str(caught.value)
    assert str(settings_path()) in str(caught.value)


def test_a_folder_in_the_files_place_is_told():
    settings_path().mkdir(parents=True)
    with pytest.raises(UsageError, match="Is a directory"):
        load_settings()
