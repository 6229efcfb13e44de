"""`wandb_run.py STEPS`: the real wandb writes a finished offline run of five series.

The last loss comes from `LAST_LOSS`, since leet shows a run's arguments before it has read the run.
"""

import os
import random
import sys

import wandb

steps, last_loss = int(sys.argv[1]), float(os.environ["LAST_LOSS"])
rng = random.Random(0)
with wandb.init(mode="offline") as run:
    for step in range(1, steps + 1):
        names = "loss", "accuracy", "grad_norm", "lr", "throughput"
        values = {name: 0.5 + rng.random() for name in names}
        run.log(values if step < steps else values | {"loss": last_loss})
