"""Trains a small model, and appends the wall and CPU time of each step's end to `steps`."""

import itertools
import time

import torch

torch.set_num_threads(1)
model = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(6)))
optimizer = torch.optim.AdamW(model.parameters())
with open("steps", "w", buffering=1) as steps:
    for step in itertools.count(1):
        loss = model(torch.randn(32, 256)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(time.time(), time.process_time(), file=steps)
        if step % 50 == 0:
            print(f"step {step} loss {loss.item():.6f}", flush=True)
