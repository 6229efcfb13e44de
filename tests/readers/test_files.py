import codecs
import gzip
import os
import random
import shutil

import anyio
import pytest

from tests.readers import format_writers
from tests.readers.answers import CORPUS, cases, check, check_steps, points, summary
from tests.support import until
from tuiwatch import Bus
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Loading
from tuiwatch.readers.files import FileSource, source
from tuiwatch.state import State

pytestmark = pytest.mark.anyio

CLEAN = "step,loss,val_acc\n1,1.5,\n2,0.25,0.75\n1000,0.125,\n"
POINTS = {"loss": [(1, 1.5), (2, 0.25), (1000, 0.125)], "val_acc": [(2, 0.75)]}
[EVENT_FILE] = (CORPUS / "tensorboard-scalars/tb").iterdir()


async def events_of(*paths):
    bus, events = Bus(), []

    async def collect(batches):
        async for batch in batches:
            events.extend(batch)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(collect, bus.subscribe())
        try:
            await FileSource(paths).publish(bus, follow=False)
        except TuiwatchError as error:
            events.append(error)
        bus.close()
    return events


async def runs_in(*paths):
    state = State()
    state.apply(await events_of(*paths))
    return list(state.runs.values())


@pytest.fixture
async def following():
    """Follows a path, and gives a function for each run's points by its name."""
    async with anyio.create_task_group() as tasks:
        bus, state = Bus(), State()
        batches = bus.subscribe()

        def now():
            state.apply(batches.take())
            return {run.name: points(run) for run in state.runs.values()}

        def start(path):
            tasks.start_soon(lambda: FileSource([path]).publish(bus, follow=True))
            return now

        yield start
        tasks.cancel_scope.cancel()


@pytest.mark.parametrize(("path", "answer"), list(cases()))
async def test_every_input_of_the_corpus_opens_as_one_run(path, answer):
    [run] = await runs_in(path)
    check(summary(run), answer)
    check_steps(run, answer)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16-le"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.rstrip().encode(),
        b"step;loss;val_acc\n1;1,5;\n2;0,25;0,75\n1.000;0,125;\n",
        b'step,loss,val_acc\n1,"1,5",\n2,"0,25","0,75"\n1000,"0,125",\n',
        b'  STEP , loss ,val_acc \n\n1, 1.5 ,N/A\n,,\n2,0.25,0.75\n"1,000",0.125,-\n',
        b"Run 7 of the ablation\n\n" + CLEAN.encode(),
        b"sep=;\nstep;loss;val_acc\n1;1.5;\n2;0.25;0.75\n1000;0.125;\n",
        b",step,day,note,loss,val_acc\n0,1,14.03.2026,caf\xe9,1.5,\n"
        b'1,2,15.03.2026,"two\nlines",0.25,0.75\n2,1000,16.03.2026,,0.125,\n',
        b"step,loss\n1,1.5\nstep,val_acc,loss\n2,0.75,0.25\n1000,,0.125\n",
        b"step;loss;val_acc\n1;1.5e0;\n2;0,25;0,75\n1000;1.25e-01;\n",
        CLEAN.replace("1.5", "１．５").encode(),
        CLEAN.replace("step", "Time/Total Timesteps").encode(),
        b"name,step,value\nloss,1,1.5\nloss,2,0.25\nval_acc,2,0.75\nloss,1000,0.125\n",
    ],
)
async def test_a_table_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    (tmp_path / "log.csv").write_bytes(saved)
    [run] = await runs_in(tmp_path / "log.csv")
    assert (points(run), run.notices) == (POINTS, {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_json_lines_keep_their_times_and_count_what_is_skipped(tmp_path, encoding):
    text = (
        '{"step": 1, "timestamp": 1790000000500, "train": {"loss": "1.5"}, "ok": true}\r\n\r\n'
        'oops\r\n{"step": 2, "train": {"loss": Infinity}}\r\n{"step": 3, "tra'
    )
    (tmp_path / "log.jsonl").write_bytes(text.encode(encoding))
    [run] = await runs_in(tmp_path / "log.jsonl")
    assert points(run) == {"train/loss": [(1, 1.5), (2, float("inf"))]}
    assert run.series["train/loss"].times[0] == 1790000000.5
    [notice] = run.notices.values()
    assert "Skipped 2 records of log.jsonl (the first: line 3 is not" in notice.message


@pytest.mark.parametrize("name", ["log.json", "log.jsonl"])
@pytest.mark.parametrize("shape", ["[\n {},\n {}\n]", "{}\n{}\n"])
async def test_json_is_read_by_its_shape_whatever_its_name(tmp_path, name, shape):
    (tmp_path / name).write_text(shape.format('{"step": 1, "loss": 2}', '{"step": 2, "loss": 1}'))
    [run] = await runs_in(tmp_path / name)
    assert points(run) == {"loss": [(1, 2), (2, 1)]}


async def test_words_before_a_columns_first_number_are_counted_too(tmp_path):
    (tmp_path / "log.csv").write_text("step,loss,note\n1,#REF!,a\n2,about 3,b\n3,0.5,c\n")
    [run] = await runs_in(tmp_path / "log.csv")
    assert points(run) == {"loss": [(3, 0.5)]}
    [notice] = run.notices.values()
    assert "Skipped 2 records of log.csv (the first: line 2 has '#REF!' for loss" in notice.message


async def test_a_row_that_cannot_be_read_is_counted(tmp_path):
    (tmp_path / "log.csv").write_text(CLEAN + "1001,#DIV/0!,\nTotal,1.9,0.75\n")
    [run] = await runs_in(tmp_path / "log.csv")
    assert points(run) == POINTS
    [notice] = run.notices.values()
    assert "Skipped 2 records of log.csv (the first: line 5 has '#DIV/0!'" in notice.message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"step\tloss\n1\t1,234\n", "'1,234' could have a decimal comma or a thousands"),
        ("a.csv", b"city,people\nOslo,700000\n", "no step, epoch or loss column"),
        ("a.csv", b"1,2\n3,4\n", "no header row"),
        ("a.jsonl", b'{"text": "hello"}\n', "not a training log"),
        ("a.json", b'{"log_history": [', "not valid JSON"),
        ("a.json", b"[" * 100_000, "not valid JSON"),
        ("a.log", gzip.compress(b"step 1 loss 1"), "compressed"),
        ("model.bin", random.Random(0).randbytes(4000), "binary data"),
        ("weights.out", b"\x01\x02" * 2000, "binary data"),
    ],
    ids=range(9),
)
async def test_what_is_no_log_is_refused_with_its_name_and_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    error = str((await events_of(tmp_path / name))[-1])
    assert name in error
    assert cause in error


async def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.log")
    assert "not a file or a folder" in str((await events_of(tmp_path / "pipe.log"))[-1])
    assert "no training log in" in str((await events_of(tmp_path))[-1])


async def test_a_folder_gives_its_runs_and_leaves_other_files_out(tmp_path):
    shutil.copytree(CORPUS / "hf-trainer-tqdm/out", tmp_path / "out")
    shutil.copy(CORPUS / "nanogpt/nohup.out", tmp_path)
    shutil.copy(CORPUS / "negative-pip-install/pty.log", tmp_path)
    (tmp_path / "data.csv").write_text("city,people\nOslo,700000\n")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert {run.name: run.step for run in await runs_in(tmp_path)} == {
        "nohup.out": 300,
        "out/trainer_state.json": 60,
    }


async def test_growth_truncation_and_replacement_are_followed(tmp_path, following):
    log = tmp_path / "log.csv"
    log.write_text("step,loss\n1,0.5\n")
    now = following(log)
    await until(lambda: now() == {"log.csv": {"loss": [(1, 0.5)]}})
    with log.open("a") as file:
        file.write("2,0.4\n")
    await until(lambda: now() == {"log.csv": {"loss": [(1, 0.5), (2, 0.4)]}})
    log.write_text("step,loss\n7,0.9\n")
    await until(lambda: now() == {"log.csv": {"loss": [(7, 0.9)]}})
    (tmp_path / "new").write_text("step,acc\n1,0.1\n2,0.2\n3,0.3\n")
    (tmp_path / "new").replace(log)
    await until(lambda: now() == {"log.csv": {"acc": [(1, 0.1), (2, 0.2), (3, 0.3)]}})


async def test_new_files_in_a_folder_are_followed(tmp_path, following):
    first, second = sorted((CORPUS / "tensorboard-restart/tb").iterdir())
    (tmp_path / "tb").mkdir()
    shutil.copy(first, tmp_path / "tb")
    now = following(tmp_path)
    await until(lambda: len(now().get("tb", {}).get("train/loss", ())) == 70)
    shutil.copy(second, tmp_path / "tb")
    (tmp_path / "slurm-1.out").write_text("step 1 loss 0.5\n")
    await until(lambda: len(now()["tb"]["train/loss"]) == 60 and "slurm-1.out" in now())


async def test_a_large_file_tells_its_progress(tmp_path):
    (tmp_path / "a.log").write_text("".join(f"step {i} loss 0.5\n" for i in range(40_000)))
    told = [e for e in await events_of(tmp_path / "a.log") if isinstance(e, Loading)]
    assert 0 < told[0].read_bytes < told[0].total_bytes == told[-1].read_bytes


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        (
            "a.csv",
            "epoch,Phase,loss\n1,train,0.5\n1,Val,0.9\n2,train,0.1\n2,Val,0.8\n",
            {"loss": [(1, 0.5), (2, 0.1)], "val/loss": [(1, 0.9), (2, 0.8)]},
        ),
        (
            "a.csv",
            "step,split,metric,value\n1,train,acc,0.5\n1,test,acc,0.25\n1,test,test_f1,0.75\n",
            {"acc": [(1, 0.5)], "test/acc": [(1, 0.25)], "test_f1": [(1, 0.75)]},
        ),
        ("a.csv", "step,mode,loss\n1,fast,2\n2,slow,1\n", {"loss": [(1, 2), (2, 1)]}),
        (
            "a.jsonl",
            '{"mode": "train", "epoch": 1, "iter": 100, "loss": 3}\n'
            '{"mode": "val", "epoch": 1, "iter": 7, "loss": 4}\n'
            '{"mode": "train", "epoch": 2, "iter": 50, "loss": 2}\n',
            {"loss": [(100, 3), (150, 2)], "val/loss": [(100, 4)]},
        ),
    ],
)
async def test_a_column_that_names_the_split_parts_the_series(tmp_path, name, text, wanted):
    (tmp_path / name).write_text(text)
    [run] = await runs_in(tmp_path / name)
    assert {n: list(zip(s.steps, s.values, strict=True)) for n, s in run.series.items()} == wanted


async def test_each_of_many_quiet_logs_is_still_followed(tmp_path, following, monkeypatch):
    monkeypatch.setattr(source, "POLL_S", 0.01)
    monkeypatch.setattr(source, "QUIET_POLLS", 2)
    paths = [format_writers.table(tmp_path, f"run{index}", [(1, 0.5)]) for index in range(7)]
    now = following(tmp_path)
    await until(lambda: len(now()) == len(paths))
    for path in paths:
        format_writers.append(path, b"2,0.25\n")
        await until(lambda name=path.name: now()[name] == {"loss": [(1, 0.5), (2, 0.25)]})


@pytest.mark.parametrize("is_moved", [False, True], ids=["in place", "moved there"])
async def test_a_followed_file_that_changes_only_in_its_middle_is_read_again(
    tmp_path, following, is_moved
):
    path = format_writers.table(tmp_path, "run", [(step, 0.5) for step in range(1, 400)])
    now = following(path)
    await until(lambda: len(now().get(path.name, {}).get("loss", ())) == 399)
    before, new = path.stat(), path.with_suffix(".new") if is_moved else path
    data = path.read_bytes().replace(b"\n200,0.5", b"\n200,7.5")
    with open(os.open(new, os.O_WRONLY | os.O_CREAT), "wb") as file:
        file.write(data)
    os.utime(new, ns=(before.st_atime_ns, before.st_mtime_ns))
    new.replace(path)
    await until(lambda: (200, 7.5) in now()[path.name].get("loss", ()))
    assert len(now()[path.name]["loss"]) == 399
