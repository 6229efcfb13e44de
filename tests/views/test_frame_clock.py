import pytest

from tuiwatch.views.dashboard.frame_clock import FRAME_S, pause_after


@pytest.mark.parametrize("frame_s", [0.001, 0.05, 0.5, 5.0])
def test_drawing_never_takes_more_than_a_quarter_of_the_time(frame_s):
    assert frame_s / (frame_s + pause_after(frame_s)) <= 0.25


def test_a_usual_frame_does_not_put_off_the_next_tick():
    assert pause_after(0.1) < FRAME_S / 2
