"""Finds the lines that can be skimmed: turned into points without being judged.

Most of a large log is one line, printed again and again with a higher count and new values. Only
the two ends of such a stretch can show an epoch, a restart or an evaluation, so only those are
read in full. Skimming must give the very events that reading in full would.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tuiwatch.readers.behaviour import HISTORY_ROWS
from tuiwatch.readers.console.kinds import Kind
from tuiwatch.readers.console.layout import Layout
from tuiwatch.readers.console.layout_analysis import layout_of_parts
from tuiwatch.readers.console.lines import NARROWEST_BAR, mark_bar
from tuiwatch.readers.console.numbers import split_at_numbers
from tuiwatch.readers.console.reading import Record, parse_count
from tuiwatch.readers.console.timestamps import printed_time

END_LINES = 6
"""How many lines at each end of a stretch are read in full. No judgement looks further back."""
BLOCK_LINES = 2 * END_LINES
"""How many lines are read between two looks for a stretch. Half may be a bar's padding."""


class SteadyLine(NamedTuple):
    """The last line that was read, if more like it would only move the run's step."""

    kind: Kind
    record: Record
    highest_count: float
    """Beyond it, the epoch or the run would end."""


class Skimmed(NamedTuple):
    """The inside of a stretch. Each list has an entry for each of its lines."""

    rows: list[list[str]]
    counts: list[int]
    times: list[float | None]
    end: int
    """The index of the first line that is to be read in full again."""


def lines_to_skim(
    steady: SteadyLine,
    lines: Sequence[str],
    read: range,
    time: float | None,
    may_be_a_row: Callable[[str], bool],
) -> Skimmed | None:
    """`read` has the indices of the lines that were read last, which must open the stretch."""
    if not _has_a_settled_reading(steady.kind):
        return None
    stretch = _stretch_from(read.start, lines, steady, may_be_a_row)
    first = list(itertools.islice(stretch, len(read) + 1))
    opening = [numbers for index, _, numbers, _ in first if index in read]
    if len(opening) < END_LINES or opening[-1] != steady.record.numbers:
        return None
    rest = [*first[len(opening) :], *stretch]
    if len(rest) <= END_LINES:
        return None
    _, marked, rows, counts = zip(*rest[:-END_LINES], strict=True)
    times = [time] * len(rows)
    if time is None and layout_of_parts(split_at_numbers(marked[0])).has_timestamp:
        times = list(map(printed_time, marked))
    return Skimmed(list(rows), list(counts), times, end=rest[-END_LINES][0])


def _has_a_settled_reading(kind: Kind) -> bool:
    reading = kind.reading
    says_more = reading.totals or reading.may_point_back or reading.opens_bar
    counts_plainly = reading.step is not None and reading.step.scale == 1
    return kind.count > HISTORY_ROWS and counts_plainly and not says_more


def _stretch_from(
    start: int, lines: Sequence[str], steady: SteadyLine, may_be_a_row: Callable[[str], bool]
) -> Iterator[tuple[int, str, list[str], int]]:
    """Each line's index, text with its bar marked, numbers and count, while they only count on."""
    reading = steady.record.reading
    assert reading.step
    fixed_slots = _fixed_slots(steady.kind)
    fixed = [steady.record.numbers[slot] for slot in fixed_slots]
    least_rise = 0 if reading.bar else 1  # A bar is also drawn again for new values.
    texts, last_count = None, -1
    for index in range(start, len(lines)):
        line = lines[index]
        if reading.bar and len(line) < NARROWEST_BAR and line.isspace():
            continue  # It pads a frame that is shorter than the last.
        if may_be_a_row(line := mark_bar(line)):
            return
        parts = split_at_numbers(line)
        if list(parts[::2]) != texts:
            if texts or not _is_read_as_it_stands(layout_of_parts(parts), steady.kind):
                return
            texts = list(parts[::2])
        numbers = list(parts[1::2])
        count = parse_count(numbers[reading.step.slot])
        if count is None or not last_count + least_rise <= count <= steady.highest_count:
            return
        if [numbers[slot] for slot in fixed_slots] != fixed:
            return
        last_count = count
        yield index, line, numbers, count


def _fixed_slots(kind: Kind) -> list[int]:
    """Of the numbers whose change would mean more than a new point, such as the epoch."""
    reading, run = kind.reading, kind.layout.run_number
    slots = [*reading.name_slots, *reading.watched]
    slots += [run.slot] if run else []
    slots += [reading.epoch.slot] if reading.epoch else []
    counters = filter(None, (reading.step, reading.epoch))
    slots += [counter.total_slot for counter in counters if counter.total_slot is not None]
    return slots


def _is_read_as_it_stands(layout: Layout, kind: Kind) -> bool:
    """Whether a line with this layout is of `kind`, and is neither rewritten nor a failure."""
    may_be_reordered = layout.may_precede_its_name is not None
    is_rewritten = layout.has_a_list or layout.copies_at or layout.words or may_be_reordered
    says_more = layout.may_report_failure or layout.may_be_an_opening
    return layout.signature == kind.layout.signature and not (is_rewritten or says_more)
