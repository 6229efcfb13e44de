"""Tells which folders of event files are only parts of another folder's training.

`add_scalars` makes a folder for each line of a chart, `add_hparams` one for the settings, and
Keras one each for training and validation.
"""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tuiwatch.core.events import Metric, RunDescribed
from tuiwatch.core.faults import ignoring
from tuiwatch.readers.limits import SeriesLimit
from tuiwatch.state.names import describe

TRAINING_FOLDERS = "train", "training"
HYPERPARAMETERS_PREFIX = "hparam"

_EVALUATION_FOLDER = re.compile(r"(?:val|valid|validation|eval|evaluation|dev|test)(?:_\D\w*)?")
_TIME_NAME = re.compile(r"\d{10}\.\d+")
_HEAD_BYTES = 16 << 10


class Renaming(NamedTuple):
    """How the series of a part are named within its run."""

    prefix: str = ""
    suffix: str = ""

    def of(self, name: str) -> str:
        if self.suffix:
            return f"{name}/{self.suffix}"
        says_so = name.startswith(f"{self.prefix}/") or (
            describe(self.prefix).split == describe(name).split != "training"
        )
        return name if says_so or not self.prefix else f"{self.prefix}/{name}"


class Opening(NamedTuple):
    """What the start of an event file holds."""

    tags: frozenset[str] = frozenset()
    hyperparameters: str = ""
    """As text, to be compared."""
    has_one_step: bool = False


def is_evaluation_folder(folder: Path) -> bool:
    return bool(_EVALUATION_FOLDER.fullmatch(folder.name))


def renaming_within(parent: Path, folder: Path, opening: Opening) -> Renaming | None:
    """None if `folder` holds a training of its own, and no part of the one in `parent`."""
    below = str(folder.relative_to(parent))
    if len(opening.tags) == 1:
        [tag] = opening.tags
        # PyTorch names the folder `loss_val`, and tensorboardX `loss/val`.
        for start in f"{tag.replace('/', '_')}_", f"{tag}/":
            if below.startswith(start):
                return Renaming(suffix=below.removeprefix(start))
    if folder.parent != parent:
        return None
    if _TIME_NAME.fullmatch(below) or (opening.hyperparameters and opening.has_one_step):
        return Renaming(prefix=HYPERPARAMETERS_PREFIX)
    if below in TRAINING_FOLDERS:
        return Renaming()
    return Renaming(prefix=below) if is_evaluation_folder(folder) else None


def renamings_in_a_job(first_files: Mapping[Path, Path]) -> dict[Path, Renaming]:
    """For a job's folders, each given with its first file. They share tags, but not names.

    A folder inside another is left out until it holds something that tells what it is for.
    """
    outer = [f for f in first_files if not any(above in first_files for above in f.parents)]
    main = next((f for f in outer if f.name in TRAINING_FOLDERS), next(iter(outer), None))
    renamings = {main: Renaming()} if main else {}
    for folder, file in first_files.items():
        parent = next((above for above in folder.parents if above in first_files), None)
        if folder == main or (parent and not (opening := opening_of(file)).tags):
            continue
        within = renaming_within(parent, folder, opening) if parent else None
        renamings[folder] = Renaming(prefix=folder.name) if within is None else within
    return renamings


def opening_of(path: Path) -> Opening:
    with ignoring(OSError):
        stat = path.stat()
        return _read_opening(path, stat.st_ino, min(stat.st_size, _HEAD_BYTES))
    return Opening()


@functools.lru_cache(maxsize=8192)
def _read_opening(path: Path, inode: int, size: int) -> Opening:
    from tuiwatch.readers.files.event_settings import HYPERPARAMETERS_TAG
    from tuiwatch.readers.files.tensorboard import TensorBoardParser  # Both load protobuf.

    with open(path, "rb") as file:
        head = file.read(size)
    events = TensorBoardParser("", path.name, SeriesLimit("")).feed(head, None)
    metrics = [event for event in events if type(event) is Metric]
    configs = [sorted(event.config.items()) for event in events if type(event) is RunDescribed]
    return Opening(
        frozenset(name for metric in metrics for name in metric.values),
        repr(configs) if configs and HYPERPARAMETERS_TAG.encode() in head else "",
        len({metric.step for metric in metrics}) == 1,
    )
