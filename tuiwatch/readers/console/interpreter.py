"""Turns judged lines into events, in their order. Each sort of line has a class of its own."""

import itertools

from tuiwatch.core.events import Event
from tuiwatch.readers.console.counter_lines import CounterLines
from tuiwatch.readers.console.counting import Counting
from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.frames import Frames
from tuiwatch.readers.console.kinds import Line
from tuiwatch.readers.console.naming import Naming
from tuiwatch.readers.console.publisher import Publisher
from tuiwatch.readers.console.reading import NOTHING, Reading, Record
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.skimming import BLOCK_LINES, Skimmed, SteadyLine
from tuiwatch.readers.console.value_lines import ValueLines


class Interpreter:
    def __init__(self, run: str, earlier: Counting, findings: Findings) -> None:
        self.events: list[Event] = []
        self._findings, self._naming = findings, Naming(findings)
        self.progress = progress = RunProgress(run, earlier, findings, self.events)
        self.publisher = publisher = Publisher(run, progress, findings, self._naming, self.events)
        self._value_lines = values = ValueLines(progress, findings, self._naming, publisher)
        self._late = values.late
        self._counter_lines = CounterLines(progress, findings, publisher, values)
        self.frames = Frames(progress, findings, publisher, values)
        self._line_number = 0
        self._launches = findings.all_of(Topic.LAUNCH_START)

    @property
    def has_begun(self) -> bool:
        """Whether any value or step was found."""
        return self.publisher.has_values or self.progress.step is not None

    def add(self, line: Line) -> None:
        self._line_number += 1
        self._value_lines.recent_kinds.append(line.kind)
        if line.kind.layout.run_number:
            self.progress.passes.note_run(line.kind.layout, line.numbers)
        reading = line.kind.reading
        if reading is NOTHING:
            return
        record = Record(reading, line.numbers, line.time, self._line_number, line.kind)
        record.is_first, record.words, record.occasion = line.is_first, line.words, line.occasion
        record.follows_its_like = line.follows_its_like
        if reading.may_point_back and self.progress.has_passed(record):
            record.forget_counters()
        if self._line_number in self._launches:
            self.progress.launch(record, self._launches[self._line_number])
        if reading.totals or reading.epoch_length:
            self.progress.declared.add(record, self.progress.epochs)
        if reading.is_in_a_loop:
            self._value_lines.add_in_a_loop(record)
        elif reading.bar:
            self.frames.add(record)
        elif reading.continues_bar:
            self.frames.add_continuation(record)
        elif record.values:
            self._value_lines.add(record)
        else:
            self._counter_lines.add(record)

    def steady_line(self) -> SteadyLine | None:
        kinds = set(itertools.islice(reversed(self._value_lines.recent_kinds), BLOCK_LINES))
        if len(kinds) != 1:
            return None
        kind, progress = kinds.pop(), self.progress
        record = self.frames.last_training if kind.reading.bar else self._value_lines.steady_line()
        if record is None or record.line != self._line_number:
            return None
        is_steady = kind.reading is record.reading and progress.is_led_by(record)
        return SteadyLine(kind, record, progress.highest_plain_count) if is_steady else None

    def skim(self, steady: SteadyLine, skimmed: Skimmed) -> None:
        """Publish the lines that follow the steady one."""
        self._line_number += len(skimmed.rows)
        self._value_lines.recent_kinds += [steady.kind] * len(skimmed.rows)
        lines = self.frames if steady.record.reading.bar else self._value_lines
        lines.skim(steady.record, skimmed)

    def add_missed(self, line: Line, step: int | None) -> None:
        """Publish a line that was in doubt when it came, at the step that the run then had."""
        record = Record(line.kind.reading, line.numbers, line.time, self._line_number, line.kind)
        if record.values:
            series = self._naming.series_for(record, None, record.reading.cadence)
            self.publisher.values(record, series, step)

    def series_of(self, reading: Reading, index: int) -> list[str]:
        return self._naming.series_of(reading.identity, index)

    def passes_over(self, reading: Reading) -> bool:
        """Whether its counter has proved not to be the training's."""
        topics = Topic.STRAY_COUNTER, Topic.IS_A_LATE_DUMP
        return any(self._findings.get(topic, reading.identity) for topic in topics)

    def counts_the_epochs(self, reading: Reading) -> bool:
        """Whether what it takes for the step has proved to be the epoch."""
        return bool(self._findings.get(Topic.COUNTS_THE_EPOCHS, reading.identity))

    def is_a_recap(self, reading: Reading) -> bool:
        """Whether its lines repeat the values of earlier ones."""
        return bool(self._findings.get(Topic.IS_A_RECAP, reading.identity))

    def note_wording(self, wording: int) -> None:
        """For a line in one of the output's first wordings, by its number."""
        self._value_lines.relaunches.note_wording(wording)

    def note_blank_line(self) -> None:
        self._late.note_blank_line(is_wide=False)

    def note_erasure(self) -> None:
        self._late.note_blank_line(is_wide=True)
        self.frames.note_erasure()

    def note_text_after_blank(self) -> None:
        self._late.marks.note_text()

    def note_failure(self) -> None:
        self._late.release()
        self.progress.passes.has_failed = True

    def finish(self) -> None:
        self._late.release()
