"""Runs the user's own command until its step time is steady, and then stops it."""

import contextlib
import time
from typing import NamedTuple

import anyio
import psutil

from tuiwatch.bench.measurement import Measurement, StoppedError
from tuiwatch.bench.report import CPU_INFO, GpuInfo, JobResults
from tuiwatch.bench.stability import assess_stability
from tuiwatch.bench.step_timer import StepTimer
from tuiwatch.bench.timing import Statistics
from tuiwatch.core import events
from tuiwatch.core.bus import Bus
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import JobStatus
from tuiwatch.core.journal import JournalReader
from tuiwatch.core.masking import mask_command
from tuiwatch.core.runs import RunFolder, default_name
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.core.units import format_duration
from tuiwatch.devices.nvidia.visible import shared_sampler
from tuiwatch.devices.processes import family
from tuiwatch.devices.registry import visible_gpus
from tuiwatch.jobs.command import Command
from tuiwatch.state import State
from tuiwatch.state.alerts.divergence import is_rl_or_adversarial
from tuiwatch.state.names import is_evaluation, quantity

POLL_S = 0.25
_MAX_REPORTED_LOSSES = 1000


class JobFailedError(Exception):
    def __init__(self, status: JobStatus) -> None:
        self.status = status


class _Estimate(NamedTuple):
    """How long the whole job takes."""

    timing: Statistics
    """The time of one step."""
    total_steps: int
    startup_s: float
    seconds: float
    margin_s: float | None
    """Half the width of the 95% range of `seconds`."""


class JobRunner:
    def __init__(
        self,
        bus: Bus,
        folder: RunFolder,
        command: Command,
        *,
        windows: int,
        total: int | None,
        limit_s: float,
    ) -> None:
        self._bus, self._folder, self._command = bus, folder, command
        self._windows, self._total, self._limit_s = windows, total, limit_s
        # The journal has what the job printed and what it logged alike.
        self._journal, self._state = JournalReader(folder), State()
        self._run = self._state.run(folder.id)
        self._timer = StepTimer(windows)
        self._peak_rss = 0
        self._windows_reported = 0
        self._asked_to_stop = False

    async def measure(self) -> Measurement:
        run = self._folder.id
        self._bus.publish(events.StageStarted(run=run, stage="timing", total=self._windows))
        async with background_tasks(self._stop_when_measured):
            status = await self._command.run(self._bus, self._folder)
        await anyio.sleep(POLL_S)  # For the last events to reach the journal.
        self._bus.publish(events.StageFinished(run=run, stage="timing"))
        if not self._asked_to_stop:
            self._read_journal()
            if status.status == "cancelled" or status.exit_code == 130:
                raise StoppedError
            if status.exit_code != 0:
                raise JobFailedError(status)
        return self._measurement(status, await in_daemon_thread(self._gpu_info))

    async def _stop_when_measured(self) -> None:
        deadline = time.monotonic() + self._limit_s
        while not self._timer.is_measured and time.monotonic() < deadline:
            await anyio.sleep(POLL_S)
            self._read_journal()
            self._sample_memory()
        self._asked_to_stop = True
        self._folder.control.send(Request(action="stop"))

    def _read_journal(self) -> None:
        run, timer, pending = self._run, self._timer, None
        for event in self._journal.read_all():
            # Lines that were read together share one time, which is right only for the last.
            if pending and event.time != pending[0]:
                timer.add_step(*pending)
                pending = None
            self._state.apply((event,))
            if isinstance(event, events.Metric) and event.is_late:
                continue  # Its time is not that of the run's step.
            evaluates = isinstance(event, events.Metric) and all(map(is_evaluation, event.values))
            if evaluates or isinstance(event, events.EvaluationMark):
                if pending:
                    timer.add_step(*pending)
                timer.add_evaluation()
                pending = None
            elif isinstance(event, events.Metric | events.Progress) and event.time and run.step:
                pending = event.time, run.step
        if pending:
            timer.add_step(*pending)
        while self._windows_reported < min(timer.windows_timed, self._windows):
            self._windows_reported += 1
            item = f"stretch {self._windows_reported}"
            self._bus.publish(events.ItemDone(run=run.id, stage="timing", item=item))

    def _sample_memory(self) -> None:
        total = 0
        for pid in family(self._run.job.pid)[1:] if self._run.job and self._run.job.pid else ():
            with contextlib.suppress(psutil.Error):
                total += psutil.Process(pid).memory_info().rss
        self._peak_rss = max(self._peak_rss, total)

    def _measurement(self, status: JobStatus, gpu_info: GpuInfo) -> Measurement:
        estimate = self._estimate(status)
        may_be_hidden = gpu_info.device_available and self._gpu_use_may_be_hidden()
        on_cpu = not (self._run.usage.devices or may_be_hidden)
        is_exact = estimate.margin_s == 0 and not self._asked_to_stop
        caveats = [] if is_exact else self._caveats()
        if on_cpu and gpu_info.device_available:
            caveats.append(f"The job was not seen to use this machine's {gpu_info.device_name}.")
            gpu_info = CPU_INFO
        return Measurement(
            results={"job_results": self._results(estimate)},
            gpu_info=gpu_info,
            hours=estimate.seconds / 3600,
            margin_hours=None if estimate.margin_s is None else estimate.margin_s / 3600,
            on_cpu=on_cpu,
            caveats=caveats,
            assumptions={"total_steps": estimate.total_steps} if self._total else {},
        )

    def _estimate(self, status: JobStatus) -> _Estimate:
        """Raises TuiwatchError if no step was timed, or the number of steps is unknown."""
        run, timer = self._run, self._timer
        timing, ran_to_end = timer.statistics, not self._asked_to_stop
        if timing is None or timer.first is None or timer.last is None:
            within = "before it ended" if ran_to_end else f"in {format_duration(self._limit_s)}"
            hint = "It must print its step more than once. See --pattern and --max-time."
            raise TuiwatchError(f"No step of the job could be timed {within}.", hint=hint)
        total = self._total or run.total_steps or (run.step if ran_to_end else None)
        if not total:
            message = f"A step takes {timing.mean_ms:.1f} ms, but the job printed no total."
            raise TuiwatchError(message, hint="Give --total-steps.")
        (first_at, _), (last_at, last_step) = timer.first, timer.last
        begun = run.running_since or first_at
        seconds = (
            last_at - begun + (total - last_step) * (timer.cycle_step_s or timing.mean_seconds)
        )
        margin_s = timing.margin_s and timing.margin_s * max(total - last_step, 0)
        if ran_to_end and last_step <= total <= (run.step or 0) + 1 and status.time:
            seconds, margin_s = status.time - begun, 0.0
        startup_s = max(first_at - begun - timing.mean_seconds, 0)
        return _Estimate(timing, total, startup_s, seconds, margin_s)

    def _results(self, estimate: _Estimate) -> JobResults:
        timer, timing, history = self._timer, estimate.timing, self._run.usage.history
        losses, norms = self._values("loss"), self._values("gradnorm")
        device_peaks = [max(s.values) for (_, gauge), s in history.items() if "memory" in gauge]
        cycle_step_s = timer.cycle_step_s
        return JobResults(
            model_name=default_name(self._command.argv),
            command=list(mask_command(self._command.argv)),
            total_epochs=len(timer.windows),
            epoch_times_ms=[1000 * window.seconds for window in timer.windows],
            total_training_time_ms=1000 * sum(window.seconds for window in timer.windows),
            steps_timed=sum(window.steps for window in timer.windows),
            total_steps=estimate.total_steps,
            steady=timer.is_steady,
            startup_seconds=estimate.startup_s,
            evaluation_seconds_per_step=cycle_step_s and max(cycle_step_s - timing.mean_seconds, 0),
            memory_peak_mb=max(device_peaks, default=self._peak_rss) / 2**20 or None,
            memory_of="device" if device_peaks else "host",
            statistics=timing,
            stability=assess_stability(
                losses, norms, loss_may_rise=is_rl_or_adversarial(self._run)
            ),
            training_losses=losses[:: len(losses) // _MAX_REPORTED_LOSSES + 1],
        )

    def _caveats(self) -> list[str]:
        caveats = []
        if not self._timer.is_steady:
            caveats.append("Its step time was not steady yet: a longer --max-time may help.")
        if self._timer.cycle_step_s is None:
            caveats.append("No whole round of evaluation was timed, so evaluation is not counted.")
        return caveats

    def _values(self, measured: str) -> list[float]:
        leading = (s for s in self._run.curves.by_prominence if not is_evaluation(s.name))
        series = next((s for s in leading if measured in quantity(s.name)), None)
        return list(series.values) if series else []

    @staticmethod
    def _gpu_use_may_be_hidden() -> bool:
        """Whether the driver lists PIDs of another namespace, as it does in a container."""
        return bool(shared_sampler().table.foreign_pids)

    def _gpu_info(self) -> GpuInfo:
        gpus = []
        with contextlib.suppress(TuiwatchError):
            gpus = [gpu for gpu in visible_gpus() if gpu.fault is None]
        gpu = next((g for g in gpus if g.id in self._run.usage.devices), gpus[0] if gpus else None)
        if gpu is None:
            on_tpu = any(device.kind == "tpu" for device in self._run.usage.devices.values())
            return GpuInfo(device_name="TPU" if on_tpu else "CPU", device_available=on_tpu)
        return GpuInfo(
            device_name=gpu.name or "NVIDIA GPU",
            device_available=True,
            vram_total_mb=gpu.memory_total_bytes and gpu.memory_total_bytes / 2**20,
            cuda_version=shared_sampler().cuda_version,
        )
