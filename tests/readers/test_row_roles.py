"""Tables, JSON and event files whose names do not tell enough."""

import json

import pytest

from tests.readers.answers import fold, points
from tests.readers.test_event_files import record
from tuiwatch.core.protobuf import message_class
from tuiwatch.readers.files import LogFollower
from tuiwatch.state.attempts import lines_of

LOSS = [2.31, 1.87, 1.52, 1.29, 1.11, 0.98, 0.87, 0.79]
CURVE = list(enumerate(LOSS, 1))


def read(*paths):
    follower = LogFollower("run", paths)
    run = fold(follower.poll() + follower.close())
    return run, [problem.reason for problem in follower.problems.values()]


def read_table(path, header, row):
    path.write_text(header + "".join(row.format(i=i, a=a, b=a + 3) + "\n" for i, a in CURVE))
    return read(path)


@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        ("tick,wobble\n", "{i},{a}", ["wobble"]),
        ("", "{i},{a}", ["column 2"]),
        ("", "{i};{a}", ["column 2"]),
        ("My results\n\n", "{i},{a},", ["column 2"]),
        ("loss,update_count\n", "{a},{i}", ["loss"]),
        ("step,data,acc\n", "{i},news,{a}\n{i},chat,{b}", ["news/acc", "chat/acc"]),
        ("step,head,acc\n", "{i},0,{a}\n{i},1,{b}", ["head 0/acc", "head 1/acc"]),
    ],
)
def test_counters_and_groups_are_found_by_how_they_behave(tmp_path, header, row, names):
    run, _ = read_table(tmp_path / "a.csv", header, row)
    assert (list(run.series), points(run)[names[0]], run.step) == (names, CURVE, 8)


def test_a_constant_column_stays_available(tmp_path):
    run, _ = read_table(tmp_path / "a.csv", "step,loss,gamma\n", "{i},{a},0.5")
    assert list(run.series["gamma"].values) == [0.5] * 8


@pytest.mark.parametrize("header", ["id,price\n", "year,rainfall\n"])
def test_a_data_set_is_no_log_though_it_numbers_its_rows(tmp_path, header):
    run, [problem] = read_table(tmp_path / "a.csv", header, "{i},{a}")
    assert (run.series, "not a training log" in problem) == ({}, True)


def test_rows_that_are_keyed_by_their_index_are_steps(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({i: {"loss": a} for i, a in CURVE}))
    assert points(read(tmp_path / "a.json")[0]) == {"loss": CURVE}


@pytest.mark.parametrize(
    ("columns", "counters"),
    [("step", str), ("epoch,step", lambda i: f"{(i - 1) // 2},{2 - i % 2}")],
)
def test_rows_that_go_back_begin_an_attempt(tmp_path, columns, counters):
    steps = [*range(1, 9), 5, 6]
    rows = (f"{counters(step)},0.{at}\n" for at, step in enumerate(steps))
    (tmp_path / "a.csv").write_text(f"{columns},loss\n" + "".join(rows))
    run, _ = read(tmp_path / "a.csv")
    assert (run.all_attempts, run.step, list(run.series["loss"].steps)) == (2, 6, steps)
    assert list(lines_of(run.series["loss"]).taken.steps) == [1, 2, 3, 4, 5, 6]


def test_rows_that_are_sorted_backwards_are_one_attempt(tmp_path):
    (tmp_path / "a.csv").write_text("step,loss\n" + "".join(f"{i},{a}\n" for i, a in CURVE[::-1]))
    assert read(tmp_path / "a.csv")[0].all_attempts == 1


@pytest.mark.parametrize(
    ("tag", "starts_at", "attempts", "step"),
    [("loss", 1000, 2, 30), ("loss", 0, 1, 100), ("test_loss", 1000, 1, 100)],
    ids=["starting over", "another rank", "a test afterwards"],
)
def test_a_later_event_file_that_goes_back_begins_an_attempt(
    tmp_path, tag, starts_at, attempts, step
):
    def write(name, tag, start, steps):
        data = b""
        for step in range(1, steps + 1):
            event = message_class("tensorboard", "tuiwatch.tensorboard.Event")()
            event.step, event.wall_time = step, 1e9 + start + step
            event.summary.values.add(tag=tag, simple=1 / step)
            data += record(event.SerializeToString())
        (path := tmp_path / f"events.out.tfevents.{name}").write_bytes(data)
        return path

    run, _ = read(write(1, "loss", 0, 100), write(2, tag, starts_at, 30))
    assert (run.all_attempts, run.step) == (attempts, step)


def read_records(folder, records):
    path = folder / "logging.jsonl"
    path.write_text("".join(json.dumps(each) + "\n" for each in records))
    return read(path)[0]


def test_a_step_and_its_total_may_share_a_key_and_a_last_record_may_repeat_all(tmp_path):
    records = [{"loss": a, "global_step/max_steps": f"{i}/9", "won/lost": "1/2"} for i, a in CURVE]
    run = read_records(tmp_path, [*records, {"global_step": 8, "log_history": records}])
    assert (points(run), run.total_steps) == ({"loss": CURVE}, 9)


def test_a_last_record_with_only_counters_makes_no_series(tmp_path):
    records = [{"current_steps": i, "total_steps": 8, "loss": a} for i, a in CURVE]
    run = read_records(tmp_path, [*records, {"current_steps": 8, "total_steps": 8}])
    assert points(run) == {"loss": CURVE}


def test_a_fraction_that_is_not_of_the_whole_run_is_no_total(tmp_path):
    run = read_records(
        tmp_path, [{"episode": i, "loss": a, "steps/max_steps": "7/200"} for i, a in CURVE]
    )
    assert (points(run), run.total_steps) == ({"loss": CURVE}, None)


def test_a_history_is_kept_where_it_is_all_that_the_records_have(tmp_path):
    records = [{"step": i, "log_history": [{"loss": a}]} for i, a in CURVE]
    assert points(read_records(tmp_path, [{"seed": 1}, *records])) == {"log_history/0/loss": CURVE}
