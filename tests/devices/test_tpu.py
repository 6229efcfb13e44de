"""Over a real gRPC channel, against the simulated metric server."""

import contextlib
import os
import subprocess

import psutil
import pytest

from tests.support import status, wait_for
from tuiwatch.core.observation import DeviceLoad, Subject
from tuiwatch.core.protobuf import message_class
from tuiwatch.devices.outside.process import OutsideJob
from tuiwatch.devices.tpu.histogram import timing
from tuiwatch.devices.tpu.sampler import TpuSampler
from tuiwatch.jobs.adopted import Adopted
from tuiwatch.jobs.command import Command

HBM = 33550237184


@pytest.fixture
def sample(tpu_server, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(*options):
            address = tpu_server.start("--root", tmp_path, *options)
            return stack.enter_context(
                contextlib.closing(TpuSampler(address, root=tmp_path))
            ).sample

        yield start


def answered(sample):
    return wait_for(lambda: (devices := sample().devices)[0].fault is None and devices)


def test_status_shows_the_servers_readings(tpu_server, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    devices = status("--tpu-address", tpu_server.start())["devices"]
    keys = (
        "kind",
        "utilization_percent",
        "memory_used_bytes",
        "memory_total_bytes",
        "hlo_queue_size",
        "power_watts",
    )
    assert [devices[1][key] for key in keys] == ["tpu", 22.5, HBM * 2 // 10, HBM, 2, None]
    assert devices[0]["hlo_timing_us"].keys() >= {"mean", "p50", "p90", "p95", "p999"}


@pytest.mark.anyio
@pytest.mark.parametrize("is_adopted", [False, True])
async def test_an_alerts_cause_is_sought_with_the_jobs_own_server(tpu_server, is_adopted):
    address = tpu_server.start()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as job:
        if is_adopted:
            spec = Adopted(job=OutsideJob.of(psutil.Process(job.pid)), tpu_address=address)
        else:
            spec = Command(argv=("cat",), tpu_address=address)
        subject = Subject(run="job", pid=job.pid, leased_devices=("tpu-1",), seconds=3)
        observation = await spec.observe(subject)
    assert observation.devices == (DeviceLoad(name="TPU 1", utilization_percent=22.5),)


@pytest.mark.parametrize(
    ("options", "duties"),
    [
        (["--chip", "v3"], [12.5, 12.5, 22.5, 22.5, 32.5, 32.5, 42.5, 42.5]),
        (["--chip", "7x"], [12.5, 22.5, 32.5, 42.5, 52.5, 62.5, 72.5, 82.5]),
        (["--empty", "duty"], [None] * 4),
        (["--delay", "30", "--slow", "duty"], [None] * 4),
    ],
    ids=str,
)
def test_duty_cycles_go_to_the_right_devices(sample, options, duties):
    devices = answered(sample(*options))
    assert [device.utilization_percent for device in devices] == duties
    assert all(device.memory_used_bytes for device in devices)


def test_ids_of_a_larger_slice_and_a_missing_row(sample):
    devices = answered(sample("--ids", 8, 9, 12, 13, "--short", "usage", "--ordinal", "int"))
    assert [(d.index, d.memory_used_bytes is None, d.hlo_queue_size) for d in devices] == [
        *[(8, True, 1), (9, False, 2), (12, False, 3), (13, False, 4)]
    ]


@pytest.mark.parametrize(
    ("shape", "percentiles", "at_least"),
    [
        ("normal", [333.33, 720, 800, 1584], ()),
        ("single", [500] * 4, ()),  # Held to its own minimum and maximum.
        ("underflow", [62.5, 150, 175, 199.5], ()),
        ("overflow", [1600] * 4, ("p90", "p95", "p999")),
        ("empty", None, None),
    ],
)
def test_percentiles(sample, shape, percentiles, at_least):
    found = answered(sample("--timing", shape))[0].hlo_timing_us
    if percentiles is None:
        assert found is None
    else:
        assert [found.p50, found.p90, found.p95, found.p999] == pytest.approx(percentiles, abs=0.01)
        assert found.at_least == at_least


def test_chips_show_without_a_server_and_one_that_returns_is_picked_up(sample, tpu_server):
    take = sample("--owner", os.getpid())
    answered(take)
    tpu_server.stop()
    devices = take().devices
    assert [(d.name, d.utilization_percent, d.processes[0].pid) for d in devices] == [
        ("TPU v6e", None, os.getpid())
    ] * 4
    assert devices[0].problem == "no metrics: its owner's metric server does not answer"
    tpu_server.start()
    assert answered(take)[0].utilization_percent == 12.5


def test_calls_that_were_refused_while_the_channel_came_back_are_made_again(sample):
    device = answered(sample("--refused", "usage", "duty"))[0]
    assert (device.utilization_percent, device.memory_used_bytes) == (12.5, HBM // 10)


def test_tpu_info_stands_in_for_a_silent_server(sample, tpu_server, tmp_path, monkeypatch):
    table = (
        "┃ Device ┃ HBM Usage (GiB) ┃ Duty cycle ┃\n│ 0 │ 2.00 GiB / "
        "31.25 GiB │ 55.00% │\n│ 1 │ N/A │ N/A │"
    )
    (tmp_path / "tpu-info").write_text(f"#!/bin/sh\necho '{table}'")
    (tmp_path / "tpu-info").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    take = sample()
    tpu_server.stop()
    first, second, *_ = answered(take)
    assert (first.utilization_percent, first.memory_used_bytes, second.problem) == (
        55,
        2**31,
        "no metrics",
    )


def test_with_no_chips_and_no_address_no_server_is_asked(tmp_path):
    assert not TpuSampler(root=tmp_path).wanted


def test_without_a_minimum_and_maximum_a_single_sample_spreads_over_its_bucket():
    buckets = {"exponential": {"finite_count": 4, "growth": 2, "scale": 100}}
    distribution = message_class("tpu_metrics", "tpu.monitoring.runtime.Distribution")
    found = timing(distribution(count=1, buckets=buckets, bucket_counts=[0, 0, 0, 1]))
    assert [found.p50, found.p90, found.p95, found.p999] == pytest.approx([600, 760, 780, 799.6])
