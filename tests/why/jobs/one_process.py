"""Trains in one process with the trouble that its first argument names, and that many workers."""

import logging
import multiprocessing
import sys
import tempfile
import time

import torch

trouble, workers = sys.argv[1], int(sys.argv[2])
held = multiprocessing.Lock()
held.acquire()


class Pictures(torch.utils.data.IterableDataset):
    def __iter__(self):
        for number in range(10**9):
            yield self.decode(number)

    def decode(self, number):
        if trouble == "data":
            time.sleep(0.02)  # slow
        if trouble == "deadlock" and number == 80:
            held.acquire()  # deadlock
        return torch.zeros(512)


class SlowDisk:
    def write(self, data):
        time.sleep(0.2)


torch.set_num_threads(1)
logging.basicConfig(stream=SlowDisk())
model = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(8)))
optimizer = torch.optim.Adam(model.parameters())
batches = torch.utils.data.DataLoader(Pictures(), batch_size=8, num_workers=workers)
with tempfile.NamedTemporaryFile() as checkpoint:
    for step, batch in enumerate(batches, 1):
        forward = model
        if trouble == "compile":
            torch.compiler.reset()
            forward = torch.compile(model, backend="eager")
        loss = forward(batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step} loss {loss.item():.6f}", flush=True)
        for _ in range(4 if trouble == "checkpoint" else 0):
            torch.save(optimizer.state_dict(), checkpoint.name)  # saving
        if trouble == "logging":
            logging.warning("step %d", step)
