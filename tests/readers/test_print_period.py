"""Lines at a fixed period of the whole run, with a counter that starts again in each epoch."""

import pytest

from tests.readers.answers import read_console
from tests.readers.test_behaviour import read


def printed(steps, length):
    return "".join(
        f"(epoch: {(step - 1) // length + 1}, iters: {(step - 1) % length + 1}) "
        f"loss: {900 / (step + 500):.3f}\n"
        for step in steps
    )


@pytest.mark.parametrize("length", [24, 77, 130, 230, 299, 300, 1096, 4320])
def test_counts_that_shift_from_epoch_to_epoch_show_its_length(length):
    steps = range(100, 10_001, 100)
    run = read(printed(steps, length))
    assert (list(run.series["loss"].steps), run.all_attempts) == (list(steps), 1)


def test_the_period_is_found_wherever_the_chunks_are_cut():
    text = printed(range(100, 2001, 100), 230)
    assert read_console(*text) == read_console(text)


def test_a_later_attempt_may_have_epochs_of_another_length():
    steps = range(100, 3001, 100)
    run = read(printed(steps, 430) + printed(steps, 170))
    assert (list(run.series["loss"].steps), run.all_attempts) == ([*steps, *steps], 2)


@pytest.mark.parametrize("counts", [(100, 200, 300), (100, 200, 250), (1, 100, 200), (99, 199)])
def test_counts_that_are_the_same_in_each_epoch_end_at_their_last(counts):
    places = [(epoch, count) for epoch in range(1, 6) for count in counts]
    run = read("".join(f"epoch {e} iter {c} loss {9 / (e + c / 400):.3f}\n" for e, c in places))
    assert list(run.series["loss"].steps) == [(e - 1) * counts[-1] + c for e, c in places]
