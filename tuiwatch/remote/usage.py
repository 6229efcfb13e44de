"""Samples the GPUs of a job on another host, for the job's journal."""

from collections.abc import Callable

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import DevicesUsed
from tuiwatch.devices.usage import MAX_INTERVAL_S, use_of
from tuiwatch.remote.reconnect import keep_connected
from tuiwatch.remote.shell_gauges import ShellGauges
from tuiwatch.remote.ssh import Ssh


async def record_remote_usage(
    bus: Bus, run: str, ssh: Callable[[], Ssh], *, every_gpu: bool
) -> None:
    """Publish GPU usage until cancelled, or the host proves to have no GPU. Outages are skipped."""
    gauges = ShellGauges(run)

    async def attempt(connected: Callable[[], None]) -> None:
        async with ssh().shell() as shell:
            connected()
            before = anyio.current_time()
            while True:
                _, *samples = await gauges.sample(shell)
                if all(sample.absent for sample in samples):
                    return
                own = [
                    device
                    for sample in samples
                    for device in sample.devices
                    # A container's sysfs also shows the AMD GPUs of the host's other tenants.
                    if (every_gpu and device.fault != "forbidden")
                    or any(process.run == run for process in device.processes)
                ]
                now = anyio.current_time()
                interval_s, before = round(now - before, 3), now
                if own:
                    bus.publish(
                        DevicesUsed(run=run, devices=tuple(map(use_of, own)), interval_s=interval_s)
                    )
                await anyio.sleep(MAX_INTERVAL_S)

    await keep_connected(attempt, lambda problem: None)
