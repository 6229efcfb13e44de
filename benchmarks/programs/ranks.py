"""`ranks.py [hang]`, under torchrun: trains on gloo, and with `hang` only until rank 5 stops."""

import itertools
import sys
import time

import torch
import torch.distributed as dist

torch.set_num_threads(1)
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
for step in itertools.count(1):
    if dist.get_rank() == 5 and step == 20 and "hang" in sys.argv:
        time.sleep(3600)
    loss = model(torch.randn(8, 64)).square().mean()
    loss.backward()
    if dist.get_rank() == 0:
        print(f"step {step} loss {loss.item():.4f}", flush=True)
