"""The recorded `squeue` output of three versions, and what else their commands may print."""

import re
from pathlib import Path

import pytest

from tuiwatch.slurm.job import Job, node_names, task_count
from tuiwatch.slurm.listing import FIELD_END, ROW_END, parse_sacct, parse_squeue
from tuiwatch.slurm.statuses import job_status, slurm_status

RECORDED = (Path(__file__).parents[1] / "sim/slurm/squeue-samples.txt").read_text()
FIELDS = re.findall(r"([\w-]+):\|", RECORDED)
VERSIONS = dict(zip(*[iter(re.split(r"# slurm-wlm (\S+)\n", RECORDED)[1:])] * 2, strict=True))
HERE = "/home/ada/my proj"


@pytest.fixture(params=VERSIONS)
def jobs(request):
    """By name. The recording is divided by `|`, which one name holds too."""
    text = VERSIONS[request.param].replace("|\n", FIELD_END + ROW_END + "\n")
    text = text.replace("|", FIELD_END).replace(f"sft{FIELD_END}", "sft|")
    by_name = {}
    for job in parse_squeue(text, 1798195215, FIELDS):
        by_name.setdefault(job.name, []).append(job)
    assert sum(map(len, by_name.values())) == 15
    return by_name


def test_names_gpus_nodes_and_times_are_the_same_in_every_version(jobs):
    [sft], [big], [odd] = jobs["sft|a b"], jobs["big"], jobs["new\nline"]
    assert (sft.gpus, node_names(sft.nodes), sft.limit_s) == (2, ["node1", "node2"], 26 * 3600)
    assert [job.gpus for job in jobs["wrap"]] == [9, 2]
    assert (big.gpus, big.reason, odd.limit_s, odd.gpus) == (8, "Resources", None, None)
    assert slurm_status("run", big).expected_start == pytest.approx(1798288806, abs=1)
    assert slurm_status("run", sft).time_left_s == pytest.approx(26 * 3600 - 8, abs=1)
    assert [job_status("run", job).status for job in (sft, big)] == ["running", "queued"]
    refused = job_status("run", jobs["wrap"][0])
    assert (refused.exit_code, refused.crashed, refused.detail) == (
        None,
        True,
        "Slurm says BadConstraints",
    )


def test_output_files_are_found_in_every_version(jobs):
    [sft], [plain], (waiting, first, _) = jobs["sft|a b"], jobs["nonarr"], jobs["arr"]
    assert sft.output_paths("ada") == [
        f"{HERE}/logs/sft|a b-{sft.key}.{end}" for end in ("out", "err")
    ]
    assert (running := jobs["wrap"][1]).output_paths("ada") == [f"{HERE}/slurm-{running.key}.out"]
    assert plain.output_paths("ada") == [
        f"{HERE}/logs/na_{plain.key}_4294967294_{int(plain.key):05}.out"
    ]
    assert (waiting.is_range, task_count(waiting.task)) == (True, 4)
    assert first.output_paths("ada") == [f"{HERE}/slurm-{first.array}_0.out"]
    task = jobs["arr2"][0]
    [path] = task.output_paths("ada")
    assert path.startswith(
        f"{HERE}/logs/{task.array}_007_{task.number}_node1_ada_%_{task.number}_batch_"
    )


@pytest.mark.parametrize(
    ("state", "code", "ending"),
    [
        ("FAILED", "768", ("exited", 3, None)),
        ("FAILED", "3:0", ("exited", 3, None)),
        ("FAILED", "9", ("exited", 137, "SIGKILL")),
        ("FAILED", "0:9", ("exited", 137, "SIGKILL")),
        ("FAILED", "4021", ("exited", None, None)),
        ("FAILED", "0:125", ("exited", None, None)),
        ("TIMEOUT", "0:0", ("exited", None, None)),
        ("OUT_OF_MEMORY", "0:125", ("exited", None, None)),
        ("CANCELLED by 1000", "15", ("cancelled", None, None)),
        ("COMPLETED", "0:0", ("exited", 0, None)),
        ("SOMETHING_NEW", "0:0", ("running", None, None)),
    ],
)
def test_an_exit_code_is_given_only_if_it_is_the_jobs_own(state, code, ending):
    [job] = parse_sacct(f"4_1|7|{state}|{code}|100|160|gpu[01-02]\n", 200)
    status = job_status("run", job)
    assert (status.status, status.exit_code, status.signal) == ending
    assert (job.array, job.task, job.batch_host) == ("4", "1", "gpu01")


@pytest.mark.parametrize(
    ("request_", "gpus"),
    [
        ("gres:gpu", 1),
        ("gres/gpu:h100:4", 4),
        ("gres/gpu=2", 2),
        ("gpu:2080ti:2", 2),
        ("gres/shard:4", None),
    ],
)
def test_ways_to_ask_for_gpus(request_, gpus):
    row = FIELD_END.join(["1", "1", "PENDING", request_, ROW_END])
    assert parse_squeue(row, 0, ["JobID", "JobArrayID", "State", "tres-per-job"])[0].gpus == gpus


def test_a_listing_that_is_cut_short_is_no_listing():
    with pytest.raises(ValueError, match="zip"):
        parse_squeue(f"1{FIELD_END}1{FIELD_END}", 0)


def test_short_forms_of_nodes_tasks_and_paths():
    assert node_names("gpu[08-10,12],r[1-2]n[3],x") == [
        *["gpu08", "gpu09", "gpu10", "gpu12", "r1n3", "r2n3", "x"]
    ]
    assert task_count("0-9:3,20%2") == 5
    job = Job(
        key="1", number="1", state="RUNNING", listed_at=0, folder="/w", output_patterns=("a\\%j",)
    )
    assert job.output_paths("ada") == ["/w/a%j"]
