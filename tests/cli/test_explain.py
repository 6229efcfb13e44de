"""`explain`, and reading a stored run's output again."""

import json
import re
import shlex

import pytest

from tests.readers.answers import CORPUS, cases
from tests.support import detach, finished, status, tuiwatch, wait_for
from tests.terminal import Terminal
from tuiwatch.core.runs import RunFolder
from tuiwatch.readers.files import TextOptions
from tuiwatch.readers.files.explaining import explain_file

JOB = """
    import sys
    start = int(sys.argv[-1])
    for step in range(start, start + 3):
        print(f"step {step} loss 0.{step}")
        print(f"Saving with quality {step}.5")
"""
QUALITY = r"quality (?P<quality>\S+)"


def exported(*arguments):
    rows = map(json.loads, tuiwatch("export", "--format", "jsonl", *arguments).stdout.splitlines())
    return sorted((row["name"], row["step"], row["value"]) for row in rows)


def files_of(run):
    return {path: path.read_bytes() for path in RunFolder.of(run).path.rglob("*") if path.is_file()}


def test_each_kind_of_line_is_explained_and_its_pattern_reads_it(script):
    finished(detach("run", "--name", "job", "--", *script(JOB), 1))
    used, unused = tuiwatch("explain", "job").stdout.split("Not used: 3 lines")
    assert re.search(r"step 1 loss 0.1\n +1 +the step\n +0.1 +the curve loss", used)
    assert "It looks like a message." in unused
    flag = shlex.split(unused.splitlines()[-1])
    assert exported("job", *flag)[3:] == [("quality", step, step + 0.5) for step in (1, 2, 3)]


def test_a_runs_own_patterns_are_explained(script):
    finished(detach("run", "--name", "job", "--pattern", QUALITY, "--", *script(JOB), 1))
    assert "the curve quality" in tuiwatch("explain", "job").stdout


def test_reading_again_covers_every_attempt_and_leaves_the_run_as_it_is(script):
    run = detach("run", "--name", "job", "--", *script(JOB), 1)
    finished(run)
    tuiwatch("rerun", "job", "--continue", "--log", "--", "4")
    wait_for(lambda: not RunFolder.of(run).is_live())
    stored, files = exported("job"), files_of(run)
    quality = [("quality", step, step + 0.5) for step in range(1, 7)]
    assert exported("job", "--pattern", QUALITY) == stored + quality
    assert exported("job", "--no-parse") == []
    assert (files_of(run), exported("job")) == (files, stored)
    assert status("job", "--pattern", QUALITY)["runs"][0]["attempts"] == 2


def test_a_live_run_is_followed_with_the_new_pattern(script, gate):
    job = script(f"""
        print("Saving with quality 1.5")
        {gate.wait}
        print("Saving with quality 2.5")
    """)
    with Terminal("open", detach("run", "--", *job), "--pattern", QUALITY) as terminal:
        terminal.shows("quality 1.5000")
        gate.open()
        terminal.shows("quality 2.5000", "done")


def test_a_tables_columns_are_explained():
    printed = tuiwatch("explain", CORPUS / "json-counter-names/trainer_log.jsonl").stdout
    assert re.search(r"current_steps +the step\n +total_steps +the number of steps", printed)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("nothing", "nothing"),
        (CORPUS, "is a folder"),
        (next((CORPUS / "tensorboard-scalars/tb").iterdir()), "nothing is inferred"),
    ],
)
def test_what_cannot_be_explained_is_refused(target, cause):
    done = tuiwatch("explain", target)
    assert (done.returncode > 0, cause in done.stderr, done.stdout) == (True, True, "")


def test_escapes_in_a_line_do_not_reach_the_terminal(tmp_path):
    (tmp_path / "a.log").write_text("step 1 loss 0.5 \x07\x9b31m\n")
    assert not {"\x07", "\x9b"} & set(tuiwatch("explain", tmp_path / "a.log").stdout)


@pytest.mark.parametrize(("path", "answer"), list(cases(text=True)))
def test_every_series_of_the_corpus_is_explained(path, answer):
    kinds = explain_file(path, TextOptions())
    meanings = "\n".join(meaning for kind in kinds for _, meaning in kind.meanings)
    assert [name for name in answer["series"] if name not in meanings] == []


def test_a_pattern_that_matches_nothing_is_pointed_out():
    done = tuiwatch("explain", CORPUS / "print-step/pipe.log", "--pattern", QUALITY)
    assert done.stdout.startswith("No line matches --pattern")


def test_plain_lines_do_not_repeat_the_points_that_were_read_anew(script):
    job = script("""
        for epoch in range(4):
            for data in 0, 1: print(f"epoch {epoch} data {data} acc 0.{epoch}{data}1")
    """)
    printed = tuiwatch("run", "--log", "--no-output", "--interval", "0s", "--", *job).stderr
    assert (printed.count("0.0110"), printed.count("0.3110")) == (1, 1)


@pytest.mark.parametrize("path", ["lightning-default/pty.log", "lightning-tqdm/pty.log"])
def test_a_pattern_has_no_group_for_an_id_or_a_setting(path):
    patterns = [re.compile(kind.pattern) for kind in explain_file(CORPUS / path, TextOptions())]
    groups = {name for pattern in patterns for name in pattern.groupindex}
    assert "train_loss" in groups
    assert not {name for name in groups if re.search("v_num|DataLoader|value", name)}


def test_a_pattern_reads_its_own_lines_whatever_stands_between_their_values(tmp_path):
    lines = [
        "Epoch 1:  50%|██  | 1/2 [00:00<?, ?it/s, v_num=3, loss=0.9]",
        "Epoch 1: 100%|████| 2/2 [00:04<00:00, 2.1s/it, v_num=3, loss=0.8]",
        "Train Loss: 0.75",
        "Val Loss: 0.85",
    ]
    (tmp_path / "a.log").write_text("\n".join(lines) + "\n")
    kinds = [kind for kind in explain_file(tmp_path / "a.log", TextOptions()) if kind.pattern]
    found = {
        tuple(match.groupdict().items())
        for kind in kinds
        for line in lines
        if (match := re.search(kind.pattern, line))
    }
    assert found == {
        (("epoch", "1"), ("step", "1"), ("loss", "0.9")),
        (("epoch", "1"), ("step", "2"), ("loss", "0.8")),
        (("Train_Loss", "0.75"),),
        (("Val_Loss", "0.85"),),
    }
