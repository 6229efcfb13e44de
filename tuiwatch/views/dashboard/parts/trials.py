"""A sweep's leaderboard and its workers."""

from collections.abc import Mapping, Sequence

from tuiwatch.core.events import SweepStatus, TrialStatus, WorkerStats
from tuiwatch.core.units import format_duration
from tuiwatch.state import Run, State
from tuiwatch.state.headline import headline, objective
from tuiwatch.state.run_settings import setting_text
from tuiwatch.views import formatting
from tuiwatch.views.activity import activity
from tuiwatch.views.dashboard.charts.model import Look
from tuiwatch.views.dashboard.table import Column, Table
from tuiwatch.views.dashboard.text import Line, cell, width_of

_LONGEST_PARAMETER = 20
_SAMPLED_TRIALS = 100
_STATE_WIDTH = 16


class TrialTable:
    def __init__(self, state: State, sweep: Run, trials: Sequence[Run], width: int) -> None:
        self._state, self._trials = state, trials
        goal, sample = headline(state, sweep), trials[:_SAMPLED_TRIALS]
        metric = self._metric = goal.name if goal else "objective"
        columns = [
            Column("", 6 + min(max([6, *(width_of(trial.name) for trial in trials)]), 30)),
            Column(metric, max(min(width_of(metric), 16), 9), right=True),
        ]
        room = width - 1 - sum(column.width + 2 for column in columns)
        self._parameters = []
        for name in dict.fromkeys(name for trial in sample for name in trial.own_config):
            texts = [name, *(_parameter(trial, name) for trial in sample)]
            wide = min(max(map(width_of, texts)), _LONGEST_PARAMETER)
            if room - wide - 2 >= _STATE_WIDTH:
                self._parameters.append(name)
                columns.append(Column(name, wide))
                room -= wide + 2
        self.table = Table([*columns, Column("state", max(room, 1))])

    def row(self, index: int, looks: Mapping[str, Look]) -> Line:
        trial = self._trials[index]
        score, status, look = objective(trial), trial.latest(TrialStatus), looks.get(trial.id)
        if trial.slurm_job and (series := trial.curves.find(self._metric)):
            score = series.last
        doing, tone = activity(self._state, trial)
        if status and not trial.finished and doing == "training":
            doing = formatting.progress(trial) + (" profiling" if status.profiling else "")
        first: Line = [
            cell("" if score is None else str(index + 1), 3, "dim", right=True),
            (f" {look.marker} ", look.style) if look else ("   ", "plain"),
            (trial.name, "plain"),
        ]
        parameters: list[Line] = [[(_parameter(trial, name), "plain")] for name in self._parameters]
        return self.table.row(
            [first, [(formatting.value(score), "bold")], *parameters, [(doing, tone)]]
        )


def _parameter(trial: Run, name: str) -> str:
    return setting_text(trial.config.get(name), digits=3)


def pool_counts(sweep: Run) -> str:
    if (status := sweep.latest(SweepStatus)) is None:
        return ""
    pool = status.pool
    return (
        f"  {pool.active} of {pool.size} busy, {status.waiting} queued, "
        f"{pool.completed} completed, {pool.failed} failed"
    )


def worker_lines(state: State, sweep: Run) -> list[Line]:
    status = sweep.latest(SweepStatus)
    workers = status.pool.workers if status and not sweep.finished else ()
    return [_worker(state, sweep, worker) for worker in workers]


def _worker(state: State, sweep: Run, worker: WorkerStats) -> Line:
    host = state.hosts.get(sweep.host)
    known = {device.id: str(device.index) for device in (host.devices if host else ())}
    gpus = ",".join(known.get(gpu, gpu[:12]) for gpu in (worker.gpu or "").split(",") if gpu)
    place = " ".join(filter(None, [worker.node, f"gpu {gpus}" if gpus else "cpu"]))
    trial = state.runs.get(worker.trial or "")
    record = (
        f"{worker.completed} done, {worker.failed} failed, {worker.out_of_memory} OOM, "
        f"{format_duration(worker.training_time_s)}"
    )
    return [
        cell(str(worker.index), 4, "dim", right=True),
        cell(f"   {place}", 30 if worker.node else 12),
        cell(trial.name if trial else worker.waiting or "idle", 22, "plain" if trial else "dim"),
        (record, "dim"),
    ]
