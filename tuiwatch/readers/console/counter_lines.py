"""Takes the lines without values. They may tell the step or the epoch, or head an evaluation."""

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.publisher import Publisher
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.value_lines import ValueLines
from tuiwatch.readers.console.vocabulary import EVALUATION


class CounterLines:
    def __init__(
        self, progress: RunProgress, findings: Findings, publisher: Publisher, values: ValueLines
    ) -> None:
        self._progress, self._findings, self._publisher = progress, findings, publisher
        self._headings, self._late, self._opening = values.headings, values.late, values.opening
        self._strays = values.strays

    def add(self, record: Record) -> None:
        reading, progress = record.reading, self._progress
        names_epoch_zero = record.epoch == 0 and reading.split not in EVALUATION
        if names_epoch_zero and self._opening.begin_at_epoch_one:
            return  # As in `resuming from epoch 0`, which says that none has been trained.
        if reading.is_an_entry and self._is_in_a_late_dump(record):
            return
        if record.count is not None and self._tells_the_step(record, record.count):
            self._enter_step(record)
        elif reading.split in EVALUATION:
            if record.count is not None and (record.size or progress.has_trained):
                self._publisher.evaluation_progress(record, record.count)
        elif record.epoch is not None:
            self._enter_epoch(record)
        if reading.is_heading and (progress.has_trained or reading.recurs):
            self._headings.set(reading.split)
        elif record.epoch is not None and reading.split is None:
            self._headings.set(None)

    def _is_in_a_late_dump(self, entry: Record) -> bool:
        """A list of results that is dumped after the training goes through its epochs again."""
        identity = entry.reading.identity
        if self._findings.get(Topic.IS_A_LATE_DUMP, identity) is None:
            is_behind = self._progress.has_trained and self._progress.has_passed(entry)
            self._findings.add(Topic.IS_A_LATE_DUMP, identity, is_behind, is_news=False)
        return bool(self._findings.get(Topic.IS_A_LATE_DUMP, identity))

    def _tells_the_step(self, record: Record, count: int) -> bool:
        """Once lines with values count, a line without may only go ahead of them."""
        if self._strays.passes_over(record):
            return False
        lead, reading = self._progress.lead, record.reading
        is_ahead = lead is not None and self._progress.knows_counter(record) and count > lead.count
        if reading.split in EVALUATION:
            return (is_ahead or (lead is None and count == 0)) and record.size is None
        if self._findings.get(Topic.VALUES_HAVE_STEPS):
            return is_ahead and not reading.is_remark
        is_doubtful = reading.is_remark or reading.may_be_an_amount
        return not (is_doubtful and self._findings.get(Topic.VALUES_HAVE_EPOCHS))

    def _enter_step(self, record: Record) -> None:
        self._strays.note_counter(record)
        self._late.before_counter()
        self._progress.place(record)
        self._late.release()
        self._progress.announce(record.time)

    def _enter_epoch(self, record: Record) -> None:
        progress = self._progress
        if self._opening.is_an_epoch_ahead(record):
            progress.epochs.declared_total = record.epochs or progress.epochs.declared_total
            return
        self._opening.note_heading(record)
        self._late.before_counter()
        progress.enter_heading_epoch(record)
        self._late.release()
        progress.announce(record.time)
