"""The manual's links lead somewhere, and `docs/formats.md` has every key and file of the code."""

import io
import json
import re
import typing
from pathlib import Path

import msgspec
import pytest

from tests.state.runs import add_run
from tuiwatch import events as e
from tuiwatch.bench import report
from tuiwatch.bench.job_spec import Benchmark
from tuiwatch.core.control import Request
from tuiwatch.core.priority import Standing
from tuiwatch.executor.sweep.job_spec import SweepSpec
from tuiwatch.jobs import adopted
from tuiwatch.jobs.code.snapshot import Snapshot
from tuiwatch.jobs.command import Command
from tuiwatch.jobs.detach import SupervisorConfig
from tuiwatch.jobs.relay import JobRecord
from tuiwatch.pods.job_spec import PodRun
from tuiwatch.pods.receipt import Receipt
from tuiwatch.pods.records import PodRecord
from tuiwatch.readers.console.counting import Counting
from tuiwatch.remote.job import RemoteCommand
from tuiwatch.remote.mirror_files import MirrorStatus
from tuiwatch.slurm import recorder
from tuiwatch.state import State
from tuiwatch.state.comparison import compare
from tuiwatch.state.diagnosis import Finding
from tuiwatch.views import compare as compare_view
from tuiwatch.views import export, status_json, why

ROOT = Path(__file__).parents[1]
FORMATS = (ROOT / "docs" / "formats.md").read_text()
EVENTS = [
    kind
    for kind in (getattr(e, name) for name in e.__all__)
    if issubclass(kind, e.Event) and kind not in (e.Event, e.RunEvent, e.HostEvent)
]
STORED = [
    *(JobRecord, MirrorStatus, SupervisorConfig, Command, RemoteCommand, adopted.Adopted),
    *(SweepSpec, Benchmark, PodRun, Request, Standing, Counting, adopted._Copied),
    *(recorder._Place, Receipt, PodRecord),
]
KEYED_BY_DATA = ("config", "metrics", "stages", "tasks", "shares")


def words_of(*headings):
    sections = (FORMATS.split(f"\n## {heading}\n")[1].split("\n## ")[0] for heading in headings)
    return set(re.findall(r"\w+", " ".join(sections)))


def fields_of(kind, leaving_out=()):
    """The keys of a struct, and of those within it."""
    keys, seen, kinds = set(), set(leaving_out), [kind]
    for each in kinds:
        kinds += typing.get_args(each)
        if isinstance(each, type) and issubclass(each, msgspec.Struct) and each not in seen:
            seen.add(each)
            keys |= {field.encode_name for field in msgspec.structs.fields(each)}
            kinds += [field.type for field in msgspec.structs.fields(each)]
    return keys


def keys_in(value, parent=None):
    if isinstance(value, list):
        return set().union(*map(keys_in, value))
    if not isinstance(value, dict):
        return set()
    if parent in KEYED_BY_DATA:
        return keys_in(list(value.values()))
    return set(value).union(*(keys_in(item, key) for key, item in value.items()))


@pytest.fixture
def state():
    """It has a value for every key of `status --json` that holds further keys."""
    state = State("box")
    run = add_run(state, "python train.py --seed 1", {"loss": [2, 1]}).id
    device = e.Device(
        kind="gpu",
        index=0,
        id="0",
        processes=(e.DeviceProcess(pid=1),),
        instances=(e.MigInstance(index=0, id="0/0"),),
        hlo_timing_us=e.HloTiming(),
    )
    state.apply(
        [
            e.DevicesSampled(host="box", devices=(device,)),
            e.CodeRecorded(run=run),
            e.StageStarted(run=run, stage="answers"),
            e.TrialStatus(run=run, state="complete"),
            e.PodStatus(run=run, state="deleted"),
            e.SlurmStatus(run=run, job_id="1", state="COMPLETED"),
            e.AlertRaised(run=run, kind="diverged", message=""),
        ]
    )
    return state


def test_every_key_of_status_is_listed(state):
    document = json.loads(status_json.as_json(state, state.runs.values()))
    assert {"dirty", "cost_usd", "expected_start", "p999", "min_step"} <= keys_in(document)
    assert keys_in(document) - words_of("`status --json`") == set()


def test_every_key_of_compare_why_and_export_is_listed(state):
    comparison = compare(state, state.runs.values(), over="seed")
    ranking = json.loads(compare_view.as_json(state, comparison, 0)) | {"runs": []}
    assert keys_in(ranking) - words_of("`compare --format json`") == set()
    finding = json.loads(why.as_json(Finding("unknown", "")))
    assert keys_in(finding) - words_of("`why --json`") == set()
    export.write_jsonl(state, state.runs.values(), points := io.StringIO())
    assert keys_in(json.loads(points.getvalue().splitlines()[0])) - words_of("`export`") == set()


@pytest.mark.parametrize("kind", EVENTS, ids=lambda kind: kind.__name__)
def test_each_event_has_a_row_with_all_of_its_fields(kind):
    [row] = re.findall(rf"\n\| `{kind.__struct_config__.tag}` \| `{kind.__name__}` .*", FORMATS)
    listed_elsewhere = [e.DeviceUse, e.ItemFailed] if kind is e.RunSummarised else []
    listed = {"time", "run", "offset", *re.findall(r"`(\w+)`", row)}
    if kind is e.DevicesSampled:
        listed |= words_of("`status --json`")
    assert fields_of(kind, listed_elsewhere) - listed == set()


def test_every_stored_key_is_listed():
    listed = words_of("The other stored JSON", "The bench report")
    assert set().union(*map(fields_of, STORED)) - listed == set()
    assert fields_of(Snapshot) - words_of("`code.json`") == set()
    reports = fields_of(report.Report | report.WorkloadResults | report.JobResults)
    spread_out = {"results", "losses"}
    assert reports - spread_out - words_of("The bench report") == set()


def test_every_file_that_the_code_names_as_its_own_is_listed():
    names_other_things = ("readers", "devices/amd", "jobs/code", "core/installation", "__init__")
    names = {
        name
        for path in (ROOT / "tuiwatch").rglob("*.py")
        if not path.relative_to(ROOT / "tuiwatch").as_posix().startswith(names_other_things)
        for name in re.findall(r'"([a-z-]+\.(?:jsonl?|lock|log|txt|journal))"', path.read_text())
    }
    assert {"run.json", "owner.lock"} <= names
    assert {name for name in names if f"`{name}`" not in FORMATS} == set()


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in ROOT / "README.md", *(ROOT / "docs").glob("*.md"):
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
