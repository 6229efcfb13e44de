"""wandb: each `run-ID.wandb` is a run, and has its config, its console output and its exit code."""

from collections.abc import Iterator

from tuiwatch.readers.files.choose_parser import WANDB_SUFFIX
from tuiwatch.readers.files.formats.parsed import ParsedFormat
from tuiwatch.readers.files.log_format import Log


class WandbFormat(ParsedFormat):
    description = "wandb's files"
    patterns = (f"*{WANDB_SUFFIX}",)
    owns_its_folder = True
    joins_job = True

    def console_output(self, log: Log) -> Iterator[bytes]:
        from tuiwatch.readers.files.wandb.parser import console_output

        for path in log.files:
            yield from console_output(path)
