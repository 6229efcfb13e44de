"""A summary may have the epoch with no name, as `[3/50] loss` does below `[3/50][20/20] loss`."""

from collections.abc import Hashable
from dataclasses import replace

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.reading import Reading, Record
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.step_counter import Epochs
from tuiwatch.readers.console.vocabulary import EVALUATION


class UnnamedEpochs:
    def __init__(self, progress: RunProgress, findings: Findings) -> None:
        self._progress, self._findings = progress, findings
        self._readings: dict[Hashable, Reading] = {}
        """By identity, each with its step as its epoch."""

    def take_for_the_epoch(self, line: Record) -> None:
        """For a line below batches. Does so while all of its kind have had the run's epoch."""
        reading, epochs = line.reading, self._progress.epochs
        if reading.step is None or reading.step.name or reading.epoch:
            return
        verdict = self._findings.get(Topic.COUNTS_THE_EPOCHS, reading.identity)
        if verdict is False:
            return
        is_the_epoch = _is_the_epoch(line, epochs)
        is_news = bool(verdict) and not is_the_epoch
        self._findings.add(Topic.COUNTS_THE_EPOCHS, reading.identity, is_the_epoch, is_news=is_news)
        if is_the_epoch:
            line.reading = self._with_epoch(reading)
            line.epoch, line.epochs, line.count, line.size = epochs.number, line.size, None, None

    def _with_epoch(self, reading: Reading) -> Reading:
        if reading.identity not in self._readings:
            if len(self._readings) >= MAX_KINDS:
                self._readings.clear()
            self._readings[reading.identity] = replace(
                reading,
                step=None,
                epoch=reading.step,
                cadence="epoch",
                may_number_its_results=False,
            )
        return self._readings[reading.identity]


def _is_the_epoch(line: Record, epochs: Epochs) -> bool:
    if epochs.number is None or line.count not in (epochs.number, epochs.finished + 1):
        return False
    if line.size and epochs.printed_total:
        return line.size == epochs.printed_total
    # An evaluation's first batch has the first epoch's number too.
    return line.reading.split not in EVALUATION
