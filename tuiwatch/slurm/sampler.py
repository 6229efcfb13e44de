"""Prints the readings of a job's GPUs on one node: `python -m tuiwatch.slurm.sampler`.

It runs as a step of the job, and ends when its stdin does, and so with the viewer.
"""

import select
import sys

import msgspec
from msgspec.structs import replace

from tuiwatch.core.locks import host_name
from tuiwatch.devices.registry import visible_gpus
from tuiwatch.devices.usage import use_of

INTERVAL_S = 2.0


def main() -> None:
    node = host_name().partition(".")[0]
    while True:
        uses = [replace(use_of(gpu), id=f"{node}/{gpu.id}", node=node) for gpu in visible_gpus()]
        print(msgspec.json.encode(uses).decode(), flush=True)
        if select.select([sys.stdin], [], [], INTERVAL_S)[0]:
            return


if __name__ == "__main__":
    main()
