"""The worker's gRPC service."""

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
from tuiwatch.executor.worker.command import CommandRunner
from tuiwatch.executor.worker.function import FunctionRunner
from tuiwatch.executor.worker.models import LoadError, Models
from tuiwatch.executor.worker.runner import TrialExit, TrialRunner
from tuiwatch.jobs.output_copier import OutputCopier

REPLY_INTERVAL_S = 0.05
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
        self._runner: TrialRunner | None = None
        self._finished: Future[Any] | None = None
        self._main_thread_calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = (
            queue.SimpleQueue()
        )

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
        # SIGINT is how a function trial is stopped, and a late one must not end the worker.
        signal.signal(signal.SIGINT, lambda *_: None)
        draft.rename(self._folder / protocol.SOCKET)  # Whoever sees it can call at once.
        while True:
            run_into_future(*self._main_thread_calls.get())

    def _on_main_thread(self, call: Callable[[], Any]) -> Future[Any]:
        outcome: Future[Any] = Future()
        self._main_thread_calls.put((call, outcome))
        return outcome

    def _call(self, request: Message, _: object) -> Iterator[Message]:
        kind = request.WhichOneof("kind")
        handlers: dict[str, Callable[[Message], Message]] = {
            "load": self._load,
            "unload": self._unload,
            "stop": self._pause,  # The protocol's `stop` only pauses the trial. `clear` ends it.
            "resume": self._resume,
            "clear": self._clear,
            "sync_variables": self._sync_variables,
            "exception_notify": self._exception_notify,
            "update_profiling": self._update_profiling,
        }
        try:
            if kind == "train":
                yield from self._train(request.train)
            elif kind is None:
                yield Reply(code=protocol.UNSUPPORTED, message="unsupported: no known request")
            else:
                yield handlers[kind](getattr(request, kind))
        except RefusedError as refusal:
            yield Reply(code=refusal.code, message=str(refusal))
        except Exception as error:
            yield Reply(code=protocol.FAILED, message=report(error))

    def _train(self, request: Message) -> Iterator[Message]:
        self._require_idle()
        params = _json_object(request.hyperparameters, "hyperparameters")
        folder = Path(request.folder or self._folder / "trials" / (request.trial_id or "trial"))
        runner: TrialRunner
        if request.command:
            runner = CommandRunner(request, folder)
        elif model := self._models.get(request.model):
            self._copier = self._copier or OutputCopier()
            runner = FunctionRunner(
                request, folder, model, params, self._variables, self._report_failure, self._copier
            )
        else:
            raise _not_found(request.model)
        # Recorded before the trial can start, since its first act may be to report a failure.
        finished: Future[TrialExit] = Future()
        self._runner, self._finished = runner, finished
        self._main_thread_calls.put((runner.run, finished))
        try:
            yield Reply(code=protocol.PENDING, message="started")
            while not wait([finished], REPLY_INTERVAL_S).done and not runner.is_overdue:
                if reply := runner.poll_reply():
                    yield reply
            overdue = TrialExit(interrupted=True, needs_restart=True)
            yield runner.last_reply(finished.result() if finished.done() else overdue)
        finally:
            runner.stop()  # In case it was the caller that left.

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

    def _pause(self, target: Message) -> Message:
        self._require_runner(target).pause(True)
        return _ok("pausing")

    def _resume(self, target: Message) -> Message:
        self._require_runner(target).pause(False)
        return _ok("resumed")

    def _clear(self, target: Message) -> Message:
        if runner := self._runner_of(target):
            runner.stop(grace_s=protocol.optional(target, "grace_s"))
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
        runner = self._running()
        if runner is None or runner.request.scope != failure.scope:
            return _ok("no trial is running in that scope")
        detail = f": {failure.message}" if failure.message else ""
        runner.stop(f"stopped by the shared failure {failure.id} in {failure.scope}{detail}")
        return _ok("stopping the trial")

    def _update_profiling(self, request: Message) -> Message:
        runner = self._require_runner(request.target)
        if problem := runner.profile(request.enabled):
            raise RefusedError(protocol.UNSUPPORTED, f"unsupported: {problem}")
        return _ok("profiling" if request.enabled else "not profiling")

    def _report_failure(self, scope: str, id: str, message: str) -> None:
        failure = protocol.ExceptionNotify(scope=scope, id=id, message=message)
        if self._runner:
            self._runner.reported_failures.append(failure)
        self._exception_notify(failure)

    def _running(self) -> TrialRunner | None:
        return self._runner if self._finished and not self._finished.done() else None

    def _require_idle(self) -> None:
        if runner := self._running():
            raise RefusedError(protocol.BUSY, f"busy with trial {runner.request.trial_id}")

    def _runner_of(self, target: Message) -> TrialRunner | None:
        runner = self._running()
        if runner and runner.request.model == target.model:
            return runner if target.trial_id in ("", runner.request.trial_id) else None
        if self._models.get(target.model) is None:
            raise _not_found(target.model)
        return None

    def _require_runner(self, target: Message) -> TrialRunner:
        if runner := self._runner_of(target):
            return runner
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
