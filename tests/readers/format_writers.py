"""For each format, a function that adds `(step, loss)` points to a run and returns its file."""

import contextlib
import json
import sqlite3
import struct

from tuiwatch.core.protobuf import message_class
from tuiwatch.readers.files.tfrecords import masked_crc


def append(path, data, header=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(data if file.tell() else header + data)
    return path


def console(folder, run, points):
    lines = "".join(f"step {step} loss {loss}\n" for step, loss in points)
    return append(folder / f"{run}.log", lines.encode())


def table(folder, run, points):
    lines = "".join(f"{step},{loss}\n" for step, loss in points)
    return append(folder / f"{run}.CSV", lines.encode(), header=b"step,loss\n")


def json_lines(folder, run, points):
    lines = "".join(json.dumps({"step": step, "loss": loss}) + "\n" for step, loss in points)
    return append(folder / f"{run}.jsonl", lines.encode())


def event_file(folder, run, points):
    records = b""
    for step, loss in points:
        event = message_class("tensorboard", "tuiwatch.tensorboard.Event")(step=step)
        event.summary.values.add(tag="loss", simple=loss)
        data = event.SerializeToString()
        length = struct.pack("<Q", len(data))
        records += length + masked_crc(length) + data + masked_crc(data)
    return append(folder / run / "events.out.tfevents.1.box", records)


def trainer_state(folder, run, points):
    saved = [json.loads(path.read_text()) for path in folder.glob(f"{run}/*/trainer_state.json")]
    history = max((state["log_history"] for state in saved), key=len, default=[])
    history += [{"step": step, "loss": loss} for step, loss in points]
    state = json.dumps({"global_step": points[-1][0], "log_history": history})
    return append(folder / run / f"checkpoint-{points[-1][0]}/trainer_state.json", state.encode())


def database(folder, run, points):
    path = folder / "all.points.db"
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("create table if not exists points (run, step, loss)")
        connection.executemany("insert into points values (?, ?, ?)", [(run, *p) for p in points])
    return path


WRITERS = [console, table, json_lines, event_file, trainer_state, database]
