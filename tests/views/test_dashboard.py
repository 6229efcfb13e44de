import math
import random
import re
import sys
import threading
import tracemalloc
from pathlib import Path

import psutil
import pytest

from tests.support import until
from tests.terminal import Terminal
from tests.views.scenes import NOW, busy_box, dashboard, fleet, gpu
from tuiwatch import Bus, Dashboard
from tuiwatch import events as e
from tuiwatch.core import scrollback
from tuiwatch.core.settings import Thresholds
from tuiwatch.state import alerts

pytestmark = pytest.mark.anyio


class Recorder:
    """Stands where the command line's sources do."""

    def __init__(self, output=b""):
        self.requests, self._output = [], output

    async def load(self, run):
        pass

    async def request(self, run, request):
        self.requests.append((run, request.action))

    async def output(self, run, *, follow, tail_bytes):
        yield self._output


def has(app, pattern):
    return re.search(pattern, app.text)


async def test_the_first_screen_joins_gpus_runs_and_loss_at_80x24():
    app = dashboard(busy_box())
    async with app.run_test(size=(80, 24)):
        for row in [
            r"gpubox +cpu 34% +mem 61/503G +disk 71% +1 alert",
            r"0 H100 .* 95% .* 61/80G +71°C +612W +sft",
            r"2 H100 .* 88°C +540W .*lr-search/6",
            r"4 H100 .* user2: idle for 3h02m",
            r"5 H100 .* user3: python eval.py",
            r"6 H100 .* free",
            r"7 H100 +lost: fell off the bus",
            r"▌sft +0,1 .* 1200/4000 +1h12m +eval_loss 1\.4420 +evaluating 35/100",
            r"lr-search +2,3 .* 6/24 .* eval_loss 0\.8100 +2 running, 16 queued",
            r"ablation +- .* queued: needs 4 GPUs",
            r"baseline .* 310/4000 +- +eval_loss 3\.2404 +loss is NaN since 308",
            r"loss 1\.\d+ +. eval_loss 1\.4420",
            r"0 +1k +2k +3k +4k",
            r"12:04:31 \[sft\] train: evaluating 35/100",
        ]:
            assert has(app, row), f"{row}\n{app.text}"


async def test_with_no_runs_it_says_how_to_start_one():
    app = dashboard([])
    async with app.run_test():
        assert "tuiwatch run -- python train.py" in app.text


async def test_many_gpus_and_many_hosts_stay_readable():
    devices = tuple(gpu(index, 50 + index, 40, 60, 400, run="sft") for index in range(16))
    app = dashboard([*busy_box(), e.DevicesSampled(host="gpubox", time=NOW, devices=devices)])
    async with app.run_test(size=(80, 24)):
        assert all(has(app, rf"\b{index} .* {50 + index}% +40/80G +sft") for index in range(16))
    app = dashboard(fleet())
    async with app.run_test(size=(120, 40)) as pilot:
        assert all(f"node{number:02}" in app.text for number in range(32))
        assert "node05 unreachable, read 45s ago" in app.text
        await pilot.press("tab", "down", "enter")
        assert has(app, r"^ node01.*\n 0 ")


async def test_filters_comparison_cursor_zoom_and_help():
    app = dashboard(busy_box())
    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press("/", *"base", "enter")
        assert (bool(has(app, "▌baseline")), "ablation" in app.text) == (True, False)
        await pilot.press("space", "escape", "home", "enter")
        assert has(app, r"loss +• sft 1\.\d+ +◆ baseline nan")
        await pilot.press("/", *"grad", "enter", "left", "left")
        assert (bool(has(app, r"grad_norm .* at 1176")), "accuracy" in app.text) == (True, False)
        await pilot.press("+", "+", "l", "t")
        assert has(app, r"log scale +zoom x4")
        assert has(app, r"25m +.*30m")
        await pilot.press("?")
        assert "Steps or time as x" in app.text
        await pilot.press("escape", "tab")
        assert has(app, r"model +\[bold\]7b")


async def test_stop_needs_a_confirmation_and_the_mouse_selects():
    actions = Recorder()
    app = dashboard(busy_box(), actions)
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.click(offset=(5, 12))
        await pilot.press("x")
        assert "Stop ablation?" in app.text
        await pilot.press("n", "x", "y")
        assert await until(lambda: actions.requests) == [("next", "stop")]
        await pilot.click(offset=(5, 10), times=2)
        assert "[charts]" in app.text


async def test_output_is_text_and_can_be_searched():
    lines = b"".join(b"line %d\n" % number for number in range(200))
    app = dashboard(
        busy_box(), Recorder(lines + b"[red]x[/] \x1b]0;t\x07\x1b[2Jend 1%\rbar 99%\x9b\n")
    )
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("o")
        await until(lambda: "line 199" in app.text)
        assert has(app, r"bar 99%.\] end 1%\n +following")
        await pilot.press("/", *"line 5", "enter", "n")
        assert has(app, r"line 58\n /line 5")
        await pilot.press("f")
        assert "line 199" in app.text


async def test_ascii_and_no_colour(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    app = dashboard(busy_box(), ascii=True)
    async with app.run_test(size=(120, 40)) as pilot:
        for key in "enter", "d", "a":
            assert (app.text.isascii(), "?" in app.text.replace("? help", "")) == (True, False)
            await pilot.press(key)
    with Terminal("open", __file__, NO_COLOR="1") as terminal:
        terminal.shows("q quit")
        assert not re.search(rb"[\[;][34]8;[25];", terminal.raw)


@pytest.mark.parametrize("seed", range(4))
async def test_no_size_key_or_value_breaks_a_frame(seed):
    rng = random.Random(seed)
    odd = [0.0, -1.0, 5e-324, 1e308, -1e308, math.inf, math.nan, 1.0, 1.0 + 1e-15]
    events = [
        e.RunStarted(run="odd", time=0.5, name="宽\x1b[1m名 e\u0301"),
        e.JobStatus(run="odd", status="running"),
    ]
    for step in range(600):
        values = {
            "loss": rng.choice(odd),
            "val/loss": odd[step // 70],
            f"m{step % 9}": odd[step % 9],
        }
        events.append(
            e.Metric(run="odd", values=values, step=rng.choice([None, step, 10**15]), time=None)
        )
    app = dashboard([*busy_box(), *events, *list(fleet()) * (seed % 2)], Recorder(b"x" * 9000))
    keys = [
        "up",
        "down",
        "left",
        "right",
        "enter",
        "tab",
        "space",
        "escape",
        "o",
        "d",
        "a",
        "?",
        "s",
        "l",
        "t",
        "+",
        "-",
        "0",
        "/",
        "p",
        "r",
        "f",
        "n",
        "end",
        "pagedown",
    ]
    async with app.run_test() as pilot:
        for size in (1, 1), (20, 5), (60, 12), (80, 24), (200, 60):
            await pilot.resize_terminal(*size)
            for key in rng.choices(keys, k=120):
                app._press(key, key * (len(key) == 1))
                app.draw()
                assert (app.text.count("\n"), "\x1b" in app.text) == (size[1] - 1, False)


async def test_a_week_of_events_leaves_everything_bounded():
    app = dashboard(busy_box(), Recorder(b"a line of output\n" * 50_000))

    def hours(first, last):
        for seconds in range(first * 3600, last * 3600, 60):
            time, hot = NOW + seconds, seconds // 600 % 2
            device = gpu(0, seconds % 100, 40, 60, 400, slowed_by=("heat",) * hot)
            use = e.DeviceUse(id="GPU-0", index=0, utilization_percent=50, power_watts=400)
            app.bus.publish(
                e.DevicesSampled(host="gpubox", time=time, devices=(device,)),
                e.DevicesUsed(run="sft", time=time, devices=(use,), interval_s=60),
                e.Notice(run="sft", time=time, message=f"notice {seconds}"),
                e.ItemFailed(run="sft", time=time, stage="items", item=str(seconds), error="no"),
                *alerts.changes(app.state, time, Thresholds()),
            )
            app._apply_batch(app._batches.take())
            if seconds % 7200 == 0:
                app.draw()
        return (
            tracemalloc.get_traced_memory()[0],
            threading.active_count(),
            psutil.Process().num_fds(),
        )

    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press("o", "d")
        hours(0, 72)
        tracemalloc.start()
        try:
            before, after = hours(72, 96), hours(96, 168)
        finally:
            tracemalloc.stop()
        assert (
            len(app._shared.output_of(app.state.run("sft")).scrollback.lines)
            <= 1.1 * scrollback.MAX_LINES
        )
    assert (after[0] - before[0] < 500_000, after[1:]) == (True, before[1:])
    assert app.state.run("sft").usage.energy_wh == pytest.approx(400 * 168)


async def test_a_timer_that_is_already_overdue_still_fires():
    app, fired = Dashboard(Bus()), []
    async with app.run_test():
        app.set_timer(1e-9, lambda: fired.append("once"))
        await until(lambda: fired)
    assert fired == ["once"]


def test_on_a_real_terminal_changed_cells_add_up_to_the_whole_frame(script, gate):
    job = script(f"""
        import time
        for step in range(1, 61): print(f"step {{step}}/99 loss {{9 / step:.4f}}"); time.sleep(0.05)
        {gate.wait}
    """)
    with Terminal("run", "--", *job, COLUMNS="80", LINES="24") as terminal:
        terminal.shows("60/99", "loss 0.1500")
        patched = terminal.text.split("\n")[1:]
        terminal.resize(120, 40)
        terminal.shows("output", "step 60/99")
        terminal.resize(80, 24)
        terminal.shows("\n".join(patched))
        gate.open()
        terminal.shows("done")
        terminal.press("q")
        assert (terminal.exit_code(), terminal.is_restored) == (0, True)


def test_the_hosted_example_draws():
    with Terminal(
        program=[sys.executable, Path(__file__).parents[2] / "examples/hosted.py"]
    ) as terminal:
        terminal.shows("root", "100/100", "done")
        terminal.press("q")
        assert terminal.exit_code() == 0
