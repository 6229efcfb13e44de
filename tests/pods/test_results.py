"""A pod goes only once its results are here, and `pod run` succeeds only then."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.pods.helpers import POD_RUN, held_until_open, pod_run, running_pod
from tests.support import TUIWATCH, finished, journal, kill, supervisor_of, tuiwatch, wait_for
from tuiwatch.core.runs import RunFolder


class Foreground:
    """A `pod run` that is under way."""

    def __init__(self, folder, *flags, job):
        self._out, self._err = folder / "stdout", folder / "stderr"
        command = [*TUIWATCH, *POD_RUN, *flags, "--", "sh", "-c", f"echo began; {job}"]
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )
        wait_for(lambda: "began" in self._out.read_text())

    def said(self):
        return self._err.read_text()

    def says(self, text):
        wait_for(lambda: text in self.said())

    def exit_code(self):
        return self.process.wait(60)


@pytest.fixture
def small_disk():
    """Mounts a small file system on a folder."""
    mounted = []

    def mount(folder, size):
        folder.mkdir(parents=True, exist_ok=True)
        command = ["mount", "-t", "tmpfs", "-o", f"size={size}", "small", folder]
        if subprocess.run(command, capture_output=True).returncode:
            pytest.skip("needs to mount a small file system")
        mounted.append(folder)

    yield mount
    for folder in mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_links_and_odd_names_arrive_and_what_has_no_place_is_set_aside(api, tmp_path, home):
    (scratch := tmp_path / "scratch").mkdir()
    Path("out").symlink_to(scratch)
    (scratch / "clash").mkdir()
    names = ["模" * 84 + end for end in "ab"] + [os.fsdecode(b"caf\xe9")]
    Path("names").write_bytes(os.fsencode("\n".join([*names, "clash", ""])))
    job = """
        test ! -L out && while read -r name; do echo "$name" >"out/$name"; done <names
        mkdir -p out/step-2 ../far deep/er; echo 2 >out/step-2/w; echo 3 >../far/w
        ln -s step-2 out/latest; ln -s ../../far out/far; ln -s .. out/up; echo 4 >deep/er/x.pt
    """
    done = pod_run("--fetch", "out", "--fetch", "**/*.pt", job=job)
    assert (done.returncode, api.pods) == (0, {}), done.stderr
    assert [os.fsdecode((scratch / name).read_bytes()).strip() for name in names] == names
    copies = "out/latest/w", "out/far/w", "deep/er/x.pt"
    assert [Path(name).read_text() for name in copies] == ["2\n", "3\n", "4\n"]
    [aside] = home.glob("runs/*/results")
    assert (aside / "out/clash").read_text() == "clash\n"
    assert f"Saved 1 file in {aside}, and not in place: out/clash (a folder has" in done.stderr
    assert "Not fetched, as no plain file: out/up." in done.stderr


def test_leftovers_get_time_to_finish_and_then_term(api):
    Path("server.py").write_text(
        "import signal, sys, time\n"
        "signal.signal(signal.SIGTERM, lambda *_: sys.exit(open('out/term', 'w').close()))\n"
        "time.sleep(600)\n"
    )
    copy = "env -i sh -c 'sleep 2; echo weights >out/model' >/dev/null 2>&1 &"
    job = f"mkdir out; {copy} setsid python3 server.py >/dev/null 2>&1 &"
    done = pod_run("--fetch", "out", "--linger", "4s", job=job)
    assert (done.returncode, sorted(os.listdir("out")), api.pods) == (1, ["model", "term"], {})
    assert "Stopping what the job left running, after 4s: python3." in done.stderr


def test_on_a_volume_the_watchdog_waits_for_leftovers(api, gate):
    job = f"{held_until_open(gate)}; (sleep 1; touch model) >/dev/null 2>&1 &"
    run = running_pod("--volume", "vol1", "--linger", "1m", job=job)
    folder = api.pods["pod1"].folder
    kill(supervisor_of(run))
    gate.open()
    assert wait_for(lambda: api.deleted) == {"pod1": "watchdog"}
    assert len(list(folder.rglob("model"))) == 1


def test_a_checkpoint_that_is_saved_on_term_is_fetched(api):
    job = "trap '(sleep 2; echo saved >model) >/dev/null 2>&1 & exit' TERM; echo began; sleep 600"
    run = running_pod("--fetch", "model", job=f"{job} & wait")
    wait_for(lambda: b"began" in RunFolder.of(run).output.read_bytes())
    assert tuiwatch("stop", "--grace", "30s", run).returncode == 0
    assert (Path("model").read_text(), journal(run).status) == ("saved\n", "cancelled")
    assert api.pods == {}


def test_the_command_waits_however_many_supervisors_die(api, gate, tmp_path, home):
    job = f"({held_until_open(gate)}; echo weights >model) >/dev/null 2>&1 &"
    command = Foreground(tmp_path, "--fetch", "model", "--linger", "1m", job=job)
    command.says("job exited with code 0")
    [run] = os.listdir(home / "runs")
    for _ in range(2):
        kill(supervisor_of(run))
    gate.open()
    assert (command.exit_code(), Path("model").read_text(), api.pods) == (0, "weights\n", {})


def test_a_job_that_succeeds_does_not_hide_that_its_results_were_lost(api, tmp_path):
    job = "touch model; sleep 600 >/dev/null 2>&1 &"
    command = Foreground(tmp_path, "--fetch", "model", "--linger", "1m", job=job)
    command.says("job exited with code 0")
    api.remove("pod1", "console")
    assert command.exit_code() == 1
    assert command.said().count("The final results were not fetched (it is gone)") == 1
    assert "No earlier copies were made." in command.said()


def test_earlier_copies_are_mentioned_when_there_are_some(api, pace):
    pace(fetch_s=0.2)
    run = running_pod("--fetch", "model", job="touch -d '1 hour ago' model; sleep 600")
    wait_for(Path("model").exists)
    api.remove("pod1", "console")
    assert "Only earlier copies are here." in finished(run).notices["fetch"].message


def test_leaving_before_the_fetch_says_that_it_carries_on(api, gate, tmp_path, home):
    job = f"({held_until_open(gate)}; echo weights >model) >/dev/null 2>&1 &"
    command = Foreground(tmp_path, "--fetch", "model", "--linger", "1m", job=job)
    command.says("Waiting up to")
    [run] = os.listdir(home / "runs")
    command.process.send_signal(signal.SIGTERM)
    assert command.exit_code() == 1
    for told in "`pod rm` discards the results", "The fetch carries on", f"tuiwatch open {run}":
        assert told in command.said()
    gate.open()
    wait_for(lambda: Path("model").exists() and not api.pods)


def test_results_are_fetched_after_the_whole_home_is_deleted(api, gate, tmp_path, home):
    job = f"{held_until_open(gate)}; echo weights >model"
    command = Foreground(tmp_path, "--fetch", "model", job=job)
    shutil.rmtree(home)
    command.says("its pod is still supervised")
    assert "running, tended" in tuiwatch("pod", "list").stdout
    gate.open()
    assert command.exit_code() == 0, command.said()
    assert (Path("model").read_text(), api.pods) == ("weights\n", {})
    assert os.listdir(home / "pods") in ([], ["owner"])


def test_a_pod_whose_record_went_with_the_home_is_still_counted(api, home):
    kill(supervisor_of(running_pod()))
    shutil.rmtree(home)
    assert "has 1 pod that tuiwatch made from another home" in tuiwatch("pod", "list").stderr


def test_a_pod_with_no_run_folder_and_no_supervisor_is_told_of(api, tmp_path, home):
    command = Foreground(tmp_path, job="sleep 600")
    [run] = os.listdir(home / "runs")
    shutil.rmtree(RunFolder.of(run).path)
    kill(supervisor_of(run))
    assert command.exit_code() == 1
    assert f"may still be billing. To delete it: tuiwatch pod rm {run}" in command.said()


def test_the_pod_waits_for_room_here(api, gate, tmp_path, home, small_disk):
    small_disk(home, "2m")
    Path("out").symlink_to(home)
    job = f"{held_until_open(gate)}; head -c 500000 /dev/zero >out/model; seq 9000"
    command = Foreground(tmp_path, "--fetch", "out", job=job)
    subprocess.run(["fallocate", "-l", str(shutil.disk_usage(home).free), home / "filler"])
    gate.open()
    command.says("Cannot save the results: out/model (No space left on device). The pod waits")
    [run] = os.listdir(home / "runs")
    kill(supervisor_of(run))
    supervisor_of(run)
    command.says("The pod is kept, and bills")
    assert list(api.pods) == ["pod1"]
    (home / "filler").unlink()
    assert (command.exit_code(), Path("out/model").stat().st_size, api.pods) == (0, 500_000, {})


def test_what_a_full_pod_has_is_fetched(api, small_disk):
    api.boots = False
    api.after_create = lambda pod: small_disk(pod.folder / "workspace", "1m") or pod.boot()
    done = pod_run("--fetch", "model", job="echo weights >model; cat /dev/zero >filler")
    assert (done.returncode, Path("model").read_text(), api.pods) == (1, "weights\n", {})
    assert "The pod's disk is full" in done.stderr


def test_a_restart_that_wipes_the_pod_ends_the_run(api):
    run = running_pod("--fetch", "model")
    api.pods["pod1"].restart()
    state = finished(run)
    assert (state.status, api.pods) == ("lost", {})
    assert "The final results were not fetched" in state.notices["fetch"].message
