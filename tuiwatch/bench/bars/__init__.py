"""Price bars for the built-in workloads: from a DBN or CSV file, or synthetic."""

from tuiwatch.bench.bars.files import load_bars
from tuiwatch.bench.bars.series import Bars, PriceSeries
from tuiwatch.bench.bars.synthetic import synthetic_bars

__all__ = ["Bars", "PriceSeries", "load_bars", "synthetic_bars"]
