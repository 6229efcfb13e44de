"""Answers each request with a code and a message."""

import json
import queue
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NoReturn

import grpc

from tuiwatch.core.faults import report
from tuiwatch.core.threads import run_into_future
from tuiwatch.executor import protocol
from tuiwatch.executor.protocol import Message, Reply
from tuiwatch.executor.worker import memory
from tuiwatch.executor.worker.children import SERVER_THREADS
from tuiwatch.executor.worker.command import CommandTraining
from tuiwatch.executor.worker.function import FunctionTraining
from tuiwatch.executor.worker.models import LoadError, Models
from tuiwatch.executor.worker.training import Ending, Training
from tuiwatch.jobs.output_copier import OutputCopier

NEWS_S = 0.05
CLEAR_WAIT_S = 4.0


class RefusedError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Service:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._models = Models()
        self._copier: OutputCopier | None = None
        self._variables: dict[str, Any] = {}
        self._failures: set[tuple[str, str]] = set()
        self._training: Training | None = None
        self._finished: Future[Any] | None = None
        self._work: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()

    def serve_forever(self) -> NoReturn:
        call = grpc.unary_stream_rpc_method_handler(
            self._call, protocol.Request.FromString, Reply.SerializeToString
        )
        handler = grpc.method_handlers_generic_handler(protocol.SERVICE, {protocol.METHOD: call})
        server = grpc.server(
            ThreadPoolExecutor(8, SERVER_THREADS), [handler], options=protocol.OPTIONS
        )
        draft = self._folder / "starting.sock"
        server.add_insecure_port(f"unix:{draft}")
        draft.chmod(0o600)
        server.start()
        # A trial's own handler uses it, and one that comes late must not end the worker.
        signal.signal(signal.SIGINT, lambda *_: None)
        draft.rename(self._folder / protocol.SOCKET)  # Whoever sees it can call at once.
        while True:
            run_into_future(*self._work.get())

    def _on_main_thread(self, work: Callable[[], Any]) -> Future[Any]:
        outcome: Future[Any] = Future()
        self._work.put((work, outcome))
        return outcome

    def _call(self, request: Message, _: object) -> Iterator[Message]:
        kind = request.WhichOneof("kind")
        try:
            if kind == "train":
                yield from self._train(request.train)
            elif kind is None:
                yield Reply(code=protocol.UNSUPPORTED, message="unsupported: no known request")
            else:
                yield getattr(self, f"_{kind}")(getattr(request, kind))
        except RefusedError as refusal:
            yield Reply(code=refusal.code, message=str(refusal))
        except Exception as error:
            yield Reply(code=protocol.FAILED, message=report(error))

    def _train(self, request: Message) -> Iterator[Message]:
        self._require_idle()
        params = _json_object(request.hyperparameters, "hyperparameters")
        folder = Path(request.folder or self._folder / "trials" / (request.trial_id or "trial"))
        training: Training
        if request.command:
            training = CommandTraining(request, folder)
        elif model := self._models.get(request.model):
            self._copier = self._copier or OutputCopier()
            training = FunctionTraining(
                request, folder, model, params, self._variables, self._report, self._copier
            )
        else:
            raise _not_found(request.model)
        self._training, finished = training, self._on_main_thread(training.run)
        self._finished = finished
        try:
            yield Reply(code=protocol.PENDING, message="started")
            while not wait([finished], NEWS_S).done and not training.is_overdue:
                if news := training.news():
                    yield news
            overdue = Ending(interrupted=True, needs_restart=True)
            yield training.last_reply(finished.result() if finished.done() else overdue)
        finally:
            training.abandon()  # In case it was the caller that left.

    def _load(self, request: Message) -> Message:
        self._require_idle()
        try:
            self._on_main_thread(lambda: self._models.load(request.models)).result()
        except LoadError as error:
            return Reply(code=protocol.FAILED, message=str(error), failed=[error.model])
        return _ok(f"loaded {len(request.models)}")

    def _unload(self, request: Message) -> Message:
        self._require_idle()
        failed = self._on_main_thread(lambda: self._models.unload(request.models)).result()
        if not failed:
            return _ok(f"unloaded {len(request.models)}")
        code = protocol.NOT_FOUND if set(failed.values()) == {"not found"} else protocol.FAILED
        message = "; ".join(f"{model}: {why}" for model, why in failed.items())
        return Reply(code=code, message=message, failed=list(failed))

    def _stop(self, target: Message) -> Message:
        self._require_training(target).pause(True)
        return _ok("pausing")

    def _resume(self, target: Message) -> Message:
        self._require_training(target).pause(False)
        return _ok("resumed")

    def _clear(self, target: Message) -> Message:
        if training := self._training_of(target):
            training.abandon(grace_s=protocol.optional(target, "grace_s"))
        if not wait([self._on_main_thread(memory.release)], CLEAR_WAIT_S).done:
            raise RefusedError(protocol.BUSY, "the trial has not ended yet")
        return _ok("cleared")

    def _sync_variables(self, request: Message) -> Message:
        self._variables.update(_json_object(request.variables, "variables"))
        return _ok(f"{len(self._variables)} variables")

    def _exception_notify(self, failure: Message) -> Message:
        if (failure.scope, failure.id) in self._failures:
            return _ok("ignored: it was reported before")
        self._failures.add((failure.scope, failure.id))
        training = self._running()
        if training is None or training.request.scope != failure.scope:
            return _ok("no trial is running in that scope")
        said = f": {failure.message}" if failure.message else ""
        training.abandon(f"stopped by the shared failure {failure.id} in {failure.scope}{said}")
        return _ok("stopping the trial")

    def _update_profiling(self, request: Message) -> Message:
        training = self._require_training(request.target)
        if problem := training.profile(request.enabled):
            raise RefusedError(protocol.UNSUPPORTED, f"unsupported: {problem}")
        return _ok("profiling" if request.enabled else "not profiling")

    def _report(self, scope: str, id: str, message: str) -> None:
        failure = protocol.ExceptionNotify(scope=scope, id=id, message=message)
        if self._training:
            self._training.reported.append(failure)
        self._exception_notify(failure)

    def _running(self) -> Training | None:
        return self._training if self._finished and not self._finished.done() else None

    def _require_idle(self) -> None:
        if training := self._running():
            raise RefusedError(protocol.BUSY, f"busy with trial {training.request.trial_id}")

    def _training_of(self, target: Message) -> Training | None:
        training = self._running()
        if training and training.request.model == target.model:
            return training if target.trial_id in ("", training.request.trial_id) else None
        if self._models.get(target.model) is None:
            raise _not_found(target.model)
        return None

    def _require_training(self, target: Message) -> Training:
        if training := self._training_of(target):
            return training
        raise RefusedError(protocol.INVALID, f"{target.model} has no such trial running")


def _ok(message: str) -> Message:
    return Reply(code=protocol.OK, message=message)


def _not_found(model: str) -> RefusedError:
    return RefusedError(protocol.NOT_FOUND, f"not found: no model {model!r} is loaded")


def _json_object(data: bytes, what: str) -> dict[str, Any]:
    try:
        found = json.loads(data or b"{}")
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise RefusedError(protocol.INVALID, f"the {what} are not a JSON object")
    return found
