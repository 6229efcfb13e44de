"""What one Python stack is doing, from the files and functions in it."""

import re
from collections.abc import Sequence
from typing import Literal

from tuiwatch.core.observation import Frame

Activity = Literal[
    "compute", "data", "checkpoint", "logging", "compile", "communication", "startup", "waiting"
]

_PACKAGE = r"(?:^|/)(?:%s)"
_COMPILER = re.compile(
    _PACKAGE % r"torch/_dynamo/convert_frame|torch/_inductor/(?:compile_fx|async_compile)"
    + r"|/torch/utils/cpp_extension|/jax/_src/compiler|/triton/compiler/|/numba/core/compiler"
)
_LOADER = re.compile(
    _PACKAGE % r"torch/utils/data/|torchdata/|torchvision/(?:datasets|transforms|io)/|datasets/"
    + r"|/(?:webdataset|litdata|streaming|ffcv|grain|PIL|albumentations|nvidia/dali)/"
    + r"|/accelerate/data_loader|/tensorflow/python/data/|/trainers/data_adapters/"
)
_OWN_LOADER = re.compile(
    r"(?:get|load|next|read|fetch|make|iter)_?(?:batch|batches|data|sample|image|shard|example)s?"
    r"|(?:mini)?batches|(?:data_?)?loader|(?:data|batch)_(?:gen|iter)\w*|collate\w*|prefetch\w*"
)
_LOADING_LINE = re.compile(r"\b(?:(?:np|numpy|pickle)\.load\w*|imread|(?:pd|pandas)\.read_\w+)\(")
_SAVER = re.compile(
    _PACKAGE % r"torch/serialization|torch/distributed/checkpoint/|safetensors/|orbax/"
    + r"|/flax/training/checkpoints|/keras/src/saving/|/tensorflow/python/checkpoint/"
)
_SAVING_FUNCTION = re.compile(r"_?save_?(?:checkpoint|ckpt|model|pretrained|state|weights)")
_SAVING_LINE = re.compile(r"\b(?:pickle|joblib|dill)\.dump\(|\b(?:np|numpy)\.save")
_LOGGER = re.compile(
    _PACKAGE % r"torch/utils/tensorboard/|tensorboardX?/|wandb/|mlflow/|trackio/|comet_ml/"
    + r"|/(?:neptune|clearml|loguru|tqdm|rich|matplotlib|tuiwatch/client)/"
)
_LOGGING_MODULE = re.compile(r"/python[\d.t]+/logging/")
_LOGGING_LINE = re.compile(r"print\(|sys\.std(?:out|err)\.(?:write|flush)\(")
_FRAMEWORK = re.compile(
    _PACKAGE % r"torch/(?!utils/tensorboard)|jax/|flax/|tensorflow/|keras/|transformers/"
    + r"|/(?:lightning|pytorch_lightning|sklearn|xgboost|lightgbm|catboost)/"
)
_NUMERIC = re.compile(rf"{_FRAMEWORK.pattern}|/(?:numpy|scipy|pandas|cupy|numba)/")
_NUMERIC_LINE = re.compile(r"\s@=?\s|\b(?:torch|np|numpy|jnp|jax|tf|F)\.")
_COLLECTIVE = re.compile(
    r"/torch/distributed/(?:distributed_c10d|c10d_logger|rendezvous)|/horovod/"
)
_COLLECTIVE_FUNCTION = re.compile(r"_sync_\w*buffers|_distributed_broadcast\w*|_verify_param\w*")
_COLLECTIVE_LINE = re.compile(r"\bcomm\.\w*(?:[Bb]arrier|[Rr]educe|[Gg]ather|[Bb]cast)\w*\(")
# These are C methods, so only the caller's line shows them.
_SYNC_LINE = re.compile(r"\.(?:item|cpu|tolist|numpy|synchronize|block_until_ready)\(")
_WAIT = re.compile(
    r"/python[\d.t]+/(?:threading|queue|selectors|socket|ssl|subprocess|multiprocessing/"
    r"(?:connection|synchronize|queues|popen_\w+|pool)|concurrent/futures/_base)\.py"
)
_WAITING_LINE = re.compile(
    r"(?i)\b(?:sleep|input)\(|\.(?:acquire|wait|recv|accept|flock)\(|^with \S*lock\w*:"
)
_DEBUGGER = re.compile(r"/(?:pdb|bdb)\.py$|/(?:ipdb|pudb|debugpy)/")


def activity_of(frames: Sequence[Frame]) -> Activity:
    """The order matters: a compiler logs, a checkpoint gathers from ranks, and a loader waits."""
    # Making any torch optimiser imports the compiler, which is not yet compiling.
    called = (frame for frame in frames if not frame.is_users and frame.function != "<module>")
    if any(_COMPILER.search(frame.file) for frame in called):
        return "compile"
    if any(frame.file.startswith("<frozen importlib") for frame in _beyond_user_code(frames)):
        return "startup"
    if any(map(_is_loading, frames)):
        return "data"
    if any(map(_is_saving, frames)):
        return "checkpoint"
    if _is_logging(frames):
        return "logging"
    if _is_collective(frames):
        return "communication"
    return "waiting" if is_wait(frames) else "compute"


def is_wait(frames: Sequence[Frame]) -> bool:
    """Whether the innermost call is a known way to wait: a lock, a queue, a socket, a sleep."""
    return bool(_WAIT.search(frames[-1].file) or _WAITING_LINE.search(frames[-1].source))


def wait_for_ranks(frames: Sequence[Frame]) -> str | None:
    """Where the stack may be waiting for other ranks, as in `backward`. None if it cannot be.

    DDP reduces its gradients inside `backward`, and a GPU's queue is awaited at the next sync.
    """
    if _is_collective(frames):
        public = (bare_name(f) for f in frames if f.file.endswith("distributed_c10d.py"))
        return next(public, "a collective")
    if bare_name(frames[-1]) in ("_engine_run_backward", "backward") and not frames[-1].is_users:
        return "backward"
    is_sync = _SYNC_LINE.search(frames[-1].source) or bare_name(frames[-1]) == "synchronize"
    return "a GPU sync" if is_sync else None


def is_numeric(frames: Sequence[Frame]) -> bool:
    """Whether it is in a library whose single calls may rightly take minutes."""
    in_library = any(_NUMERIC.search(frame.file) for frame in _beyond_user_code(frames))
    return in_library or bool(_NUMERIC_LINE.search(frames[-1].source))


def is_in_debugger(frames: Sequence[Frame]) -> bool:
    return any(_DEBUGGER.search(frame.file) for frame in _beyond_user_code(frames))


def bare_name(frame: Frame) -> str:
    """`backward` for `Tensor.backward`."""
    return frame.function.rpartition(".")[2]


def _beyond_user_code(frames: Sequence[Frame]) -> Sequence[Frame]:
    """The calls below the user's innermost line. A library above it has only called the user."""
    last = max((at for at, frame in enumerate(frames) if frame.is_users), default=-1)
    return frames[last + 1 :]


def _is_loading(frame: Frame) -> bool:
    if frame.is_users:
        return bool(_OWN_LOADER.fullmatch(bare_name(frame)) or _LOADING_LINE.search(frame.source))
    is_torch_load = frame.file.endswith("torch/serialization.py") and frame.function == "load"
    return is_torch_load or bool(_LOADER.search(frame.file))


def _is_saving(frame: Frame) -> bool:
    if _SAVING_FUNCTION.fullmatch(bare_name(frame)) or _SAVING_LINE.search(frame.source):
        return True
    return not frame.is_users and bool(_SAVER.search(frame.file))


def _is_logging(frames: Sequence[Frame]) -> bool:
    """A tracker that wraps `fit` is above the framework, and one that is called is below it."""
    if any(_LOGGING_MODULE.search(frame.file) for frame in frames):  # A handler may be the user's.
        return True
    for frame in reversed(_beyond_user_code(frames)):
        if _LOGGER.search(frame.file):
            return True
        if _FRAMEWORK.search(frame.file):
            return False
    source = frames[-1].source
    return bool(_LOGGING_LINE.match(source) and not _SYNC_LINE.search(source))


def _is_collective(frames: Sequence[Frame]) -> bool:
    return bool(_COLLECTIVE_LINE.search(frames[-1].source)) or any(
        _COLLECTIVE.search(frame.file) or _COLLECTIVE_FUNCTION.fullmatch(bare_name(frame))
        for frame in _beyond_user_code(frames)
    )
