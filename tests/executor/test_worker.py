"""Each request of protos/worker.proto, against a real worker with real torch models."""

import json
import os
from pathlib import Path

import anyio
import pytest

from tests.support import until
from tuiwatch.core import codec
from tuiwatch.events import ProfileCaptured, TrialStatus
from tuiwatch.executor import protocol
from tuiwatch.executor.backends.base import WorkerSettings
from tuiwatch.executor.backends.process import WorkerProcess
from tuiwatch.executor.protocol import Request, TrainResult
from tuiwatch.state import State

pytestmark = pytest.mark.anyio

MODEL = "models:regression"
TARGET = {"model": MODEL}


@pytest.fixture
async def worker():
    worker = await WorkerProcess.start(WorkerSettings(cwd=os.path.dirname(__file__)))
    yield worker
    await worker.close()


def train(model=MODEL, **params):
    return Request(
        train={"trial_id": "t", "model": model, "hyperparameters": json.dumps(params).encode()}
    )


async def test_unknown_requests_and_models_get_their_codes(worker):
    from_the_future = Request.FromString(b"\xfa\x07\x00")
    for request in Request(), from_the_future:
        reply = await worker.call(request)
        assert (reply.code, "unsupported" in reply.message) == (protocol.UNSUPPORTED, True)
    asked = [train(), *(Request(**{kind: TARGET}) for kind in ("stop", "resume", "clear"))]
    for request in (
        *asked,
        Request(unload={"models": [MODEL]}),
        Request(update_profiling={"target": TARGET}),
    ):
        reply = await worker.call(request)
        assert (reply.code, "not found" in reply.message) == (protocol.NOT_FOUND, True)
    assert (worker.socket.stat().st_mode & 0o777, worker.socket.parent.stat().st_mode & 0o777) == (
        0o600,
        0o700,
    )


async def test_a_batch_loads_whole_or_not_at_all_and_unloading_lists_failures(worker):
    good = [{"name": "models:square"}, {"name": "models:gated", "setup": "models:load_unclosable"}]
    reply = await worker.call(
        Request(load={"models": [*good, {"name": "models:stuck", "setup": "models:load_nothing"}]})
    )
    assert (reply.code, list(reply.failed), "no weights" in reply.message) == (
        protocol.FAILED,
        ["models:stuck"],
        True,
    )
    assert (await worker.call(train("models:square", x=1))).code == protocol.NOT_FOUND
    assert (await worker.call(Request(load={"models": good}))).code == protocol.OK
    assert (await worker.call(train("models:square", x=2))).result.objective == 4
    reply = await worker.call(Request(unload={"models": ["models:square", "models:gated"]}))
    assert (reply.code, list(reply.failed)) == (protocol.FAILED, ["models:gated"])
    assert (await worker.call(train("models:square", x=1))).code == protocol.NOT_FOUND


async def test_a_torch_model_trains_pauses_is_profiled_and_is_cleared(worker, tmp_path):
    source = tmp_path / "source"
    model = {"name": MODEL, "setup": "models:load_points", "data_source": str(source)}
    assert (await worker.call(Request(load={"models": [model]}))).code == protocol.OK
    state, replies = State(), []
    run = state.run("t")

    async def on_update(reply):
        state.apply(codec.decode(reply.events)[0])

    async def hold():
        replies.append(await worker.call(train(gate=str(tmp_path / "never")), on_update))

    async def ask(**request):
        assert (await worker.call(Request(**request))).code == protocol.OK

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(hold)
        await until(lambda: (run.step or 0) > 30)
        assert (await worker.call(train())).code == protocol.BUSY
        await ask(stop=TARGET)
        await until(lambda: run.latest(TrialStatus) and run.latest(TrialStatus).state == "paused")
        paused_at = run.step
        await ask(update_profiling={"target": TARGET, "enabled": True})
        assert run.step == paused_at
        await ask(resume=TARGET)
        await until(lambda: run.step > paused_at + 3 and run.latest(TrialStatus).profiling)
        await ask(update_profiling={"target": TARGET, "enabled": False})
        profile = await until(lambda: run.latest(ProfileCaptured))
        await ask(clear=TARGET)
    assert replies[0].result.outcome == TrainResult.ABANDONED
    assert "aten::addmm" in {
        event.get("name") for event in json.loads(Path(profile.path).read_text())["traceEvents"]
    }
    assert any(operator.name.startswith("aten::") for operator in profile.operators)

    await ask(sync_variables={"variables": b'{"answer": 42}'})
    result = (await worker.call(train())).result
    assert (result.objective < 0.01, dict(result.validation_metrics)) == (True, {"val_answer": 42})
    assert (await worker.call(train(allocate=2**50))).result.outcome == TrainResult.OUT_OF_MEMORY
    assert source.read_text() == "set up\n"
