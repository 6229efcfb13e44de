"""The worker's device, and its memory."""

import gc
import re
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from traceback import TracebackException

from tuiwatch.core.events import FailureSeen
from tuiwatch.core.faults import ignoring
from tuiwatch.devices.visibility import was_given_gpus
from tuiwatch.readers.console.failures import MEMORY_CAUSES, cause_in

_RAISED = re.compile(r"\w*(?:Error|Exception)\b")
_RAISED_BY_LAUNCHER = re.compile(r"ChildFailedError|CalledProcessError|ProcessExitedException")
_CUDA_ERROR = re.compile(r"CUDA_ERROR_|cudaError")


def device(use_gpu: bool) -> str:
    """Where a trial should train."""
    if not (use_gpu and was_given_gpus()):
        return "cpu"
    if find_spec("torch") is None:
        return "cuda"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the error, or one that its traceback shows as leading to it, is a lack of memory."""
    link: TracebackException | None = TracebackException.from_exception(error, limit=0)
    while link is not None:
        line = "".join(link.format_exception_only()).partition("\n")[0]
        if line.partition(":")[0].endswith("MemoryError") or cause_in(line) in MEMORY_CAUSES:
            return True
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    return False


def fatal_failure(failures: Sequence[FailureSeen]) -> FailureSeen | None:
    """Of the failures that a command printed, the lack of memory that ended it, if one did."""
    of_memory = [failure for failure in failures if failure.cause in MEMORY_CAUSES]
    raised = [failure for failure in of_memory if _RAISED.search(failure.message)]
    if not of_memory:
        return None
    last = failures[-1]
    if not raised and last.cause == "exception" and not _RAISED_BY_LAUNCHER.search(last.message):
        return None  # It mentioned memory, went on, and died of something else.
    return of_memory[0]


def release() -> None:
    """Collect garbage, and give torch's cached GPU memory back to the driver."""
    gc.collect()
    if not gc.get_freeze_count():
        # What is left is mostly modules. Looking through torch's takes as long as a short trial.
        gc.freeze()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        with ignoring(RuntimeError):  # Every call fails once the context is broken.
            torch.cuda.empty_cache()


def unfreeze() -> None:
    """Make the next `release` also collect the objects that an earlier one froze."""
    gc.unfreeze()


def is_cuda_broken(trial_error: str | None) -> bool:
    """Whether an error has spoilt the CUDA context. Only a new process recovers from that.

    A kernel fails after its call has returned, so a trial that succeeded may have done it too.
    """
    if _CUDA_ERROR.search(trial_error or ""):  # Only torch is asked, and JAX or CuPy may be in use.
        return True
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            return True
    return False
