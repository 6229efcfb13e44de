"""Trains on gloo, under torchrun or by `mp.spawn`, with the trouble in rank 2 that is named."""

import itertools
import os
import sys
import threading
import time

import torch
import torch.distributed as dist


def train(rank, trouble, meeting_file):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{meeting_file}", rank=rank, world_size=3)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
    for step in itertools.count(1):
        if (rank, trouble, step) == (2, "hang", 10):
            threading.Event().wait()  # hang
        if (rank, trouble) == (2, "slow"):
            time.sleep(0.15)  # slow
        loss = model(torch.randn(8, 64)).square().mean()
        loss.backward()
        if rank == 0 and (step < 10 or step % 10 == 0):
            print(f"step {step} loss {loss.item():.4f}", flush=True)


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    if "RANK" in os.environ:
        train(int(os.environ["RANK"]), *sys.argv[1:])
    else:
        torch.multiprocessing.spawn(train, tuple(sys.argv[1:]), nprocs=3)
