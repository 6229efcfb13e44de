"""A grid of braille cells that curves are drawn on."""

import itertools

import numpy as np
from numpy.typing import NDArray

from tuiwatch.views.dashboard.charts.axes import LABEL_WIDTH, Axis
from tuiwatch.views.dashboard.charts.binning import Bins, Floats
from tuiwatch.views.dashboard.charts.model import Look
from tuiwatch.views.dashboard.text import Line
from tuiwatch.views.dashboard.theme import CURVES

_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
_BLANK_BRAILLE = 0x2800
_STYLES = ["faint", "bad", *(f"{kind}{i}" for kind in ("curve", "band") for i in range(CURVES))]
_FAINT, _BAD, _FIRST_CURVE = range(3)
_FEW_POINTS = 40
"""So few are not smoothed, and can each be marked."""

Cells = tuple[NDArray[np.intp], NDArray[np.intp]]
"""Rows and columns."""


class Raster:
    """A cell has eight dots and one colour. What is added later lies on top."""

    def __init__(self, rows: int, columns: int, y: Axis | None, *, log: bool) -> None:
        self._rows, self._y, self._log = rows, y, log
        self._glyphs = np.full((rows, columns), ord(" "), np.uint32)
        self._styles = np.zeros((rows, columns), np.uint8)
        self._is_line = np.zeros((rows, columns), bool)
        self._marks: list[tuple[Cells, str, int]] = []
        self._paths: list[tuple[Cells, str, int]] = []

    def mark_column(self, x: int) -> None:
        if 0 <= x // 2 < self._glyphs.shape[1]:
            self._glyphs[:, x // 2] = ord("┊")

    def add(self, bins: Bins, look: Look, smoothing: float, *, marks_each_point: bool) -> None:
        at, style = self._drawable(bins), _FIRST_CURVE + look.colour
        if len(at) and self._y:
            low, high, mean = (self._dot_row(part[at]) for part in (bins.low, bins.high, bins.mean))
            self._mark_what_leaves(at, low, high, style)
            few = bins.count.sum() < _FEW_POINTS
            if smoothing and not few:
                self._fill(*_joined(at, mean, high, low), style + CURVES, is_line=False)
                mean = high = low = _smoothed(mean, smoothing if len(at) >= _FEW_POINTS else 0)
            self._fill(*_joined(at, mean, high, low), style, is_line=True)
            if few and marks_each_point:
                self._marks.append((self._cells(at, mean), look.marker, style))
            every = np.arange(at[0], at[-1] + 1)
            self._paths.append((self._cells(every, np.interp(every, at, mean)), look.marker, style))
        columns = np.flatnonzero(bins.non_finite) // 2
        self._marks.append(((np.zeros_like(columns), columns), "×", _BAD))

    def add_dim(self, bins: Bins) -> None:
        if len(at := self._drawable(bins)) and self._y:
            low, high, mean = (self._dot_row(part[at]) for part in (bins.low, bins.high, bins.mean))
            self._fill(*_joined(at, mean, high, low), _FAINT, is_line=False)

    def lines(self) -> list[Line]:
        for cells, glyph, style in self._marks:  # Last, so that no line hides them.
            self._glyphs[cells], self._styles[cells] = ord(glyph), style
        self._mark_each_curve()
        labels = {}
        for place, text in self._y.ticks if self._y else ():
            labels[round(float(self._place(np.array(place)))) // 4] = text
        # A blank takes the colour before it, which makes for fewer spans.
        drawn = np.where(self._glyphs != ord(" "), np.arange(self._glyphs.shape[1]), 0)
        styles = np.take_along_axis(self._styles, np.maximum.accumulate(drawn, axis=1), axis=1)
        lines: list[Line] = []
        for row in range(self._rows):
            label = labels.get(row, "")
            edge = f"{label:>{LABEL_WIDTH}} "[: LABEL_WIDTH + 1]
            lines.append([(edge, "dim"), ("┤" if label else "│", "faint")])
        text, width = self._glyphs.tobytes().decode("utf-32-le"), styles.shape[1]
        starts = np.flatnonzero(np.diff(styles.astype(int), prepend=-1))
        spans = itertools.pairwise([*starts.tolist(), len(text)])
        for (start, end), style in zip(spans, styles.ravel()[starts].tolist(), strict=True):
            lines[start // width].append((text[start:end], _STYLES[style]))
        return lines

    def _drawable(self, bins: Bins) -> NDArray[np.intp]:
        return np.flatnonzero((bins.count > 0) & (bins.high > 0 if self._log else True))

    def _cells(self, at: NDArray[np.intp], dot_rows: Floats) -> Cells:
        """The cells of those dots that are within the chart."""
        rows = np.rint(dot_rows).astype(np.intp) // 4
        inside = (rows >= 0) & (rows < self._rows)
        return rows[inside], at[inside] // 2

    def _mark_what_leaves(
        self, at: NDArray[np.intp], low: Floats, high: Floats, style: int
    ) -> None:
        """An arrow where a stretch of values starts to lie beyond the axis."""
        for row, arrow, is_beyond in (0, "↑", high < -0.5), (-1, "↓", low > 4 * self._rows - 0.5):
            starts = at[is_beyond & ~np.concatenate([[False], is_beyond[:-1]])] // 2
            self._marks.append(((np.full_like(starts, row), starts), arrow, style))

    def _mark_each_curve(self) -> None:
        """At its end, or else as near to it as no other curve's marker is."""
        taken: set[tuple[int, int]] = set()
        for (rows, columns), marker, style in reversed(self._paths):
            cells = list(zip(rows.tolist(), columns.tolist(), strict=True))[::-1]
            if cell := next((cell for cell in cells if cell not in taken), None):
                self._glyphs[cell], self._styles[cell] = ord(marker), style
                taken.update((cell[0], cell[1] + beside) for beside in (-1, 0, 1))

    def _dot_row(self, values: Floats) -> Floats:
        return self._place(np.log10(np.maximum(values, 1e-300)) if self._log else values)

    def _place(self, values: Floats) -> Floats:
        """The ends of the axis are in the middle of the first and last rows, by their ticks."""
        assert self._y
        share = np.clip((values - self._y.low) / (self._y.high - self._y.low), -9, 9)
        return 2 + (1 - share) * 4 * (self._rows - 1)

    def _fill(
        self, at: NDArray[np.intp], top: Floats, bottom: Floats, style: int, *, is_line: bool
    ) -> None:
        rows, columns = self._glyphs.shape
        dots, ys = np.zeros((4 * rows, 2 * columns), bool), np.arange(4 * rows)[:, None]
        dots[:, at] = (ys >= np.rint(top)) & (ys <= np.rint(bottom))
        bits = np.einsum("aibj,ij->ab", dots.reshape(rows, 4, columns, 2), _DOTS)
        cells = (bits > 0) & (is_line | ~self._is_line)
        # Lines that meet in a cell both keep their dots, or the one beneath would have gaps.
        beneath = np.where(self._is_line, self._glyphs, _BLANK_BRAILLE)
        self._glyphs[cells], self._styles[cells] = (beneath | bits)[cells], style
        self._is_line |= cells & is_line


def _joined(
    at: NDArray[np.intp], middle: Floats, top: Floats, bottom: Floats
) -> tuple[NDArray[np.intp], Floats, Floats]:
    """Every column from the first to the last, each reaching halfway to its neighbours."""
    every = np.arange(at[0], at[-1] + 1)
    reach = np.array([np.interp(every + shift, at, middle) for shift in (-0.4, 0, 0.4)])
    tops, bottoms = reach.min(0), reach.max(0)
    tops[at - at[0]] = np.minimum(tops[at - at[0]], top)
    bottoms[at - at[0]] = np.maximum(bottoms[at - at[0]], bottom)
    return every, tops, bottoms


def _smoothed(values: Floats, weight: float) -> Floats:
    """An exponential average that looks both ways, so that the line does not lag its points."""
    reach = (len(values) - 1) // 2
    weights = weight ** np.abs(np.arange(-reach, reach + 1))
    total, mass = (np.convolve(each, weights, "same") for each in (values, np.ones(len(values))))
    return np.asarray(total / mass)
