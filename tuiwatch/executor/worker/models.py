"""The models that a worker has loaded."""

import inspect
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from tuiwatch.core.errors import describe
from tuiwatch.executor import names
from tuiwatch.executor.protocol import Message, optional
from tuiwatch.executor.worker import memory

THREADS = 8


class LoadError(Exception):
    def __init__(self, model: str, error: BaseException) -> None:
        message = f"{model} could not be loaded: {describe(error)}"
        if isinstance(error, ModuleNotFoundError):
            message += (
                f". Functions run in tuiwatch's own Python environment ({sys.prefix}), so install "
                "tuiwatch in the training environment, and start the sweep from there"
            )
        super().__init__(message)
        self.model = model


@dataclass
class Model:
    """A function, and what its set-up made."""

    name: str
    function: Callable[..., Any]
    setup: Callable[..., Any] | None
    data: Any = None
    prepared_for: tuple[str | None, str] | None = None
    """The data source and the device that `data` is for."""

    def prepare(self, source: str | None, device: str) -> None:
        if self.prepared_for != (source, device):
            self.drop()  # First, since two may not fit.
            memory.unfreeze()
            self.data = _call_setup(self.setup, source, device) if self.setup else source
            self.prepared_for = source, device

    def drop(self) -> None:
        data, self.data, self.prepared_for = self.data, None, None
        if callable(close := getattr(data, "close", None)):
            close()


class Models:
    """Loads and unloads models, several at a time."""

    def __init__(self) -> None:
        self._loaded: dict[str, Model] = {}

    def get(self, name: str) -> Model | None:
        return self._loaded.get(name)

    def load(self, wanted: Sequence[Message]) -> None:
        """Load all of them, or raise LoadError and load none."""
        models = _import_all(wanted)
        try:
            for model, request in zip(models, wanted, strict=True):
                model.prepare(optional(request, "data_source"), memory.device(request.use_gpu))
        except BaseException as error:
            failure = _failure(model.name, error)
        else:
            replaced = [self._loaded[m.name] for m in models if m.name in self._loaded]
            self._loaded |= {model.name: model for model in models}
            _drop_all(replaced)
            return
        _drop_all(models)  # Out here, where no traceback holds on to their tensors.
        raise failure

    def unload(self, wanted: Sequence[str]) -> dict[str, str]:
        """Unload the named models. Returns an error message for each that failed."""
        unknown = {name: "not found" for name in wanted if name not in self._loaded}
        known = [self._loaded.pop(name) for name in dict.fromkeys(wanted) if name not in unknown]
        return unknown | _drop_all(known)


def _import_all(wanted: Sequence[Message]) -> list[Model]:
    with ThreadPoolExecutor(THREADS) as threads:
        imports = [threads.submit(_import, request) for request in wanted if len(wanted) > 1]
    models = []
    for index, request in enumerate(wanted):
        if imports and imports[index].exception() is None:
            models.append(imports[index].result())
            continue
        # Some modules can only be imported on the main thread, or not side by side.
        try:
            models.append(_import(request))
        except BaseException as error:
            raise _failure(request.name, error) from None
    return models


def _import(request: Message) -> Model:
    function = names.resolve(request.name)
    if not _accepts(function, None):
        raise TypeError("a model takes one argument, the trial")
    return Model(request.name, function, names.resolve(request.setup) if request.setup else None)


def _call_setup(setup: Callable[..., Any], source: str | None, device: str) -> Any:
    parameters = inspect.signature(setup).parameters
    keywords = {"device": device} if "device" in parameters else {}
    has_default = source is None and _accepts(setup, **keywords)
    if has_default or not _accepts(setup, source, **keywords):
        return setup(**keywords)
    return setup(source, **keywords)


def _accepts(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    return True


def _failure(model: str, error: BaseException) -> LoadError:
    traceback.print_exception(error)
    return LoadError(model, error)


def _drop_all(models: Sequence[Model]) -> dict[str, str]:
    if not models:
        return {}
    memory.unfreeze()
    with ThreadPoolExecutor(THREADS) as threads:
        drops = {model.name: threads.submit(model.drop) for model in models}
    failed = {name: describe(error) for name, drop in drops.items() if (error := drop.exception())}
    del drops
    memory.release()
    return failed
