"""What the executor's tests train."""

import asyncio
import gc
import multiprocessing
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import tuiwatch
from tuiwatch.executor.worker.service import Service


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


def spoiling(trial):
    """Stands in for CUDA, every call to which fails once a kernel has failed."""

    def fail():
        raise RuntimeError("CUDA error: device-side assert triggered")

    if trial.params["how"] == "cupy":
        raise RuntimeError("cudaErrorIllegalAddress: an illegal memory access was encountered")
    cuda = SimpleNamespace(is_initialized=lambda: True, synchronize=fail, empty_cache=fail)
    if trial.params["how"] == "unforeseen":
        del cuda.synchronize
    sys.modules["torch"] = SimpleNamespace(cuda=cuda)
    return 1.0 if trial.params["how"] == "unnoticed" else fail()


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


def stalling_the_server(source, device):
    """As on a busy machine, the thread that hands a trial over gets no CPU until it has ended."""
    [service] = [each for each in gc.get_objects() if type(each) is Service]
    calls = service._main_thread_calls

    def put(item):
        calls.put(item)
        item[1].exception()

    service._main_thread_calls = SimpleNamespace(put=put, get=calls.get)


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


def stubborn(trial):
    signal.signal(signal.SIGTERM, lambda *_: print("asked"))
    print("ready")
    while True:
        time.sleep(600)


def saving_at_the_next_step(trial):
    asked = []
    signal.signal(signal.SIGTERM, lambda *_: asked.append(True))
    while not asked:
        time.sleep(0.02)
    trial.log({"loss": 0.001})
    Path(trial.params["checkpoint"]).touch()
    return 0.001


def saving_at_last(trial):
    try:
        time.sleep(600)
    finally:
        print("pid", os.getpid())


def with_a_late_thread(trial):
    def log_late():
        while not os.path.exists(trial.params["gate"]):
            time.sleep(0.02)
        trial.log({"own": 0.1})
        tuiwatch.log({"global": 0.1})
        os.unlink(trial.params["gate"])

    threading.Thread(target=log_late, daemon=True).start()
    return 1.0


def letting_it_log(trial):
    Path(trial.params["gate"]).touch()
    while os.path.exists(trial.params["gate"]):
        time.sleep(0.02)
    return 9.0


_pool = ThreadPoolExecutor(1)


def with_helpers(trial):
    """Its evaluation is worth waiting for. Its pool and its server never end."""
    _pool.submit(lambda: time.sleep(0.3) or trial.log({"val_loss": 0.25}))
    with_helpers.server = subprocess.Popen(["cat"], stdin=subprocess.PIPE)


def untidy(trial):
    seen = os.getcwd(), os.environ.get("LEAK"), os.environ.get("PATH"), signal.getsignal(15)
    os.chdir("/")
    os.environ["LEAK"] = "1"
    del os.environ["PATH"]
    signal.signal(signal.SIGTERM, print)
    raise ValueError(seen)


def cancelled(trial):
    raise asyncio.CancelledError


def forking(trial):
    if (child := os.fork()) == 0:
        sys.exit(3)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


class Network:
    pass


_networks = weakref.WeakSet()


def cyclic(trial):
    network = Network()
    network.itself = network
    _networks.add(network)
    gc.disable()  # As if the cycle had aged into the generation that is seldom collected.
    return len(_networks)


def leaky(trial):
    leaky.calls = getattr(leaky, "calls", 0) + 1
    if leaky.calls > 1:
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB.")
    return 1.0


def fragile(trial):
    if trial.params["x"] > 0.5:
        raise ValueError("diverged")
    return (trial.params["x"] - 0.4) ** 2


_process_pools = []
_requests = queue.Queue()


def _serve():
    while True:
        tuiwatch.log({"queued": _requests.get()})
        _requests.task_done()


_server = threading.Thread(target=_serve, daemon=True)


def _save_slowly(path):
    time.sleep(0.3)
    Path(path).touch()


def reusing_pools(trial):
    k = trial.params["k"]
    if not _process_pools:
        _process_pools.append(multiprocessing.get_context("fork").Pool(1))
        _server.start()
    _requests.put(k)
    _requests.join()
    _pool.submit(lambda: time.sleep(0.1) or tuiwatch.log({"val_loss": k}))
    _process_pools[0].apply_async(_save_slowly, (trial.params["checkpoint"],))


def closing_its_streams(trial):
    print("a tee logger closes what it wraps")
    sys.stdout.close()
    sys.stderr.close()
    raise KeyError("typo")


def returning_false(trial):
    return False


class UnprintableError(Exception):
    def __str__(self):
        raise ValueError


def unprintable(trial):
    raise UnprintableError


def hungry_in_a_wrapper(trial):
    try:
        return hungry(trial)
    except RuntimeError as error:
        raise ValueError("the step failed") from error


def saving_with_a_loader(trial):
    import torch

    asked = []
    signal.signal(signal.SIGTERM, lambda *_: asked.append(True))
    batches_since = 0
    for _ in torch.utils.data.DataLoader(range(10**9), num_workers=1):
        if not asked:
            tuiwatch.log({"loss": 1.0})
        elif (batches_since := batches_since + 1) > 20:  # More than were fetched ahead.
            break
        time.sleep(0.01)
    print("saved")
