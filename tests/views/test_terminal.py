"""The dashboard on a real terminal, and each thing that it needs a private name of Textual for."""

import asyncio
import base64
import os
import re
import signal
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

from tests.support import TUIWATCH, status, tuiwatch, wait_for
from tests.terminal import Terminal
from tests.views.driving import Recorder
from tests.views.scenes import busy_box, dashboard, variants

ROOT = Path(__file__).parents[2]


def patched(source, *arguments):
    main = "import sys, tuiwatch.cli.main as m; sys.exit(m.main())"
    return Terminal(*arguments, program=[sys.executable, "-c", f"{source}\n{main}"])


def test_changed_cells_add_up_to_the_whole_frame_whatever_columns_says(script, gate):
    job = script(f"""
        import time
        for step in range(1, 61): print(f"step {{step}}/99 loss {{9 / step:.4f}}"); time.sleep(0.05)
        {gate.wait}
    """)
    with Terminal("run", "--", *job, COLUMNS="80", LINES="24") as terminal:
        terminal.shows("60/99", "loss 0.1500")
        patched_rows = terminal.text.split("\n")[1:]
        terminal.resize(120, 40)
        terminal.shows("╭─ Output", "step 60/99")
        terminal.resize(80, 24)
        terminal.shows("\n".join(patched_rows))
        gate.open()
        terminal.shows("done")
        terminal.press("q")
        assert (terminal.exit_code(), terminal.is_restored) == (0, True)


def test_a_key_is_painted_even_if_the_covered_screen_repaints_at_that_moment(script):
    tuiwatch("run", "--", *script("for step in 1, 2, 3: print(f'step {step} loss {1 / step}')"))
    repainting_beneath = textwrap.dedent("""
        from textual.geometry import Region
        from tuiwatch.views.dashboard.screens.run import RunScreen
        paint = RunScreen._on_timer_update
        def paint_after_the_overview(screen):
            if screen.is_active and screen.context.options.notes:
                overview = screen.app.screen_stack[0]
                overview._compositor._dirty_regions = {Region(0, 5, 80, 2)}
                overview._compositor_refresh()
            paint(screen)
        RunScreen._on_timer_update = paint_after_the_overview
    """)
    with patched(repainting_beneath) as terminal:
        terminal.shows("loss 0.3333")
        terminal.press("\r")
        terminal.shows("Details", "l log")
        for key, note in ("l", "log scale"), ("t", "x is time"), ("+", "zoom x2"):
            terminal.press(key)
            terminal.shows(note)


def test_ctrl_z_suspends_and_fg_repaints(script):
    tuiwatch("run", "--name", "earlier", "--", *script("print('step 1 loss 0.5')"))
    with Terminal(program=["bash", "--norc", "-i"], PS1="prompt>") as terminal:
        terminal.shows("prompt>")
        terminal.press(" ".join(map(str, TUIWATCH)) + "\n")
        terminal.shows("earlier", "q quit")
        terminal.press("\x1a")
        terminal.shows("Stopped")
        terminal.press("clear; echo $((6 * 7))\n")
        assert "earlier" not in terminal.shows("42")
        terminal.press("fg\n")
        terminal.shows("earlier", "Overview", "q quit")
        terminal.press("?")
        terminal.shows("Show this screen's keys")


def test_bg_stops_it_again_and_fg_still_repaints():
    with Terminal(program=["bash", "--norc", "-i"], PS1="prompt>") as terminal:
        terminal.shows("prompt>")
        terminal.press(" ".join(map(str, TUIWATCH)) + "\n")
        terminal.shows("q quit")
        terminal.press("\x1a")
        terminal.shows("Stopped")
        for turn in range(5):
            terminal.press(f"clear; bg; wait %1; echo stopped $(({turn} + 100))\n")
            assert "q quit" not in terminal.shows(f"stopped {turn + 100}")
        terminal.press("fg\n")
        terminal.shows("No runs yet", "q quit")
        terminal.press("?")
        terminal.shows("Show this screen's keys")


def test_a_stop_signal_from_elsewhere_is_survived_too():
    with Terminal() as terminal:
        terminal.shows("q quit")
        os.kill(terminal.process.pid, signal.SIGSTOP)
        terminal.screen.reset()
        os.kill(terminal.process.pid, signal.SIGCONT)
        terminal.shows("No runs yet", "q quit")
        terminal.press("q")
        assert (terminal.exit_code(), terminal.is_restored) == (0, True)


@pytest.mark.parametrize("name", ["SIGCONT", "SIGTSTP"])
def test_a_job_control_signal_in_the_middle_of_a_write_does_not_deadlock(name):
    source = f"""
        import queue, signal
        def put(self, item, put=queue.Queue._put, signals=[signal.{name}]):
            if signals and "Show this screen" in str(item):
                signal.raise_signal(signals.pop())  # The queue's lock is held here.
            put(self, item)
        queue.Queue._put = put
    """
    with patched(textwrap.dedent(source)) as terminal:
        terminal.shows("q quit")
        terminal.press("?")
        terminal.shows("Show this screen's keys")
        if name == "SIGTSTP":
            process = psutil.Process(terminal.process.pid)
            wait_for(lambda: terminal.text and process.status() == psutil.STATUS_STOPPED)
            process.resume()
        wait_for(lambda: terminal.text and terminal.raw.count(b"\x1b[?1049h") == 2)
        terminal.press("q")
        assert (terminal.exit_code(), terminal.is_restored) == (0, True)


def test_a_closed_terminal_ends_the_dashboard_even_without_a_hangup_signal():
    source = "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})"
    with patched(source) as terminal:
        terminal.shows("q quit")
        terminal.hang_up()
        wait_for(lambda: terminal.process.poll() is not None)
        assert terminal.process.returncode == 0


def test_copied_output_goes_to_the_terminals_clipboard_which_works_over_ssh(script):
    with Terminal("run", "--", *script("print('copy me')")) as terminal:
        terminal.shows("done")
        terminal.press("o")
        terminal.shows("copy me", "following")
        terminal.press("y")
        terminal.shows("Copied 1 line")
        assert b"\x1b]52;c;" + base64.b64encode(b"copy me") in terminal.raw


def test_no_colour_is_sent_with_no_color():
    with Terminal("open", __file__, NO_COLOR="1") as terminal:
        terminal.shows("q quit")
        terminal.press("\x10")
        terminal.shows("Search for commands")
        assert not re.search(rb"[\[;][34]8;[25];", terminal.raw)


def test_a_crash_exits_non_zero_with_one_line_and_no_locals():
    source = "from tuiwatch import Dashboard; Dashboard.on_key = lambda *_, secret='hunter2': 1 / 0"
    with patched(source) as terminal:
        terminal.shows("q quit")
        terminal.press("z")
        terminal.shows("The dashboard crashed")
        assert (terminal.process.wait(), terminal.is_restored) == (1, True)
        assert b"hunter2" not in terminal.raw


def test_no_librarys_line_is_drawn_over_the_screen():
    source = (
        "import os; from tuiwatch import Dashboard\n"
        "def draw(self, draw=Dashboard.draw):\n"
        "    os.write(1, b'noise'); os.write(2, b'noise'); draw(self)\n"
        "Dashboard.draw = draw"
    )
    with patched(source, "run", "--", "sleep", "600") as terminal:
        terminal.shows("q quit", "sleep")
        terminal.press("?")
        terminal.shows("Show this screen's keys")
        terminal.press("q")
        assert (terminal.exit_code(), b"noise" in terminal.raw) == (0, False)
        terminal.shows("To come back")
    assert status()["runs"][0]["status"] == "running"


@pytest.mark.anyio
async def test_a_preloaded_screen_is_laid_out_but_not_shown():
    app = dashboard(busy_box())
    async with app.run_test(size=(120, 40)):
        await app.navigator.preload()
        devices = app.navigator.screen("devices")
        assert (devices.is_mounted, devices.query_one("KeyFooter").region.y) == (True, 39)
        assert ("headline" in app.text, "Processes" in app.text) == (True, False)


@pytest.mark.anyio
async def test_drawing_ahead_paints_hidden_screens_but_shows_nothing_and_reads_no_run():
    actions = Recorder()
    app = dashboard(variants(), actions)
    async with app.run_test(size=(120, 40)) as pilot:
        await app.navigator.preload()
        await pilot.pause()
        before = app.text, list(actions.loaded)
        await app.navigator.draw_ahead()
        await pilot.pause()
        assert (app.text, actions.loaded) == before
        keys = app.navigator.screen("help").query_one("KeyTable")
        assert keys.row_count > 10


@pytest.mark.anyio
@pytest.mark.parametrize("name", ["run", "compare"])
@pytest.mark.parametrize("turns", range(0, 12, 2))
async def test_leaving_while_a_screen_is_being_mounted_is_no_crash(name, turns):
    app = dashboard(busy_box())
    async with app.run_test(size=(120, 40)):
        mounting = asyncio.create_task(app.preload(app.navigator.screen(name)))
        for _ in range(turns):
            await asyncio.sleep(0)
        app.exit()
    mounting.cancel()
    assert app.return_code == 0


def test_the_hosted_example_draws():
    with Terminal(program=[sys.executable, ROOT / "examples/hosted.py"]) as terminal:
        terminal.shows("root", "100/100", "done")
        terminal.press("q")
        assert terminal.exit_code() == 0
