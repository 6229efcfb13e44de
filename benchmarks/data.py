"""Large logs to open. Each has five series, and ends on the same loss."""

import random
import struct

from tests.readers.format_writers import wandb_bytes, wandb_row
from tuiwatch.core.events import JobStatus, Metric, RunStarted
from tuiwatch.core.journal import JournalWriter
from tuiwatch.core.runs import RunFolder
from tuiwatch.readers.files.tfrecords import masked_crc

NAMES = ("loss", "accuracy", "grad_norm", "lr", "throughput")
LAST_LOSS = "42.4242"
"""Wider than the losses before it, so that all its cells change and ptybench sees it whole."""
BEGUN = 1.79e9


def rows(points):
    steps, rng = points // len(NAMES), random.Random(0)
    for step in range(1, steps + 1):
        values = {name: 0.5 + rng.random() for name in NAMES}
        yield step, values if step < steps else values | {"loss": float(LAST_LOSS)}


def journal(name, points, **identity):
    folder, lock = RunFolder.create(RunStarted(name=name, **identity))
    with lock:
        writer = JournalWriter(folder)
        for step, values in rows(points):
            writer.write([Metric(run=folder.id, time=BEGUN + step, step=step, values=values)])
        writer.write([JobStatus(run=folder.id, status="exited", exit_code=0)])
        writer.close()


def event_file(folder, points):
    """A record for each point, byte for byte as SummaryWriter writes them."""
    folder.mkdir()
    headers = {}

    def record(event):
        if len(event) not in headers:
            headers[len(event)] = (length := struct.pack("<Q", len(event))) + masked_crc(length)
        return headers[len(event)] + event + masked_crc(event)

    with (folder / "events.out.tfevents.1790000000.box").open("wb") as file:
        file.write(record(struct.pack("<Bd", 9, BEGUN) + b"\x1a\x0dbrain.Event:2"))
        for step, values in rows(points):
            groups = [step >> shift & 0x7F for shift in range(0, step.bit_length(), 7)]
            head = struct.pack("<BdB", 9, BEGUN + step, 16) + bytes(
                [*(g | 0x80 for g in groups[:-1]), groups[-1]]
            )
            for name, value in values.items():
                size = len(name)
                summary = bytes([0x2A, size + 9, 0x0A, size + 7, 0x0A, size]) + name.encode()
                file.write(record(head + summary + struct.pack("<Bf", 0x15, value)))


def log_of_epochs(path, size_bytes, text_of):
    """`text_of` takes an epoch and a batch, which count from 0, and the loss."""
    with path.open("w", encoding="utf-8") as file:
        for step, values in rows(10**9):
            file.write(text_of(*divmod(step, 5000), values["loss"]))
            if step % 1000 == 0 and file.tell() >= size_bytes:
                return


def batch_line(epoch, batch, loss):
    """It is short, and counts an epoch and a batch, so it costs more for each byte."""
    return (
        f"2026-03-14 09:00:00 INFO Epoch {epoch + 1} [{batch + 1}/5000] "
        f"loss: {loss:.4f} acc: {1 / (1 + loss):.4f} lr: 0.001\n"
    )


def bar_frame(epoch, batch, loss):
    return (
        f"\rEpoch {epoch + 1}: {batch // 50:3}%|{'█' * (batch // 250):20}| "
        f"{batch + 1}/5000 [01:07<02:31, 31.20it/s, loss={loss:.4f}, lr=0.001]"
    )


def text_log(path, size_bytes):
    """Lines of metrics behind a log prefix, with a line of other news after every tenth."""
    with path.open("w") as file:
        for step, values in rows(10**9):
            prefix = (
                f"2026-03-14 09:{step // 60 % 60:02}:{step % 60:02},{step % 1000:03} "
                "INFO train.py:81]"
            )
            file.write(
                f"{prefix} step {step} | {' | '.join(f'{n} {v:.4f}' for n, v in values.items())}\n"
            )
            if step % 10 == 0:
                file.write(f"{prefix} loaded shard {step // 10} of the data set\n")
                if file.tell() >= size_bytes:
                    # Spelt otherwise than it is shown, since the output pane has this line at once.
                    loss = f"{float(LAST_LOSS):e}"
                    last = " | ".join(f"{n} {loss if n == 'loss' else 1.0}" for n in NAMES)
                    file.write(f"{prefix} step {step + 1} | {last}\n")
                    return


def small_logs(folder, count):
    for index in range(count):
        (folder / f"run{index}").mkdir(parents=True)
        text_log(folder / f"run{index}/train.log", 2000)


def wandb_file(path, points):
    """Only the rows. wandb itself, which takes minutes for a million points, adds summaries."""
    records = (
        wandb_row(step, _step=step, _timestamp=BEGUN + step, **values)
        for step, values in rows(points)
    )
    path.write_bytes(wandb_bytes(records))
