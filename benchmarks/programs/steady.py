"""`steady.py tuiwatch|wandb RATE`: five noisy metrics at so many steps a second; 0 is flat out."""

import importlib
import itertools
import math
import random
import sys
import time

tracker, rate = importlib.import_module(sys.argv[1]), float(sys.argv[2])
tracker.init(name="steady")
begun = time.time()
for step in itertools.count(1):
    noise = [random.lognormvariate(0, 0.1) for _ in range(5)]
    level = 1 + 3 * math.exp(-step / 2000)
    names = "loss", "accuracy", "grad_norm", "lr", "throughput"
    tracker.log(
        {name: level * factor for name, factor in zip(names, noise, strict=True)}, step=step
    )
    if rate:
        time.sleep(max(begun + step / rate - time.time(), 0))
