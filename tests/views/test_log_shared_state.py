"""`log_lines(state=...)` shares its state with the caller."""

from tuiwatch import events as e
from tuiwatch.state import State
from tuiwatch.views.log.event_formatter import EventFormatter


def test_a_run_that_left_the_state_has_no_held_back_line():
    state = State("here")
    formatter = EventFormatter(state, interval_s=10)
    formatter.process([e.Metric(run="r", time=0, step=n, values={"loss": 1}) for n in (1, 2)])
    assert formatter.has_pending_for_logs
    state.apply([e.RunRemoved(run="r")])
    assert (formatter.has_pending_for_logs, formatter.flush()) == (False, [])
