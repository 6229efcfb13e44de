"""The length of the run and of its epochs, as its settings state it."""

from tuiwatch.readers.console.reading import Record, parse_whole_number
from tuiwatch.readers.console.step_counter import Epochs
from tuiwatch.readers.console.vocabulary import Hint


class DeclaredTotals:
    def __init__(self) -> None:
        self.steps: int | None = None
        self.epoch_length: int | None = None
        """It is believed only where an epoch's last printed count agrees with it."""
        self._is_a_limit = False

    def add(self, record: Record, epochs: Epochs) -> None:
        """A config may have other numbers of steps, such as `num_iter`, beside its `max_iter`."""
        if length := record.reading.epoch_length:
            self.epoch_length = parse_whole_number(record.numbers[length.slot])
        for column in record.reading.totals:
            number = parse_whole_number(record.numbers[column.slot].removesuffix(".0"))
            is_limit = "max" in column.name.lower() or "total" in column.name.lower()
            if number and column.hint is Hint.TOTAL_EPOCHS:
                epochs.declared_total = number
            elif number and (is_limit or not self._is_a_limit):
                self.steps, self._is_a_limit = number, is_limit

    def is_the_limit(self, size: int | None) -> bool:
        return self._is_a_limit and size == self.steps
