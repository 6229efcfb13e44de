"""What arrives at a `--fetch` path, what is said of it, and what becomes of the files here."""

import os
from pathlib import Path

from tests.pods.helpers import held_until_open, pod_run, running_pod
from tests.support import finished, kill, supervisor_of, tuiwatch, wait_for


def contents(folder):
    return {path.name: path.read_text().strip() for path in Path(folder).iterdir()}


def test_a_file_that_changed_here_is_kept_whichever_supervisor_fetches(api, pace, gate):
    pace(fetch_s=0.2)
    Path("o").mkdir()
    Path(".gitignore").write_text("ignored\n")
    for name in "edited", "untouched", "ignored":
        Path("o", name).write_text("old")
    job = f"""
        echo first >o/early; touch -d '1 hour ago' o/early; {held_until_open(gate)}
        for name in early edited untouched ignored appeared; do echo pod >o/$name; done
    """
    run = running_pod("--fetch", "o", job=job)
    wait_for(Path("o/early").exists)
    kill(supervisor_of(run))
    for name in "edited", "appeared":
        Path("o", name).write_text("mine")
    gate.open()
    said = tuiwatch("open", run, "--log").stderr
    assert contents("o") == {
        **dict.fromkeys(["early", "edited", "untouched", "ignored", "appeared"], "pod"),
        **dict.fromkeys(["edited.local-1", "appeared.local-1"], "mine"),
    }
    assert "o/edited is now edited.local-1" in said
    assert "Fetched 5 files, 20 bytes." in said


def test_two_runs_from_one_folder_keep_both_results(api, gate):
    job = f"{held_until_open(gate)}; mkdir o; echo first >o/m.pt"
    run = running_pod("--fetch", "o", job=job)
    assert pod_run("--fetch", "o", job="mkdir o; echo second >o/m.pt").returncode == 0
    gate.open()
    finished(run)
    assert contents("o") == {"m.pt": "first", "m.pt.local-1": "second"}


def test_a_path_that_the_job_did_not_write_fails_the_command(api):
    done = pod_run("--fetch", "ouputs", job="mkdir outputs; touch outputs/m.pt")
    assert (done.returncode, "results retrieved" in done.stderr, api.pods) == (1, False, {})
    assert "The pod has nothing at --fetch ouputs." in done.stderr


def test_an_uploaded_copy_does_not_pass_for_a_result(api):
    Path("out").mkdir()
    Path("out/m.pt").write_text("old")
    done = pod_run("--fetch", "out")
    assert (done.returncode, "Fetched" in done.stderr) == (1, False)
    assert "nothing new at --fetch out" in done.stderr


def test_the_job_can_write_where_this_machine_has_links(api, tmp_path):
    (scratch := tmp_path / "s").mkdir()
    (scratch / "b").write_text("old")
    Path("out").mkdir()
    for name, target in ("runs", "../s"), ("best.pt", "../s/b"), ("out/data", "../../s"):
        Path(name).symlink_to(target)
    job = "set -e; echo 1 >runs/log; echo new >best.pt; echo 2 >out/m"
    done = pod_run("--fetch", "run*", "--fetch", "best.pt", "--fetch", "out", job=job)
    assert done.returncode == 0, done.stderr
    assert (contents(scratch), Path("best.pt").read_text()) == ({"b": "old", "log": "1"}, "new\n")
    for told in "folders on the pod: runs.", "replaces: best.pt.", "broken on the pod: out/data.":
        assert told in done.stderr


def test_wildcards_match_hidden_names_and_keep_links_to_folders(api):
    wanted = ["hf/.metadata", "deep/.h/v.pt", "deep/.w.pt", "ck/.meta", "ck/s1/m"]
    unwanted = ["deep/.git/x.pt", "deep/.venv/x.pt", "deep/.venv/pyvenv.cfg"]
    job = f"""
        for name in {" ".join(wanted + unwanted)}; do mkdir -p $(dirname $name); touch $name; done
        ln -s s1 ck/latest; ln -s .. deep/up
    """
    done = pod_run("--fetch", "hf/*", "--fetch", "deep/**/*.pt", "--fetch", "ck/**", job=job)
    assert (done.returncode, "Not fetched" in done.stderr) == (0, False), done.stderr
    assert list(filter(os.path.exists, wanted + unwanted)) == wanted
    assert (os.readlink("ck/latest"), "Fetched 5 files" in done.stderr) == ("s1", True)
