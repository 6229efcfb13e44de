import math

import pytest
from msgspec.structs import replace

from tests.readers.answers import CORPUS, cases, read_console
from tuiwatch import events as e
from tuiwatch.core.settings import Thresholds
from tuiwatch.state import State, alerts

GIB = 2**30


class Judge:
    """Applies events, and says which alerts that raises (+) and clears (-)."""

    def __init__(self, supervising="run", **limits):
        self.state, self._supervising, self._limits = State(), supervising, Thresholds(**limits)
        self(
            0,
            e.RunStarted(run="run", name="run", supervised=bool(supervising)),
            job("running", time=0.1),
        )

    def __call__(self, now, *events):
        self.state.apply(events)
        changes = alerts.changes(self.state, now, self._limits, self._supervising)
        self.state.apply(changes)
        return [("+" if isinstance(c, e.AlertRaised) else "-") + c.kind for c in changes]

    @property
    def message(self):
        [alert] = self.state.alerts.values()
        return alert.message


def job(status, **fields):
    return e.JobStatus(run="run", status=status, **fields)


def point(step, time=None, **values):
    return e.Metric(run="run", time=step if time is None else time, step=step, values=values)


def used(seconds, *percents, **readings):
    readings = {"memory_used_bytes": 40 * GIB, "memory_total_bytes": 80 * GIB} | readings
    devices = tuple(
        e.DeviceUse(id=str(i), index=i, utilization_percent=p, **readings)
        for i, p in enumerate(percents)
    )
    return [e.DevicesUsed(run="run", time=t, devices=devices, interval_s=5) for t in seconds[::5]]


def test_a_diverged_loss_fires_once_with_its_step_and_clears():
    judge = Judge()
    assert judge(3, point(1, loss=1), point(2, loss=math.inf), point(3, loss=math.nan)) == [
        "+non_finite"
    ]
    assert "loss is NaN since step 2" in judge.message
    assert judge(4, point(4, loss=math.nan)) == []
    assert judge(5, point(5, loss=1)) == ["-non_finite"]


@pytest.mark.parametrize(
    ("name", "raised"), [("prev_loss", []), ("minLoss", []), ("val_loss", ["+non_finite"])]
)
def test_an_earlier_loss_may_be_nan_until_there_is_one(name, raised):
    assert Judge()(3, point(1, loss=1, **{name: math.nan})) == raised


def test_a_few_overflowing_gradients_are_healthy():
    judge = Judge()
    assert (
        judge(3, *(point(s, loss=1, grad_norm=math.inf, best_loss=math.inf) for s in range(3)))
        == []
    )
    assert judge(30, *(point(s, loss=1, grad_norm=math.nan) for s in range(3, 30))) == [
        "+non_finite"
    ]


@pytest.mark.parametrize(("path", "answer"), list(cases(text=True)))
def test_only_the_corpus_runs_that_fail_raise_an_alert(path, answer):
    kinds = {
        "nan-loss": "non_finite",
        "negative-traceback": "crashed",
        "nccl-timeout.log": "crashed",
        "no-failure.log": None,
        "rank-killed-pipe.log": "killed",
        "rank-killed-pty.log": "killed",
    }
    usual = "out_of_memory" if path.parent.name.startswith("failures") else None
    kind = kinds.get(path.name, kinds.get(path.parent.name, usual))
    state = State()
    state.apply(read_console(path.read_bytes()))
    assert [alert.kind for alert in alerts.changes(state, 0, Thresholds())] == (
        [kind] if kind else []
    )


def test_out_of_memory_with_steps_after_it_was_caught():
    failure = (CORPUS / "failures-written/cuda-oom.log").read_bytes()
    events = [
        replace(event, time=1) for event in read_console(failure, "step 60/1000 | loss 3.0\n")
    ]
    *before, after = events
    judge = Judge()
    assert (judge(2, *before), judge(30)) == ([], ["+out_of_memory"])
    assert "Tried to allocate 3.06 GiB" in judge.message
    assert judge(31, after) == ["-out_of_memory"]
    assert judge(32, job("exited", exit_code=0)) == []


NCCL_ERROR = """\
[rank0]: Traceback (most recent call last):
[rank0]:   File "train.py", line 9, in <module>
[rank0]:     dist.all_reduce(total)
[rank0]: torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:93, unhandled cuda error
[rank0]: ncclUnhandledCudaError: Call to CUDA function failed.
[rank0]: Last error:
"""


@pytest.mark.parametrize(
    ("output", "ending", "told"),
    [
        (
            "",
            {"exit_code": 137, "signal": "SIGKILL"},
            "killed: The job was killed, possibly out of",
        ),
        ("", {"exit_code": 139, "signal": "SIGSEGV"}, "crashed: The job was ended by SIGSEGV"),
        (
            "Traceback (most recent call last):\n  x\nKeyError: 'lr'\n",
            {"exit_code": 1},
            "crashed: KeyError: 'lr'",
        ),
        (
            "Traceback (most recent call last):\n  x\nKeyError: 'lr'\n"
            "Traceback (most recent call last):\n  x\n"
            "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer\n",
            {"exit_code": 1},
            "crashed: KeyError: 'lr'",
        ),
        (
            "OSError: [Errno 28] No space left on device\n",
            {"exit_code": 1},
            "disk_full: The disk is full",
        ),
        (
            "*** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***\n",
            {"exit_code": 143},
            "killed: Slurm",
        ),
        (
            "DataLoader worker (pid 7) is killed by signal: Killed.\n",
            {"exit_code": 1},
            "out_of_memory: The host",
        ),
        (
            "This might be caused by insufficient shared memory (shm).\n",
            {"exit_code": 1},
            "out_of_memory: The host",
        ),
        (
            "HIP out of memory. Tried to allocate 2 GiB.\n",
            {"exit_code": 1},
            "out_of_memory: The device",
        ),
        (
            "OOM when allocating tensor on /job:localhost/device:CPU:0\n",
            {"exit_code": 1},
            "out_of_memory: The host",
        ),
        (
            "RESOURCE_EXHAUSTED: Error allocating device buffer: no\n",
            {"exit_code": 1},
            "out_of_memory: The device",
        ),
        (
            f"{NCCL_ERROR}[rank0]: Cuda failure 'out of memory'\n",
            {"exit_code": 1},
            "out_of_memory: The device",
        ),
        (
            f"{NCCL_ERROR}[rank0]: Cuda failure 'invalid argument'\n",
            {"exit_code": 1},
            "crashed: torch.distributed.DistBackendError: NCCL error in",
        ),
    ],
)
def test_an_ending_gets_one_verdict(output, ending, told):
    judge = Judge()
    [raised] = judge(1, *read_console(output), job("exited", **ending))
    assert f"{raised[1:]}: {judge.message}".startswith(told)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 512 bytes", "out_of_memory"),
        ("CUDARuntimeError: cudaErrorMemoryAllocation: out of memory", "out_of_memory"),
        ("torch.AcceleratorError: CUDA error: out of memory", "out_of_memory"),
        ("RuntimeError: cuda runtime error (2) : out of memory at storage.cu:58", "out_of_memory"),
        ("RuntimeError: Triton Error [CUDA]: out of memory", "out_of_memory"),
        ("RuntimeError: cuFFT error: CUFFT_ALLOC_FAILED", "out_of_memory"),
        ("Cuda Error in allocate: 2 (out of memory)", "out_of_memory"),
        ("Tip: if you get a CUDA error such as out of memory, lower the batch size", "crashed"),
        ("CUDA errors: 0, out of memory events: 0", "crashed"),
        ("WARNING: CUDA error (not out of memory), retrying", "crashed"),
        ("Hint: lower the batch size if CUDA runs out of memory", "crashed"),
    ],
)
def test_each_librarys_words_for_a_full_gpu_are_known(line, kind):
    assert Judge()(1, *read_console(f"{line}\n"), job("exited", exit_code=1)) == [f"+{kind}"]


def test_a_stall_is_evaluated_here_by_the_runs_own_pace():
    quick, slow = Judge(), Judge()
    assert quick(600, point(1, loss=1), point(2, loss=1)) == []
    assert (quick(700), quick(800), quick(801, point(3, 801, loss=1))) == (
        ["+stalled"],
        [],
        ["-stalled"],
    )
    assert slow(2500, point(1, loss=1), point(2, 1000, loss=1), point(3, 1001, loss=1)) == []
    assert slow(4100) == ["+stalled"]


def test_a_slow_evaluation_is_no_stall():
    assert Judge()(1500, point(1, loss=1), e.EvaluationMark(run="run", time=2, step=1)) == []


def test_an_idle_device_and_an_underused_one():
    judge = Judge()
    assert judge(590, *used(range(1, 590), 0)) == []
    assert judge(620, *used(range(590, 620), 0)) == ["+idle_device"]
    assert judge(700, *used(range(620, 700), 20)) == ["-idle_device", "+underused"]
    assert judge(1000, *used(range(700, 1000), 95)) == ["-underused"]


def test_a_rank_far_behind_is_named():
    judge = Judge()
    assert judge(700, *used(range(1, 700), 95, 30)) == ["+underused"]
    assert judge.message.startswith("gpu 1 averaged 30%")


def test_heat_must_last_and_a_power_cap_is_normal():
    judge = Judge()
    assert judge(100, *used(range(100), 99, slowed_by=("power_cap",))) == []
    assert judge(110, *used(range(100, 110), 99, slowed_by=("heat",))) == []
    assert judge(140, *used(range(110, 140), 99, slowed_by=("heat",))) == ["+throttled"]
    assert (judge(145, *used(range(140, 145), 99)), judge(170, *used(range(145, 170), 99))) == (
        [],
        ["-throttled"],
    )


def test_a_viewer_judges_the_host_and_leaves_a_supervisor_its_own():
    def sampled(**readings):
        return e.DevicesSampled(
            host="localhost", devices=(e.Device(kind="gpu", index=0, id="0", **readings),)
        )

    judge = Judge(supervising=None)
    assert judge(1, sampled(ecc_uncorrected=2)) == ["+ecc"]
    assert judge(2, sampled(fault="lost")) == ["-ecc", "+device_lost"]
    disk = {"host": "localhost", "disk_total_bytes": 100 * GIB}
    assert judge(3, sampled(), e.HostSampled(**disk, disk_used_bytes=99 * GIB)) == [
        "-device_lost",
        "+disk_full",
    ]
    assert judge(4, e.HostSampled(**disk, disk_used_bytes=50 * GIB)) == ["-disk_full"]
    supervised = e.RunStarted(run="run", name="run", supervised=True)
    assert (
        judge(5, supervised, point(1, loss=math.nan), *used(range(1), 9), sampled(fault="lost"))
        == []
    )


def test_a_kind_can_be_turned_off():
    assert Judge(off=frozenset({"non_finite"}))(1, point(1, loss=math.nan)) == []


def test_an_old_alert_keeps_its_own_time():
    state = State()
    state.apply(
        [
            e.Metric(run="dated", time=50.0, step=1, values={"loss": math.nan}),
            e.Metric(run="undated", time=None, step=1, values={"loss": math.nan}),
            e.JobStatus(run="failed", time=70.0, status="exited", exit_code=2),
        ]
    )
    times = {alert.run: alert.time for alert in alerts.changes(state, 9e8, Thresholds())}
    assert times == {"dated": 50.0, "undated": None, "failed": 70.0}
