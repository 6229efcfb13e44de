"""TensorBoard: the event files of one folder are one run."""

from collections.abc import Iterator

from tuiwatch.readers.files.choose_parser import is_event_file
from tuiwatch.readers.files.formats.parsed import ParsedFormat
from tuiwatch.readers.files.log_format import Log
from tuiwatch.readers.files.tree import Folder


class EventFileFormat(ParsedFormat):
    description = "event files"
    patterns = ("*tfevents*",)
    keeps_deleted_files = True
    joins_job = True

    def owns(self, file_name: str) -> bool:
        return is_event_file(file_name)

    def logs_in(self, folder: Folder) -> Iterator[Log]:
        if paths := [folder.path / name for name in folder.files if self.owns(name)]:
            yield Log(folder.path, tuple(filter(folder.tree.is_file, paths)))
