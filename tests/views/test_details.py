from tests.state.runs import points
from tuiwatch.core.events import AlertRaised, JobStatus
from tuiwatch.state import State
from tuiwatch.views.dashboard.parts.details import at_a_glance


def test_a_stalled_run_is_not_shown_at_the_pace_that_it_had():
    def glance():
        return "".join(text for line in at_a_glance(state, state.run("a"), 40) for text, _ in line)

    state = State()
    state.apply([JobStatus(run="a", time=0.5, status="running"), *points("a", "loss", [3, 2, 1])])
    assert "pace 1 steps/s" in glance()
    state.apply([AlertRaised(run="a", kind="stalled", message="No step for 10m.")])
    assert "pace" not in glance()
