import pytest

from tuiwatch import events as e
from tuiwatch.state import State
from tuiwatch.state.run_filter import RunFilter


def matching(typed, *runs):
    """The indexes of those that match, among runs given as `RunStarted`'s fields."""
    state = State()
    state.apply(e.RunStarted(run=str(at), name="train", **run) for at, run in enumerate(runs))
    return [int(run.id) for run in state.runs.values() if RunFilter(typed).matches(state, run)]


@pytest.mark.parametrize("typed", ["LR=0.1", "train LR=0.1", "LR>0.05", "LR!=0.01"])
def test_a_variable_is_filtered_by_the_name_that_its_label_shows(typed):
    runs = ({"command": ("env", f"LR={lr}", "python", "train.py")} for lr in (0.01, 0.1))
    assert matching(typed, *runs) == [1]


@pytest.mark.parametrize(
    ("key", "typed"),
    [
        ("weight-decay", "weight-decay=2"),
        ("weight_decay", "--weight-decay=2"),
        ("optimizer.lr", "lr=2"),
    ],
)
def test_a_setting_is_found_as_it_is_spelled_as_its_flag_or_by_its_last_part(key, typed):
    assert matching(typed, {"config": {key: 1}}, {"config": {key: 2}}) == [1]


def test_a_sweeps_name_with_a_slash_finds_only_its_own_trials():
    state = State()
    names = "search/1", "lr-search/1", "logs/search/2"
    state.apply(e.RunStarted(run=name, name=name) for name in names)
    found = [run.name for run in state.runs.values() if RunFilter("search/").matches(state, run)]
    assert found == ["search/1", "logs/search/2"]
