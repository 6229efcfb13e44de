"""Verdicts on made-up observations, for the devices and the jobs that no test can have."""

import pytest
from msgspec.structs import replace

from tests.state.test_alerts import job, point
from tuiwatch import events as e
from tuiwatch.core.observation import DeviceLoad, Frame, Observation, Process, Stack, Thread
from tuiwatch.state import State
from tuiwatch.state.diagnosis import diagnose
from tuiwatch.state.diagnosis.activities import activity_of
from tuiwatch.views.why import finding_lines

NOW = 1000


def own(line, source="", function="main"):
    return Frame(function=function, file="/src/train.py", line=line, is_users=True, source=source)


def installed(path, function):
    return Frame(function=function, file=f"/env/lib/python3.12/site-packages/{path}", line=7)


FORWARD = (own(10, "out = model(x)"), installed("torch/nn/modules/linear.py", "forward"))
BACKWARD = (own(11), installed("torch/autograd/graph.py", "_engine_run_backward"))
ITEM = (own(12, "total += loss.item()"),)
LOADING = (own(9), installed("torch/utils/data/dataloader.py", "__next__"))
SAVING = (own(20), installed("torch/serialization.py", "save"))
BARRIER = (own(21), installed("torch/distributed/distributed_c10d.py", "barrier"))
ALL_REDUCE = (own(22), installed("torch/distributed/distributed_c10d.py", "all_reduce"))
IMPORTING = Frame(function="_find_and_load", file="<frozen importlib._bootstrap>", line=1)
SLEEP = (own(30, "time.sleep(5)"),)

SPINNING = {"cpu_percent": 100.0, "state": "running", "wakeups": 0}
FROZEN = {"cpu_percent": 0.0, "state": "sleeping", "wakeups": 0}
WORKING = {"cpu_percent": 90.0, "state": "running", "wakeups": 400}


def process(counts, facts=WORKING, rank=None, **more):
    stacks = tuple(Stack(frames=frames, count=count) for frames, count in counts.items())
    threads = (Thread(is_main=True, stacks=stacks),) if stacks else ()
    fields = {"pid": 100 + (rank or 0), "parent": 1, "name": "python", "threads": threads}
    return Process(is_python=True, rank=rank, **(fields | facts | more))


def why(*processes, loads=(), silent_s=0, step_s=1, **observed):
    """The run made its last of ten steps `silent_s` ago. With None it has made none."""
    state = State()
    state.apply([e.RunStarted(run="run", name="run"), job("running", time=1)])
    if silent_s is not None:
        state.apply([point(n, NOW - silent_s - (10 - n) * step_s, loss=n) for n in range(1, 11)])
    devices = tuple(
        DeviceLoad(name=f"GPU {at}", utilization_percent=u) for at, u in enumerate(loads)
    )
    observation = Observation(seconds=5, processes=processes, devices=devices, **observed)
    return diagnose(observation, state.run("run"), NOW)


@pytest.mark.parametrize(("load", "verdict"), [(97, "compute"), (55, "data"), (None, "unknown")])
def test_the_loader_is_blamed_only_if_the_gpu_is_known_not_to_be_busy(load, verdict):
    finding = why(process({LOADING: 57, FORWARD: 43}), loads=[load])
    assert (finding.verdict, finding.shares["data"]) == (verdict, 0.57)


def test_a_sync_that_takes_all_the_time_is_a_busy_gpu_until_the_steps_stop():
    waiting = process({ITEM: 125}, SPINNING)
    assert why(waiting, loads=[100]).verdict == "compute"
    assert why(waiting, loads=[100], silent_s=None).verdict == "compute"
    assert why(waiting, loads=[100], silent_s=300).verdict == "blocked"


@pytest.mark.parametrize(("stack", "facts"), [(ITEM, SPINNING), (BACKWARD, FROZEN)])
def test_a_kernel_that_never_ends_is_not_taken_for_a_loop_or_a_lock(stack, facts):
    finding = why(process({stack: 125}, facts), loads=[100], silent_s=300)
    assert finding.summary.startswith("The GPU is 100% busy, but the job makes no step")
    assert "CUDA_LAUNCH_BLOCKING" in finding.advice[0]


def test_in_an_nccl_hang_the_waiting_ranks_spin_and_their_gpus_look_busy():
    ranks = [process({ITEM: 125}, SPINNING, rank) for rank in (0, 1, 3)]
    finding = why(*ranks, process({SLEEP: 125}, FROZEN, 2), loads=[100, 100, 0, 100], silent_s=60)
    assert (finding.verdict, finding.ranks, finding.where) == ("hung_rank", (2,), "train.py:30")
    assert (
        finding.summary
        == "Rank 2 is stuck at train.py:30; ranks 0, 1 and 3 wait for it in a GPU sync."
    )


def test_identical_stacks_name_no_culprit():
    finding = why(
        *(process({ITEM: 125}, SPINNING, rank) for rank in range(4)), loads=[100] * 4, silent_s=60
    )
    assert (finding.verdict, finding.ranks) == ("blocked", ())
    assert "flight recorder" in finding.advice[0]


def test_the_rank_in_another_collective_is_the_suspect_unless_it_is_one_against_one():
    ranks = [
        process({BARRIER if rank == 0 else ALL_REDUCE: 125}, FROZEN, rank) for rank in range(3)
    ]
    assert why(*ranks, silent_s=60).ranks == (0,)
    assert why(*ranks[:2], silent_s=60).summary == (
        "The ranks wait for each other in different places: "
        "rank 0 in barrier at train.py:21, rank 1 in all_reduce at train.py:22."
    )


def test_a_rank_that_is_missing_has_ended_or_is_on_another_machine():
    def waiting(local_size):
        sizes = {"world_size": 3, "local_world_size": local_size}
        return why(
            *(process({BARRIER: 125}, FROZEN, rank, **sizes) for rank in (0, 1)), silent_s=60
        )

    assert (waiting(3).verdict, waiting(3).ranks) == ("hung_rank", (2,))
    assert (waiting(2).verdict, waiting(2).ranks) == ("blocked", ())
    assert "other machines" in waiting(2).advice[0]


def test_a_rank_that_saves_or_evaluates_alone_is_not_hung():
    waiters = [process({BARRIER: 125}, FROZEN, rank) for rank in (1, 2)]
    assert why(process({SAVING: 125}, SPINNING, 0), *waiters, silent_s=60).verdict == "checkpoint"
    assert why(process({FORWARD: 125}, SPINNING, 0), *waiters, silent_s=60).verdict == "slow_rank"
    assert why(process({SAVING: 125}, FROZEN, 0), *waiters, silent_s=60).verdict == "hung_rank"


def test_a_rank_that_only_runs_ahead_of_a_busy_gpu_is_not_slow():
    ranks = process({ITEM: 90, FORWARD: 10}, rank=0), process({FORWARD: 90, BACKWARD: 10}, rank=1)
    assert why(*ranks, loads=[98, 97]).verdict == "compute"
    assert why(*ranks, loads=[98, 40]).ranks == (1,)


def test_one_long_step_is_too_little_to_go_by():
    finding = why(process({SLEEP: 125}, FROZEN), silent_s=20, step_s=60)
    assert (finding.verdict, finding.advice) == ("unknown", ("Sample for longer: --seconds 180",))
    assert why(process({SLEEP: 125}, FROZEN), silent_s=400, step_s=60).verdict == "blocked"
    assert why(process({FORWARD: 3})).verdict == "unknown"


def test_a_long_call_into_a_numeric_library_is_computing():
    fitting = (own(5), installed("xgboost/core.py", "update"))
    assert why(process({fitting: 125}, SPINNING), silent_s=None).verdict == "compute"


def test_a_busy_gpu_does_not_clear_a_job_that_waits_in_a_lock():
    finding = why(process({(own(4, "with lock:"),): 125}, FROZEN), loads=[100], silent_s=None)
    assert (finding.verdict, finding.shares) == ("blocked", {"waiting": 1.0})
    assert finding.summary == "The job stood still for all 5s, waiting in `main` (train.py:4)."


def test_a_job_that_keeps_waking_is_not_stuck_until_its_pace_says_so():
    asking = process({(own(4, "reply = server.recv(64)"),): 125}, FROZEN | {"wakeups": 50})
    assert why(asking, silent_s=None).verdict == "unknown"
    assert why(asking, silent_s=60).verdict == "blocked"


def test_a_hang_that_begins_among_the_samples_is_judged_by_the_later_ones():
    def hanging(frames, rank):
        [thread] = (whole := process({FORWARD: 40, frames: 85}, rank=rank)).threads
        return replace(whole, threads=(replace(thread, last=thread.stacks[1]),), state="sleeping")

    finding = why(hanging(BACKWARD, 0), hanging(SLEEP, 1), silent_s=3.5, step_s=0.1)
    assert (finding.verdict, finding.ranks) == ("hung_rank", (1,))


@pytest.mark.parametrize("silent_s", [3.5, 5.2])
def test_a_loader_that_hangs_among_the_samples_is_not_called_slow(silent_s):
    [thread] = (whole := process({LOADING: 120, FORWARD: 5}, FROZEN | {"wakeups": 9})).threads
    hung = replace(whole, threads=(replace(thread, last=thread.stacks[0]),))
    finding = why(hung, silent_s=silent_s, step_s=0.5)
    assert (finding.verdict, finding.where) == ("unknown", "train.py:9")
    assert finding.advice[0].startswith("Ask again")
    assert why(replace(hung, wakeups=0), silent_s=12, step_s=0.5).verdict == "blocked"
    assert why(hung, silent_s=0.2, step_s=0.5).verdict == "data"


def test_a_wait_for_a_thread_that_loads_is_a_wait_for_data():
    getting = Frame(function="wait", file="/usr/lib/python3.12/threading.py", line=1)
    whole = process({(own(9), getting): 100, FORWARD: 25})
    reading = Stack(frames=(own(2, "x = np.load(path)", "produce"),), count=125)
    finding = why(
        replace(whole, threads=(*whole.threads, Thread(is_main=False, stacks=(reading,))))
    )
    assert (finding.verdict, finding.where) == ("data", "train.py:2")


def test_lightnings_first_process_is_rank_0():
    first = process({SLEEP: 125}, FROZEN, pid=50)
    others = [process({BACKWARD: 125}, FROZEN, rank, parent=50) for rank in (1, 2)]
    assert why(first, *others, silent_s=60).ranks == (0,)


def test_without_permission_the_kernel_still_singles_out_a_rank():
    waits = ["futex_wait", "hrtimer_nanosleep", "futex_wait"]
    ranks = [process({}, FROZEN, rank, kernel_wait=wait) for rank, wait in enumerate(waits)]
    finding = why(*ranks, silent_s=60, stack_problem="not_permitted", py_spy="/my env/py-spy")
    assert (finding.verdict, finding.ranks, finding.where) == ("hung_rank", (1,), None)
    assert finding.advice[0].endswith("sudo '/my env/py-spy' dump --nonblocking --pid 101")
    assert why(process({}), stack_problem="not_permitted").verdict == "unknown"


@pytest.mark.parametrize(
    ("frames", "activity"),
    [
        ((own(1), installed("torch/utils/checkpoint.py", "checkpoint")), "compute"),
        ((own(1), installed("torch/_dynamo/eval_frame.py", "_fn")), "compute"),
        ((own(1), IMPORTING, installed("torch/_dynamo/convert_frame.py", "<module>")), "startup"),
        ((own(1), installed("torch/_dynamo/convert_frame.py", "_compile"), IMPORTING), "compile"),
        (
            (own(1), installed("torch/distributed/checkpoint/saver.py", "save"), BARRIER[1]),
            "checkpoint",
        ),
        ((installed("wandb/agents/pyagent.py", "_run_job"), *FORWARD), "compute"),
        (
            (own(1), installed("mlflow/autolog.py", "patch"), installed("keras/trainer.py", "fit")),
            "compute",
        ),
        (
            (installed("transformers/trainer.py", "train"), installed("wandb/run.py", "log")),
            "logging",
        ),
        ((own(1), installed("tqdm/std.py", "__iter__"), LOADING[1]), "data"),
        ((own(1), own(2, function="get_batch")), "data"),
        ((own(1, "print(loss.item())"),), "compute"),
        (
            (Frame(function="load", file="/home/me/datasets/x.py", line=1, is_users=True),),
            "compute",
        ),
    ],
)
def test_what_a_stack_is_doing(frames, activity):
    assert activity_of(frames) == activity


def test_a_source_line_cannot_act_on_the_terminal():
    finding = why(process({(own(3, "sleep(9) # \x1b]0;title\x07"),): 125}, FROZEN), silent_s=60)
    text = "\n".join(line for line, _ in finding_lines(finding))
    assert "sleep(9)" in text
    assert "\x1b" not in text
