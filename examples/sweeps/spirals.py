"""Tell three spirals apart. `function.toml` searches for the settings that do it best."""

import torch
from torch import nn
from torch.nn import functional


def load(device):
    """Runs once in each worker. What it returns is every trial's `data`."""
    generator = torch.Generator().manual_seed(0)
    labels = torch.randint(3, (3000,), generator=generator)
    radius = torch.rand(3000, generator=generator)
    angle = 7 * radius + labels * 2.094 + 0.25 * torch.randn(3000, generator=generator)
    points = torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1).to(device)
    labels = labels.to(device)
    return (points[:2400], labels[:2400]), (points[2400:], labels[2400:])


def objective(trial):
    (points, labels), (held_points, held_labels) = trial.data
    width, steps = trial.params["width"], trial.variables.get("steps", 400)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    layers = nn.Linear(2, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 3)
    model = nn.Sequential(*layers).to(trial.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=trial.params["lr"])
    for step in range(1, steps + 1):
        batch = torch.randint(len(points), (trial.params["batch_size"],), device=trial.device)
        loss = functional.cross_entropy(model(points[batch]), labels[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 10 == 0:
            trial.log({"loss": loss}, step, total=steps)
        if step % 50 == 0 or step == steps:
            with torch.no_grad():
                val_loss = functional.cross_entropy(model(held_points), held_labels)
            trial.log({"val_loss": val_loss}, step)
