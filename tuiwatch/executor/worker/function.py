"""A trial that is a call of a loaded model."""

import contextlib
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from types import MappingProxyType
from typing import Any

from msgspec.structs import replace

from tuiwatch.client import values
from tuiwatch.client.session import logging_to
from tuiwatch.core.errors import describe
from tuiwatch.core.events import Notice
from tuiwatch.executor.protocol import Message, optional
from tuiwatch.executor.trial import Trial
from tuiwatch.executor.worker import memory
from tuiwatch.executor.worker.models import Model
from tuiwatch.executor.worker.profiling import Profile
from tuiwatch.executor.worker.training import Ending, Training
from tuiwatch.readers.console.failures import cause_in

_PAUSE_POLL_S = 0.05


class Abandoned(BaseException):
    """Raised from a log call. Not an Exception, so that a model's own handlers let it pass."""


class FunctionTraining(Training):
    def __init__(
        self,
        request: Message,
        folder: Path,
        model: Model,
        params: dict[str, Any],
        variables: Mapping[str, Any],
        report: Callable[[str, str, str], None],
    ) -> None:
        super().__init__(request, folder)
        self._model = model
        self._trial = Trial(
            id=request.trial_id,
            params=params,
            variables=MappingProxyType(variables),
            scope=request.scope,
            _notify=report,
        )
        self._pid = os.getpid()
        self._wants_pause = self._wants_profile = False
        self._profile: Profile | None = None

    def pause(self, paused: bool) -> None:
        self._wants_pause = paused

    def profile(self, enabled: bool) -> str | None:
        if find_spec("torch") is None:
            return "profiling needs torch"
        self._wants_profile = enabled
        return None

    def _train(self) -> Ending:
        with _printing_to(self.folder.output), logging_to(self.folder, self._at_log_call):
            ending = self._call()
            self._keep_profile(wanted=False)
        self._trial.data = None
        if ending.error or ending.interrupted:
            ending.needs_restart = memory.is_broken()
            memory.release()  # Out here, where no traceback holds on to the trial's tensors.
        return ending

    def _call(self) -> Ending:
        trial = self._trial
        try:
            trial.device = memory.device(self.request.use_gpu)
            source = optional(self.request, "data_source")
            known = self._model.made_for
            self._model.prepare(known[0] if source is None and known else source, trial.device)
            trial.data = self._model.data
            ending = _ending_of(self._model.function(trial))
            ending.exit_code = 0
            return ending
        except Abandoned:
            return Ending(interrupted=True)
        except SystemExit as error:
            code = error.code if isinstance(error.code, int) else int(error.code is not None)
            return Ending(f"it called exit({error.code!r})" if code else None, exit_code=code % 256)
        except Exception as error:
            traceback.print_exception(error)
            message = describe(error).partition("\n")[0]
            is_memory = type(error).__name__.endswith("MemoryError") or cause_in(message)
            out_of_memory = is_memory in (True, "device_memory", "host_memory")
            return Ending(message, out_of_memory=out_of_memory, exit_code=1)

    def _at_log_call(self) -> None:
        if threading.current_thread() is not threading.main_thread() or os.getpid() != self._pid:
            return
        if self._wants_profile or self._profile:
            self._wants_profile &= self._profile is None or self._profile.has_room()
            self._keep_profile(wanted=self._wants_profile)
        if self._wants_pause:
            self.paused = True
            self.tell_state()
            while self._wants_pause and not self.abandoned.wait(_PAUSE_POLL_S):
                pass
            self.paused = False
            self.tell_state()
        if self.abandoned.is_set():
            raise Abandoned

    def _keep_profile(self, *, wanted: bool) -> None:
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
        except Exception as error:  # The trial comes before its profile.
            self._wants_profile = False
            self.record(Notice(key="profile", message=f"Profiling failed: {describe(error)}"))
        self.profiling = self._profile is not None
        self.tell_state()


def _ending_of(returned: Any) -> Ending:
    if isinstance(returned, Mapping):
        metrics, _ = values.numbers(returned)
        return Ending(returned=metrics.pop("objective", None), metrics=metrics)
    if returned is not None and (objective := values.number(returned)) is not None:
        return Ending(returned=objective)
    if returned is None:
        return Ending()
    return Ending(f"it returned a {type(returned).__name__}, and not a number or a dict of them")


@contextlib.contextmanager
def _printing_to(path: Path) -> Iterator[None]:
    """By descriptor, so that what C code and child processes print goes there too."""

    def point_at(*targets: int) -> None:
        for stream, descriptor, target in zip(
            (sys.stdout, sys.stderr), (1, 2), targets, strict=True
        ):
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
            os.dup2(target, descriptor)

    with contextlib.ExitStack() as stack:
        saved = os.dup(1), os.dup(2)
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        for descriptor in *saved, file:
            stack.callback(os.close, descriptor)
        stack.callback(point_at, *saved)
        point_at(file, file)
        yield
