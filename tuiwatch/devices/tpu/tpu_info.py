"""Runs Google's `tpu-info` command, as a fallback when the metric server does not answer.

`tpu-info` reads TensorCore utilisation from libtpu, which can crash the process that loads it, so
it runs as a child process.
"""

import os
import re
import shutil
import subprocess

from tuiwatch.devices.tpu.readings import Readings

TIMEOUT_S = 20.0

_BORDER = re.compile(r"[|│┃]")
_NUMBER = r"(\d{1,9}(?:\.\d+)?)"
_MEMORY = re.compile(rf"{_NUMBER} *GiB */ *{_NUMBER} *GiB")
_PERCENT = re.compile(rf"{_NUMBER} *%")


def is_installed() -> bool:
    return shutil.which("tpu-info") is not None


def read() -> Readings:
    """The readings that `tpu-info` prints; empty if it fails. Blocks for `TIMEOUT_S` at most."""
    try:
        done = subprocess.run(
            ["tpu-info"],
            env=os.environ | {"COLUMNS": "200", "NO_COLOR": "1", "TERM": "dumb"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired):
        return Readings()
    return parse(done.stdout.decode(errors="replace"))


def parse(text: str) -> Readings:
    """Read the tables of any version of `tpu-info`, finding columns by their headings."""
    readings = Readings()
    headings: list[str] = []
    for line in text.splitlines():
        first, *cells = [cell.strip() for cell in _BORDER.split(line)[1:-1]] or [""]
        if first[:1].isalpha():
            headings = [cell.lower() for cell in cells]
        elif first.isdecimal() and len(first) < 10:
            for heading, cell in zip(headings, cells, strict=False):
                _read_cell(readings, int(first), heading, cell)
    return readings


def _read_cell(readings: Readings, number: int, heading: str, cell: str) -> None:
    if memory := _MEMORY.fullmatch(cell):
        used, total = (float(gib) * 2**30 for gib in memory.groups())
        readings.used[number], readings.total[number] = used, total
    elif percent := _PERCENT.fullmatch(cell):
        if "duty" in heading:
            readings.duty[number] = float(percent[1])
        elif "tensorcore util" in heading:
            readings.tensorcore[number] = float(percent[1])
