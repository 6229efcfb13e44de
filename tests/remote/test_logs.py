"""Reading a host's logs and runs once: what is found, what is copied, and what is cut short."""

import json
import os
import shutil
import subprocess

import pytest

from tests.readers.format_writers import wandb_bytes, wandb_row
from tests.support import PATIENCE_S, TUIWATCH, detach, tuiwatch, wait_for

LINES = "step 1 loss 2\nstep 2 loss 1\n"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def state_of(step):
    return json.dumps({"global_step": step, "log_history": [{"step": step, "loss": 1}]})


def rows(done):
    return sorted(line.removeprefix("box/") for line in done.stdout.splitlines()[1:])


def test_a_remote_folder_gives_the_logs_that_it_gives_here(box):
    (box.bin / "python3").unlink()
    deep = "/".join("abcdefgh")
    logs = ["a.out", "slurm-1.ERR", "output.txt", ".hidden.log", "it's $x.log", f"{deep}/ok.log"]
    others = ["notes.txt", ".git/x.log", "env/y/x.log", "checkpoint-9/x.log", f"{deep}/i/deep.log"]
    write(
        root := box.home / "proj",
        dict.fromkeys([*logs, *others, "run3/train.log", "line\nbreak/x.log"], LINES)
        | {
            "m.ndjson": '{"step": 1, "loss": 2}\n',
            "late.log": "Loading the model.\n" * 20_000 + LINES,
            "late.jsonl": (json.dumps({"note": "x" * 4000}) + "\n") * 100 + '{"step":1,"loss":2}\n',
            "env/pyvenv.cfg": "",
            "checkpoint-9/trainer_state.json": state_of(9),
            "checkpoint-10/trainer_state.json": state_of(10),
        },
    )
    (root / "latest").symlink_to("run3")
    (root / "loop").symlink_to(".")
    here, there = tuiwatch("export", root), tuiwatch("export", *box.flags, "box:proj")
    assert (there.returncode, there.stderr, rows(there)) == (0, "", rows(here))
    assert len({row.partition(",")[0] for row in rows(there)}) == len(logs) + 6
    assert "box/proj,loss,10,,1.0" in there.stdout.splitlines()


def test_data_sets_stay_on_the_host_and_are_told_of(box):
    write(
        box.home / "proj",
        {
            "m.csv": "step,loss\n1,2\n",
            "short.jsonl": '{"text": "hello there"}\n' * 400_000,
            "long.jsonl": (json.dumps({"text": "x" * 20_000}) + "\n") * 500,
            "table.csv": "age,city\n" + "31,Paris\n" * 1_000_000,
            "weights.out": "\x01\x02" * 5_000_000,
        },
    )
    done = tuiwatch("export", *box.flags, "box:proj")
    assert (done.returncode, rows(done)) == (0, ["m.csv,loss,1,,2.0"])
    assert all(name in done.stderr for name in ("short.jsonl", "long.jsonl", "table", "weights"))
    assert box.wire.carried_bytes < 1_000_000


def test_a_file_that_cannot_be_read_to_its_end_fails_the_export(box):
    write(box.home / "proj", {"good.log": LINES, "bad.log": LINES})
    tail = shutil.which("tail")
    box.program(box.bin / "tail", f'case "$*" in *bad.log) exit 1;; esac; exec {tail} "$@"')
    done = tuiwatch("export", *box.flags, "box:proj")
    assert (done.returncode, len(rows(done))) == (1, 2)
    assert ("bad.log could not be read" in done.stderr, "cut short" in done.stderr) == (True, True)
    done = tuiwatch("export", *box.flags, "box:proj/bad.log")
    assert (done.returncode, "cut short" in done.stderr) == (1, True)


@pytest.mark.parametrize("words", ["export box/long", "output box/long", "export box:long.log"])
def test_a_link_that_breaks_on_the_way_is_told(box, script, words):
    box.install()
    job = script("""
        import random
        for step in range(5000):
            print(f"step {step} loss {random.random()}", file=open("long.log", "a"))
        print(open("long.log").read())
    """)
    run = detach("run", "--name", "long", "--", *job, cwd=box.home, **box.there)
    assert tuiwatch("open", run, "--log", **box.there).returncode == 0
    box.wire.cut_after_bytes = 30_000
    done = tuiwatch(*words.split(), *box.flags)
    assert (done.returncode, "cut short" in done.stderr) == (1, True), done.stderr


def test_the_copies_of_a_killed_viewer_go_and_those_of_a_live_one_stay(box, home):
    write(box.home, {"a.log": LINES})

    def copies():
        return list((home / "copies").rglob("a.log"))

    command = [*TUIWATCH, "open", "--log", *box.flags, "box:a.log"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as viewer:
        [copy] = wait_for(copies)
        write(home / "copies/unlocked", {"a.log": LINES})
        os.utime(home / "copies/unlocked", (0, 0))
        tuiwatch("export", *box.flags, "box:a.log")
        left = copies()
        viewer.kill()
    tuiwatch("export", box.home / "a.log")
    assert (left, copies()) == ([copy], [])


def test_following_a_hosts_finished_log_ends_as_it_does_here(box):
    path = box.home / "run-1.wandb"
    path.write_bytes(wandb_bytes([wandb_row(1, loss=2), {"exit": {"code": 0}}]))
    for target in path, "box:run-1.wandb":
        done = tuiwatch("open", "--log", target, "--ssh-config", box.config, timeout=PATIENCE_S)
        assert (done.returncode, "exited with code 0" in done.stderr) == (0, True), done.stderr


def test_the_ids_and_labels_of_a_hosts_logs_are_accepted_back(box):
    write(box.home / "proj", {"a/m.csv": "step,loss\n1,1\n", "b/m.csv": "step,loss\n1,2\n"})

    def compared(*targets):
        done = tuiwatch("compare", *box.flags, "--format", "json", *targets)
        return json.loads(done.stdout)["runs"]

    a, b = compared("box:proj/a/m.csv", "box:proj/b/m.csv")
    assert (a["label"], b["label"]) == ("box:proj/a/m.csv", "box:proj/b/m.csv")
    _, b = compared("box:proj")
    for reference in b["id"], b["label"]:
        assert [run["metrics"]["loss"]["last"] for run in compared(reference)] == [2]
