"""What the executor's tests train."""

import os
import time
from pathlib import Path


def wait_at(trial, path):
    """Log until the file exists."""
    while not os.path.exists(path):
        trial.log({"loss": 1.0})
        time.sleep(0.02)


def square(trial):
    x = trial.params["x"]
    for step in range(1, 4):
        trial.log({"loss": x * x / step}, step, total=3)
    trial.log({"val_loss": x * x + 1}, 3)
    print("pid", os.getpid())
    return x * x


def gated(trial):
    wait_at(trial, trial.params["gate"])
    return trial.variables.get("answer", 0)


def broken(trial):
    raise ValueError("bad settings")


def hungry(trial):
    trial.log({"loss": trial.params["batch_size"]})
    if trial.params["batch_size"] > trial.params["fits"]:
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB.")
    return 1.0


def crashing(trial):
    marker = Path(trial.params["marker"])
    if not marker.exists() or trial.params.get("always"):
        marker.touch()
        os.kill(os.getpid(), 9)
    return 1.0


def stuck(trial):
    print("pid", os.getpid(), flush=True)
    time.sleep(600)


def reporting(trial):
    trial.report_failure(trial.params["scope"], "shard-7", "it is corrupt")
    return 1.0


def load_points(source, device):
    import torch

    with open(source, "a") as file:
        file.write("set up\n")
    inputs = torch.randn(64, 4, generator=torch.Generator().manual_seed(0)).to(device)
    return inputs, inputs.sum(1, keepdim=True)


def regression(trial):
    import torch

    inputs, targets = trial.data
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    torch.empty(trial.params.get("allocate", 0), dtype=torch.uint8)
    step = 0
    while (step := step + 1) <= 30 or not os.path.exists(trial.params.get("gate", "/")):
        loss = torch.nn.functional.mse_loss(model(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        trial.log({"loss": loss}, step)
        time.sleep(0.01 * (step > 30))
    return {"objective": loss, "val_answer": trial.variables.get("answer", 0)}


class Unclosable:
    def close(self):
        raise OSError("it will not close")


def load_unclosable():
    return Unclosable()


def load_nothing():
    raise FileNotFoundError("no weights")
