import itertools
import math
import random

import pytest

from tests.readers.answers import fold, points
from tests.readers.format_writers import append, wandb_bytes, wandb_row
from tests.readers.sources import read
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import JobStatus, Metric, RunDescribed
from tuiwatch.core.settings import Thresholds
from tuiwatch.readers.files import FileSource, TextOptions
from tuiwatch.readers.files.wandb.framing import BLOCK_BYTES
from tuiwatch.readers.files.wandb.parser import WandbParser
from tuiwatch.readers.limits import SeriesLimit
from tuiwatch.state.alerts.stall import stalled

pytestmark = pytest.mark.anyio

ROWS = [wandb_row(step, loss=step / 4, note="x" * (step % 7) ** 6) for step in range(60)]


def parsed(*chunks):
    parser = WandbParser("run", "run-a.wandb", SeriesLimit("run"), TextOptions())
    return fold([event for chunk in chunks for event in parser.feed(chunk, None)] + parser.close())


def printed(text):
    return {"console": {"stream": 1, "text": text.encode()}}


@pytest.mark.parametrize("seed", range(5))
def test_the_points_are_the_same_wherever_the_bytes_are_cut(seed):
    data, rng = wandb_bytes(ROWS), random.Random(seed)
    cuts = sorted([0, 3, len(data), *rng.sample(range(len(data)), 300), BLOCK_BYTES])
    run = parsed(*(data[a:b] for a, b in itertools.pairwise(cuts)))
    assert (points(run), run.notices) == ({"loss": [(s, s / 4) for s in range(60)]}, {})


def test_damage_costs_a_block_and_is_told_with_the_files_name():
    data = bytearray(wandb_bytes(wandb_row(step, loss=1.5) for step in range(5000)))
    data[BLOCK_BYTES + 20_000] ^= 1
    run = parsed(bytes(data))
    steps = run.series["loss"].steps
    assert (steps[0], steps[-1], 4400 < len(steps) < 5000) == (0, 4999, True)
    assert "run-a.wandb" in run.notices["skipped run-a.wandb"].message


async def test_an_unknown_version_is_named_and_the_other_runs_are_kept(tmp_path):
    append(tmp_path / "a/run-a.wandb", wandb_bytes(ROWS, version=7))
    append(tmp_path / "b/run-b.wandb", wandb_bytes(ROWS))
    state = await read(FileSource([tmp_path]))
    [notice] = state.notices.values()
    assert (len(state.runs), "run-a.wandb is of wandb's format 7" in notice.message) == (1, True)
    with pytest.raises(TuiwatchError, match="format 7"):
        await read(FileSource([tmp_path / "a/run-a.wandb"]))


def test_each_series_counts_in_the_step_metric_that_was_defined_for_it():
    run = parsed(
        wandb_bytes(
            [
                {"metric": {"glob": "*", "step_metric": "batch"}},
                {"metric": {"glob": "val/*", "step_metric": "round"}},
                wandb_row(0, batch=100, loss=2.0),
                wandb_row(1, round=1, loss=1.5, **{"val/acc": 0.5}),
            ]
        )
    )
    assert points(run) == {"loss": [(100, 2.0), (100, 1.5)], "val/acc": [(1, 0.5)]}


@pytest.mark.parametrize(
    ("counts", "steps"),
    [
        ([0.5, 1, 1.5], [0, 1, 2]),
        ([0, 0.25, 0.5], [0, 1, 2]),
        ([100, 200.5, math.nan, 400], [100, 200, 200, 400]),
    ],
)
def test_a_step_metric_with_fractions_never_mixes_two_counts(counts, steps):
    rows = [wandb_row(step, x=count, loss=1.0) for step, count in enumerate(counts)]
    run = parsed(wandb_bytes([{"metric": {"glob": "*", "step_metric": "x"}}, *rows]))
    assert list(run.series["loss"].steps) == steps


def test_rows_that_are_copied_from_tensorboard_keep_its_steps():
    run = parsed(wandb_bytes([{"tensorboard": b""}, wandb_row(0, global_step=50, loss=2.0)]))
    assert points(run) == {"loss": [(50, 2.0)]}


def test_a_result_in_the_summary_is_a_point_unless_it_was_logged():
    updated = [{"key": "loss", "json": "0.5"}, {"key": "test_acc", "json": "0.75"}]
    run = parsed(wandb_bytes([wandb_row(0, loss=2.0), {"summary": {"updated": updated}}]))
    assert {name: list(s.values) for name, s in run.series.items()} == {
        "loss": [2.0],
        "test_acc": [0.75],
    }


async def test_a_file_that_is_damaged_before_its_first_point_is_named(tmp_path):
    append(
        tmp_path / "a/run-a.wandb", wandb_bytes([wandb_row(1, loss=2.0)]).replace(b"2.0", b"3.0")
    )
    with pytest.raises(TuiwatchError, match=r"run-a\.wandb is damaged"):
        await read(FileSource([tmp_path]))


def test_an_images_size_is_no_series():
    keys = {"_type": '"image-file"', "width": "64"}
    items = [{"nested_key": ["sample", key], "json": text} for key, text in keys.items()]
    run = parsed(wandb_bytes([{"history": {"items": items}}, wandb_row(1, loss=1.0)]))
    assert list(run.series) == ["loss"]


def test_printed_values_are_the_curves_only_while_nothing_is_logged():
    lines = [printed(f"step {step} loss 0.{step}\n") for step in (1, 2)]
    assert points(parsed(wandb_bytes(lines))) == {"loss": [(1, 0.1), (2, 0.2)]}
    assert points(parsed(wandb_bytes([*lines, wandb_row(5, acc=0.5)]))) == {"acc": [(5, 0.5)]}


async def test_a_resumed_run_is_one_run_and_its_copies_of_the_output_are_none(tmp_path, source_of):
    first, second = (tmp_path / f"wandb/run-2027010{day}_000000-a" for day in (1, 2))
    append(first / "run-a.wandb", wandb_bytes([wandb_row(1, loss=2.0), {"exit": {"code": 1}}]))
    append(first / "files/output.log", b"step 1 loss 2.0\n")
    append(second / "run-a.wandb", wandb_bytes([wandb_row(2, loss=1.0), {"exit": {}}]))
    append(tmp_path / "wandb/debug.log", b"step 1 loss 2.0\n")
    (tmp_path / "wandb/latest-run").symlink_to(second.name)
    [run] = (await read(source_of(tmp_path))).runs.values()
    assert (points(run), run.exit_code) == ({"loss": [(1, 2.0), (2, 1.0)]}, 0)


def lagging_job():
    return [
        JobStatus(run="run", time=0, status="running"),
        RunDescribed(run="run", time=0, file_lags=True),
        Metric(run="run", time=10, step=1, values={"loss": 2.0}, source="file"),
    ]


def test_no_stall_is_judged_by_a_file_that_lags():
    assert not list(stalled(fold(lagging_job()), 10**6, Thresholds()))
    line = Metric(run="run", time=20, step=2, values={"loss": 1.0}, source="console")
    assert list(stalled(fold([*lagging_job(), line]), 10**6, Thresholds()))


@pytest.mark.parametrize(("printed_at", "shown"), [(20, 2.0), (900, 1.0)])
def test_the_printed_curve_is_shown_once_the_file_is_far_behind(printed_at, shown):
    line = Metric(run="run", time=printed_at, step=9, values={"loss": 1.0}, source="console")
    assert fold([*lagging_job(), line]).series["loss"].last == shown
