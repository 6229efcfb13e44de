"""The Hugging Face Trainer: the newest `trainer_state.json` of an output folder is its run."""

import re
from collections.abc import Iterator
from pathlib import Path

from tuiwatch.readers.files.formats.parsed import ParsedFormat
from tuiwatch.readers.files.log_format import Log
from tuiwatch.readers.files.tree import Folder, Tree

_STATE_FILE = "trainer_state.json"
_CHECKPOINT = re.compile(r"checkpoint-(\d+)")
_SAME_TIME_S = 60


class TrainerStateFormat(ParsedFormat):
    description = _STATE_FILE
    patterns = (_STATE_FILE,)
    is_text = True

    def owns(self, file_name: str) -> bool:
        return file_name == _STATE_FILE

    def owns_folder(self, folder_name: str) -> bool:
        return bool(_CHECKPOINT.fullmatch(folder_name))

    def logs_in(self, folder: Folder) -> Iterator[Log]:
        matches = filter(None, map(_CHECKPOINT.fullmatch, folder.subfolders))
        checkpoints = sorted((int(match[1]), match[0]) for match in matches)
        if checkpoints or _STATE_FILE in folder.files:
            final = folder.path / _STATE_FILE
            # The last checkpoint may not have its state yet.
            saved = [folder.path / name / _STATE_FILE for _, name in checkpoints[-2:]]
            if newest := _newest(folder.tree, [*saved, final]):
                yield Log(final, (newest,))


def _newest(tree: Tree, paths: list[Path]) -> Path | None:
    """The path that was written last. Of two written within a minute, the later in the list."""
    newest, newest_at = None, 0.0
    for path in paths:
        modified = tree.modified(path)
        if modified is not None and modified > newest_at - _SAME_TIME_S:
            newest, newest_at = path, modified
    return newest
