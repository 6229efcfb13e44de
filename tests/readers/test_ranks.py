"""Which rank's lines make a curve. The lines are model-written."""

import pytest

from tests.readers.answers import points, read_console
from tests.readers.test_behaviour import LOSS, OTHER, A, B, read, text_of
from tuiwatch.readers.console import history


def lines(rank, losses, first=1, last=12):
    steps = range(first, last + 1)
    return "".join(f"[rank{rank}] step {step} loss {losses[step - 1]}\n" for step in steps)


@pytest.mark.parametrize(("before", "after"), [(7, 3), (3, 7)])
def test_no_point_is_lost_when_another_rank_prints_after_a_resume(before, after):
    text = lines(before, LOSS, last=8) + lines(after, OTHER, first=6)
    run = read(text)
    assert (points(run), run.all_attempts) == ({"loss": A[:8] + B[5:]}, 2)
    assert read_console(*text) == read_console(text)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_rank_that_lags_by_a_whole_buffer_takes_nothing_over(order):
    losses = {0: LOSS, 1: OTHER}
    text = "".join(lines(rank, losses[rank], at, at + 5) for at in (1, 7) for rank in order)
    run = read(text)
    assert (points(run), run.all_attempts) == ({"loss": A}, 1)


def test_one_line_of_another_rank_costs_the_first_no_point():
    text = lines(0, LOSS, last=8) + lines(3, OTHER, 8, 8) + lines(0, LOSS, first=9)
    assert set(A) <= set(points(read(text))["loss"])


@pytest.mark.parametrize(("trains", "evaluates"), [(0, 1), (1, 0)])
def test_one_rank_may_train_and_another_evaluate(trains, evaluates):
    template = f"[rank{trains}] step {{i}} loss {{a}}\n[rank{evaluates}] eval step {{i}} loss {{b}}"
    assert points(read(text_of(template))) == {"loss": A, "eval/loss": B}


def test_a_late_evaluation_by_all_ranks_costs_the_training_no_point(monkeypatch):
    monkeypatch.setattr(history, "MAX_LINES", 10)
    evaluation = "[rank1] eval step 12 loss 0.9\n[rank0] eval step 12 loss 0.8\n"
    found = points(read(lines(0, LOSS) + evaluation))
    assert (found["loss"], found["eval/loss"][-1]) == (A, (12, 0.8))


def episodes(*extra):
    ended = sorted([(40 * turn + turn % 7, float(turn % 5)) for turn in range(1, 41)] + [*extra])
    return ended, "".join(f"global_step={step}, episodic_return={r}\n" for step, r in ended)


def test_parallel_episodes_that_end_alike_at_one_step_are_both_kept():
    ended, text = episodes((123, 3.0), (1202, 4.0))
    assert points(read(text)) == {"episodic_return": ended}
    assert read_console(*text) == read_console(text)


def test_a_single_repeated_line_is_dropped_where_steps_are_never_shared():
    assert points(read(episodes((123, 3.0))[1])) == {"episodic_return": episodes()[0]}


@pytest.mark.parametrize("ranks", [2, 4])
def test_a_short_way_back_is_a_resume_and_no_rank_that_lags(ranks):
    def launch(points):
        return "".join(f"step {i} loss {v}{rank}\n" for i, v in points for rank in range(ranks))

    run = read(launch(A[:9]) + launch(B[7:]))
    assert (points(run), run.all_attempts) == ({"loss": A[:9] + B[7:]}, 2)


def test_a_handler_that_is_added_for_each_training_doubles_no_point():
    line = "epoch {i} loss {a}"
    run = read("".join(text_of("\n".join(copies * [line])) for copies in (1, 2, 3)))
    assert (points(run), run.all_attempts) == ({"loss": 3 * A}, 3)
