"""Every kind of line, and the worked examples of docs/log.md."""

import io

import anyio
import pytest

from tuiwatch import Bus, log_lines
from tuiwatch import events as e
from tuiwatch.state import State


def raw_lines(*events, **options):
    async def main():
        bus = Bus()
        printing = log_lines(bus, stream, state=State("here"), **options)
        bus.publish(*events)
        bus.close()
        await printing

    stream = io.StringIO()
    anyio.run(main)
    return stream.getvalue().splitlines()


def told(*events, **options):
    return [line.partition("] ")[2] for line in raw_lines(*events, **options)]


def metric(step, time=0, total=None, run="r", **values):
    return e.Metric(run=run, time=time, step=step, total=total, values=values)


def job(status, **fields):
    return e.JobStatus(run="r", status=status, **fields)


def evaluation(step, total=100):
    return e.EvaluationMark(run="r", step=step, total=total)


def items(count, stage="answers", run="r"):
    return [e.ItemDone(run=run, stage=stage, item=f"q{index}") for index in range(count)]


def test_a_line_has_its_time_level_and_run_and_no_control_sequence():
    started = e.RunStarted(run="r", name="s\x1b[31mft", host="box")
    notice = e.Notice(run="r", time=1799150400, message="two\r\nlines\x1b]0;title\x07")
    assert raw_lines(started, notice) == ["2027-01-05T12:00:00Z WARN [box/sft] two lines"]


def test_stage_lines_and_their_levels():
    events = [
        e.StageStarted(run="r", stage="answers", total=20),
        e.ItemDone(run="r", stage="answers", item="q7"),
        e.ItemFailed(run="r", stage="answers", item="q8", error="timeout", retryable=True),
        e.ItemFailed(run="r", stage="answers", item="q8", error="refused"),
        e.StageFinished(run="r", stage="answers"),
    ]
    assert [line[21:] for line in raw_lines(*events, level="debug")] == [
        "INFO [r] answers: 20 to process",
        "DEBUG [r] answers: q7 done",
        "WARN [r] answers: q8: timeout",
        "ERROR [r] answers: q8 failed: refused",
        "INFO [r] answers: 2/20",
        "INFO [r] answers: finished",
        "DEBUG [r] answers: 1 done, 1 failed, 1 retried",
    ]
    assert told(*events, level="warn") == ["answers: q8: timeout", "answers: q8 failed: refused"]


@pytest.mark.parametrize(
    ("total", "counts"),
    [(20, range(2, 21, 2)), (25, [3, 5, 8, 10, 13, 15, 18, 20, 23, 25]), (3, [1, 2, 3]), (0, [])],
)
def test_tenths_never_pass_the_total_and_begin_again_with_the_stage(total, counts):
    events = [e.StageStarted(run="r", stage="answers", total=total), *items(total + 5)]
    lines = [f"answers: {total} to process", *(f"answers: {count}/{total}" for count in counts)]
    assert told(*events, *events) == lines * 2


def test_runs_and_stages_that_overlap_keep_their_own_counts():
    places = [("a", "r"), ("b", "r"), ("a", "other")]
    starts = [e.StageStarted(run=run, stage=stage, total=20) for stage, run in places]
    mixed = [
        item for turn in zip(*(items(2, *place) for place in places), strict=True) for item in turn
    ]
    assert told(*starts, *mixed)[3:] == ["a: 2/20", "b: 2/20", "a: 2/20"]
    assert len(told(metric(1, loss=1), metric(1, time=1, run="other", loss=1))) == 2


@pytest.mark.parametrize(
    ("event", "line"),
    [
        (
            e.Metric(
                run="r",
                step=12,
                total=40,
                epoch=0.5,
                values={"learning_rate": 2e-4, "loss": 1.23456},
            ),
            "step 12/40 (30%), epoch 0.50, loss 1.2346, lr 2.00e-4",
        ),
        (metric(3, eval_loss=1), "step 3, eval_loss 1.0000"),
        (
            metric(2, total=3, z=1e-7, grad_norm=2, a=0, eval_loss=float("nan"), loss=-1),
            "step 2/3 (66%), loss -1.0000, eval_loss nan, grad_norm 2.0000, z 1.00e-7, a 0.0000",
        ),
    ],
)
def test_a_metrics_wording(event, line):
    assert told(event) == [f"train: {line}"]


def test_the_throttle_lets_evaluations_through_and_starts_again_at_them():
    times = {1: 0, 2: 5, 3: 6, 4: 15, 5: 17}
    events = [metric(s, t, **{"val/acc" if s == 3 else "loss": 1}) for s, t in times.items()]
    assert [line.split()[2] for line in told(*events)] == ["1,", "3,", "5,"]
    assert len(told(*events, interval=1)) == 5


def test_an_incidental_value_is_held_and_the_last_is_shown_at_the_end():
    on_a_bar = e.Metric(run="r", time=1, step=1, values={"val_loss": 2}, incidental=True)
    assert told(metric(1, loss=1), evaluation(5), on_a_bar, job("cancelled")) == [
        "train: step 1, loss 1.0000",
        "train: evaluating 5/100",
        "train: step 1, val_loss 2.0000",
        "train: job cancelled",
    ]


def test_a_file_without_times_is_throttled_by_tenths_of_its_steps():
    lines = told(*(metric(step, time=None, loss=1) for step in range(1, 101)))
    assert [int(line.split()[2].rstrip(",")) for line in lines] == [1, *range(10, 101, 10)]


def pod(state, **fields):
    return e.PodStatus(run="r", state=state, name="n1", pod="p7q2m4", **fields)


def gpu(**readings):
    return e.DevicesSampled(
        host="here", devices=(e.Device(kind="gpu", index=0, id="a", **readings),)
    )


@pytest.mark.parametrize(
    ("event", "line"),
    [
        (job("running"), "train: job running"),
        (job("exited", exit_code=0), "train: job exited with code 0"),
        (job("lost"), "train: job lost (stopped without an exit code)"),
        (job("queued", detail="waiting for 2 GPUs"), "train: job queued (waiting for 2 GPUs)"),
        (job("exited", exit_code=137, signal="SIGKILL"), "train: job killed by SIGKILL"),
        (
            e.UploadProgress(run="r", name="r1", sent_bytes=412_399_999, total_bytes=1_290_000_000),
            "push: r1 412.3 MB/1.2 GB",
        ),
        (
            gpu(
                utilization_percent=97,
                memory_used_bytes=61 << 30,
                memory_total_bytes=81559 << 20,
                temperature_c=71,
                power_watts=612.2,
            ),
            "gpu 0: 97%, 61/80G, 71°C, 612W",
        ),
        (gpu(temperature_c=71), "gpu 0: 71°C"),
        (e.AlertRaised(run="r", kind="stalled", message="Silent."), "alert stalled: Silent."),
        (e.AlertCleared(run="r", kind="stalled"), "alert stalled cleared"),
        (e.EventsSkipped(count=12), "12 progress events skipped"),
        (pod("creating", gpu="NVIDIA A40"), "pod: creating n1 (NVIDIA A40)"),
        (
            pod("unavailable", gpu="NVIDIA A40", reason="400: no capacity"),
            "pod: NVIDIA A40 unavailable (400: no capacity)",
        ),
        (
            pod("created", gpu="NVIDIA RTX A6000", data_center="EU-RO-1", price_usd_per_hour=0.53),
            "pod: created p7q2m4 (NVIDIA RTX A6000, EU-RO-1, $0.53/h); waiting for SSH",
        ),
        (pod("created"), "pod: created p7q2m4; waiting for SSH"),
        (
            pod("ready", age_s=221, deadline=1799172000),
            "pod: p7q2m4 ready after 3m41s; watchdog armed, deletes it "
            "by 2027-01-05T18:00:00Z at the latest",
        ),
        (
            pod("ready", age_s=221, keep=True),
            "pod: p7q2m4 ready after 3m41s; watchdog armed, kept with no time "
            "limit once the job starts (--keep-pod)",
        ),
        (pod("deleting", reason="not ready in time"), "pod: deleting p7q2m4 (not ready in time)"),
        (
            pod("deleted", age_s=4320, cost_usd=0.636),
            "pod: p7q2m4 deleted after 1h12m, about $0.64",
        ),
        (pod("deleted"), "pod: p7q2m4 deleted"),
        (pod("kept"), "pod: p7q2m4 kept (--keep-pod)"),
        (e.PhaseMark(run="r", name="export", detail="GGUF"), "train: exporting GGUF"),
        (e.PhaseMark(run="r", name="export"), "train: exporting"),
        (e.PhaseMark(run="r", name="compare"), "train: comparing"),
        (e.PhaseMark(run="r", name="quantising"), "train: quantising"),
        (evaluation(7, None), "train: evaluating 7"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_lines_wording(event, line):
    assert told(event, level="debug") == [line]


def test_judging_is_told_at_multiples_and_at_the_last():
    lines = told(*(e.JudgingProgress(run="r", name="c1", judged=n, total=35) for n in range(36)))
    assert lines == [f"compare: c1 judged {n}/35" for n in [*range(3, 34, 3), 35]]


def test_gauges_come_once_a_minute():
    devices = gpu(temperature_c=71).devices
    assert (
        len(told(*(e.DevicesSampled(host="h", time=t, devices=devices) for t in range(130)))) == 3
    )


def test_the_worked_example_of_phases():
    turns = [
        (
            [
                pod("ready"),
                job("running"),
                e.PhaseMark(run="r", name="train"),
                metric(20, total=40, loss=1),
            ],
            [],
        ),
        (
            map(evaluation, [1, 5, 12, 19, 35]),
            ["evaluating 1/100", "evaluating 12/100", "evaluating 35/100"],
        ),
        ([metric(20, eval_loss=1), metric(30, loss=1)], ["training"]),
        ([metric(40, loss=1)], ["finalizing (saving model)"]),
        ([evaluation(1), e.EndMark(run="r", step=40)], ["finalizing (evaluation 1/100)"]),
        ([metric(40, eval_loss=1), e.EndMark(run="r", step=40)], ["finalizing (saving model)"]),
        ([e.PhaseMark(run="r", name="merge")], ["merging adapter"]),
        ([job("exited", exit_code=0)], ["retrieving results"]),
    ]
    so_far, expected = [], []
    for events, labels in turns:
        so_far += events
        expected += [f"train: {label}" for label in labels]
        others = ("train: step", "train: job", "pod:")
        assert [line for line in told(*so_far) if not line.startswith(others)] == expected


def test_an_evaluation_is_fresh_when_it_starts_again_or_becomes_the_last():
    events = [
        evaluation(50),
        evaluation(2),
        e.EndMark(run="r"),
        e.PhaseMark(run="r", name="compare"),
        evaluation(3),
    ]
    labels = [
        "evaluating 50/100",
        "evaluating 2/100",
        "finalizing (evaluation 2/100)",
        "comparing",
        "answering 3/100",
    ]
    assert told(*events) == [f"train: {label}" for label in labels]


def test_a_step_beyond_another_sources_total_is_shown_without_it():
    printed = e.Metric(run="r", time=0, step=3, total=270, values={"lr": 1}, source="console")
    written = e.Metric(run="r", time=100, step=3000, values={"loss": 1}, source="file")
    first, second = told(printed, written)
    assert "step 3/270" in first
    assert second == "train: step 3000, loss 1.0000"
