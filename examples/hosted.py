"""Host the bus and a view in a program of your own. With --log, it prints plain lines."""

import math
import sys

import anyio

from tuiwatch import Bus, Dashboard, log_lines
from tuiwatch.events import JobStatus, Metric, RunStarted

STEPS = 100


async def fit(bus):
    """Find the square root of 2 by gradient descent."""
    bus.publish(RunStarted(run="root", name="root"), JobStatus(run="root", status="running"))
    guess = 3.0
    for step in range(1, STEPS + 1):
        error = guess**2 - 2
        guess -= 0.005 * 4 * guess * error
        values = {"loss": error**2, "distance": abs(guess - math.sqrt(2))}
        bus.publish(Metric(run="root", values=values, step=step, total=STEPS))
        await anyio.sleep(0.02)
    bus.publish(JobStatus(run="root", status="exited", exit_code=0))
    bus.close()


async def main():
    bus = Bus()
    view = log_lines(bus) if "--log" in sys.argv else Dashboard(bus).run_async()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(fit, bus)
        await view
        tasks.cancel_scope.cancel()


anyio.run(main)
