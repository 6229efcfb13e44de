"""Many episodes of trading one instrument, stepped together on one device."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tuiwatch.bench.ohlcv import OhlcvData, PriceSeries

LOOKBACK = 8
FEATURES = LOOKBACK + 3
"""The last returns, the bar's range and volume, and the position held."""
ACTIONS = 3
"""Short, flat and long."""
EPISODE_BARS = 32
COST = 0.02
"""The cost of changing the position by one, in standard deviations of a bar's return."""
VALIDATION_SHARE = 0.2


@dataclass(frozen=True, slots=True)
class MarketSplit:
    """The training or validation bars: the features at each close, and the return that follows."""

    features: Tensor
    returns: Tensor
    starts: Tensor
    """The bars from which a whole episode stays within one symbol."""


@dataclass(frozen=True, slots=True)
class Market:
    training: MarketSplit
    validation: MarketSplit
    """The last fifth of each symbol."""

    @classmethod
    def of(cls, bars: OhlcvData, device: str) -> "Market":
        splits = [_split(series) for series in bars.series]
        training, validation = ([split[part] for split in splits] for part in range(2))
        return cls(_market_split(training, device), _market_split(validation, device))


def _split(series: PriceSeries) -> list[NDArray[np.float64]]:
    """Rows of features with the next return last, scaled by the training part alone."""
    _, high, low, close, volume = series.ohlcv.T
    raw = np.column_stack(
        [np.diff(np.log(close)), np.log(high / low)[1:], np.log1p(np.maximum(volume[1:], 0))]
    )
    cut = int(len(raw) * (1 - VALIDATION_SHARE))
    centre = raw[:cut].mean(0) * [0, 1, 1]
    scaled = np.clip((raw - centre) / np.maximum(raw[:cut].std(0), 1e-12), -10, 10)
    windows = np.lib.stride_tricks.sliding_window_view(scaled[:, 0], LOOKBACK + 1)
    rows = np.column_stack([windows[:, :-1], scaled[LOOKBACK - 1 : -1, 1:], windows[:, -1]])
    return np.split(rows, [cut - LOOKBACK])


def _market_split(parts: list[NDArray[np.float64]], device: str) -> MarketSplit:
    offsets = np.cumsum([0, *map(len, parts)])
    starts = [
        at + np.arange(max(len(p) - EPISODE_BARS, 0)) for at, p in zip(offsets, parts, strict=False)
    ]
    rows = torch.as_tensor(np.concatenate(parts), dtype=torch.float32, device=device)
    return MarketSplit(
        rows[:, :-1], rows[:, -1], torch.as_tensor(np.concatenate(starts), device=device)
    )


class Episodes:
    """`count` episodes from random bars. Each ends after `EPISODE_BARS` steps."""

    def __init__(self, split: MarketSplit, count: int) -> None:
        device = split.starts.device
        self._market_split = split
        self._bar = split.starts[torch.randint(len(split.starts), (count,), device=device)]
        self._position = torch.zeros(count, device=device)

    def observe(self) -> Tensor:
        return torch.column_stack([self._market_split.features[self._bar], self._position])

    def step(self, actions: Tensor) -> Tensor:
        """Take the positions, and return the rewards."""
        before, self._position = self._position, actions.float() - 1
        earned = self._position * self._market_split.returns[self._bar]
        self._bar = self._bar + 1
        return earned - COST * (self._position - before).abs()


@torch.no_grad()
def backtest(policy: torch.nn.Module, split: MarketSplit) -> dict[str, float]:
    """Trade the split by the policy's best action. The Sharpe ratio is per bar, after costs."""
    held = (torch.full_like(split.returns, position) for position in (-1.0, 0.0, 1.0))
    choices = [policy(torch.column_stack([split.features, h])).argmax(1).tolist() for h in held]
    actions = [1]
    for choice in zip(*choices, strict=True):
        actions.append(choice[actions[-1]])
    positions = torch.tensor(actions, device=split.returns.device) - 1.0
    rewards = positions[1:] * split.returns - COST * positions.diff().abs()
    spread, mean = float(rewards.std()), float(rewards.mean())
    return {
        "val_sharpe": mean / spread if spread and math.isfinite(spread) else 0.0,
        "val_reward": mean,
        "val_exposure": float(positions[1:].abs().mean()),
    }
