"""The built-in workloads as sweep models: `tuiwatch.bench.models:dqn`, `:ppo`, and `:load`."""

import dataclasses
from typing import TYPE_CHECKING

import torch

from tuiwatch.bench.bars import load_bars
from tuiwatch.bench.workloads.agent import Agent, Settings
from tuiwatch.bench.workloads.dqn import Dqn
from tuiwatch.bench.workloads.market import Market, backtest
from tuiwatch.bench.workloads.ppo import Ppo

if TYPE_CHECKING:
    from tuiwatch.executor import Trial

DEFAULT_EPOCHS = 20
EVALUATE_EVERY = 5


def load(source: str | None = None, device: str = "cpu") -> Market:
    """A set-up function, so that a worker reads the bars only once."""
    return Market.of(load_bars(source), device)


def dqn(trial: "Trial") -> float:
    """Returns the Sharpe ratio on the held-back bars."""
    return _train(Dqn, trial)


def ppo(trial: "Trial") -> float:
    """Returns the Sharpe ratio on the held-back bars."""
    return _train(Ppo, trial)


def _train(kind: type[Agent], trial: "Trial") -> float:
    torch.set_num_threads(1)
    market = trial.data if isinstance(trial.data, Market) else load(trial.data, trial.device)
    names = {field.name for field in dataclasses.fields(Settings)}
    if unknown := trial.params.keys() - names - {"epochs"}:
        raise ValueError(
            f"{kind.name} has no {min(unknown)!r}; it takes epochs, {', '.join(sorted(names))}"
        )
    given = {**trial.variables, **trial.params}
    agent = kind(market, Settings(**{name: given[name] for name in names & given.keys()}))
    epochs = given.get("epochs", DEFAULT_EPOCHS)
    for epoch in range(1, epochs + 1):
        trial.log(agent.train_epoch(), epoch, total=epochs)
        if epoch % EVALUATE_EVERY == 0 and epoch < epochs:
            trial.log(backtest(agent.policy, market.held_back), epoch)
    results = backtest(agent.policy, market.held_back)
    trial.log(results, epochs)
    return results["val_sharpe"]
