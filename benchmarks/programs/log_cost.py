"""`log_cost.py TRACKER CALLS`: the CPU that starting and logging take, helpers included."""

import json
import os
import sys
import time


def cpu_s():
    total = time.process_time()
    children = os.times()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/stat") as file:
                fields = file.read().rpartition(")")[2].split()
        except OSError:
            continue
        if int(fields[1]) == os.getpid():
            total += (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return total + children.children_user + children.children_system


def start(name):
    """Gives the calls that log and that flush."""
    if name == "json":
        fd = os.open("log.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

        def write(values, step):
            os.write(
                fd, (json.dumps({"time": time.time(), "step": step, **values}) + "\n").encode()
            )

        return write, lambda: None
    tracker = __import__(name)
    if name == "tensorboardX":
        writer = tracker.SummaryWriter("events")
        return lambda values, step: [
            writer.add_scalar(n, v, step) for n, v in values.items()
        ], writer.close
    if name == "tuiwatch":
        return tracker.log, lambda: None
    tracker.init(project="bench")
    return tracker.log, tracker.finish


name, calls = sys.argv[1], int(sys.argv[2])
values = {
    "loss": 1 / 3,
    "accuracy": 2 / 7,
    "grad_norm": 9 / 11,
    "lr": 1e-4 / 3,
    "throughput": 4e3 / 7,
}
begun = cpu_s()
log, flush = start(name)
log(values, step=0)
started = cpu_s()
for step in range(1, calls + 1):
    log(values, step=step)
flush()
print(json.dumps({"start_s": started - begun, "call_us": (cpu_s() - started) / calls * 1e6}))
