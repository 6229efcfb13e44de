"""The tables of `status` and `compare`, at a terminal and in a pipe."""

import pytest

from tests.cli.test_handling import store
from tests.support import detach, finished
from tests.terminal import Terminal
from tuiwatch.views.formatting import hours
from tuiwatch.views.tables import fitted_table, table

ROWS = [
    ["ID", "RUN", "N", "STATE"],
    ["4f2a91c07b3e", "訓練", "10", "failed (1): KeyError: no such observation"],
    ["b4cd25287a74", "train", "2", "done"],
]


def printed_at(width, *arguments):
    with Terminal(*arguments, size=(width, 40)) as terminal:
        assert terminal.exit_code() == 0
        terminal.shows("STATE")
        return terminal.raw.decode().splitlines()


@pytest.mark.parametrize("width", [None, 200])
def test_a_table_that_fits_is_as_in_a_pipe(width):
    assert fitted_table(ROWS, width, optional=[0], right={2}) == (table(ROWS, right={2}), [])


def test_optional_columns_give_way_and_the_last_wraps_under_itself():
    lines = [
        "RUN     N  STATE",
        "訓練   10  failed (1): KeyError:",
        "           no such observation",
        "train   2  done",
    ]
    assert fitted_table(ROWS, 33, optional=[2, 0], right={2}) == (lines, [0])


def test_with_no_room_beside_the_row_the_last_column_goes_below_it():
    assert fitted_table(ROWS, 30)[0][-2:] == ["b4cd25287a74  train  2", "    done"]


def test_a_ranking_fits_80_columns_and_names_what_it_left_out(train, succeed):
    for rate in 1, 2:
        train("--lr", rate, "--output-dir", f"checkpoints/with/a/long/path/{rate}", "--code", 3)
    lines = printed_at(80, "compare")
    assert max(map(len, lines)) <= 80
    assert lines[3].split()[-6:] == ["0.2500", "4", "0.2500", "0s", "failed", "(3)"]
    assert lines[-1].startswith("`--format md` also shows")
    assert "output_dir" in lines[-1]
    assert "GPU-HOURS  output_dir" in succeed("compare")


def test_status_fits_and_counts_the_runs_that_it_does_not_list(succeed):
    for number in range(12):
        store(f"a-run-with-a-rather-long-name-{number}", code=1)
    lines = printed_at(72, "status")
    assert max(len(line) for line in lines if "long-name" in line) <= 72
    assert lines[-1] == "`tuiwatch status --all` also lists 2 older runs."
    assert "older" not in succeed("status")


def test_a_little_time_on_a_gpu_is_not_shown_as_none():
    assert list(map(hours, (0, 0.0002, 0.002, None))) == ["0.000", "<0.001", "0.002", "-"]


def test_a_job_that_failed_at_once_is_not_told_how_to_print_metrics(succeed):
    failed, done = (finished(detach("run", "sh", "-c", f"echo hi; exit {n}")).id for n in (1, 0))
    assert "No metrics" not in succeed("status", failed)
    assert "No metrics" in succeed("status", done)
