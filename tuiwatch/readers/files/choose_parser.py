"""Chooses a file's parser, by its name and its first bytes."""

import re
from pathlib import Path

from tuiwatch.core.encoding import HEAD_BYTES, detect_encoding
from tuiwatch.core.events import Event
from tuiwatch.readers import dialect
from tuiwatch.readers.behaviour import Behaviour
from tuiwatch.readers.files.column_roles import roles_of
from tuiwatch.readers.files.json_logs import JsonDocumentParser, JsonLinesParser, parse_json
from tuiwatch.readers.files.log_format import TextOptions
from tuiwatch.readers.files.parser import Parser, UnreadableError
from tuiwatch.readers.files.table import TableParser
from tuiwatch.readers.files.tail import CHUNK_BYTES
from tuiwatch.readers.limits import SeriesLimit

WANDB_SUFFIX = ".wandb"

_ARCHIVE_SIGNATURES = {
    b"\x1f\x8b": "is compressed (gzip): unpack it first",
    b"\x28\xb5\x2f\xfd": "is compressed (zstd): unpack it first",
    b"PK\x03\x04": "is a zip archive, such as a workbook or a checkpoint: save a table as CSV",
}
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f]")
_MAX_CONTROL_SHARE = 0.02
_ARRAY = re.compile(r"\s*\[\s*\{")


class ConsoleParser(Parser):
    def __init__(self, run: str, name: str, options: TextOptions, encoding: str) -> None:
        from tuiwatch.readers.console import ConsoleReader  # Its rules are slow to compile.

        super().__init__(run, name)
        self.reader = ConsoleReader(
            run, patterns=options.patterns, parse=options.parse, encoding=encoding
        )

    def feed(self, data: bytes, time: float | None) -> list[Event]:
        return self.reader.feed(data, time)

    def close(self) -> list[Event]:
        return self.reader.close()


def is_event_file(name: str) -> bool:
    return "tfevents" in name and not name.endswith((".profile-empty", ".sagemaker-uploaded"))


def is_wandb_file(name: str) -> bool:
    return name.lower().endswith(WANDB_SUFFIX)


def parser_for(
    path: Path, head: bytes, run: str, limit: SeriesLimit, options: TextOptions
) -> Parser:
    """Raises UnreadableError for a file that is of no kind that has a parser."""
    from tuiwatch.readers.files import tfrecords  # Most commands need no checksums.

    makes_blocks = options.takes_blocks and len(head) >= CHUNK_BYTES
    if is_event_file(path.name) or tfrecords.length_in(head[: tfrecords.HEADER_BYTES]):
        if makes_blocks:
            from tuiwatch.readers.files.scalar_blocks import TensorBoardBlockParser

            return TensorBoardBlockParser(run, path.name, limit)
        from tuiwatch.readers.files.tensorboard import TensorBoardParser  # It loads protobuf.

        return TensorBoardParser(run, path.name, limit)
    if is_wandb_file(path.name):
        if makes_blocks:
            from tuiwatch.readers.files.wandb.block_parser import WandbBlockParser

            return WandbBlockParser(run, path.name, limit, options)
        from tuiwatch.readers.files.wandb.parser import WandbParser

        return WandbParser(run, path.name, limit, options)
    encoding = detect_encoding(head)
    text = head[:HEAD_BYTES].decode(encoding, "replace")
    for signature, reason in _ARCHIVE_SIGNATURES.items():
        if head.startswith(signature):
            raise UnreadableError(reason)
    # NULs alone are what a log gets when it is truncated under its writer.
    if len(_CONTROL.findall(text)) > len(text.replace("\0", "")) * _MAX_CONTROL_SHARE:
        raise UnreadableError("is not a log: it holds binary data")
    suffix = path.suffix.lower()
    lines = [line for line in text.splitlines()[:20] if line.strip()]
    has_objects = bool(lines) and all(isinstance(parse_json(line), dict) for line in lines[:2])
    if suffix in (".json", ".jsonl", ".ndjson"):
        by_line = has_objects and len(lines) > 1 if suffix == ".json" else not _ARRAY.match(text)
        if by_line:
            return JsonLinesParser(run, path.name, limit, encoding)
        return JsonDocumentParser(run, path.name, limit)
    if suffix in (".csv", ".tsv") or (suffix != ".out" and _is_table(lines)):
        return TableParser(run, path.name, limit, encoding)
    if has_objects and suffix not in (".log", ".out") and not options.patterns:
        return JsonLinesParser(run, path.name, limit, encoding)
    return ConsoleParser(run, path.name, options, encoding)


def _is_table(lines: list[str]) -> bool:
    layout = dialect.find_layout(lines)
    if layout is None or layout.delimiter == "|" or layout.header_line > 3:
        return False
    roles = roles_of(layout.names)
    body = [
        dialect.split_row(line, layout.delimiter) for line in lines[layout.header_line + 1 : -1]
    ]
    has_counter = bool(roles.step or roles.epoch or _counts_rows(body))
    return has_counter and all(len(row) == len(layout.names) for row in body)


def _counts_rows(body: list[list[str]]) -> bool:
    firsts = [float(row[0]) for row in body if row[0].isascii() and row[0].isdecimal()]
    return len(firsts) == len(body) > 0 and Behaviour(firsts, is_whole=True).is_regular
