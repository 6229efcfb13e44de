from tests.support import tuiwatch
from tests.terminal import Terminal
from tests.why.conftest import line_of, started


def test_w_shows_the_finding_and_says_when_there_is_nothing_to_sample(stuck_job):
    run = started(*stuck_job)
    with Terminal(size=(80, 24)) as terminal:
        terminal.shows("w why", "training")
        terminal.press("w")
        terminal.shows("Why: job", "Sampling")
        terminal.shows(f"stuck waiting at {line_of('stuck', stuck_job[-1])}", "What to try")
        tuiwatch("stop", run)
        terminal.press("\x1b")
        terminal.shows("cancelled")
        terminal.press("w")
        terminal.shows("job is not running: job cancelled")
