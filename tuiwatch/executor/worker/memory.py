"""The worker's device, and its memory."""

import gc
import os
import sys
from importlib.util import find_spec


def device(use_gpu: bool) -> str:
    """Where a trial should train."""
    if not (use_gpu and has_gpu()):
        return "cpu"
    if find_spec("torch") is None:
        return "cuda"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def has_gpu() -> bool:
    return bool(os.environ.get("CUDA_VISIBLE_DEVICES"))


def release() -> None:
    """Collect garbage, and give torch's cached GPU memory back to the driver."""
    gc.collect()
    if not gc.get_freeze_count():
        # What is left is mostly modules. Looking through torch's takes as long as a short trial.
        gc.freeze()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def unfreeze() -> None:
    """Make the next `release` also collect the objects that an earlier one froze."""
    gc.unfreeze()


def is_broken() -> bool:
    """Whether an error has spoilt the CUDA context. Only a new process recovers from that."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            return True
    return False
