import os
import signal
import subprocess
import sys

import pytest

from tests.support import journal, status, tuiwatch
from tuiwatch.core.runs import run_ids


def alone(command, **variables):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    return done, [journal(run) for run in run_ids()]


def test_logging_stays_light(script):
    done, _ = alone(
        script("""
        import sys, tuiwatch
        tuiwatch.log({"loss": 1.0})
        print({"textual", "grpc", "numpy", "torch", "anyio"} & sys.modules.keys())
    """)
    )
    assert done.stdout == "set()\n"


def test_every_call_works_without_tuiwatch_run(script):
    done, [run] = alone(
        script("""
        import numpy, torch, tuiwatch
        tuiwatch.init(name="sft", kind="export", config={"lr": 2e-4})
        tensor = torch.tensor(0.25, requires_grad=True)
        tuiwatch.log({"a": numpy.float32(0.5), "b": tensor, "c": 3}, step=numpy.int64(12), total=40)
        tuiwatch.log({"a": 1.0})
        assert list(tuiwatch.evaluating("xyz")) == ["x", "y", "z"]
        with tuiwatch.stage("answers", total=20) as stage:
            stage.done("q1")
            stage.failed("q2", "timeout", retryable=True)
        tuiwatch.publish(tuiwatch.events.JudgingProgress(name="c1", judged=3, total=9))
        tuiwatch.phase("export", detail="GGUF")
    """)
    )
    assert (done.stderr, run.name, run.kind, run.config) == ("", "sft", "export", {"lr": 2e-4})
    assert {name: s.last for name, s in run.series.items()} == {"a": 1.0, "b": 0.25, "c": 3.0}
    assert (run.step, run.total_steps, run.status) == (13, 40, "exited")
    lines = tuiwatch("open", "sft", "--log").stderr
    for text in "evaluating 3/3", "answers: q2: timeout", "c1 judged 3/9", "export: exporting GGUF":
        assert text in lines


def test_bad_values_and_a_bad_disk_warn_once_and_never_raise(script, tmp_path):
    job = script("""
        import tuiwatch
        for _ in range(3):
            tuiwatch.log({"text": "abc", "list": [1, 2], "loss": 0.5}, step="x", epoch=object())
            tuiwatch.log(None)
            tuiwatch.publish("no event")
    """)
    done, [run] = alone(job)
    assert (done.returncode, len(done.stderr.splitlines()), run.series["loss"].count) == (0, 5, 3)
    done, _ = alone(job, TUIWATCH_HOME=job[1])
    assert (done.returncode, done.stderr.count("nothing will be logged")) == (0, 1)


def test_threads_and_forks_lose_nothing_and_sigkill_loses_nothing(script):
    done, [run] = alone(
        script("""
        import os, signal, threading, tuiwatch
        def work(name):
            for step in range(500): tuiwatch.log({name: step})
        tuiwatch.init()
        threads = [threading.Thread(target=work, args=(name,)) for name in "ab"]
        for thread in threads: thread.start()
        if (child := os.fork()) == 0:
            work("child"); os._exit(0)
        for thread in threads: thread.join()
        os.waitpid(child, 0)
        os.kill(os.getpid(), signal.SIGKILL)
    """)
    )
    assert done.returncode == -signal.SIGKILL
    expected = {name: list(range(500)) for name in ("a", "b", "child")}
    assert {n: list(s.values) for n, s in run.series.items()} == expected
    assert status()["runs"][0]["status"] == "lost"


def test_only_rank_0_logs_unless_asked(script):
    assert alone(script("import tuiwatch; tuiwatch.log({'a': 1})"), RANK="1")[1] == []
    [run] = alone(
        script("import tuiwatch; tuiwatch.init(all_ranks=True); tuiwatch.log({'a': 1})"), RANK="1"
    )[1]
    assert run.series["a"].count == 1


def test_under_run_a_name_both_logged_and_printed_is_one_series(script):
    job = script("""
        import tuiwatch
        tuiwatch.init(name="sft")
        for step in range(1, 4):
            tuiwatch.log({"train/loss": 1 / step}, step=step)
            print(f"step {step} Loss {1 / step:.2f} acc 0.5")
    """)
    assert tuiwatch("run", "--", *job).returncode == 0
    [run] = status("sft")["runs"]
    assert {name: (m["count"], m["last"]) for name, m in run["metrics"].items()} == {
        "train/loss": (3, 1 / 3),
        "acc": (3, 0.5),
    }


def test_a_program_can_host_the_bus_and_a_view():
    example = os.path.join(os.path.dirname(__file__), "../../examples/hosted.py")
    done = subprocess.run([sys.executable, example, "--log"], capture_output=True, text=True)
    assert "[root] train: step 100/100 (100%)" in done.stderr
    assert done.stderr.endswith("[root] train: job exited with code 0\n")


@pytest.mark.parametrize("ending", ["", "os.kill(os.getpid(), 9)"], ids=["exit", "kill"])
def test_points_that_a_full_disk_refused_are_counted_and_told(script, ending):
    done, [run] = alone(
        script(f"""
        import os, resource, signal, tuiwatch
        tuiwatch.log({{"a": 1.0, "b": 1.0}})
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        for _ in range(99): tuiwatch.log({{"a": 1.0, "b": 1.0}})
        {ending}
    """)
    )
    told = f"{200 - 2 * run.series['a'].count} logged points could not be saved"
    assert told in status()["runs"][0]["notices"][0]
    assert (told in done.stderr) == (not ending)
