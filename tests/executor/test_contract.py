"""What the executor promises, on one machine and on Ray alike."""

import functools
import sys

import pytest

from tests.support import is_running, journal, until
from tuiwatch import Bus, TrialExecutor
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
        assert pool.stats.workers[0].out_of_memory == 2 + 3
    assert (fitted.success, fitted.params["batch_size"]) == (True, 32)
    run = journal(fitted.id)
    assert (run.config["batch_size"], list(run.series["loss"].values)) == (32, [32])
    assert (hopeless.cause, hopeless.params["batch_size"]) == ("out_of_memory", 8)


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


async def test_shutdown_refuses_cancels_and_kills(executor):
    async with executor(1) as pool:
        stuck, queued = pool.submit("models:stuck"), pool.submit("models:square", {"x": 1})
        pid = int(printed((await running(pool))[0])[1])
        await pool.shutdown(grace=0.2)
        await pool.shutdown()
        with pytest.raises(TuiwatchError, match="shut down"):
            pool.submit("models:square")
        assert [(await trial).state for trial in (stuck, queued)] == ["cancelled", "cancelled"]
        assert not is_running(pid)


def test_workers_must_be_at_least_one():
    with pytest.raises(TuiwatchError, match="`workers` must be at least 1"):
        TrialExecutor(0)
