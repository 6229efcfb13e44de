"""`wide.py SERIES STEPS`: logs a loss and the gradients of many layers, and then falls silent."""

import random
import signal
import sys

import tuiwatch

series, steps = map(int, sys.argv[1:])
names = ["loss", *(f"grad_norm/layer{index}" for index in range(1, series))]
tuiwatch.init(name="wide")
for step in range(1, steps + 1):
    tuiwatch.log({name: 0.5 + random.random() for name in names}, step=step)
signal.pause()
