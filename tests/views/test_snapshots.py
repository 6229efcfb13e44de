"""For layout only: values are checked as text in the other tests."""

import pytest

from tests.views.scenes import busy_box, dashboard, fleet


@pytest.mark.parametrize(
    ("scene", "size", "keys"),
    [
        pytest.param(busy_box, (80, 24), [], id="home"),
        pytest.param(busy_box, (120, 40), ["enter"], id="run"),
        pytest.param(busy_box, (120, 40), ["down", "enter", "T"], id="sweep-light"),
        pytest.param(fleet, (80, 24), [], id="fleet"),
    ],
)
def test_layout(snap_compare, scene, size, keys):
    assert snap_compare(dashboard(scene()), terminal_size=size, press=keys)
