"""Submits a study's trials to the pool, tells the study their results, and reports progress."""

import functools
import os

import anyio
import optuna

from tuiwatch.core import events
from tuiwatch.core.ending import read_ending
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import JobStatus, Notice, TrialStatus
from tuiwatch.core.journal import JournalReader
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.executor.attempt import chosen_grace_s
from tuiwatch.executor.limits import format_limit
from tuiwatch.executor.pool import Pool
from tuiwatch.executor.result import TrialResult
from tuiwatch.executor.sweep.file import Sweep
from tuiwatch.executor.sweep.study import Study, worth_reporting
from tuiwatch.executor.trial_spec import TrialObserver, TrialSpec
from tuiwatch.jobs.waits import Wait
from tuiwatch.state import State

STAGE = "trials"
REPORT_S = 0.25


class Search:
    def __init__(
        self, name: str, cwd: str, sweep: Sweep, study: Study, pool: Pool, folder: RunFolder
    ) -> None:
        self._cwd = cwd
        self.name, self.sweep, self.study, self.pool, self.folder = name, sweep, study, pool, folder
        self.best: float | None = None
        self.ended = self.asked = 0
        self.problem: str | None = None
        self.unscored: list[str] = []
        """The trials whose objective tuiwatch could not record. Any of them may be the best."""
        self._stopped = False
        self._grace_s: float = sweep.grace
        self._is_running = False
        self._reported_wait: Wait | None = None
        self._reported_stats: object = None

    async def run(self) -> JobStatus:
        pool, run = self.pool, self.folder.id
        limit = f"Each trial has a time limit of {format_limit(self.sweep.timeout)} (`timeout`)."
        pool.bus.publish(
            Notice(run=run, key="timeout", level="info", message=limit),
            events.StageStarted(run=run, stage=STAGE, total=self.sweep.total),
        )
        for earlier in self.study.finished():
            self.asked += 1
            self.count(earlier.number, earlier.state, earlier.objective, earlier.error)
        async with background_tasks(
            self._keep_reporting, self._stop_on_request, self._submit_trials
        ):
            await pool.changes.until(self._is_over)
            await pool.shutdown(0, self._grace_s)
        self.report()
        try:
            self.study.save()
        except OSError as error:
            self.problem = f"The study cannot be saved: {error.strerror}."
        pool.bus.publish(events.StageFinished(run=run, stage=STAGE))
        return self._final_status()

    def _final_status(self) -> JobStatus:
        """Raises TuiwatchError if the sweep has failed."""
        run = self.folder.id
        if self.unscored and not (self.problem or self._stopped):
            self.problem = f"No objective was recorded for {', '.join(self.unscored)}."
        if problem := self.problem or self.pool.problem:
            hint = f"To carry on: tuiwatch sweep FILE --resume {run}"
            raise TuiwatchError(
                f"{problem.removesuffix('.')}.", hint=None if self.folder.is_deleted() else hint
            )
        if self._stopped:
            return JobStatus(run=run, status="cancelled")
        if self.best is None:
            raise TuiwatchError("No trial was complete.", hint=f"See: tuiwatch status {run}")
        return JobStatus(run=run, status="exited", exit_code=0)

    def trial_name(self, number: int) -> str:
        """A trial is named for the sweep's present name, which `edit` may have changed."""
        started = self.folder.started()
        return f"{started.name if started else self.name}/{number}"

    def _is_over(self) -> bool:
        """A problem keeps new trials from starting, but running ones go on to their end."""
        is_stuck = (self.problem and not self.pool.stats.active) or self.pool.problem
        return bool(self.ended >= self.sweep.total or is_stuck or self._stopped)

    def count(self, number: int, state: str, objective: float | None, error: str | None) -> None:
        """Count a trial that has ended, and keep the best objective so far."""
        run, item, bus = self.folder.id, self.trial_name(number), self.pool.bus
        if state in ("complete", "pruned"):
            bus.publish(events.ItemDone(run=run, stage=STAGE, item=item))
        else:
            bus.publish(events.ItemFailed(run=run, stage=STAGE, item=item, error=error or state))
        if objective is not None:
            better = min if self.sweep.direction == "minimize" else max
            self.best = objective if self.best is None else better(self.best, objective)
            self.pool.shared.variables["best_objective"] = self.best
        self.ended += 1

    async def _submit_trials(self) -> None:
        """Each trial is chosen only when it can start, so that it profits from those before."""
        pool = self.pool
        while self.asked < self.sweep.total:
            await pool.changes.until(lambda: pool.has_idle_worker)
            trial = await in_daemon_thread(self.study.ask)
            self.asked += 1
            if result := await in_daemon_thread(functools.partial(_earlier_result, trial)):
                await _SweepObserver(self, trial).finished(result)
                continue
            await self._until_study_is_saved()
            if self.problem or not pool.accepting:
                break
            pool.submit(self._spec(trial))
        pool.close()

    async def _until_study_is_saved(self) -> None:
        """Wait until the study is saved, or `--resume` would repeat the trial about to start."""
        while not self.problem:
            if self.folder.is_deleted():
                self.problem = "The sweep's folder was deleted."
                return
            try:
                await in_daemon_thread(self.study.save)
                return
            except OSError as error:
                if not self.pool.stats.active:
                    self.problem = f"The study cannot be saved: {error.strerror}."
                await anyio.sleep(REPORT_S)

    def _spec(self, trial: optuna.Trial) -> TrialSpec:
        sweep = self.sweep
        return TrialSpec(
            name=self.trial_name(trial.number),
            number=trial.number,
            model=sweep.function or self.name,
            command=sweep.command or (),
            optional_flags=sweep.optional_flags,
            params=dict(trial.params),
            cwd=self._cwd,
            setup=sweep.setup,
            data=sweep.data,
            metric=sweep.metric,
            objective=sweep.trial_objective,
            patterns=sweep.patterns,
            scope=sweep.scope,
            timeout_s=sweep.timeout,
            oom_parameter=sweep.oom_parameter or "batch_size",
            oom_floor=sweep.oom_floor,
            parent=self.folder.id,
            run=trial.user_attrs.get("run"),
            observer=_SweepObserver(self, trial),
        )

    async def _stop_on_request(self) -> None:
        grace_s = chosen_grace_s(await self.folder.control.until_stopped())
        self._grace_s = self._grace_s if grace_s is None else grace_s
        self._stopped = True
        self.pool.changes.notify()

    async def _keep_reporting(self) -> None:
        while True:
            self.report()
            await anyio.sleep(REPORT_S)

    def report(self) -> None:
        """Publish the sweep's status and the pool's counts, if they have changed."""
        run, pool, stats = self.folder.id, self.pool, self.pool.stats
        reasons = [worker.waiting or "" for worker in stats.workers]
        waits = all(reason.startswith("waiting") for reason in reasons)
        if not self._is_running and waits and pool.wait and pool.wait != self._reported_wait:
            self._reported_wait = pool.wait
            pool.bus.publish(pool.wait.status_of(run))
        elif not self._is_running and (not all(reasons) or self.ended):
            self._is_running = True
            pool.bus.publish(JobStatus(run=run, status="running", pid=os.getpid()))
        waiting = max(self.sweep.total - self.ended - stats.active, 0)
        if (stats, waiting) != self._reported_stats:
            self._reported_stats = stats, waiting
            metric, direction = self.sweep.metric, self.sweep.direction
            pool.bus.publish(
                events.SweepStatus(
                    run=run, metric=metric, direction=direction, pool=stats, waiting=waiting
                )
            )


def _earlier_result(trial: optuna.Trial) -> TrialResult | None:
    """The result of a trial that was complete, though a full disk kept that from the study."""
    if (run := trial.user_attrs.get("run")) is None:
        return None
    folder, state = RunFolder.of(run), State(keep_points=1)
    state.apply(filter(None, [folder.started()]))
    state.apply([*JournalReader(folder).read_all(), *read_ending(folder)])
    status = state.run(run).latest(TrialStatus)
    if status is None or status.state != "complete" or status.objective is None:
        return None
    params = state.run(run).own_config
    used = {name: params.get(name, value) for name, value in trial.params.items()}
    return TrialResult(id=run, state="complete", params=used, objective=status.objective)


class _SweepObserver(TrialObserver):
    def __init__(self, search: Search, trial: optuna.Trial) -> None:
        self._search, self._study, self._trial = search, search.study, trial

    async def started(self, run: str) -> None:
        await in_daemon_thread(functools.partial(self._study.note_run, self._trial, run))
        self._search.report()  # Now, so that the counts do not lag behind ended trials.

    async def should_prune(self, scores: dict[int, float]) -> bool:
        reported = sorted(item for item in scores.items() if worth_reporting(item[0]))
        if not (self._search.sweep.prune and reported):
            return False
        ask = functools.partial(self._study.should_prune, self._trial, reported)
        return await in_daemon_thread(ask)

    def retrying(self, reason: str) -> None:
        search = self._search
        item = search.trial_name(self._trial.number)
        search.pool.bus.publish(
            events.ItemFailed(
                run=search.folder.id, stage=STAGE, item=item, error=reason, retryable=True
            )
        )

    async def finished(self, result: TrialResult) -> None:
        if result.cause == "load":  # Every trial would fail alike. A resume runs it again.
            self._search.problem = result.error
            return
        if result.cause == "shutdown":  # A resume runs it again.
            return
        if result.cause == "unrecorded":  # The study is not told, so a resume runs it again.
            self._search.unscored.append(self._search.trial_name(self._trial.number))
        else:
            await in_daemon_thread(functools.partial(self._study.tell, self._trial, result))
        objective = result.objective if result.success else None
        self._search.count(self._trial.number, result.state, objective, result.error)
