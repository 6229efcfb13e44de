"""What the executor promises, on one machine and on Ray alike."""

import functools
import os
import subprocess
import sys

import pytest

from tests.support import is_running, journal, until
from tuiwatch import Bus, TrialExecutor
from tuiwatch.core import control
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.runs import RunFolder
from tuiwatch.events import Metric

pytestmark = pytest.mark.anyio


@pytest.fixture
def executor(ray_address):
    return functools.partial(TrialExecutor, ray=ray_address)


def printed(run):
    output = RunFolder.of(run).output
    return output.read_text().split() if output.exists() else []


async def running(pool, count=1):
    def trials():
        started = [worker.trial for worker in pool.stats.workers if worker.trial]
        return (
            len(started) == count
            and all(journal(t).series or printed(t) for t in started)
            and started
        )

    return await until(trials)


async def test_trials_run_in_order_on_a_warm_worker_with_exact_statistics(executor):
    bus = Bus()
    batches = bus.subscribe()
    async with executor(1, bus=bus) as pool:
        waiting = [pool.submit("models:square", {"x": x}) for x in (1, 2, 3)]
        waiting.append(pool.submit("models:broken"))
        assert (pool.stats.size, pool.stats.queued) == (1, 4)
        *results, failed = [await result for result in waiting]
        stats = pool.stats
    assert [(r.success, r.objective, r.training_loss, r.validation_metrics) for r in results] == [
        (True, x * x, x * x / 3, {"val_loss": x * x + 1}) for x in (1, 2, 3)
    ]
    assert (failed.success, failed.error) == (False, "ValueError: bad settings")
    assert (stats.queued, stats.active, stats.completed, stats.failed) == (0, 0, 3, 1)
    [worker] = stats.workers
    assert (worker.busy, worker.completed, worker.failed, worker.out_of_memory) == (False, 3, 1, 0)
    assert worker.training_time_s == pytest.approx(sum(r.duration_s for r in [*results, failed]))
    assert len({printed(result.id)[1] for result in results}) == 1
    assert [e.run for e in batches.take() if isinstance(e, Metric)] == [
        r.id for r in results for _ in range(4)
    ]
    assert (journal(results[1].id).config, journal(results[1].id).series["loss"].count) == (
        {"x": 2},
        3,
    )


async def test_out_of_memory_halves_the_batch_down_to_the_floor(executor):
    async with executor(1, oom_floor=8) as pool:
        fitted = await pool.submit("models:hungry", {"batch_size": 128, "fits": 40})
        hopeless = await pool.submit("models:hungry", {"batch_size": 24, "fits": 4})
        assert pool.stats.workers[0].out_of_memory == 2 + 1 + 3  # The 1 was on a warm worker.
    assert (fitted.success, fitted.params["batch_size"]) == (True, 32)
    run = journal(fitted.id)
    assert (run.config["batch_size"], list(run.series["loss"].values)) == (32, [128, 64, 32])
    assert (run.attempts, fitted.training_loss) == (3, 32)
    assert (hopeless.cause, hopeless.params["batch_size"]) == ("out_of_memory", 8)


@pytest.mark.parametrize(
    ("how", "exit_code"), [("raised", 1), ("unnoticed", 0), ("cupy", 1), ("unforeseen", None)]
)
async def test_a_worker_whose_cuda_context_is_spoilt_is_replaced(executor, how, exit_code):
    async with executor(1) as pool:
        before = await pool.submit("models:square", {"x": 2})
        spoilt = await pool.submit("models:spoiling", {"how": how})
        after = await pool.submit("models:square", {"x": 2})
    assert (journal(spoilt.id).exit_code, after.success) == (exit_code, True)
    assert printed(before.id) != printed(after.id)  # Each printed its PID.


async def test_a_crashed_worker_is_replaced_and_its_trial_tried_once_more(executor, tmp_path):
    async with executor(1) as pool:
        once = await pool.submit("models:crashing", {"marker": str(tmp_path / "a")})
        twice = await pool.submit(
            "models:crashing", {"marker": str(tmp_path / "b"), "always": True}
        )
        after = await pool.submit("models:square", {"x": 2})
    assert (once.success, twice.cause, after.success) == (True, "crash", True)
    assert "killed by SIGKILL" in twice.error


async def test_a_command_is_a_trial_too_and_a_time_limit_names_its_setting(executor):
    async with executor(1) as pool:
        result = await pool.submit(
            ["echo", "step 1 val_loss {x} $HOME;"], {"x": 0.25}, metric="val_loss"
        )
        late = await pool.submit(
            [sys.executable, "-c", "import time; time.sleep(600)"], timeout=0.3
        )
        unknown = await pool.submit("models:absent")
    assert (result.objective, printed(result.id)[-1]) == (0.25, "$HOME;")
    assert (late.cause, "0.3s, which `timeout` sets" in late.error) == ("timeout", True)
    assert "models:absent could not be loaded" in unknown.error


async def test_variables_reach_a_live_trial_and_a_shared_failure_stops_only_its_scope(
    executor, tmp_path
):
    gate = {"gate": str(tmp_path / "gate")}
    async with executor(3) as pool:
        inside = pool.submit("models:gated", gate, scope="data/a")
        outside = pool.submit("models:gated", gate, scope="data/ab")
        await running(pool, 2)
        pool.sync_variables({"answer": 42})
        await pool.submit("models:reporting", {"scope": "data/a"})
        assert "shared failure shard-7 in data/a: it is corrupt" in (await inside).error
        later = pool.submit("models:gated", gate, scope="data/a")
        await running(pool, 2)
        await pool.submit("models:reporting", {"scope": "data/a"})
        (tmp_path / "gate").touch()
        assert [(await trial).objective for trial in (outside, later)] == [42, 42]


async def test_a_failure_that_a_trial_reports_at_once_stops_it_and_the_others(executor):
    async with executor(2) as pool:
        other = pool.submit("models:gated", {"gate": "never"}, scope="data/a")
        await running(pool)
        reporter = await pool.submit(
            "models:reporting",
            {"scope": "data/a"},
            scope="data/a",
            setup="models:stalling_the_server",
        )
        assert "shared failure shard-7" in reporter.error
        assert (await other).error == reporter.error


async def test_shutdown_refuses_cancels_and_kills(executor):
    async with executor(1, grace=0.5) as pool:
        stuck, queued = pool.submit("models:stuck"), pool.submit("models:square", {"x": 1})
        pid = int(printed((await running(pool))[0])[1])
        await pool.shutdown(grace=0.2)
        await pool.shutdown()
        with pytest.raises(TuiwatchError, match="shut down"):
            pool.submit("models:square")
        assert [(await trial).state for trial in (stuck, queued)] == ["cancelled", "cancelled"]
        assert not is_running(pid)


async def test_a_function_that_is_stopped_can_save_but_is_never_complete(executor, tmp_path):
    checkpoint = tmp_path / "checkpoint"
    async with executor(1, timeout=1, grace=2) as pool:
        saved = await pool.submit("models:saving_at_the_next_step", {"checkpoint": str(checkpoint)})
        unwound = await pool.submit("models:saving_at_last")
        warm = await pool.submit("models:square", {"x": 1})
        killed = await pool.submit("models:stubborn")
        fresh = await pool.submit("models:square", {"x": 1})
    assert [result.cause for result in (saved, unwound, killed)] == ["timeout"] * 3
    assert (checkpoint.exists(), printed(killed.id)) == (True, ["ready", "asked"])
    assert printed(unwound.id) == printed(warm.id) != printed(fresh.id)


async def test_a_commands_children_finish_before_it_is_scored_but_not_for_ever(executor):
    async with executor(1, linger=2) as pool:
        late = ["sh", "-c", "echo step 1 loss 0.9; (sleep 0.3; echo step 2 loss 0.1) &"]
        assert (await pool.submit(late, metric="loss")).objective == 0.1
        endless = await pool.submit(["sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!"])
    assert (endless.success, is_running(int(printed(endless.id)[0]))) == (True, False)
    assert "within `linger`" in journal(endless.id).notices["children"].message


async def test_a_function_waits_for_its_own_work_but_not_for_idle_helpers(executor):
    async with executor(1) as pool:
        result = await pool.submit("models:with_helpers", metric="val_loss")
    assert (result.objective, journal(result.id).notices) == (0.25, {})


async def test_a_late_threads_points_go_to_its_own_trial(executor, ray_address, tmp_path):
    gate = {"gate": str(tmp_path / "gate")}
    async with executor(1) as pool:
        first = await pool.submit("models:with_a_late_thread", gate)
        second = await pool.submit("models:letting_it_log", gate)
    assert journal(second.id).series == {}
    # A cluster's node sends a trial's files back only until the trial ends.
    assert list(journal(first.id).series) == ([] if ray_address else ["own", "global"])


async def test_a_pool_that_trials_share_works_for_the_one_that_is_running(executor, tmp_path):
    async with executor(1) as pool:
        for k in 3, 2, 1:
            params = {"k": k, "checkpoint": str(tmp_path / f"saved{k}")}
            result = await pool.submit("models:reusing_pools", params, metric="val_loss")
            assert (result.objective, os.path.exists(params["checkpoint"])) == (k, True)
            assert list(journal(result.id).series["queued"].values) == [k]


async def test_a_trial_that_closes_its_streams_does_not_fail_the_next(executor):
    async with executor(1) as pool:
        assert (await pool.submit("models:closing_its_streams")).error == "KeyError: 'typo'"
        assert (await pool.submit("models:square", {"x": 2})).objective == 4


async def test_odd_results_and_errors_are_named(executor):
    async with executor(1) as pool:
        assert "returned a bool" in (await pool.submit("models:returning_false")).error
        assert (await pool.submit("models:unprintable")).error == "UnprintableError"


async def test_the_last_exception_and_its_causes_say_whether_memory_ran_out(executor):
    def command(code):
        return [sys.executable, "-c", f"print('CUDA out of memory. Retrying.'); {code}"]

    async with executor(1, oom_floor=8) as pool:
        wrapped = await pool.submit("models:hungry_in_a_wrapper", {"batch_size": 16, "fits": 8})
        typo = await pool.submit(command("raise KeyError('typo')"), {"batch_size": 16})
        launcher = "import subprocess; subprocess.check_call('false')"
        launched = await pool.submit(command(launcher), {"batch_size": 16})
    assert (wrapped.success, wrapped.params["batch_size"]) == (True, 8)
    assert (typo.error, typo.params["batch_size"]) == ("KeyError: 'typo'", 16)
    assert launched.cause == "out_of_memory"


@pytest.mark.parametrize("kind", ["function", "command"])
async def test_a_stopped_trial_keeps_its_data_loader_while_it_saves(kind, monkeypatch):
    monkeypatch.syspath_prepend(os.path.dirname(__file__))
    code = f"import sys; sys.path[:0] = [{os.path.dirname(__file__)!r}]; import models; "
    command = [sys.executable, "-c", code + "models.saving_with_a_loader(None)"]
    async with TrialExecutor(1) as pool:
        trial = pool.submit(command if kind == "command" else "models:saving_with_a_loader")
        [run] = await running(pool)
        await until(lambda: journal(run).series)
        RunFolder.of(run).control.send(control.Request(action="stop"))
        assert (await trial).cause == "stop"
    assert printed(run)[-1] == "saved"


async def test_nothing_of_a_trial_reaches_the_next(executor):
    async with executor(1) as pool:
        first, second = [await pool.submit("models:untidy") for _ in range(2)]
        alive = [(await pool.submit("models:cyclic")).objective for _ in range(3)]
    assert (first.error, "ValueError" in first.error) == (second.error, True)
    assert alive == [1, 1, 1]


async def test_any_way_of_leaving_ends_a_trial_at_once(executor):
    async with executor(1) as pool:
        assert (await pool.submit("models:cancelled")).error == "CancelledError"
        assert (await pool.submit("models:forking")).objective == 3


async def test_a_fresh_worker_is_tried_before_the_batch_is_halved(executor):
    async with executor(1) as pool:
        results = [await pool.submit("models:leaky", {"batch_size": 64}) for _ in range(2)]
    assert [(result.success, result.params["batch_size"]) for result in results] == [(True, 64)] * 2


async def test_a_file_is_never_taken_for_another_of_the_same_name(executor, tmp_path):
    for folder, score in ("a", 1), ("b", 2):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "train.py").write_text(f"def score(trial): return {score}")
    async with executor(1) as pool:
        first, second = [await pool.submit(f"{tmp_path}/{f}/train.py:score") for f in "ab"]
    assert (first.objective, second.objective, second.cause) == (1, None, "load")
    assert f"{tmp_path}/a/train.py" in second.error


def test_workers_must_be_at_least_one():
    with pytest.raises(TuiwatchError, match="`workers` must be at least 1"):
        TrialExecutor(0)


def test_a_program_forks_undisturbed_while_its_trial_runs(script, gate, monkeypatch, tmp_path):
    monkeypatch.delenv("GRPC_ENABLE_FORK_SUPPORT", raising=False)
    trial = script(f"open('begun', 'w')\n{gate.wait}\nprint('step 1 loss 1')", "trial.py")
    program = script(f"""
        import asyncio, os, subprocess, tuiwatch
        async def main():
            async with tuiwatch.TrialExecutor(workers=1) as executor:
                result = executor.submit({trial}, metric="loss")
                while not os.path.exists("begun"): await asyncio.sleep(0.02)
                subprocess.run(["touch", "gate"], preexec_fn=os.setsid, check=True)
                print((await result).objective)
        asyncio.run(main())
    """)
    done = subprocess.run(program, capture_output=True, text=True, cwd=tmp_path, timeout=60)
    assert (done.stdout, done.stderr) == ("1.0\n", "")
