"""A seeded price series with a pattern planted in it."""

import numpy as np

from tuiwatch.bench.ohlcv.series import OhlcvData, PriceSeries

VOLATILITY = 0.001


def synthetic_ohlcv(count: int = 20_000, *, seed: int = 0, momentum: float = 0.3) -> OhlcvData:
    """Each return correlates with the one before by `momentum`; 0 gives a random walk."""
    random = np.random.default_rng(seed)
    returns = random.normal(0, VOLATILITY, count)
    for bar in range(1, count):
        returns[bar] += momentum * returns[bar - 1]
    close = 100 * np.exp(np.cumsum(returns))
    opening = close / np.exp(returns)
    above, below = np.exp(np.abs(random.normal(0, VOLATILITY / 2, (2, count))))
    high, low = np.maximum(opening, close) * above, np.minimum(opening, close) / below
    volume = np.round(random.lognormal(6, 0.5, count))
    ohlcv = np.column_stack([opening, high, low, close, volume])
    return OhlcvData(f"synthetic (seed {seed})", (PriceSeries("SYNTHETIC", ohlcv),))
