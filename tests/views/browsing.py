"""Takes a running dashboard through every screen of every run."""

_CHART_KEYS = ["l", "t", "left", "+", "l", "t", "0", "s"]
_THROUGH_A_RUN = [
    *("enter", *_CHART_KEYS, "down", "down", "down", "down", "down", "end", "enter", "?", "?"),
    *("tab", "end", "tab", "tab", "tab", "escape", "escape"),
]


def browse(app):
    """Yields each frame's text. Runs are first seen alone, and then laid over each other."""
    listed = [run for run in app.state.runs.values() if run.parent is None]
    keys = ["d", "right", "escape", "a", "escape"]
    for _ in listed:
        keys += [*_THROUGH_A_RUN, "down"]
    if len(listed) > 1:
        keys += ["home", *["space", "down"] * len(listed), "home", *_THROUGH_A_RUN]
    for key in keys:
        # Not through the pilot, whose waits would make this take minutes.
        app._press(key, key if len(key) == 1 else "")
        app.draw()
        yield app.text
