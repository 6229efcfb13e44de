"""Runs the user's own command until its step time is steady, and stops it."""

import contextlib
import time

import anyio
import psutil

from tuiwatch.bench.findings import Findings, StoppedError
from tuiwatch.bench.pace import Pace
from tuiwatch.bench.report import GpuInfo, JobResults
from tuiwatch.bench.stability import assess
from tuiwatch.core import events
from tuiwatch.core.bus import Bus
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import JobStatus
from tuiwatch.core.journal import JournalReader
from tuiwatch.core.runs import RunFolder, default_name
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.core.units import format_duration
from tuiwatch.devices import visible_gpus
from tuiwatch.devices.event_files import family
from tuiwatch.devices.nvidia.visible import shared_sampler
from tuiwatch.jobs.command import Command
from tuiwatch.state import State
from tuiwatch.state.names import is_evaluation, quantity

POLL_S = 0.25
_MOST_LOSSES = 1000


class JobFailedError(Exception):
    def __init__(self, status: JobStatus) -> None:
        self.status = status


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
        self._pace = Pace(windows)
        self._peak_rss = 0
        self._told = 0
        self._asked_to_stop = False

    async def measure(self) -> Findings:
        run = self._folder.id
        self._bus.publish(events.StageStarted(run=run, stage="timing", total=self._windows))
        async with background_tasks(self._watch):
            status = await self._command.run(self._bus, self._folder)
        await anyio.sleep(POLL_S)  # For the last events to reach the journal.
        self._bus.publish(events.StageFinished(run=run, stage="timing"))
        if not self._asked_to_stop:
            self._read()
            if status.status == "cancelled" or status.exit_code == 130:
                raise StoppedError
            if status.exit_code != 0:
                raise JobFailedError(status)
        return self._findings(status, await in_daemon_thread(self._gpu_info))

    async def _watch(self) -> None:
        deadline = time.monotonic() + self._limit_s
        while not self._pace.is_measured and time.monotonic() < deadline:
            await anyio.sleep(POLL_S)
            self._read()
            self._weigh()
        self._asked_to_stop = True
        self._folder.control.send(Request(action="stop"))

    def _read(self) -> None:
        run, pace, heard = self._run, self._pace, None
        for event in self._journal.read_all():
            # Lines that were read together share a time, which is true only of the last.
            if heard and event.time != heard[0]:
                pace.note_step(*heard)
                heard = None
            self._state.apply((event,))
            evaluates = isinstance(event, events.Metric) and all(map(is_evaluation, event.values))
            if evaluates or isinstance(event, events.EvaluationMark):
                if heard:
                    pace.note_step(*heard)
                pace.note_evaluation()
                heard = None
            elif isinstance(event, events.Metric | events.Progress) and event.time and run.step:
                heard = event.time, run.step
        if heard:
            pace.note_step(*heard)
        while self._told < min(pace.timed, self._windows):
            self._told += 1
            item = events.ItemDone(run=run.id, stage="timing", item=f"stretch {self._told}")
            self._bus.publish(item)

    def _weigh(self) -> None:
        total = 0
        for pid in family(self._run.job.pid)[1:] if self._run.job and self._run.job.pid else ():
            with contextlib.suppress(psutil.Error):
                total += psutil.Process(pid).memory_info().rss
        self._peak_rss = max(self._peak_rss, total)

    def _findings(self, status: JobStatus, gpu_info: GpuInfo) -> Findings:
        run, pace = self._run, self._pace
        timing, ran_whole = pace.statistics, not self._asked_to_stop
        if timing is None or pace.first is None or pace.last is None:
            within = "before it ended" if ran_whole else f"in {format_duration(self._limit_s)}"
            hint = "It must print its step more than once. See --pattern and --max-time."
            raise TuiwatchError(f"No step of the job could be timed {within}.", hint=hint)
        total = self._total or run.total_steps or (run.step if ran_whole else None)
        if not total:
            pace_ms = f"A step takes {timing.mean_ms:.1f} ms"
            raise TuiwatchError(
                f"{pace_ms}, but the job printed no total.", hint="Give --total-steps."
            )
        step_s = pace.cycle_step_s or timing.mean_seconds
        begun = run.running_since or pace.first[0]
        seconds = pace.last[0] - begun + (total - pace.last[1]) * step_s
        margin_s = timing.margin_s and timing.margin_s * max(total - pace.last[1], 0)
        if ran_whole and total <= (run.step or 0) + 1 and total >= pace.last[1] and status.time:
            seconds, margin_s = status.time - begun, 0.0
        losses, norms = self._values("loss"), self._values("gradnorm")
        device_peaks = [max(s.values) for (_, g), s in run.usage.history.items() if "memory" in g]
        peak = max(device_peaks, default=self._peak_rss)
        results = JobResults(
            model_name=default_name(self._command.argv),
            command=list(self._command.argv),
            total_epochs=len(pace.windows),
            epoch_times_ms=[1000 * window.seconds for window in pace.windows],
            total_training_time_ms=1000 * sum(window.seconds for window in pace.windows),
            steps_timed=sum(window.steps for window in pace.windows),
            total_steps=total,
            steady=pace.is_steady,
            startup_seconds=max(pace.first[0] - begun - timing.mean_seconds, 0),
            evaluation_seconds_per_step=pace.cycle_step_s and max(step_s - timing.mean_seconds, 0),
            memory_peak_mb=peak / 2**20 or None,
            memory_of="device" if device_peaks else "host",
            statistics=timing,
            stability=assess(losses, norms),
            training_losses=losses[:: len(losses) // _MOST_LOSSES + 1],
        )
        return Findings(
            results={"job_results": results},
            gpu_info=gpu_info,
            hours=seconds / 3600,
            margin_hours=None if margin_s is None else margin_s / 3600,
            on_cpu=not run.usage.devices and not (gpu_info.device_available and self._may_hide()),
            caveats=[] if margin_s == 0 and ran_whole else self._caveats(),
            assumptions={"total_steps": total} if self._total else {},
        )

    def _caveats(self) -> list[str]:
        pace = self._pace
        unsteady = ["Its step time was not steady yet: a longer --max-time may help."]
        unseen = ["No whole round of evaluation was timed, so evaluation is not counted."]
        return unsteady * (not pace.is_steady) + unseen * (pace.cycle_step_s is None)

    def _values(self, measured: str) -> list[float]:
        leading = (s for s in self._run.curves.leading if not is_evaluation(s.name))
        series = next((s for s in leading if measured in quantity(s.name)), None)
        return list(series.values) if series else []

    @staticmethod
    def _may_hide() -> bool:
        """In a container, the job's processes cannot be found among the GPU's."""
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
