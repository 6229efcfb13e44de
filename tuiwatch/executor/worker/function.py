"""A trial that is a call of a loaded model."""

import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from types import FrameType, MappingProxyType
from typing import Any

from msgspec.structs import replace

from tuiwatch.client import values
from tuiwatch.client.session import keep_logging_to, logging_to, release_threads
from tuiwatch.core.errors import describe
from tuiwatch.core.events import Notice
from tuiwatch.core.faults import ignoring, report
from tuiwatch.executor.protocol import Message, optional
from tuiwatch.executor.trial import Trial
from tuiwatch.executor.worker import memory
from tuiwatch.executor.worker.children import Children
from tuiwatch.executor.worker.isolation import (
    can_print,
    exit_forked_child,
    own_process_state,
    printing_to,
)
from tuiwatch.executor.worker.models import Model
from tuiwatch.executor.worker.profiling import Profile
from tuiwatch.executor.worker.runner import BRIEF_WAIT_S, TrialExit, TrialRunner
from tuiwatch.jobs.output_copier import OutputCopier

_POLL_S = 0.05


class TrialStopped(BaseException):
    """Raised inside a trial to stop it. Not an Exception, so that the model does not catch it."""


class FunctionRunner(TrialRunner):
    def __init__(
        self,
        request: Message,
        folder: Path,
        model: Model,
        params: dict[str, Any],
        variables: Mapping[str, Any],
        report_failure: Callable[[str, str, str], None],
        copier: OutputCopier,
    ) -> None:
        super().__init__(request, folder)
        self._model = model
        self._trial = Trial(
            id=request.trial_id,
            params=params,
            variables=MappingProxyType(variables),
            scope=request.scope,
            _notify=report_failure,
        )
        self._pid = os.getpid()
        self._copier = copier
        self._children = Children()
        self._deadline: float | None = None
        self._is_in_call = self._was_stopped = self._is_unwinding = False
        self._wants_pause = self._wants_profile = False
        self._profile: Profile | None = None

    def pause(self, paused: bool) -> None:
        self._wants_pause = paused

    def profile(self, enabled: bool) -> str | None:
        if find_spec("torch") is None:
            return "profiling needs torch"
        self._wants_profile = enabled
        return None

    @property
    def is_overdue(self) -> bool:
        return self._deadline is not None and time.monotonic() > self._deadline

    def stop(self, shared_failure: str | None = None, grace_s: float | None = None) -> None:
        if self.stop_requested.is_set():
            return
        super().stop(shared_failure, grace_s)
        self._deadline = time.monotonic() + self.grace_s
        if not self._is_in_call:
            return
        self._was_stopped = True
        self._children.terminate()
        if _handles_term():
            signal.pthread_kill(_main_thread_id(), signal.SIGTERM)
        else:
            # TERM would end the warm worker, and a log call is a safer place to stop.
            timer = threading.Timer(self.grace_s / 2, self._interrupt)
            timer.daemon = True
            timer.start()

    def _interrupt(self) -> None:
        if self._is_in_call and not self._is_unwinding:
            signal.pthread_kill(_main_thread_id(), signal.SIGINT)

    def _on_interrupt(self, number: int, frame: FrameType | None) -> None:
        if os.getpid() != self._pid:
            signal.default_int_handler(number, frame)
        elif self._is_in_call:
            raise TrialStopped if self.stop_requested.is_set() else KeyboardInterrupt

    def run(self) -> TrialExit:
        release_threads(but=self._children.earlier_threads)
        with (
            printing_to(self._copier.open(self.folder.path)),
            own_process_state(self.folder.path),
            logging_to(self.folder, self._at_log_call) as session,
        ):
            self._trial._session = session
            signal.signal(signal.SIGINT, self._on_interrupt)
            trial_exit = self._call()
            self._set_profiling(wanted=False)
            self._trial.data = None
            is_broken = memory.is_cuda_broken(trial_exit.error)
            trial_exit.needs_restart = trial_exit.out_of_memory or is_broken
            memory.release()  # Out here, where no traceback holds on to the trial's tensors.
            self._wait_for_children()
            keep_logging_to(session, self._children.threads())
        trial_exit.needs_restart |= not can_print()
        trial_exit.lost_bytes = self._copier.settle()
        # A trial that saves and returns when it is asked to stop has not trained to its end.
        trial_exit.interrupted |= self._was_stopped
        return trial_exit

    def _call(self) -> TrialExit:
        trial_exit = self._call_model()
        if os.getpid() != self._pid:
            exit_forked_child(trial_exit.exit_code or 0)
        return trial_exit

    def _call_model(self) -> TrialExit:
        trial = self._trial
        try:
            try:
                trial.device = memory.device(self.request.use_gpu)
                source = optional(self.request, "data_source")
                known = self._model.prepared_for
                self._model.prepare(known[0] if source is None and known else source, trial.device)
                if self._model.prepared_for != known:  # Do not wait for the set-up's children.
                    self._children = Children()
                trial.data = self._model.data
                self._is_in_call = True
                if self.stop_requested.is_set():
                    raise TrialStopped
                trial_exit = _exit_of(self._model.function(trial))
            finally:
                self._is_in_call = False
        except TrialStopped:
            return TrialExit(interrupted=True)
        except SystemExit as error:
            code = error.code if isinstance(error.code, int) else int(error.code is not None)
            return TrialExit(
                f"it called exit({error.code!r})" if code else None, exit_code=code % 256
            )
        except BaseException as error:
            with ignoring(ValueError):  # The trial may have closed stderr.
                traceback.print_exception(error)
            return TrialExit(
                _first_line(error), out_of_memory=memory.is_out_of_memory(error), exit_code=1
            )
        trial_exit.exit_code = 0
        return trial_exit

    def _wait_for_children(self) -> None:
        """Wait up to `linger`, and kill none: later trials may need a library's helpers."""
        begun, notified = time.monotonic(), False
        while (unfinished := self._children.unfinished()) and not self.is_overdue:
            waited_s = time.monotonic() - begun
            if waited_s > self.linger_s:
                self.notify_about_children("Its children did not end within `linger`, and run on.")
                return
            if waited_s > BRIEF_WAIT_S and not notified:
                notified = True
                self.notify_waiting(unfinished)
            time.sleep(min(_POLL_S + waited_s / 10, 1))

    def _at_log_call(self) -> None:
        if threading.current_thread() is not threading.main_thread() or os.getpid() != self._pid:
            return
        if self._wants_profile or self._profile:
            self._wants_profile &= self._profile is None or self._profile.should_continue()
            self._set_profiling(wanted=self._wants_profile)
        if self._wants_pause:
            self.paused = True
            self.record_state()
            while self._wants_pause and not self.stop_requested.wait(_POLL_S):
                pass
            self.paused = False
            self.record_state()
        # A trial that handles TERM chooses its own place to stop.
        if self.stop_requested.is_set() and self._is_in_call and not _handles_term():
            self._is_unwinding = True
            raise TrialStopped

    def _set_profiling(self, *, wanted: bool) -> None:
        if wanted == (self._profile is not None):
            return
        profile, self._profile = self._profile, None
        try:
            if profile is None:
                self._profile = Profile()
            else:
                saved = profile.save(self.folder.path)
                home = Path(self.request.copied_to or self.folder.path)
                self.record(replace(saved, path=str(home / Path(saved.path).name)))
        except Exception as error:  # A profiler's error must not end the trial.
            self._wants_profile = False
            self.record(Notice(key="profile", message=f"Profiling failed: {report(error)}"))
        self.profiling = self._profile is not None
        self.record_state()


def _exit_of(returned: Any) -> TrialExit:
    if isinstance(returned, Mapping):
        metrics, _ = values.numbers(returned)
        return TrialExit(returned=metrics.pop("objective", None), metrics=metrics)
    if returned is None:
        return TrialExit()
    # A bool says how the trial went. As a score of 0 or 1 it could win the sweep.
    if not isinstance(returned, bool) and (objective := values.number(returned)) is not None:
        return TrialExit(returned=objective)
    return TrialExit(f"it returned a {type(returned).__name__}, and not a number or a dict of them")


def _first_line(error: BaseException) -> str:
    try:
        return describe(error).partition("\n")[0].removesuffix(": ")
    except Exception:  # Its `__str__` is the trial's own code.
        return type(error).__name__


def _handles_term() -> bool:
    return callable(signal.getsignal(signal.SIGTERM))


def _main_thread_id() -> int:
    return threading.main_thread().ident or 0
