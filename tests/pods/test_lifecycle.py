import json
import os
import re
from pathlib import Path

import psutil
import pytest

from tests.pods.helpers import held_until_open, pod_run, running_pod, start_pod
from tests.pods.standin import KEY, problem
from tests.support import finished, journal, kill, supervisor_of, tuiwatch, wait_for
from tests.terminal import Terminal
from tuiwatch.core.events import PodStatus
from tuiwatch.core.runs import RunFolder


def test_a_job_runs_its_results_come_back_and_the_pod_goes(api, home, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    Path(".gitignore").write_text("*.bin\n!keep.bin\n")
    Path(".env").write_text(f"RUNPOD_API_KEY={KEY}\n")
    for name in "big.bin", "keep.bin":
        Path(name).write_text("x")
    api.sold_out = {"NVIDIA A40"}
    job = 'mkdir out; ls -A >out/files; env >out/env; echo "step 1/1 loss $FROM_SETUP"; exit 3'
    flags = ["--gpu", "NVIDIA RTX A6000", "--setup", "export FROM_SETUP=0.5", "--env", "HF_TOKEN"]
    done = pod_run(*flags, "--fetch", "out", "--fetch", "absent", "--name", "sft", job=job)
    assert done.returncode == 3, done.stderr
    lines = [
        r"1 x NVIDIA A40: \$0.40/h, at most \$2.40 in 6h00m",
        r"pod: creating tuiwatch-sft-\w+-1 \(NVIDIA A40\)",
        r"pod: NVIDIA A40 unavailable \(400: no capacity\)",
        r"pod: created pod1 \(NVIDIA RTX A6000, EU-RO-1, \$0.53/h\); waiting for SSH",
        r"pod: pod1 ready after \d+s; watchdog armed, deletes it by \S+Z at the latest",
        r"push: sft 0.0 MB/0.0 MB",
        r"train: step 1/1 \(100%\), loss 0.5000",
        r"train: job exited with code 3",
        r"train: retrieving results",
        r"nothing at --fetch absent",
        r"pod: deleting pod1 \(nothing new at a --fetch path\)",
        r"pod: pod1 deleted after \d+s, about \$0.00",
    ]
    assert re.search(".*".join(lines), done.stderr, re.DOTALL), done.stderr
    assert Path("out/files").read_text().split() == [".gitignore", "keep.bin", "out"]
    assert "HF_TOKEN=hf_secret" in Path("out/env").read_text()
    assert (api.pods, api.deleted, list(home.glob("pods/*.json"))) == ({}, {"pod1": "client"}, [])
    recorded = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    everywhere = f"{recorded}{done.stderr}{api.requests}{Path('out/env').read_text()}"
    assert KEY not in everywhere
    assert "hf_secret" not in f"{recorded}{api.requests}"


def test_the_dashboard_shows_the_pod_and_stop_ends_it(api):
    run = running_pod("--max-cost", "1")
    assert not any(
        KEY in " ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])
    )
    with Terminal("open", run, size=(120, 40)) as terminal:
        terminal.shows("pod pod1 ready", "NVIDIA A40", "$0.40/h", "$0.00 spent", "ends by")
    assert re.search(r"pod1 .* \$0.40/h .* running, tended", tuiwatch("pod", "list").stdout)
    assert tuiwatch("stop", run).returncode == 0
    assert (journal(run).status, api.pods) == ("cancelled", {})


def test_nothing_is_spent_without_a_yes(api):
    done = tuiwatch(
        "pod", "run", "--gpu", "auto", "--min-memory", "40", "--gpus", "2", "--", "true"
    )
    assert done.stderr.startswith("2 x NVIDIA A40: $0.80/h, at most $4.80")
    assert (done.returncode, "L4" in done.stderr, api.count("POST")) == (1, False, 0)


def test_auto_says_what_is_out_of_stock(api):
    done = tuiwatch("pod", "run", "--gpu", "auto", "--gpus", "99", "--", "true")
    assert "No NVIDIA GPU type has 99 GPUs in stock" in done.stderr


@pytest.mark.parametrize(
    ("flags", "variables", "told"),
    [
        (["--gpu", "NVIDIA A4O"], {}, "Did you mean 'NVIDIA A40'"),
        (["--fetch", "../x"], {}, "inside the working folder"),
        (["--fetch", "dangling/x"], {}, "dangling is a link to something that does not exist"),
        (["--fetch", "file/*.pt"], {}, "file is not a folder"),
        (["--min-cuda", "12,4"], {}, "not a version such as 12.4"),
        (["--env", "RUNPOD_API_KEY"], {}, "may not go to a pod"),
        (["--volume", "other"], {}, "no network volume"),
        ([], {"RUNPOD_API_KEY": ""}, "RUNPOD_API_KEY is not set"),
        ([], {"RUNPOD_API_URL": "http://example.invalid/v2"}, "must be https"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_made(api, monkeypatch, flags, variables, told):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    Path("dangling").symlink_to("nowhere")
    Path("file").touch()
    done = pod_run(*flags)
    assert (done.returncode, told in done.stderr, api.count("POST")) == (2, True, 0), done.stderr


@pytest.mark.parametrize(
    ("limit", "reason"), [("--max-hours=0.003", "time"), ("--max-cost=0.0012", "cost")]
)
def test_the_client_ends_the_pod_at_a_limit_even_if_the_watchdog_cannot(api, limit, reason):
    api.rules.append(
        lambda method, path, by: by != "client" and method != "GET" and problem(403, "no")
    )
    done = pod_run(limit, job="sleep 600")
    assert f"pod: deleting pod1 ({reason} limit reached)" in done.stderr
    assert (done.returncode, api.deleted) == (143, {"pod1": "client"})


def test_the_watchdog_ends_the_pod_with_the_client_dead_and_falls_back_to_terminate(api):
    api.rules.append(
        lambda method, path, by: (method, by) == ("DELETE", "watchdog") and problem(403, "no")
    )
    run = start_pod("--max-hours", "0.002")
    wait_for(lambda: journal(run).latest(PodStatus) and journal(run).latest(PodStatus).pod)
    kill(supervisor_of(run))
    wait_for(lambda: api.deleted == {"pod1": "watchdog"})
    assert ("POST", "/pods/pod1/action", "watchdog", {"action": "terminate"}) in api.requests


def test_uncollected_results_wait_and_open_carries_on_from_the_record(api, gate, monkeypatch):
    run = running_pod("--fetch", "model", job=f"{held_until_open(gate)}; echo weights >model")
    kill(supervisor_of(run))
    gate.open()
    wait_for(lambda: list(api.pods["pod1"].folder.rglob("model")))
    with monkeypatch.context() as patch:
        patch.delenv("RUNPOD_API_KEY")
        done = tuiwatch("status", run)
        assert (
            "Pod pod1 of sh has no supervisor, and may still be billing at $0.40/h" in done.stderr
        )
        assert f"on the pod. To fetch them first: tuiwatch open {run}" in done.stderr
        assert "needs the RUNPOD_API_KEY that made it" in done.stdout
    assert "pod: pod1 deleted" in tuiwatch("open", run, "--log").stderr
    assert (Path("model").read_text(), api.pods) == ("weights\n", {})


def test_the_stored_files_of_version_0_1_0_are_enough_to_finish_a_run(api, gate, home):
    run = running_pod("--fetch", "model", job=f"{held_until_open(gate)}; echo weights >model")
    kill(supervisor_of(run))
    folder, record_file = RunFolder.of(run).path, home / "pods" / f"{run}.json"
    orders, record = (json.loads(path.read_text()) for path in (folder / "work.json", record_file))
    del orders["work"]["plan"]["min_cuda"], orders["work"]["plan"]["offers"][0]["vendor"]
    del record["owner"], record["is_launching"], record["has_begun"]
    (folder / "work.json").write_text(json.dumps(orders))
    record_file.write_text(json.dumps(record))
    (folder / "receipt.json").unlink()
    gate.open()
    assert "pod: deleting pod1 (results retrieved)" in tuiwatch("open", run, "--log").stderr
    assert (Path("model").read_text(), api.pods) == ("weights\n", {})


def test_on_a_volume_the_pod_goes_as_soon_as_the_job_ends(api, gate):
    run = running_pod("--volume", "vol1", job=held_until_open(gate))
    assert api.pods["pod1"].body["dataCenterIds"] == ["EU-RO-1"]
    kill(supervisor_of(run))
    gate.open()
    wait_for(lambda: api.deleted == {"pod1": "watchdog"})


def test_a_kept_pod_is_told_of_until_it_is_removed(api):
    done = pod_run("--keep-pod", "--name", "mine")
    assert "kept with no time limit once the job starts (--keep-pod)" in done.stderr
    assert (done.returncode, "pod: pod1 kept (--keep-pod)" in done.stderr) == (0, True)
    assert "Pod pod1 of mine is kept, and billing at $0.40/h" in tuiwatch("doctor").stderr
    assert "pod1 deleted" in tuiwatch("pod", "rm", "mine").stderr
    assert (api.pods, tuiwatch("pod", "list").stdout) == ({}, "tuiwatch has no pods.\n")


def test_a_failed_setup_keeps_no_pod(api):
    done = pod_run("--keep-pod", "--setup", "echo no such package; exit 4")
    assert (done.returncode, "(its bootstrap failed)" in done.stderr, api.pods) == (4, True, {})


def test_results_are_copied_at_intervals_and_a_cut_link_fails_nothing(api, pace, gate):
    pace(fetch_s=0.2)
    job = f"echo 1 >early; touch -d '1 hour ago' early; {held_until_open(gate)}; echo 2 >late"
    run = running_pod("--fetch", "early", "--fetch", "l*", job=job)
    wait_for(Path("early").exists)
    wire = api.pods["pod1"].wire
    wire.is_down = True
    wire.cut()
    api.rules.append(lambda *_: wire.is_down and "drop")
    wait_for(lambda: journal(run).cut_off)
    gate.open()
    wire.is_down = False
    assert (finished(run).exit_code, Path("late").read_text(), api.pods) == (0, "2\n", {})


def test_results_are_never_written_outside_the_folder(api, tmp_path, home):
    (tmp_path / "outside").mkdir()
    Path(".gitignore").write_text("out\n")
    Path("out").mkdir()
    Path("out/link").symlink_to(tmp_path / "outside")
    done = pod_run(
        "--fetch", "out", job="mkdir -p out/link; echo x >out/link/file; echo y >out/good"
    )
    assert "not in place: out/link/file (it leads outside the folder" in done.stderr
    assert [path.read_text() for path in home.glob("runs/*/results/out/link/file")] == ["x\n"]
    assert (os.listdir(tmp_path / "outside"), Path("out/good").read_text()) == ([], "y\n")


@pytest.mark.parametrize(
    "step", ["creating", "created", "ready", "running", "retrieving", "deleting"]
)
def test_whenever_the_client_is_killed_the_pod_is_reported_and_then_deleted(api, step, home):
    def kill_client():
        if not killed:
            killed.append(run := next(home.glob("runs/*")).name)
            kill(supervisor_of(run))

    killed = []
    if step == "creating":
        api.after_create = lambda pod: kill_client()
    elif step == "deleting":
        api.rules.append(
            lambda method, *_: method == "DELETE" and not killed and (kill_client() or "drop")
        )
    # Its output stays open, which holds the client in its last phase for a moment.
    run = start_pod("--fetch=model", "--linger=0.5", job="sleep 1; echo weights >model; sleep 5 &")
    reached = {
        "created": lambda state: state.latest(PodStatus) and state.latest(PodStatus).pod,
        "ready": lambda state: state.latest(PodStatus) and state.latest(PodStatus).state == "ready",
        "running": lambda state: state.status == "running",
        "retrieving": lambda state: (
            (RunFolder.of(run).path / "job.json").exists()
            and "exit_code" in (RunFolder.of(run).path / "job.json").read_text()
        ),
    }
    if step in reached:
        wait_for(lambda: reached[step](journal(run)))
        kill_client()
    wait_for(lambda: killed and not RunFolder.of(run).is_live())
    done = tuiwatch("open", run, "--log")
    assert "may still be billing at $0.40/h" in done.stderr
    finished(run)
    assert (api.pods, api.count("POST"), Path("model").read_text()) == ({}, 1, "weights\n")
