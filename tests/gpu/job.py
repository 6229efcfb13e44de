"""Trains on a CUDA GPU, with the trouble that is named, as a script or as a trial's function."""

import itertools
import os
import sys
import threading
import time

import torch
import torch.distributed as dist

WIDTH = 4096
CYCLES_FOR_A_MINUTE = 120 * 10**9


def percent_of_the_gpu(percent):
    total = torch.cuda.get_device_properties(0).total_memory
    return torch.empty(total * percent // 100, dtype=torch.uint8, device="cuda")


def objective(trial):
    if trial.params.get("index"):
        torch.zeros(3, device="cuda")[torch.tensor([trial.params["index"]], device="cuda")].item()
    percent_of_the_gpu(trial.params["batch_size"])
    return 0.5


def training(trial):
    model = torch.nn.Linear(WIDTH, WIDTH, device=trial.device)
    for step in itertools.count(1):
        trial.log({"loss": model(torch.randn(WIDTH, WIDTH, device=trial.device)).mean()}, step)


def join_ranks(model):
    # NCCL refuses two ranks on one GPU, unless it takes them to be on different hosts.
    os.environ |= {"NCCL_HOSTID": f"rank{os.environ['RANK']}", "NCCL_SOCKET_IFNAME": "lo"}
    dist.init_process_group("nccl")
    return torch.nn.parallel.DistributedDataParallel(model)


def train(trouble):
    rank = int(os.environ.get("RANK", 0))
    model = torch.nn.Linear(WIDTH, WIDTH, bias=False, device="cuda")
    model = join_ranks(model) if "RANK" in os.environ else model
    for step in itertools.count(1):
        if trouble == "data":
            next_batch()
        if (trouble, step) == ("kernel", 10):
            torch.cuda._sleep(CYCLES_FOR_A_MINUTE)
        if (trouble, step, rank) == ("hang", 10, 1):
            threading.Event().wait()  # hang
        loss = model(torch.randn(4 * WIDTH, WIDTH, device="cuda")).square().mean()
        loss.backward()
        value = loss.item()  # sync
        if rank == 0:
            print(f"step {step} loss {value:.4f}", flush=True)


def next_batch():
    time.sleep(0.3)


if __name__ == "__main__":
    if sys.argv[1] == "fill":
        percent_of_the_gpu(int(sys.argv[2]))
        print("val_loss 0.5")
    else:
        train(sys.argv[1])
