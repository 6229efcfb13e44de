"""The cache of other programs' logs: it saves parsing, and never changes an answer."""

import os
import pickle
import random
import subprocess
import sys

import pytest

from tests.readers import format_writers, resuming, sources
from tests.readers.answers import (
    CORPUS,
    cases,
    check,
    check_steps,
    fold,
    points,
    read_console,
    summary,
)
from tests.support import status, until
from tuiwatch.readers.files import FileSource, TextOptions, cache_folder, cached_follower, follower
from tuiwatch.readers.files import source as file_source
from tuiwatch.readers.files.follower import LogFollower

pytestmark = pytest.mark.anyio

CACHED = TextOptions(takes_blocks=True, uses_cache=True)
WRITERS = [
    format_writers.console,
    format_writers.table,
    format_writers.json_lines,
    format_writers.event_file,
    format_writers.wandb_file,
]


@pytest.fixture(autouse=True)
def caches_small_logs(monkeypatch):
    monkeypatch.setattr(cached_follower, "SMALLEST_BYTES", 1)


@pytest.fixture(params=WRITERS)
def write(request):
    return request.param


@pytest.fixture
def parsed(monkeypatch):
    """The sizes of the chunks that have gone to a parser."""
    sizes, feed = [], LogFollower._feed

    def counting(self, file, data):
        sizes.append(len(data))
        return feed(self, file, data)

    monkeypatch.setattr(LogFollower, "_feed", counting)
    return sizes


def curve(first, last, seed=0):
    rng = random.Random(seed)
    return [(step, rng.randrange(16, 32) // 2 * 2 / 16 + 1 / 16) for step in range(first, last + 1)]


async def run_in(path, options=CACHED):
    [run] = (await sources.read(FileSource([path], options))).runs.values()
    return run


async def losses(path):
    return points(await run_in(path))["loss"]


def entries():
    return sorted(cache_folder.cache_folder().glob("*"))


def replace_keeping_size_and_time(path, data):
    before = path.stat()
    assert len(data) == before.st_size
    assert data != path.read_bytes()
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


async def test_a_log_is_parsed_once_and_then_only_where_it_grew(tmp_path, write, parsed):
    path = write(tmp_path, "run", curve(1, 600))
    size = path.stat().st_size
    assert await losses(path) == await losses(path) == curve(1, 600)
    assert sum(parsed) == size
    write(tmp_path, "run", curve(601, 900))
    assert await losses(path) == await losses(path) == curve(1, 600) + curve(601, 900)
    assert sum(parsed) == path.stat().st_size > size


async def test_a_log_that_shrank_is_read_anew(tmp_path, write):
    path = write(tmp_path, "run", curve(1, 400))
    shorter = path.read_bytes()
    write(tmp_path, "run", curve(401, 600))
    assert len(await losses(path)) == 600
    path.write_bytes(shorter)
    assert await losses(path) == curve(1, 400)


async def test_one_changed_value_shows_though_size_time_and_both_ends_stay(tmp_path, write):
    changed = curve(1, 600)
    changed[300] = 301, 9.0625
    path = write(tmp_path / "a", "run", curve(1, 600))
    assert await losses(path) == curve(1, 600)
    replace_keeping_size_and_time(path, write(tmp_path / "b", "run", changed).read_bytes())
    assert await losses(path) == changed


async def test_another_pattern_is_not_answered_from_the_cache(tmp_path):
    path = format_writers.console(tmp_path, "run", curve(1, 50))
    await run_in(path)
    options = TextOptions([r"loss (?P<quality>\S+)"], takes_blocks=True, uses_cache=True)
    assert (await run_in(path, options)).series.keys() == {"quality"}


async def test_event_files_may_be_added_and_an_earlier_one_may_grow(tmp_path, parsed):
    first = format_writers.event_file(tmp_path, "run", curve(1, 300))
    assert await losses(first.parent) == curve(1, 300)
    second = first.with_name("events.out.tfevents.2.box")
    format_writers.event_file(tmp_path, "next", curve(401, 500)).rename(second)
    assert await losses(first.parent) == curve(1, 300) + curve(401, 500)
    assert sum(parsed) == first.stat().st_size + second.stat().st_size
    format_writers.event_file(tmp_path, "run", curve(301, 400))
    assert await losses(first.parent) == curve(1, 300) + curve(301, 400) + curve(401, 500)
    first.unlink()
    assert await losses(first.parent) == curve(401, 500)


async def test_a_quiet_log_that_goes_on_is_followed_from_its_checkpoint(
    tmp_path, parsed, monkeypatch
):
    monkeypatch.setattr(file_source, "POLL_S", 0.02)
    monkeypatch.setattr(follower, "QUIET_S", 0)
    path = format_writers.console(tmp_path, "run", curve(1, 600))
    format_writers.append(path, b"step 601 loss 0.2")

    def shown():
        return [points(run).get("loss") for run in current().runs.values()]

    async with sources.following(FileSource([path], CACHED)) as current:
        await until(lambda: shown() == [[*curve(1, 600), (601, 0.2)]])
        format_writers.append(path, b"5\n")
        await until(lambda: shown() == [[*curve(1, 600), (601, 0.25)]])
    assert sum(parsed) == path.stat().st_size


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty", "writable by others", "old code"])
async def test_an_entry_that_cannot_be_trusted_is_made_again(tmp_path, parsed, monkeypatch, damage):
    path = format_writers.console(tmp_path, "run", curve(1, 600))
    await run_in(path)
    [entry] = entries()
    data = entry.read_bytes()
    flipped = data[:-99] + bytes([data[-99] ^ 1]) + data[-98:]
    entry.write_bytes({"cut": data[:-9], "flipped": flipped, "empty": b""}.get(damage, data))
    if damage == "writable by others":
        entry.chmod(0o666)
    if damage == "old code":
        monkeypatch.setattr(cache_folder, "_CODE", b"0" * 16)
    for _ in range(2):
        run = await run_in(path)
        assert (points(run), run.notices) == ({"loss": curve(1, 600)}, {})
        assert sum(parsed) == 2 * path.stat().st_size


async def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch):
    path = format_writers.console(tmp_path, "run", curve(1, 50))
    monkeypatch.setenv("XDG_CACHE_HOME", str(path))
    run = await run_in(path)
    assert (points(run), run.notices) == ({"loss": curve(1, 50)}, {})


def test_the_entries_used_longest_ago_make_room(monkeypatch):
    monkeypatch.setattr(cache_folder, "MAX_BYTES", 3500)
    for age, key in enumerate("cba", 1):
        before = set(entries())
        cache_folder.store(key, key * 1000)
        [entry] = set(entries()) - before
        os.utime(entry, (0, entry.stat().st_mtime - 100 * age))
    assert cache_folder.load("a")
    cache_folder.store("d", "d" * 1000)
    cache_folder.store("too large", "e" * 4000)
    assert [key for key in [*"abcd", "too large"] if cache_folder.load(key)] == ["a", "c", "d"]


def test_viewers_that_read_at_once_agree_while_the_log_grows(tmp_path):
    path = format_writers.console(tmp_path, "run", written := curve(1, 14_000))
    command = [sys.executable, "-m", "tuiwatch", "export", str(path)]
    for first in 14_001, 28_001:
        viewers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
        known = len(written)
        format_writers.console(tmp_path, "run", more := curve(first, first + 13_999))
        written += more
        for viewer in viewers:
            rows = [line.split(",") for line in viewer.communicate()[0].splitlines()[1:]]
            exported = [(int(row[2]), float(row[4])) for row in rows]
            assert len(exported) >= known
            assert exported[:-1] == written[: len(exported) - 1]  # Its last line may be cut.
    assert len(entries()) == 1
    [run] = status(path)["runs"]
    assert run["metrics"]["loss"]["count"] == len(written)


@pytest.mark.parametrize(("path", "answer"), [c for c in cases() if c.values[0].is_file()])
async def test_the_corpus_reads_right_from_checkpoints_made_anywhere(tmp_path, path, answer):
    data, copy = path.read_bytes(), tmp_path / path.name
    # The first bytes choose the parser and the encoding, so a real checkpoint comes after them.
    for end in sorted(random.Random(0).sample(range(len(data) // 2, len(data)), 3)):
        copy.write_bytes(data[:end])
        reader = cached_follower.CachedFollower(file_source.run_id_of(copy), [copy], CACHED)
        while not reader.caught_up:
            reader.poll()
    copy.write_bytes(data)
    plain = await run_in(copy, TextOptions())
    for _ in range(2):
        run = await run_in(copy)
        check(summary(run), answer)
        check_steps(run, answer)
        assert repr(points(run)) == repr(points(plain))
        assert (run.steps.epoch, run.evaluation) == (plain.steps.epoch, plain.evaluation)
        assert (run.epochs.steps, run.failures) == (plain.epochs.steps, plain.failures)


async def test_the_frames_of_a_bar_are_not_all_kept(tmp_path):
    path = tmp_path / "train.log"
    with path.open("w") as file:
        for step in range(1, 6001):
            file.write(f"\r{step // 80:3}%|███   | {step}/8000 [00:03<00:04, 9.00it/s]")
            if step % 10 == 0:
                file.write(f"\n{{'loss': {1 / step}, 'epoch': {step / 1000}}}\n")
    plain, _, cached = [await run_in(path, options) for options in (TextOptions(), CACHED, CACHED)]
    assert (cached.step, cached.total_steps, points(cached)) == (6000, 8000, points(plain))
    assert len(cached.series["loss"]) == 600
    [entry] = entries()
    assert len(pickle.loads(entry.read_bytes().partition(b"\n")[2]).events) < 600


def test_a_console_reader_goes_on_rightly_in_another_process(tmp_path):
    for seed, half in enumerate(["save", "resume"], 1):
        command = [sys.executable, "-m", resuming.__name__, half, tmp_path]
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        subprocess.run(command, cwd=CORPUS.parents[1], env=environment, check=True)
    for index, path in enumerate(resuming.TEXTS):
        resumed = fold(pickle.loads((tmp_path / str(index)).read_bytes()))
        whole = fold(read_console(path.read_bytes()))
        assert (repr(points(resumed)), resumed.step) == (repr(points(whole)), whole.step), path
