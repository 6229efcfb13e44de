"""Folds, rounds, epochs and steps within each other. The lines are model-written."""

import pytest

from tests.readers.answers import points
from tests.readers.test_behaviour import LOSS, A, curve, read


def test_a_step_that_runs_on_through_the_folds_stays_the_step():
    places = [(fold, epoch) for fold in (1, 2, 3) for epoch in (1, 1, 2, 2)]
    rows = zip(places, range(10, 130, 10), LOSS, strict=True)
    run = read("".join(f"fold {f} epoch {e} step {s} loss {a}\n" for (f, e), s, a in rows))
    assert (points(run), run.all_attempts) == ({"loss": curve(LOSS, range(10, 130, 10))}, 3)


@pytest.mark.parametrize("local_epochs", [2, 3, 4])
def test_the_local_epochs_of_rounds_are_counted_on(local_epochs):
    rows = [(*divmod(at, local_epochs), loss) for at, loss in enumerate(LOSS)]
    run = read("".join(f"round {r + 1} epoch {e + 1} loss {a}\n" for r, e, a in rows))
    assert (points(run), run.all_attempts) == ({"loss": A}, 1)
