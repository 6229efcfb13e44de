"""Made-up machines and runs, for the snapshots and the README's screenshots."""

import math
import random

from tuiwatch import Bus, Dashboard
from tuiwatch import events as e
from tuiwatch.core.settings import Settings
from tuiwatch.state import State

NOW = 1799150700.0
GIB = 2**30
OUTPUT = b"".join(
    b"step %d/4000  loss %.4f  lr 1.59e-4\n" % (step, 1.19 + (1200 - step) % 7 / 300)
    for step in range(1100, 1201, 10)
)


def gpu(index, busy, used, heat, watts, *, run=None, user="me", command="python train.py", **more):
    process = e.DeviceProcess(
        pid=4100 + index, user=user, command=command, run=run, memory_bytes=used * GIB
    )
    return e.Device(
        kind="gpu",
        index=index,
        id=f"GPU-{index}",
        name="NVIDIA H100 80GB HBM3",
        utilization_percent=busy,
        memory_used_bytes=used * GIB,
        memory_total_bytes=80 * GIB,
        temperature_c=heat,
        power_watts=watts,
        power_limit_watts=700,
        processes=(process,) if used else (),
        **more,
    )


def machine(host="gpubox"):
    def at(seconds):
        sway = round(4 * math.sin(seconds / 7))
        devices = (
            gpu(0, 95 + sway // 2, 61, 71, 612 + 9 * sway, run="sft"),
            gpu(1, 96, 61, 70, 604, run="sft"),
            gpu(
                2,
                71 - round(60 * max(math.sin(seconds / 45), 0)),
                30,
                88,
                540,
                run="trial6",
                slowed_by=("heat",),
            ),
            gpu(3, 85 - round(70 * math.sin(seconds / 110) ** 4), 29, 66, 498, run="trial7"),
            gpu(4, 0, 74, 38, 71, user="user2"),
            gpu(5, 99, 44, 69, 655, user="user3", command="/usr/bin/python eval.py"),
            gpu(6, 0, 0, 33, 68),
            e.Device(
                kind="gpu",
                index=7,
                id="GPU-7",
                name="NVIDIA H100",
                fault="lost",
                problem="lost: fell off the bus",
            ),
        )
        return e.DevicesSampled(host=host, time=NOW - seconds, devices=devices)

    sample = e.HostSampled(
        host=host,
        time=NOW,
        cpu_percent=34,
        memory_used_bytes=61 * GIB,
        memory_total_bytes=503 * GIB,
        disk_used_bytes=71,
        disk_total_bytes=100,
        network_rx_bytes_per_s=41e6,
        network_tx_bytes_per_s=2e6,
    )
    message = "gpu 7 is lost: fell off the bus. Look for Xid errors in `dmesg`."
    alert = e.AlertRaised(time=NOW - 300, host=host, kind="device_lost", message=message)
    return [at(10920), *map(at, range(600, -1, -2)), sample, alert]


def training(run, name, steps, total, floor, *, pace=1.55, begun=None, **identity):
    rng, begun = random.Random(run), begun or NOW - pace * steps
    yield e.RunStarted(run=run, time=begun, name=name, **identity)
    yield e.JobStatus(run=run, time=begun, status="running")
    for step in range(1, steps + 1):
        time, level = begun + pace * step, floor + 2.8 * math.exp(-step * 14 / total)
        values = {
            "loss": level * rng.lognormvariate(0, 0.05) + (step == 700),
            "accuracy": 1 - level / 4.6 + rng.gauss(0, 0.012),
            "grad_norm": level * rng.lognormvariate(-1, 0.2),
            "lr": 2e-4 * min(step / 200, (1 + math.cos(math.pi * step / total)) / 2),
        }
        yield e.Metric(run=run, time=time, step=step, total=total, values=values)
        if step % (total // 20) == 0:
            yield e.Metric(run=run, time=time, step=step, values={"eval_loss": level + 0.25})


def sweep():
    yield e.RunStarted(run="sweep", time=NOW - 1000, name="lr-search", kind="sweep")
    yield e.JobStatus(run="sweep", time=NOW - 1000, status="running")
    yield e.StageStarted(run="sweep", time=NOW - 3200, stage="trials", total=24)
    for number, floor in enumerate([1.3, 0.56, 1.9, 0.9, 1.1, 0.7, 0.8, 1.0]):
        run, config = f"trial{number}", {"lr": 10 ** -(2 + floor), "batch_size": 64 << number % 3}
        yield from training(
            run,
            f"lr-search/{number}",
            200 - 90 * (number > 5),
            200,
            floor,
            parent="sweep",
            config=config,
        )
        done = (
            {"state": "complete", "objective": floor + 0.25} if number < 6 else {"state": "running"}
        )
        yield e.TrialStatus(run=run, time=NOW - 60, **done)
        if number < 6:
            yield e.JobStatus(run=run, time=NOW - 60, status="exited", exit_code=0)
            yield e.ItemDone(run="sweep", time=NOW - 60, stage="trials", item=run)
    workers = tuple(
        e.WorkerStats(
            index=i,
            gpu=f"GPU-{i + 2}",
            busy=True,
            trial=f"trial{i + 6}",
            completed=3,
            training_time_s=1500,
        )
        for i in range(2)
    )
    pool = e.PoolStats(size=2, active=2, completed=6, workers=workers)
    yield e.SweepStatus(
        run="sweep", time=NOW, metric="eval_loss", direction="minimize", pool=pool, waiting=16
    )


def busy_box():
    diverged = [
        e.Metric(run="old", time=NOW - 9000, step=s, values={"loss": math.nan})
        for s in (308, 309, 310)
    ]
    return [
        *machine(),
        *training("old", "baseline", 307, 4000, 1.6, begun=NOW - 9600),
        *diverged,
        e.AlertRaised(
            run="old",
            time=NOW - 9000,
            kind="non_finite",
            message="loss is NaN.",
            brief="loss is NaN since 308",
        ),
        e.JobStatus(run="old", time=NOW - 8990, status="cancelled"),
        *sweep(),
        e.RunStarted(run="next", time=NOW - 100, name="ablation"),
        e.JobStatus(run="next", time=NOW - 100, status="queued", detail="waiting for 4 GPUs"),
        *training("sft", "sft", 1200, 4000, 1.15, config={"lr": 2e-4, "model": "[bold]7b"}),
        e.EvaluationMark(run="sft", time=NOW - 29, step=35, total=100),
    ]


def variants():
    """Three learning rates with three seeds each, a run that failed, and one that diverged."""
    yield from machine()
    tried = [(lr, seed) for lr in ("1e-4", "3e-4", "1e-3") for seed in (1, 2, 3)]
    floors = {"1e-4": 1.5, "3e-4": 1.05, "1e-3": 1.3, "1e-2": 2.4, "3e-5": 2.0}
    for number, (lr, seed) in enumerate([*tried, ("1e-2", 1), ("3e-5", 1)]):
        run, begun = f"v{number}", NOW - 40_000 + 3000 * number
        steps, command = 400 if number < 9 else 160, ("python", "train.py", "--lr", lr)
        floor, command = floors[lr] + 0.04 * seed, (*command, "--seed", str(seed))
        yield from training(run, "train", steps, 400, floor, pace=6, begun=begun, command=command)
        if lr == "1e-2":
            yield e.Metric(run=run, time=begun + 990, step=165, values={"eval_loss": math.nan})
        code = 1 if lr == "3e-5" else 0
        yield e.JobStatus(run=run, time=begun + 6 * steps + 40, status="exited", exit_code=code)


def fleet():
    for number in range(32):
        host = f"node{number:02}"
        yield e.LinkStatus(host=host, time=NOW - 99, state="connected", mode="tuiwatch 0.2.0")
        devices = tuple(
            gpu(i, (37 * number + 11 * i) % 101, 40 * ((number + i) % 5 > 0), 60, 400)
            for i in range(8)
        )
        yield e.DevicesSampled(host=host, time=NOW - 45 * (number == 5), devices=devices)
    yield e.LinkStatus(
        host="node05", time=NOW - 30, state="unreachable", problem="it does not answer"
    )


def dashboard(events, actions=None, **settings):
    bus = Bus()
    state, settings = State("gpubox"), Settings(**settings)
    app = Dashboard(bus, state=state, actions=actions, manager=actions, settings=settings)
    app.clock, app.bus = lambda: NOW, bus
    bus.publish(*events)
    return app
