"""A sweep's Optuna study, in a file that Optuna's own tools open."""

import hashlib
import threading
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import optuna
from optuna.trial import FrozenTrial, TrialState

from tuiwatch.executor.result import TrialResult
from tuiwatch.executor.sweep.file import Sweep
from tuiwatch.executor.sweep.parameters import Choice, Parameter, Value
from tuiwatch.executor.sweep.study_file import StudyFile

# Optuna's samplers learn nothing from a failed trial and would try its settings again and again.
# A pruned one ranks below every complete one.
_TO_AVOID = {"error", "crash", "out_of_memory", "diverged", "timeout"}


class FinishedTrial(NamedTuple):
    """What the study remembers of a trial."""

    number: int
    run: str | None
    state: str
    objective: float | None
    params: dict[str, Any]
    """The parameters as really used, with the batch size that fitted."""
    error: str | None


class Study:
    """An Optuna study whose calls block and are thread-safe. Only `save` raises on a full disk."""

    def __init__(self, path: Path, name: str, sweep: Sweep) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        warnings.filterwarnings("ignore", module=r"optuna\.|tuiwatch\.executor\.sweep\.study")
        self._file = StudyFile(path)
        self._sweep = sweep
        self._lock = threading.Lock()
        self._storage = optuna.storages.JournalStorage(self._file)
        self._study = optuna.create_study(
            storage=self._storage,
            study_name=name,
            direction=sweep.direction,
            pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=1),
            load_if_exists=True,
        )
        self._study.set_user_attr("metric", sweep.metric)
        self._id = self._storage.get_study_id_from_name(name)
        self._interrupted = [trial.number for trial in self._trials(TrialState.RUNNING)]
        self._asked = len(self._trials(*TrialState)) - len(self._trials(TrialState.WAITING))

    def ask(self) -> optuna.Trial:
        """The next trial, with its parameters. Those that a kill interrupted come first."""
        with self._lock:
            if self._interrupted:
                number = self._interrupted.pop(0)
                self._study.sampler = self._sampler(number)
                trial_id = self._storage.get_trial_id_from_study_id_trial_number(self._id, number)
                trial = optuna.Trial(self._study, trial_id)
            else:
                self._study.sampler = self._sampler(self._asked)
                self._asked += 1
                trial = self._study.ask()
            for name, parameter in self._sweep.parameters.items():
                _suggest(trial, name, parameter)
            return trial

    def save(self) -> None:
        """Raises OSError unless all of the study is on the disk."""
        with self._lock:
            self._file.save()

    def note_run(self, trial: optuna.Trial, run: str) -> None:
        with self._lock:
            trial.set_user_attr("run", run)

    def should_prune(self, trial: optuna.Trial, scores: list[tuple[int, float]]) -> bool:
        """Report the metric's new values, each with its place among the trial's, from 0."""
        with self._lock:
            for index, score in scores:
                trial.report(score, index)
            return trial.should_prune()

    def tell(self, trial: optuna.Trial, result: TrialResult) -> None:
        with self._lock:
            if result.params != trial.params:
                trial.set_user_attr("used", result.params)
            if result.success:
                self._study.tell(trial, result.objective)
                return
            trial.set_user_attr("outcome", {"state": result.state, "error": result.error})
            avoid = result.state == "pruned" or result.cause in _TO_AVOID
            self._study.tell(trial, state=TrialState.PRUNED if avoid else TrialState.FAIL)

    def finished(self) -> list[FinishedTrial]:
        with self._lock:
            ended = self._trials(TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)
        return [_summary(trial) for trial in ended]

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False, states=states)

    def _sampler(self, number: int) -> optuna.samplers.BaseSampler:
        """A new sampler for each trial, since a seeded one would repeat itself after `--resume`."""
        seed = None
        if self._sweep.seed is not None:
            digest = hashlib.sha256(f"{self._sweep.seed}/{number}".encode()).digest()
            seed = int.from_bytes(digest[:4])
        if self._sweep.sampler == "tpe":
            # `constant_liar` keeps workers from all trying the same promising settings at once.
            return optuna.samplers.TPESampler(seed=seed, constant_liar=True)
        random = optuna.samplers.RandomSampler(seed)
        if self._sweep.sampler == "random":
            return random
        # Optuna's own grid sampler works only inside `Study.optimize`.
        return optuna.samplers.PartialFixedSampler(self._sweep.grid_point(number), random)


def worth_reporting(index: int) -> bool:
    """Whether the pruner gets a trial's `index`th value: the first 32, then 16 to each doubling.

    Every report is a write to disk, and a metric may be logged at every step.
    """
    return index % (1 << max(index.bit_length() - 5, 0)) == 0


def _suggest(trial: optuna.Trial, name: str, parameter: Parameter) -> Value | None:
    if isinstance(parameter, Choice):
        return trial.suggest_categorical(name, parameter.choices)
    low, high, step, log = parameter.low, parameter.high, parameter.step, parameter.log
    if parameter.whole:
        return trial.suggest_int(name, int(low), int(high), step=int(step or 1), log=log)
    return trial.suggest_float(name, low, high, step=step, log=log)


def _summary(trial: FrozenTrial) -> FinishedTrial:
    complete = trial.state == TrialState.COMPLETE
    outcome = trial.user_attrs.get("outcome", {})
    return FinishedTrial(
        number=trial.number,
        run=trial.user_attrs.get("run"),
        state="complete" if complete else outcome.get("state", "failed"),
        objective=trial.value if complete else None,
        params=trial.user_attrs.get("used", trial.params),
        error=None if complete else outcome.get("error"),
    )
