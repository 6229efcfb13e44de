"""JSON Lines, and whole documents that hold a list of records, such as `trainer_state.json`."""

import json
import re
from typing import Any

import msgspec

from tuiwatch.core.encoding import decode_file
from tuiwatch.core.events import Event, Progress
from tuiwatch.core.text import encodable
from tuiwatch.readers.dialect import parse_number
from tuiwatch.readers.files.column_roles import Cell
from tuiwatch.readers.files.parser import Parser, UnreadableError
from tuiwatch.readers.files.rows import Rows
from tuiwatch.readers.files.text_lines import TextLines
from tuiwatch.readers.limits import MAX_DOCUMENT_BYTES, SeriesLimit
from tuiwatch.state.counters import GLOBAL_RANK, counter_rank

_MAX_DEPTH = 8
_MAX_LISTED = 64
"""A longer list of objects in a record holds samples, and not one for each agent or head."""
_CONTAINERS = ("metrics", "values", "scalars", "logs", "data")
_FRACTION = re.compile(r"([0-9]{1,15})/([0-9]{1,15})")


class JsonParser(Parser):
    def __init__(self, run: str, name: str, limit: SeriesLimit) -> None:
        super().__init__(run, name)
        self.rows = Rows(run, name, limit)
        self._has_only_histories = False

    def _add(self, record: dict[str, Any], events: list[Event], time: float | None) -> None:
        if not self.rows.is_training_log:
            self._has_only_histories = "log_history" in record
        elif not self._has_only_histories:
            record.pop("log_history", None)  # A closing record repeats all the others in it.
        row = _flat(record)
        self.rows.add(row, tuple(row), events, time)

    def _require_training(self) -> None:
        if not self.rows.is_training_log:
            raise UnreadableError("is not a training log: no record has a step, an epoch or a loss")


class JsonLinesParser(JsonParser):
    def __init__(self, run: str, name: str, limit: SeriesLimit, encoding: str) -> None:
        super().__init__(run, name, limit)
        self._lines = TextLines(encoding, self.skip)
        self._line_number = self._records = 0

    def feed(self, data: bytes, time: float | None) -> list[Event]:
        events = self._read(self._lines.feed(data), time, "is not a JSON object")
        if self._records > 1000:
            self._require_training()
        return events

    def close(self) -> list[Event]:
        events = self._read(self._lines.feed(b"", final=True), None, "is unfinished")
        if self._records:
            self._require_training()
        return events

    def _read(self, lines: list[str], time: float | None, reason: str) -> list[Event]:
        events: list[Event] = []
        for line in lines:
            self._line_number += 1
            if line.strip():
                self._records += 1
                if isinstance(record := parse_json(line), dict):
                    self._add(record, events, time)
                else:
                    self.skip(f"line {self._line_number} {reason}")
        return events + self.skipped()


class JsonDocumentParser(JsonParser):
    """A JSON document is rewritten and never appended to, so it is parsed only when complete."""

    def __init__(self, run: str, name: str, limit: SeriesLimit) -> None:
        super().__init__(run, name, limit)
        self._data = bytearray()

    def feed(self, data: bytes, time: float | None) -> list[Event]:
        self._data += data
        if len(self._data) > MAX_DOCUMENT_BYTES:
            raise UnreadableError(f"is over {MAX_DOCUMENT_BYTES >> 20} MiB, too large for JSON")
        return []

    def close(self) -> list[Event]:
        try:
            document = json.loads(decode_file(bytes(self._data)))
        except (ValueError, RecursionError) as error:
            raise UnreadableError(f"is not valid JSON: {error}") from None
        self._data.clear()
        events: list[Event] = []
        for record in _records(document):
            if isinstance(record, dict):
                self._add(record, events, None)
            else:
                self.skip("an entry that is not an object")
        if isinstance(document, dict) and type(step := document.get("global_step")) is int:
            total = document.get("max_steps")
            total = total if type(total) is int and total > 0 else None
            events.append(Progress(run=self.run, time=None, step=step, total=total, source="file"))
        else:
            self._require_training()
        return events + self.skipped()


def parse_json(line: str) -> Any:
    """The line's value, or None if it is not JSON. `NaN` and `Infinity` are accepted."""
    try:
        return msgspec.json.decode(line)
    except (ValueError, RecursionError):
        try:
            return json.loads(line.strip().lstrip("\ufeff"))
        except (ValueError, RecursionError):
            return None


def _records(document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else []
    if rows := _rows_by_index(document):
        return rows
    lists = {name: item for name, item in document.items() if isinstance(item, list)}
    if listed := next((item for item in lists.values() if item and type(item[0]) is dict), None):
        return lists.get("log_history", listed)
    # A list of values for each name, as a training history is often saved.
    length = max(map(len, lists.values()), default=0)
    rows = [{n: item[i] for n, item in lists.items() if i < len(item)} for i in range(length)]
    return rows or ([] if "global_step" in document else [document])


def _rows_by_index(document: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of `{"loss": {"0": 2.3, "1": 1.9}}`, as pandas saves it, or of its transpose."""
    if not document or not all(type(item) is dict and item for item in document.values()):
        return []
    if all(map(_is_index, document)):
        return [{"index": int(index), **row} for index, row in document.items()]
    rows: dict[str, dict[str, Any]] = {}
    for name, column in document.items():
        for index, value in column.items():
            if not _is_index(index):
                return []
            rows.setdefault(index, {"index": int(index)})[name] = value
    return sorted(rows.values(), key=lambda row: row["index"])


def _is_index(key: str) -> bool:
    return key.isascii() and key.isdecimal() and len(key) < 16


def _flat(record: dict[str, Any], prefix: str = "", depth: int = 0) -> dict[str, Cell]:
    row: dict[str, Cell] = {}
    for key, value in record.items():
        name = prefix + (key if key.isascii() else encodable(key)).strip()
        if type(value) is float:
            row[name] = value
        elif type(value) is int and abs(value) < 10**300:
            row[name] = float(value)
        elif type(value) is str and "/" in name and (counted := _count_and_total(name, value)):
            row |= counted
        elif type(value) is str:
            number = parse_number(value) if len(value) < 40 else None
            row[name] = value if number is None else number
        elif type(value) is dict and depth < _MAX_DEPTH:
            row |= _flat(value, "" if name in _CONTAINERS else f"{name}/", depth + 1)
        elif type(value) is list and len(value) <= _MAX_LISTED and depth < _MAX_DEPTH:
            objects = {str(at): item for at, item in enumerate(value) if type(item) is dict}
            row |= _flat(objects, f"{name}/", depth + 1)
    return row


def _count_and_total(name: str, value: str) -> dict[str, Cell]:
    """The two cells of `"global_step/max_steps": "3/90"`. Empty for anything else."""
    counter, _, total = name.partition("/")
    fraction = _FRACTION.fullmatch(value)
    if fraction is None or (counter_rank(counter) or 0) < GLOBAL_RANK:
        return {}
    return {counter: float(fraction[1]), total: float(fraction[2])}
