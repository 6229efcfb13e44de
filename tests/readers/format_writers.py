"""For each format, a function that adds `(step, loss)` points to a run and returns its path."""

import contextlib
import json
import sqlite3
import struct
import time
import zlib
from datetime import UTC, datetime

from tuiwatch.core.protobuf import message_class
from tuiwatch.readers.files.tfrecords import masked_crc
from tuiwatch.readers.files.wandb.framing import BLOCK_BYTES

_WANDB_POINTS = {}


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


def wandb_bytes(records, version=0):
    """A `.wandb` file with these records, each a dict of its fields."""
    data = bytearray(b":W&B\xe1\xbe" + bytes([version]))
    for fields in records:
        rest, is_first = message_class("wandb", "tuiwatch.wandb.Record")(**fields), True
        rest = rest.SerializeToString()
        while is_first or rest:
            if (room := BLOCK_BYTES - len(data) % BLOCK_BYTES) < 7:
                data += bytes(room)
                continue
            chunk, rest = rest[: room - 7], rest[room - 7 :]
            kind = (2 if rest else 1) if is_first else (3 if rest else 4)
            checksum = zlib.crc32(bytes([kind]) + chunk)
            data += struct.pack("<IHB", checksum, len(chunk), kind) + chunk
            is_first = False
    return bytes(data)


def wandb_row(step, **values):
    items = [{"nested_key": [name], "json": json.dumps(value)} for name, value in values.items()]
    return {"history": {"items": items, "step": {"number": step}}}


def wandb_file(folder, run, points):
    written = _WANDB_POINTS.setdefault(folder / run, [])
    written += points
    path = folder / "wandb" / f"run-20270101_000000-{run}" / f"run-{run}.wandb"
    data = wandb_bytes(wandb_row(step, loss=loss) for step, loss in written)
    return append(path, data[path.stat().st_size if path.exists() else 0 :])


def mlflow_database(folder, run, points):
    path = folder / "mlflow.db"
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript("""
            create table if not exists runs
                (run_uuid primary key, name, status, start_time, end_time, lifecycle_stage);
            create table if not exists params (key, value, run_uuid);
            create table if not exists tags (key, value, run_uuid);
            create table if not exists metrics (key, value, timestamp, run_uuid, step, is_nan);
        """)
        now = int(time.time() * 1000)
        started = "insert or ignore into runs values (?, ?, 'RUNNING', ?, null, 'active')"
        connection.execute(started, (run, run, now))
        rows = [(loss, now, run, step) for step, loss in points]
        connection.executemany("insert into metrics values ('loss', ?, ?, ?, ?, 0)", rows)
    return path


def mlflow_folder(folder, run, points):
    path, now = folder / "mlruns/1" / run, int(time.time() * 1000)
    lines = "".join(f"{now} {loss} {step}\n" for step, loss in points)
    append(path / "metrics/loss", lines.encode())
    (path / "params").mkdir(exist_ok=True)
    if not (path / "meta.yaml").exists():
        (path / "meta.yaml").write_text(f"run_name: {run}\nstart_time: {now}\nstatus: 1\n")
    return path


def trackio_database(folder, run, points):
    """As versions before 0.24 wrote it, without run ids."""
    path = folder / "project.db"
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("pragma journal_mode = wal")
        connection.execute(
            "create table if not exists metrics (timestamp, run_name, step, metrics)"
        )
        now = datetime.now(UTC).isoformat()
        rows = [(now, run, step, json.dumps({"loss": loss})) for step, loss in points]
        connection.executemany("insert into metrics values (?, ?, ?, ?)", rows)
    return path


FILE_WRITERS = [
    console,
    table,
    json_lines,
    event_file,
    trainer_state,
    wandb_file,
    mlflow_database,
    trackio_database,
]
WRITERS = [*FILE_WRITERS, mlflow_folder]
