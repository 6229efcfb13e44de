"""The built-in workloads as sweep models: `tuiwatch.bench.models:dqn`, `:ppo`, and `:load`."""

import dataclasses
from typing import TYPE_CHECKING

import torch

from tuiwatch.bench.ohlcv import load_ohlcv
from tuiwatch.bench.workloads.agent import Agent, Hyperparameters
from tuiwatch.bench.workloads.dqn import Dqn
from tuiwatch.bench.workloads.market import Market, backtest
from tuiwatch.bench.workloads.ppo import Ppo

if TYPE_CHECKING:
    from tuiwatch.executor import Trial

DEFAULT_EPOCHS = 20
EVALUATE_EVERY = 5


def load(source: str | None = None, device: str = "cpu") -> Market:
    """A set-up function, so that a worker reads the bars only once."""
    return Market.of(load_ohlcv(source), device)


def dqn(trial: "Trial") -> float:
    """Train an agent, and return its Sharpe ratio on the validation bars."""
    return _train(Dqn, trial)


def ppo(trial: "Trial") -> float:
    """Train an agent, and return its Sharpe ratio on the validation bars."""
    return _train(Ppo, trial)


def _train(agent_class: type[Agent], trial: "Trial") -> float:
    torch.set_num_threads(1)
    market = trial.data if isinstance(trial.data, Market) else load(trial.data, trial.device)
    names = {field.name for field in dataclasses.fields(Hyperparameters)}
    if unknown := trial.params.keys() - names - {"epochs"}:
        raise ValueError(
            f"{agent_class.name} has no parameter {min(unknown)!r}; "
            f"it takes epochs, {', '.join(sorted(names))}"
        )
    given = {**trial.variables, **trial.params}
    agent = agent_class(
        market, Hyperparameters(**{name: given[name] for name in names & given.keys()})
    )
    epochs = given.get("epochs", DEFAULT_EPOCHS)
    for epoch in range(1, epochs + 1):
        trial.log(agent.train_epoch(), epoch, total=epochs)
        if epoch % EVALUATE_EVERY == 0 and epoch < epochs:
            trial.log(backtest(agent.policy, market.validation), epoch)
    results = backtest(agent.policy, market.validation)
    trial.log(results, epochs)
    return results["val_sharpe"]
