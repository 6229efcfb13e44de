"""OHLCV bars (open, high, low, close, volume) for the built-in workloads: read, or synthetic."""

from tuiwatch.bench.ohlcv.files import load_ohlcv
from tuiwatch.bench.ohlcv.series import OhlcvData, PriceSeries
from tuiwatch.bench.ohlcv.synthetic import synthetic_ohlcv

__all__ = ["OhlcvData", "PriceSeries", "load_ohlcv", "synthetic_ohlcv"]
