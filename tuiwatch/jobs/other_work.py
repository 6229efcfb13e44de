"""Finds work between steps, such as saving, in a job's output, so that it counts as no stall."""

import re

from tuiwatch.core.events import Event, OtherWorkSeen

INTERVAL_S = 1.0
_SEARCHED_BYTES = 400
_MOST_COUNTS = 32
_ANNOUNCEMENT = re.compile(
    r"(?i)\b(?:saving|checkpointing|evaluating|validating|testing|sampling|generating|uploading"
    r"|compiling|(?:writing|(?:runn|start)ing) (?:\w+ )?(?:checkpoint|model|eval|valid|test)"
    r"|early stop|training (?:is )?(?:finish|complete|done)|finished training)"
)
# A count with its total, as every bar has; or one that follows a word for work, or has a rate.
_COUNT = re.compile(
    r"(?i)(?<![\d/.])(?P<done>\d{1,12}(?:\.\d+)?)[kMG]? ?(?:/|of) ?(?P<total>[\d.]+)(?![\d/])"
    r"|\b(?P<verb>evaluat|validat|sav|upload|download|generat|predict|process|writ|wrot)\w*"
    r"\D{1,60}(?P<number>\d{1,12})"
    r"|(?<![\d.])(?P<untotalled>\d{1,12})\w{1,12} \[\d\d:"
)
_TROUBLE_OR_GAUGE = re.compile(
    r"(?i)retr[yi]|attempt|\btr(?:y|ies)\b|wait|fail|error|time.?out|refus|connect|heartbeat"
    r"|\bmem|[cg]pu"
)


class OtherWork:
    def __init__(self, run: str) -> None:
        self._run = run
        self._counts: dict[str, float] = {}
        self._published_at = 0.0
        self._has_announced = False

    def events(self, data: bytes, time: float | None, *, has_steps: bool) -> list[Event]:
        """The events for a chunk of output. `has_steps` says that the reader found progress."""
        text = data[-_SEARCHED_BYTES:].decode(errors="replace")
        is_announced = _ANNOUNCEMENT.search(text) is not None
        is_news, self._has_announced = is_announced and not self._has_announced, is_announced
        has_advanced = not has_steps and self._has_counted_up(text)
        is_due = (time or 0.0) - self._published_at >= INTERVAL_S
        if not (is_news or (is_due and (has_advanced or is_announced))):
            return []
        self._published_at = time or 0.0
        return [
            OtherWorkSeen(
                run=self._run, time=time, is_announced=is_announced, has_advanced=has_advanced
            )
        ]

    def _has_counted_up(self, text: str) -> bool:
        """Whether a count on the last line has risen. Counts of retries or waits are ignored."""
        line = next((line for line in reversed(text.splitlines()) if line.strip()), "")
        if len(self._counts) > _MOST_COUNTS:
            self._counts.clear()
        has_risen = False
        for found in () if _TROUBLE_OR_GAUGE.search(line) else _COUNT.finditer(line):
            name = found["total"] or found["verb"] or ""
            count = float(found["done"] or found["number"] or found["untotalled"])
            has_risen |= count > self._counts.get(name, count)
            self._counts[name] = count
        return has_risen
