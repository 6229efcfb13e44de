"""The environment variables that hide GPUs from a process."""

import os

CUDA_VARIABLE = "CUDA_VISIBLE_DEVICES"
ROCR_VARIABLE = "ROCR_VISIBLE_DEVICES"
HIP_VARIABLE = "HIP_VISIBLE_DEVICES"


def narrowing_variables() -> list[str]:
    """The names of those that this process has."""
    return [name for name in (ROCR_VARIABLE, HIP_VARIABLE, CUDA_VARIABLE) if name in os.environ]


def was_given_gpus() -> bool:
    """Whether this process was pinned to GPUs of either vendor."""
    return bool(os.environ.get(CUDA_VARIABLE, os.environ.get(ROCR_VARIABLE)))


def no_gpu_variables() -> dict[str, str]:
    """The variables that leave a process no GPU."""
    # Some libraries object to AMD's variables, so other machines do not get them.
    has_amd = os.path.exists("/sys/class/kfd")
    return dict.fromkeys([CUDA_VARIABLE, *([ROCR_VARIABLE, HIP_VARIABLE] if has_amd else [])], "")
