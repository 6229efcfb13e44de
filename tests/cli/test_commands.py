import csv
import io
import json
import os
import subprocess
import sys

import pytest

from tests.readers.answers import CORPUS, cases, check
from tests.support import TUIWATCH, detach, finished, status, tuiwatch, wait_for
from tuiwatch.core.events import JobStatus, RunStarted
from tuiwatch.core.journal import JournalWriter
from tuiwatch.core.runs import RunFolder

RUN_KEYS = (
    "id name host kind parent config status exit_code phase step total_steps "
    "eta_s energy_wh devices metrics alerts"
)
DEVICE_KEYS = (
    "host kind index id name utilization_percent memory_used_bytes "
    "memory_total_bytes temperature_c "
    "power_watts problem processes hlo_queue_size hlo_timing_us"
)
LIVE = [
    "hf-trainer-tqdm/pty.log",
    "lightning-default/pty.log",
    "keras-verbose1/pipe.log",
    "sb3-ppo/pty.log",
]


def test_status_has_the_promised_keys(nvml):
    nvml.set(f"gpus 1; proc 0 {os.getpid()}")
    tuiwatch("run", "--", "cat", CORPUS / "nan-loss/pipe.log")
    document = status()
    [run], [device], [host] = document["runs"], document["devices"], document["hosts"]
    assert run.keys() >= set(RUN_KEYS.split())
    assert device.keys() >= set(DEVICE_KEYS.split())
    assert device["processes"][0].keys() >= {"pid", "user", "command", "memory_bytes", "run"}
    assert host.keys() >= {
        "name",
        "problem",
        "cpu_percent",
        "memory_used_bytes",
        "memory_total_bytes",
    }
    assert (run["metrics"]["loss"]["last"], run["metrics"]["loss"]["max"], run["eta_s"]) == (
        "nan",
        "inf",
        None,
    )
    assert "loss is NaN since 24" in tuiwatch("status").stdout


@pytest.mark.parametrize(("path", "answer"), [case for case in cases(text=True) if case.id in LIVE])
def test_output_gives_the_same_answer_live_as_from_a_file(script, path, answer):
    job = script("""
        import os, random, sys, time
        data, rng = open(sys.argv[1], "rb").read(), random.Random(0)
        while data:
            data = data[os.write(1, data[: rng.randint(1, 1500)]) :]
            time.sleep(0.02)
    """)
    run = detach("run", "--", *job, path)
    finished(run)
    live, from_file = status(run, path)["runs"][::-1]
    check(live, answer)
    assert live["metrics"] == from_file["metrics"]
    assert RunFolder.of(run).output.read_bytes() == path.read_bytes()


def test_the_example_trains_and_is_understood(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # A GPU ends the evaluation before it shows.
    flags = ["--steps", "40", "--eval-every", "20", "--eval-batches", "20"]
    done = tuiwatch("run", "--", sys.executable, CORPUS.parent.parent / "examples/train.py", *flags)
    [run] = status("train")["runs"]
    assert (done.returncode, run["step"], run["total_steps"], run["alerts"]) == (0, 40, 40, [])
    assert run["metrics"]["val_loss"]["last"] < run["metrics"]["loss"]["first"]
    assert "train: evaluating " in done.stderr


def test_export_has_every_point_and_names_stay_text(tmp_path):
    records = [{"step": 1, "=cmd()": 2.5, 'a,"b"': float("nan")}, {"step": 2, "=cmd()": -1}]
    (tmp_path / "m.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    text = tuiwatch("export", tmp_path / "m.jsonl").stdout
    assert list(csv.reader(io.StringIO(text))) == [
        ["run", "name", "step", "time", "value"],
        ["m.jsonl", "'=cmd()", "1", "", "2.5"],
        ["m.jsonl", "'=cmd()", "2", "", "-1.0"],
        ["m.jsonl", 'a,"b"', "1", "", "nan"],
    ]
    lines = tuiwatch("export", "--format", "jsonl", tmp_path / "m.jsonl").stdout.splitlines()
    assert json.loads(lines[2]) == {
        "run": "m.jsonl",
        "name": 'a,"b"',
        "step": 1,
        "time": None,
        "value": "nan",
    }
    (tmp_path / "again.csv").write_text(text)
    first, again = status(tmp_path / "m.jsonl", tmp_path / "again.csv")["runs"]
    assert first["metrics"] == again["metrics"]


def test_a_replay_prints_what_the_live_run_printed(script, nvml):
    nvml.set("gpus 0")  # Only a live run prints the machine's gauges.
    job = script(
        "import time\nfor s in range(1, 31): print(f'step {s}/30 loss 0.5'); time.sleep(0.05)"
    )
    live = tuiwatch("run", "--interval", "0.5s", "--", *job).stderr
    assert tuiwatch("--interval", "0.5s", "open", "job").stderr == live


def test_open_follows_a_file_with_a_pattern(tmp_path):
    (tmp_path / "odd.txt").write_text("#1 -> 0.5\n")
    command = [
        *TUIWATCH,
        "open",
        tmp_path / "odd.txt",
        "--pattern",
        r"#(?P<step>\d+) -> (?P<cost>\S+)",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as viewer:
        assert viewer.stderr.readline().endswith("[odd.txt] train: step 1, cost 0.5000\n")
        with (tmp_path / "odd.txt").open("a") as file:
            file.write("#2 -> 0.4\n")
        assert viewer.stderr.readline().endswith("step 2, cost 0.4000\n")
        viewer.terminate()
    assert viewer.returncode == 0


def test_a_name_means_the_newest_and_only_the_latest_are_listed():
    made = []
    for index in range(12):
        folder, lock = RunFolder.create(RunStarted(name="same", time=index + 1))
        with lock:
            JournalWriter(folder).write([JobStatus(run=folder.id, status="exited", exit_code=0)])
        made.append(folder.id)
    assert [run["id"] for run in status("same", made[0][:8])["runs"]] == [made[-1], made[0]]
    assert (tuiwatch("status").stdout.count("same"), len(status()["runs"])) == (10, 12)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["frobnicate"], "no command 'frobnicate'"),
        (["run"], "no command to run"),
        (["run", "--gpus", "0", "--", "true"], "not a whole number above 0"),
        (["run", "--pattern", "(", "--", "true"], "not a regular expression"),
        (["--interval", "soon"], "not a duration"),
        (["open", "missing/file"], "no run, file or folder 'missing/file'"),
        (["stop", "nobody"], "no run 'nobody'"),
        (["status", "--tpu-address", "nowhere"], "not a host and a port"),
    ],
)
def test_a_usage_error_is_one_clear_message(arguments, told):
    done = tuiwatch(*arguments)
    assert (done.returncode, told in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_a_closed_pipe_is_no_error(tmp_path):
    (tmp_path / "m.csv").write_text("step,loss\n" + "".join(f"{i},0.5\n" for i in range(20_000)))
    with subprocess.Popen(
        [*TUIWATCH, "export", tmp_path / "m.csv"], stdout=-1, stderr=-1
    ) as export:
        export.stdout.readline()
        export.stdout.close()
        assert (wait_for(lambda: export.poll() is not None), export.stderr.read()) == (True, b"")


def test_the_doctor_names_each_gap_and_what_to_do(nvml, home):
    nvml.set("gpus 2; fail 1 * GPU_IS_LOST")
    settings = home.parent / "config/tuiwatch/config.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text("[alerts]\nstaled_after = '5m'\n")
    done = tuiwatch("doctor")
    rows = {line[9:23].strip(): (line[:8].strip(), line[24:]) for line in done.stdout.splitlines()}
    verdicts = {
        "NVIDIA driver": "ok",
        "gpu 0": "ok",
        "gpu 1": "PROBLEM",
        "TPU": "absent",
        "matplotlib": "ok",
        "home": "ok",
    }
    assert ({subject: rows[subject][0] for subject in verdicts}, done.returncode) == (verdicts, 1)
    assert "dmesg" in rows["gpu 1"][1]
    assert "`alerts.staled_after`. Did you mean `stalled_after`?" in rows["settings"][1]


def test_help_opens_with_examples_and_lists_only_the_flags_that_matter():
    assert tuiwatch("--help").stdout.split("\n")[2] == "examples:"
    helps = {name: tuiwatch(name, "--help").stdout for name in ("rm", "stop", "run")}
    for flag, commands in ("--theme", {"run"}), ("--ssh", {"stop", "run"}), ("--force", {"rm"}):
        assert {name for name, text in helps.items() if flag in text} == commands
    accepted = tuiwatch("rm", "--theme", "light", "--tpu-address", "localhost:1", "absent")
    assert "There is no run 'absent'" in accepted.stderr


def test_the_first_frame_needs_no_reader_of_logs():
    code = (
        "import sys, tuiwatch.cli.machine, tuiwatch.views.dashboard\n"
        "import tuiwatch.devices.discovery, tuiwatch.devices.source, tuiwatch.slurm.source\n"
        "print(*(name for name in sys.modules if name.startswith('tuiwatch.readers')))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
