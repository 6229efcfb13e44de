import math
import random
import struct

import pytest

from tests.readers import sources
from tests.readers.answers import CORPUS, fold, points
from tuiwatch.core.events.blocks import MetricBlock
from tuiwatch.core.protobuf import message_class
from tuiwatch.readers.files import FileSource, TextOptions, tfrecords
from tuiwatch.readers.files.scalar_blocks import TensorBoardBlockParser
from tuiwatch.readers.files.tensorboard import TensorBoardParser
from tuiwatch.readers.limits import SeriesLimit

[EVENT_FILE] = (CORPUS / "tensorboard-scalars/tb").iterdir()


def record(data):
    length = struct.pack("<Q", len(data))
    return length + tfrecords.masked_crc(length) + data + tfrecords.masked_crc(data)


def events_in(data, chunk, parser_class):
    parser = parser_class("run", "events", SeriesLimit("run"))
    fed = [e for at in range(0, len(data), chunk) for e in parser.feed(data[at : at + chunk], None)]
    return fed + parser.close()


def read_event_file(data, chunk, parser_class=TensorBoardParser):
    return fold(events_in(data, chunk, parser_class))


def scalar(step, tag, number, time=0.0):
    event = message_class("tensorboard", "tuiwatch.tensorboard.Event")(step=step, wall_time=time)
    event.summary.values.add(tag=tag, simple=number)
    return record(event.SerializeToString())


def training(seed, steps, time=1.79e9):
    """With an epoch, rare and repeated tags, NaN, and now and then a record of another kind."""
    rng, records = random.Random(seed), []
    for step in steps:
        tags = ["loss", "epoch", "lr", *["val/acc"] * (step % 50 == 0), *["loss"] * (seed % 2)]
        for tag in tags:
            time += 1.05 * rng.random()
            number = step // 100 if tag == "epoch" else rng.choice([*range(99), math.nan])
            records.append(scalar(step, tag, number, time))
        if rng.random() < 0.002:
            records.append(scalar(step, "long" * 50, 1.0, time))
    return b"".join(records)


@pytest.mark.parametrize("chunk", [1, 37, 4000])
def test_an_event_file_reads_the_same_in_any_chunks(chunk):
    data = EVENT_FILE.read_bytes()
    assert points(read_event_file(data, chunk)) == points(read_event_file(data, len(data)))


@pytest.mark.parametrize("chunk", [20_000, 10**6], ids=["one by one", "in bulk"])
def test_a_damaged_byte_of_an_event_file_loses_only_its_record(chunk):
    data = EVENT_FILE.read_bytes() * 5
    whole = [point for series in points(read_event_file(data, 10**6)).values() for point in series]
    for at in random.Random(0).sample(range(len(data)), 60):
        run = read_event_file(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :], chunk)
        kept = [point for series in points(run).values() for point in series]
        assert set(kept) == set(whole)
        assert len(kept) == len(whole) or (len(kept) == len(whole) - 1 and run.notices)


def test_the_checksum_is_crc32c():
    # 0xE3069283 is the algorithm's published check value.
    masked = ((0xE3069283 >> 15 | 0xE3069283 << 17) + 0xA282EAD8) & 0xFFFFFFFF
    assert tfrecords.masked_crc(b"123456789") == masked.to_bytes(4, "little")


@pytest.mark.parametrize("seed", range(4))
def test_reading_in_bulk_gives_the_points_that_were_written(seed):
    rng, data, written, step = random.Random(seed), b"", {}, 0
    tags = ["a", "loss", "train/größe", "nul\0", *("x" * n for n in (90, 100, 101, 110, 250))]
    for index in range(3000):
        if rng.random() < 0.3:
            step = rng.choice([0, 1, 127, 128, -3, 2**40, 2**60, index])
        event = message_class("tensorboard", "tuiwatch.tensorboard.Event")(step=step)
        event.wall_time = 1.79e9 + index
        for tag in rng.sample(tags[: 3 if index < 1500 else None], rng.choice([0, 1, 1, 1, 1, 2])):
            number = rng.randrange(-99, 99) / 4
            value = event.summary.values.add(tag=tag)
            if rng.random() < 0.9:
                value.simple = number
            else:
                value.metadata.plugin.name = "scalars"
                value.tensor.floats.append(number)
            written.setdefault(tag, []).append((step, number))
        data += record(event.SerializeToString())
    for chunk in 1000, 40_000, len(data):
        run = read_event_file(data, chunk)
        assert (points(run), run.notices) == (written, {})


@pytest.mark.parametrize("seed", range(4))
def test_blocks_give_the_same_run_as_single_events(seed):
    data = training(seed, range(3000))
    for chunk in 50_000, len(data):
        events = events_in(data, chunk, TensorBoardBlockParser)
        blocks = [event for event in events if type(event) is MetricBlock]
        assert sum(len(block.steps) for block in blocks) > 2500
        run, plain = fold(events), read_event_file(data, chunk)
        assert list(run.series) == list(plain.series)
        for name, series in run.series.items():
            for column in "steps", "times", "values":
                assert bytes(getattr(series, column)) == bytes(getattr(plain.series[name], column))
        assert (run.step, run.steps.epoch, run.epochs.steps) == (2999, 29, plain.epochs.steps)
        assert run.last_activity_at == plain.last_activity_at
        assert run.longest_silence_s == plain.longest_silence_s
        assert run.steps.steps_per_s == pytest.approx(plain.steps.steps_per_s, rel=0.05)


WRITTEN_TENSORS = {
    "TensorFlow": (b'B\n\x08\x01\x12\x00"\x04', "<f", b"J\x0b\n\t\n\x07scalars"),
    "TensorBoard": (b"B\n\x08\x01\x12\x00*\x04", "<f", b"J\r\n\t\n\x07scalars \x01"),
    "PyTorch": (b"B\x08\x08\x01*\x04", "<f", b"J\x0b\n\t\n\x07scalars"),
    "PyTorch, double": (b"B\x0c\x08\x022\x08", "<d", b"J\x0b\n\t\n\x07scalars"),
}


def tensor(step, tag, encoded):
    value = b"\n" + bytes([len(tag)]) + tag + encoded
    summary = b"*" + bytes([len(value) + 2]) + b"\n" + bytes([len(value)]) + value
    event = message_class("tensorboard", "tuiwatch.tensorboard.Event")(step=step, wall_time=1.79e9)
    return record(event.SerializeToString() + summary)


@pytest.mark.parametrize("writer", WRITTEN_TENSORS)
def test_scalars_that_are_stored_as_tensors_come_in_blocks(writer):
    before, packing, after = WRITTEN_TENSORS[writer]
    numbers = [struct.pack(packing, step / 7) for step in range(2001)]
    records = [tensor(step, b"loss", before + n + after) for step, n in enumerate(numbers[:-1])]
    records.append(tensor(2000, b"loss", before + numbers[-1]))  # The tag's kind is known by now.
    records.append(tensor(2000, b"other", before + numbers[1] + after.replace(b"sca", b"pil")))
    events = events_in(b"".join(records), 10**6, TensorBoardBlockParser)
    assert sum(len(e.steps) for e in events if type(e) is MetricBlock) > 1990
    written = [(step, *struct.unpack(packing, number)) for step, number in enumerate(numbers)]
    assert points(fold(events)) == {"loss": written}


def test_two_records_with_the_same_damage_do_not_hide_each_other():
    records = [bytearray(scalar(200, "loss", 1.0, 1.79e9)) for _ in range(2000)]
    for damaged in records[700], records[900]:
        damaged[-5] ^= 1
    run = read_event_file(b"".join(records), 10**6, TensorBoardBlockParser)
    assert run.series["loss"].values.tolist() == [1.0] * 1998
    assert "Skipped 2 records" in next(iter(run.notices.values())).message


@pytest.mark.anyio
async def test_blocks_are_renamed_with_their_folder_and_can_begin_an_attempt(tmp_path):
    for folder, number, steps, time in (
        ("train", 1, range(3000), 1.79e9),
        ("train", 2, range(2000, 5000), 1.80e9),
        ("validation", 1, range(3000), 1.79e9),
    ):
        (tmp_path / folder).mkdir(exist_ok=True)
        path = tmp_path / folder / f"events.out.tfevents.{number}.box"
        path.write_bytes(training(0, steps, time))
    options = TextOptions(takes_blocks=True, uses_cache=True)
    [plain] = (await sources.read(FileSource([tmp_path]))).runs.values()
    for _ in range(2):
        [run] = (await sources.read(FileSource([tmp_path], options))).runs.values()
        assert (run.all_attempts, len(run.series["validation/loss"])) == (2, 3000)
        assert repr(points(run)) == repr(points(plain))


def test_a_later_point_at_the_same_step_keeps_its_own_time():
    data = scalar(10, "loss", 1.0, 1000.0) + scalar(10, "val_loss", 2.0, 1600.0)
    series = read_event_file(data, len(data)).series
    assert (series["loss"].times[0], series["val_loss"].times[0]) == (1000, 1600)
