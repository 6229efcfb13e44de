"""`python -m tests.readers.resuming save|resume FOLDER`: reads each text of the corpus in halves.

Each half is read by a process that has read nothing before, as each viewer is.
"""

import multiprocessing
import pickle
import sys
from pathlib import Path

from tests.readers.answers import cases
from tuiwatch.readers.console import ConsoleReader

TEXTS = [case.values[0] for case in cases(text=True)]


def save(data, saved):
    reader = ConsoleReader("run")
    events = reader.feed(data[: len(data) // 2], None)
    saved.write_bytes(pickle.dumps((reader, events)))


def resume(data, saved):
    reader, events = pickle.loads(saved.read_bytes())
    events += reader.feed(data[len(data) // 2 :], None) + reader.close()
    saved.write_bytes(pickle.dumps(events))


if __name__ == "__main__":
    read_half, folder = {"save": save, "resume": resume}[sys.argv[1]], Path(sys.argv[2])
    for index, path in enumerate(TEXTS):
        arguments = path.read_bytes(), folder / str(index)
        process = multiprocessing.get_context("fork").Process(target=read_half, args=arguments)
        process.start()
        process.join()
        assert process.exitcode == 0, path
