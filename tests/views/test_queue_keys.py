"""Reordering the GPU queue from the screen, on a real terminal."""

from tests.queue.queueing import come_to_stand, submit
from tests.support import journal, wait_for
from tests.terminal import Terminal


def test_keys_move_a_run_and_set_its_priority(nvml):
    nvml.idle(2)
    submit("running", "--gpus", 1)
    large, small = submit("[b]large", "--gpus", 2), submit("also-large", "--gpus", 2)
    with Terminal(size=(120, 40)) as terminal:
        terminal.shows("held for [b]large", "place 2", "space overlay")
        terminal.press("K")
        terminal.shows("running is not queued")
        terminal.press("jj")
        terminal.shows("K sooner", "J later", "P priority")
        terminal.press("K")
        come_to_stand(small, large)
        terminal.shows("held for also-large", "also-large is now number 1")
        terminal.press("Psoon\r")
        terminal.shows("'soon'")
        terminal.press("P\x15-2\r")
        come_to_stand(large, small)
        wait_for(lambda: journal(small).job.priority == -2)
