"""What both workloads share: a network, and updates in batches that fit in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tuiwatch.bench.workloads.market import FEATURES, Market

MAX_NORM = 10.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Hyperparameters:
    """The defaults. A sweep's parameters of the same names override them."""

    lr: float = 1e-3
    batch_size: int = 256
    width: int = 128
    gamma: float = 0.9
    seed: int = 0


def network(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(FEATURES, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, outputs),
    )


class Agent(ABC):
    name: str
    policy: nn.Module
    """Scores each action."""
    model: nn.Module
    """Everything that the optimizer trains."""
    optimizer: torch.optim.Optimizer

    def __init__(self, market: Market, hyperparameters: Hyperparameters) -> None:
        torch.manual_seed(hyperparameters.seed)
        self.market, self.hyperparameters = market, hyperparameters
        self.device = market.training.returns.device
        self.mini_batch_size = hyperparameters.batch_size

    @abstractmethod
    def train_epoch(self) -> dict[str, float]:
        """Returns the means of `loss`, `grad_norm`, and any other losses."""

    def update(self, batch: Tensor, losses_of: Callable[[Tensor], Tensor]) -> Tensor:
        """One step on the rows in `batch`. Returns its losses (the first is minimised) and norm."""
        self.optimizer.zero_grad()
        parts = []
        for rows in batch.split(self.mini_batch_size):  # type: ignore[no-untyped-call]
            losses = losses_of(rows) * (len(rows) / len(batch))
            torch.autograd.backward(losses[0])
            parts.append(losses.detach())
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), MAX_NORM)
        self.optimizer.step()
        return torch.cat([torch.stack(parts).sum(0), norm.reshape(1)])


def means(names: tuple[str, ...], updates: list[Tensor]) -> dict[str, float]:
    return dict(zip((*names, "grad_norm"), torch.stack(updates).mean(0).tolist(), strict=True))
