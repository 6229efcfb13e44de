"""The job of `tuiwatch bench`: it measures, decides, and writes the report."""

import functools
import os
import threading
import time
from pathlib import Path

import msgspec

from tuiwatch.bench.decision import Forecast, Policy, decide
from tuiwatch.bench.job import JobFailedError, JobRunner
from tuiwatch.bench.measurement import Measurement, StoppedError
from tuiwatch.bench.report import Aggregate, Report
from tuiwatch.core.bus import Bus
from tuiwatch.core.control import Request
from tuiwatch.core.events import BenchDecision, JobStatus
from tuiwatch.core.journal import JournalReader
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.core.units import format_utc
from tuiwatch.devices.usage import record_usage
from tuiwatch.devices.visibility import no_gpu_variables
from tuiwatch.jobs.command import Command
from tuiwatch.jobs.job_spec import JobSpec
from tuiwatch.state import State

SUMMARY_FILE = "summary.txt"


class Benchmark(JobSpec, frozen=True, kw_only=True, tag="bench"):
    output: str
    epochs: int = 10
    cpu_only: bool = False
    policy: Policy = Policy()
    data: str | None = None
    full_epochs: dict[str, int]
    """Each workload's epochs in the run that is forecast."""
    command: Command | None = None
    """The user's own job, in place of the built-in workloads."""
    total_steps: int | None = None
    max_time_s: float = 300.0

    @property
    def inherited_fds(self) -> tuple[int, ...]:
        return self.command.inherited_fds if self.command else ()

    async def run(self, bus: Bus, folder: RunFolder) -> JobStatus:
        if self.cpu_only:
            os.environ.update(no_gpu_variables())
        try:
            measurement = await self._measure(bus, folder)
        except StoppedError:
            return JobStatus(run=folder.id, status="cancelled")
        except JobFailedError as error:
            return error.status
        report = self._report(measurement, _mean_power(folder))
        report.write(Path(self.output))
        (folder.path / SUMMARY_FILE).write_text(report.summary(), errors="replace")
        decision = report.decision
        bus.publish(
            BenchDecision(
                run=folder.id,
                recommendation=decision.recommendation,
                rationale=decision.rationale,
                estimated_local_hours=decision.estimated_local_hours,
                estimated_cost_local_usd=decision.estimated_cost_local_usd,
                estimated_cost_cloud_usd=decision.estimated_cost_cloud_usd,
                report=self.output,
            )
        )
        return JobStatus(run=folder.id, status="exited", exit_code=0)

    async def resume(self, bus: Bus, folder: RunFolder) -> JobStatus:
        folder.control.send(Request(action="stop"))  # A benchmarked job must not run to its end.
        return await super().resume(bus, folder)

    async def _measure(self, bus: Bus, folder: RunFolder) -> Measurement:
        if self.command:
            runner = JobRunner(
                bus,
                folder,
                self.command,
                windows=self.epochs,
                total=self.total_steps,
                limit_s=self.max_time_s,
            )
            return await runner.measure()
        from tuiwatch.bench.builtin import run_workloads

        stop = threading.Event()

        async def stop_on_request() -> None:
            await folder.control.until_stopped()
            stop.set()

        bus.publish(JobStatus(run=folder.id, status="running", pid=os.getpid()))
        async with background_tasks(
            stop_on_request, functools.partial(record_usage, bus, folder.id, os.getpid())
        ):
            return await in_daemon_thread(
                lambda: run_workloads(
                    bus,
                    folder.id,
                    stop,
                    epochs=self.epochs,
                    full_epochs=self.full_epochs,
                    data=self.data,
                    cpu_only=self.cpu_only,
                )
            )

    def _report(self, measurement: Measurement, power_watts: float | None) -> Report:
        results = list(measurement.results.values())
        verdicts = [each.stability.is_stable for each in results]
        forecast = Forecast(
            hours=measurement.hours,
            margin_hours=measurement.margin_hours,
            power_watts=power_watts,
            on_cpu=measurement.on_cpu,
            instabilities=[
                f"{r.model_name}: {problem}"
                for r in results
                for problem in r.stability.instabilities
            ],
            caveats=measurement.caveats,
        )
        return Report(
            timestamp=format_utc(time.time()),
            gpu_info=measurement.gpu_info,
            data_info=measurement.data_info,
            results=measurement.results,
            aggregate_metrics=Aggregate(
                total_training_time_hours=measurement.hours,
                total_memory_peak_mb=max(
                    filter(None, (r.memory_peak_mb for r in results)), default=None
                ),
                all_stable=None if None in verdicts and False not in verdicts else all(verdicts),
                models_tested=[each.model_name for each in results],
            ),
            decision=decide(forecast, self.policy),
            assumptions=msgspec.structs.asdict(self.policy) | measurement.assumptions,
        )


def _mean_power(folder: RunFolder) -> float | None:
    """The mean power of all the run's devices together, over the later half of the readings."""
    state = State(keep_points=16)
    state.apply(JournalReader(folder).read_all())
    history = state.run(folder.id).usage.history
    later = [s.values[len(s) // 2 :] for (_, gauge), s in history.items() if gauge == "power_watts"]
    return sum(sum(watts) / len(watts) for watts in later) or None
