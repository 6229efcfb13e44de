import itertools
import math
import random
import re
import threading
import tracemalloc

import psutil
import pytest

from tests.support import until
from tests.views.browsing import press
from tests.views.driving import Recorder, hides, place_of, shows
from tests.views.scenes import NOW, busy_box, dashboard, fleet, gpu, training, variants
from tuiwatch import events as e
from tuiwatch.core import scrollback
from tuiwatch.core.settings import Thresholds
from tuiwatch.state import alerts
from tuiwatch.views.dashboard.faults import FAILED

pytestmark = pytest.mark.anyio


async def test_the_first_screen_joins_gpus_runs_and_loss_at_80x24():
    app = dashboard(busy_box())
    async with app.run_test(size=(80, 24)):
        await shows(
            app,
            r"gpubox +cpu 34% +mem 61/503G +disk 71% .*Alerts \(1\)",
            r"Devices .*utilisation .*memory .*temp +power +used by",
            r"0 H100 .* 95% .* 61/80G +71°C +612W +sft",
            r"2 H100 .* 88°C +540W .*lr-search/6",
            r"4 H100 .* user2: idle for 3h02m",
            r"5 H100 .* user3: python eval.py",
            r"6 H100 .* free",
            r"7 H100 +lost: fell off the bus",
            r"Runs .*GPU progress .*ETA headline .*state",
            r"▌ +sft +0,1 +1200/4000 +1h12m +eval_loss 1\.4420 +evaluating 35/100",
            r"lr-search +2,3 +6/24 .* eval_loss 0\.8100 +2 running, 16 queued",
            r"ablation +- .* queued: needs 4 GPUs",
            r"baseline .* 310/4000 +- +eval_loss 3\.2404 +loss is NaN since 308",
            r"● loss 1\.\d+ +◆ eval_loss 1\.4420",
            r"0 +200 +400 +600 +800 +1k +1.2k",
        )


async def test_a_larger_terminal_adds_sparklines_ages_and_the_runs_facts():
    app = dashboard(busy_box())
    async with app.run_test(size=(120, 40)):
        await shows(
            app,
            r"eval_loss 1\.4420 ▇▄▂▂▁▁ +31m ago",
            r"best eval_loss 1\.4420 at 1200",
            r"lr 2e-4 +model \[bold\]7b",
            r"grad_norm +0\.4882 │",
            r"12:04:31 \[sft\] train: evaluating 35/100",
        )


async def test_with_no_runs_it_says_how_to_start_one():
    app = dashboard([])
    async with app.run_test():
        await shows(app, "tuiwatch run -- python train.py")


async def test_many_gpus_and_many_hosts_stay_readable():
    devices = tuple(gpu(index, 50 + index, 40, 60, 400, run="sft") for index in range(16))
    app = dashboard([*busy_box(), e.DevicesSampled(host="gpubox", time=NOW, devices=devices)])
    async with app.run_test(size=(80, 24)):
        await shows(app, *(rf"\b{index} .* {50 + index}% +40/80G +sft" for index in range(16)))
    app = dashboard(fleet())
    async with app.run_test(size=(120, 40)) as pilot:
        await shows(app, *(f"node{number:02}" for number in range(32)))
        assert "node05 unreachable, read 45s ago" in app.text
        await pilot.press("tab", "down", "enter")
        await shows(app, r"│ node01.*\n│▌0 ")


def many_runs(count):
    for number in range(count):
        run, begun = f"run{number:03}", NOW - 60 * (count - number)
        yield e.RunStarted(run=run, name=run, time=begun, config={"depth": number})
        yield e.Metric(run=run, time=begun, step=1, values={"loss": number * 37 % count})
        yield e.JobStatus(run=run, time=begun + 1, status="exited", exit_code=0)


async def test_the_list_scrolls_through_every_run_and_takes_its_share_of_the_height():
    app = dashboard(many_runs(300))
    async with app.run_test(size=(120, 40)) as pilot:
        await shows(app, r"▌ +run299", "run286", "1 of 300")
        await pilot.press("end")
        await shows(app, r"▌ +run000", "300 of 300")
        await pilot.press("pageup", "k")
        await shows(app, r"▌ +run015")


async def test_the_list_sorts_by_keys_and_by_a_click_on_a_heading():
    app = dashboard(many_runs(5))
    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press(">")
        await shows(app, r"(?s)run000.*run001.*run002.*run003.*run004")
        await pilot.click(offset=place_of(app, "headline"))
        await shows(app, r"(?s)headline↑.*run000.*run003.*run001.*run004.*run002")
        await pilot.press("S")
        await shows(app, r"(?s)headline↓.*run002.*run004.*run001.*run003.*run000")


async def test_the_cursor_stays_on_its_run_when_another_starts():
    app = dashboard(many_runs(3))
    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press("down")
        app.bus.publish(*training("new", "new", 3, 100, 1.0))
        await shows(app, r"(?s)new.*▌ +run001")


async def test_filters_overlay_cursor_zoom_and_help():
    app = dashboard(busy_box())
    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press("/", *"base", "enter")
        await shows(app, "▌ +baseline")
        assert "ablation" not in app.text
        await pilot.press("space", "escape", "home", "enter")
        await shows(app, r"● baseline nan +◆ sft 1\.\d+")
        await pilot.press("/", *"grad", "enter", "left", "left")
        await shows(app, r"(?s)grad_norm .*● baseline - +◆ sft 0\.\d+ +at 1176 ")
        assert "accuracy" not in app.text
        await pilot.press("+", "+", "l", "t")
        await shows(app, r"log scale +x is time +zoom x4", r"25m +.*30m")
        await pilot.press("?")
        await shows(app, "t +Steps or time as x")
        await pilot.press("escape", "tab")
        await shows(app, r"model +\[bold\]7b")


async def test_keys_that_arrive_together_reach_the_input_that_the_first_opens():
    app = dashboard(busy_box(), Recorder())
    async with app.run_test(size=(120, 40)):
        for key in "slash", *"abx", "backspace", *"la", "enter", "x", "y":
            await press(app, key)
        assert await until(lambda: app._shared.actions.requests) == [("next", "stop")]


async def test_stop_needs_a_confirmation_and_the_mouse_selects():
    actions = Recorder()
    app = dashboard(busy_box(), actions)
    async with app.run_test(size=(80, 24)) as pilot:
        await shows(app, "ablation")
        await pilot.click(offset=place_of(app, "ablation"))
        await pilot.press("x")
        await shows(app, r"Stop ablation\?")
        await pilot.press("n", "x", "enter", "x", "escape", "x", "y")
        assert await until(lambda: actions.requests) == [("next", "stop")]
        await pilot.click(offset=place_of(app, "1200/4000"), times=2)
        await shows(app, "sft .*\n Charts +Details +Output")
        await pilot.click(offset=place_of(app, "Details"))
        await shows(app, "pace +1.55 s/step")


async def test_the_tabs_at_the_top_lead_to_their_screens():
    app = dashboard(busy_box())
    async with app.run_test(size=(120, 40)) as pilot:
        for tab, text in (
            ("Alerts", "Look for Xid errors"),
            ("Compare", "Ranked by"),
            ("Devices", "Processes"),
            ("Overview", "headline"),
        ):
            await shows(app, tab)
            await pilot.click(offset=place_of(app, tab))
            await shows(app, text)


async def test_a_process_is_signalled_only_after_a_choice():
    actions = Recorder()
    app = dashboard(busy_box(), actions)
    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press("d", "s", "x")
        await shows(app, r"Signal 4104 \(user2\)\?")
        await pilot.press("escape", "x", "K")
        assert await until(lambda: actions.requests) == [(4104, "SIGKILL")]


async def test_output_is_text_and_can_be_searched():
    lines = b"".join(b"line %d\n" % number for number in range(200))
    odd = b"[red]x[/] \x1b]0;t\x07\x1b[2Jend 1%\rbar 99%\x9b\n"
    app = dashboard(busy_box(), Recorder(lines + odd))
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("o")
        await shows(app, "line 199", r"bar 99%.\] end 1%", "following")
        await pilot.press("/", *"line 5", "enter", "n")
        await shows(app, "line 58", "/line 5 +line 68 of the last 201")
        await pilot.press("f")
        await shows(app, "line 199", "following")


async def test_output_can_be_selected_with_the_mouse_and_is_then_copied():
    app = dashboard(busy_box(), Recorder(b"first line\nKeyError: [obs]\nlast line\n"))
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("o")
        await shows(app, "last line")
        await pilot.mouse_down(offset=place_of(app, "KeyError"))
        await pilot.hover(offset=(3, 5))
        await pilot.mouse_up(offset=(3, 5))
        assert await until(lambda: app.clipboard) == "KeyError: [obs]\nlast"
        await pilot.press("y")
        assert app.clipboard == "first line\nKeyError: [obs]\nlast line"


async def test_the_palette_finds_an_action_a_run_and_a_metric():
    app = dashboard(busy_box())

    async def choose(words, found):
        await pilot.press("ctrl+p", *words)
        await shows(app, found)
        await hides(app, "Compare the runs")
        await pilot.press("enter")

    async with app.run_test(size=(120, 40)) as pilot:
        await choose("chart grad", "Chart grad_norm")
        await shows(app, "Charts +Details", "/grad_norm")
        await choose("log sc", "Log scale +l")
        await shows(app, "log scale")
        await choose("search/3", "Open lr-search/3")
        await shows(app, "^ lr-search/3 ")


async def test_a_runs_speed_is_charted_so_that_a_slowdown_can_be_dated():
    def point(step):
        seconds = step / 4 if step <= 400 else 100 + (step - 400)
        return e.Metric(run="r", time=NOW - 300 + seconds, step=step, values={"loss": 1 / step})

    app = dashboard(map(point, range(1, 601)))
    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press("enter", "/", *"speed", "enter")
        await shows(app, r"speed \(steps/s\) 1\b")
        await pilot.press("left", *["shift+left"] * 2)
        await shows(app, r"4(\.0+)? +at 36\d, 01-05 12:01:3\d")


async def test_the_epoch_or_any_rising_series_can_be_x():
    def point(step):
        values = {"loss": 1 / step, "tokens": 5000 * step}
        return e.Metric(run="r", time=NOW, step=step, epoch=step // 100, values=values)

    app = dashboard(map(point, range(1, 400)))
    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press("enter", "/", *"loss", "enter", "e", "e")
        await shows(app, "x is epoch", r" 1 .* 2 .* 3 ")
        await pilot.press("e")
        await shows(app, "x is tokens", r"1M .* 1\.4M ")
        await pilot.press("e")
        await hides(app, "x is")


async def test_a_new_alert_is_a_toast_and_an_old_one_is_not():
    app = dashboard(busy_box())
    async with app.run_test(size=(120, 40), notifications=True):
        alert = e.AlertRaised(run="sft", time=NOW + 1, kind="spike", message="", brief="[b]up")
        app.bus.publish(alert)
        await shows(app, r"sft: \[b\]up")
        assert "baseline: loss is NaN" not in app.text


async def test_the_theme_follows_its_setting_and_its_key():
    def background():
        return app.frame()[12].crop(5, 6)._segments[0].style.bgcolor.get_truecolor().hex

    app = dashboard(busy_box(), theme="light")
    async with app.run_test() as pilot:
        await until(lambda: background() == "#ffffff")
        await pilot.press("T")
        await until(lambda: background() == "#121212")


async def test_ascii_reaches_every_screen_and_dialog():
    app = dashboard([*busy_box(), *variants()], ascii=True)
    async with app.run_test(size=(120, 40)) as pilot:
        for key in "enter", "d", "a", "c", "E", "escape", "ctrl+p":
            await pilot.press(key)
            assert (app.text.isascii(), "?" in app.text.replace("? help", "")) == (True, False)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.screens
async def test_no_size_key_or_value_breaks_a_frame(seed):
    rng = random.Random(seed)
    odd = [0.0, -1.0, 5e-324, 1e308, -1e308, math.inf, math.nan, 1.0, 1.0 + 1e-15]
    events = [
        e.RunStarted(run="odd", time=0.5, name="宽\x1b[1m名 e\u0301[/]"),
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
    keys = (
        "up down left right enter tab space escape escape end pagedown question_mark plus minus "
        "slash greater_than_sign o d a c s l t e y 0 p r f n g m b i x D S E T"
    )
    async with app.run_test() as pilot:
        for size in (1, 1), (20, 5), (60, 12), (80, 24), (200, 60):
            await pilot.resize_terminal(*size)
            for key in rng.choices(keys.split(), k=60):
                await press(app, key)
                text = app.text
                assert (text.count("\n"), "\x1b" in text, FAILED in text) == (size[1] - 1, 0, 0)
                assert not any(FAILED in toast.message for toast in app._notifications)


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


async def test_a_screen_that_was_hidden_takes_the_new_theme():
    def background():
        return app.frame()[12].crop(5, 6)._segments[0].style.bgcolor.get_truecolor().hex

    app = dashboard(busy_box())
    async with app.run_test() as pilot:
        await pilot.press("d", "escape", "T", "d")
        await shows(app, "Processes")
        await until(lambda: background() == "#ffffff")


async def test_a_resting_chart_shows_its_newest_value_and_a_nan_at_once():
    def log(step, loss):
        app.state.apply([e.Metric(run="a", time=NOW, step=step, values={"loss": loss})])
        app.draw()

    app = dashboard([e.RunStarted(run="a", name="a", time=NOW)])
    async with app.run_test(size=(120, 40)):
        for step in range(100):
            log(step, 2 - step / 100)
        await shows(app, "╭─ loss 1.0100")
        log(100, 1.25)
        await shows(app, "╭─ loss 1.2500")
        log(101, math.nan)
        await shows(app, "╭─ loss nan", "×")


async def test_the_cursor_stays_in_view_when_new_runs_push_its_row_down():
    app = dashboard(many_runs(20))
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("end")
        await shows(app, r"▌ +run000")
        for name in "new1", "new2":
            app.bus.publish(*training(name, name, 3, 100, 1.0))
            await until(lambda name=name: name in app.state.runs)
            app.draw()
            await shows(app, r"▌ +run000")


async def test_a_list_scrolled_away_from_its_cursor_stays_there():
    app = dashboard(many_runs(40))
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("down")
        app.screen.query_one("#runs").jump_to(y=20)
        await shows(app, "run019")
        app.bus.publish(*training("new", "new", 3, 100, 1.0))
        await shows(app, "run020")


async def test_the_zoom_and_the_cursor_stay_behind_with_their_screen():
    app = dashboard(busy_box())
    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press("enter", "left", "left", "+", "l", "?", "escape", "d", "escape")
        await shows(app, "log scale +zoom x2", "at 1176")
        await pilot.press("escape")
        await shows(app, "headline", "log scale")
        assert ("zoom x" in app.text, "at 1176" in app.text) == (False, False)


async def test_a_small_overview_says_that_its_charts_leave_outliers_out():
    app = dashboard(busy_box())
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("y")
        await shows(app, r" without outliers\n enter open")
        await pilot.press("y")
        await hides(app, "without outliers")


async def test_a_label_of_wide_characters_keeps_the_setting_that_tells_it_apart():
    name = "训练模型" * 3
    events = (training(f"r{n}", name, 3, 100, 1.0, config={"seed": n}) for n in (1, 2))
    app = dashboard(itertools.chain(*events))
    async with app.run_test(size=(80, 24)):
        await shows(app, "….*模型 seed=1 +- ", "….*模型 seed=2 +- ")


async def test_the_palette_starts_with_actions_and_lines_up_their_keys():
    app = dashboard(busy_box())
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("ctrl+p")
        await shows(app, "Compare the runs +c", "Show the run's output +o")
        assert "Move up" not in app.text
        rows = [row for row in app.text.split("\n") if re.search("Compare the|Show the run", row)]
        assert len({re.search(r"  [co]\b", row).end() for row in rows}) == 1


async def test_with_no_run_listed_the_panel_fills_the_screen_and_w_says_why_not():
    app = dashboard(busy_box())
    async with app.run_test(size=(120, 40), notifications=True) as pilot:
        await pilot.press("/", *"zzz", "enter", "W")
        await shows(app, "No run matches 'zzz'. esc clears", "There is no run to report on")
        assert app.text.split("\n")[37].startswith("╰─")


async def test_advice_that_is_cut_beside_the_charts_says_so():
    alert = e.AlertRaised(run="sft", time=NOW - 99, kind="spike", message="Go back. " * 30)
    app = dashboard([*busy_box(), alert])
    async with app.run_test(size=(120, 40)):
        await shows(app, r"Go back\..{0,8} … +│")


async def test_a_toast_reaches_the_right_edge():
    app = dashboard(busy_box())
    async with app.run_test(size=(120, 40), notifications=True):
        app.notify("The first toast, with no stray character beside it.")
        await shows(app, r"(?m)beside it\.$")
        x, _ = place_of(app, "beside it.")
        assert x + len("beside it. ") == 120


@pytest.mark.parametrize("key", ["delete", "C"])
async def test_a_live_job_is_not_asked_about_what_only_an_ended_one_can_do(key):
    app = dashboard(busy_box(), Recorder())
    async with app.run_test(size=(120, 40), notifications=True) as pilot:
        await pilot.press(key)
        await shows(app, "sft has not ended. x stops it")
        assert len(app.screen_stack) == 1


async def test_a_long_state_takes_no_second_row_of_the_palette():
    app = dashboard(busy_box())
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("ctrl+p", *"open base")
        await shows(app, "Open baseline +loss is NaN.*…")


async def test_below_many_hosts_the_welcome_gives_up_its_blank_lines_first():
    app = dashboard(fleet())
    async with app.run_test(size=(120, 30)):
        await shows(app, "No runs yet", "tuiwatch open FOLDER", "enter open")


@pytest.mark.parametrize(("stride", "charts"), [(100, 1), (1, 2)])
async def test_an_evaluation_that_counts_epochs_gets_a_chart_of_its_own(stride, charts):
    events = [e.RunStarted(run="a", time=NOW - 2000, name="a")]
    for n in range(1, 11):
        time = NOW - 2000 + 100 * n
        events += [
            e.Metric(run="a", time=time, step=100 * n, values={"loss": 1 / n}),
            e.Metric(run="a", time=time + 1, step=stride * n, values={"val_loss": 2 / n}),
        ]
    app = dashboard(events)
    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press("enter")
        await shows(app, "Details", "val_loss")
        assert len(re.findall(r"╭─ (?:val_)?loss", app.text)) == charts


async def test_the_line_where_a_job_is_stuck_is_not_cut_off_at_120_columns():
    brief = "stalled: stuck at train.py:120"
    app = dashboard(
        [
            *busy_box(),
            e.RunDescribed(run="sft", time=NOW, name="sft lr=0.03 warmup=220"),
            e.AlertRaised(run="sft", time=NOW, kind="stalled", message="No step.", brief=brief),
        ]
    )
    async with app.run_test(size=(120, 40)):
        await shows(app, f"sft lr=0.03 warmup=220 .* {brief}")


async def test_a_run_that_has_no_news_still_follows_its_process_to_another_gpu():
    app = dashboard(training("sft", "sft", 30, 100, 1.0, host="gpubox"))
    async with app.run_test(size=(120, 40)):
        for index in 3, 5:
            devices = (gpu(index, 90, 40, 60, 400, run="sft"),)
            app.bus.publish(e.DevicesSampled(host="gpubox", time=NOW, devices=devices))
            await shows(app, rf"▌ +sft +{index} ")


async def test_the_footer_offers_compare_at_80_columns_and_is_not_cut():
    app = dashboard(busy_box())
    async with app.run_test(size=(80, 24)) as pilot:
        await shows(app, r"enter open .* c compare .* \? help q quit$")
        await pilot.resize_terminal(90, 24)
        await shows(app, r"c compare .* \^p commands \? help q quit$")


async def test_a_click_on_the_frame_of_the_devices_leads_nowhere():
    app = dashboard(busy_box())
    async with app.run_test(size=(120, 40)) as pilot:
        await shows(app, "╭─ Devices")
        await pilot.click("HostList", offset=(0, 0))
        await pilot.press("down")
        await shows(app, "▌ +lr-search")


async def test_a_click_chooses_a_device_in_any_block():
    devices = tuple(gpu(index, 50 + index, 40, 60, 400) for index in range(16))
    app = dashboard([e.DevicesSampled(host="gpubox", time=NOW, devices=devices)])
    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press("d")
        await shows(app, "gpu 0 ", "52%.*60%")
        x, y = place_of(app, "60%")
        await pilot.click("#gauges", offset=(x, y - 1))
        await shows(app, "gpu 10 ")


async def test_the_keys_return_to_the_runs_when_the_hosts_stop_being_a_list():
    devices = tuple(gpu(index, 0, 0, 30, 60) for index in range(4))
    app = dashboard([*busy_box(), e.DevicesSampled(host="other", time=NOW, devices=devices)])
    async with app.run_test(size=(120, 30)) as pilot:
        await shows(app, "─ Hosts")
        await pilot.press("tab")
        await shows(app, "▌gpubox")
        await pilot.resize_terminal(120, 60)
        await shows(app, "─ Devices")
        await pilot.press("down")
        await shows(app, "▌ +lr-search")


async def test_a_hosts_row_counts_the_free_devices_that_it_has_no_room_to_draw():
    devices = tuple(gpu(index, 0, 0, 30, 60) for index in range(20))
    app = dashboard(e.DevicesSampled(host=host, time=NOW, devices=devices) for host in "ab")
    async with app.run_test(size=(80, 24)):
        await shows(app, "a ·+ 20 free")


async def test_an_empty_output_has_no_match_in_either_direction():
    app = dashboard(busy_box(), Recorder())
    async with app.run_test(size=(80, 24), notifications=True) as pilot:
        await pilot.press("o", "/", "x", "enter", "n", "N")
        await shows(app, "No earlier match", "No later match")
