import random
import shlex

import pytest

from tests.state.runs import add_run
from tuiwatch.core.events import RunDescribed
from tuiwatch.state import State
from tuiwatch.state.command_line import parse_command
from tuiwatch.state.labels import matches_words


@pytest.mark.parametrize(
    "launcher",
    [
        "python train.py",
        "/opt/env/bin/python3.12 -u -X faulthandler -W ignore train.py",
        "python -m pkg.train",
        "python -c 'import x'",
        "./train.py",
        "torchrun --standalone --nproc-per-node 2 train.py",
        "torchrun --nnodes=1 -m pkg.train",
        "python -m torch.distributed.run --nproc_per_node 8 train.py",
        "accelerate launch --config_file a.yaml --multi_gpu train.py",
        "deepspeed --num_gpus 2 train.py",
        "uv run --with torch --no-sync python -u train.py",
        "uv run --extra gpu train",
        "conda run -n env --no-capture-output python train.py",
        "env CUDA_VISIBLE_DEVICES=0 nice -n 5 timeout 1h python train.py",
        "srun -n 1 --gres=gpu:1 ./train",
        "bash -e run.sh",
        "docker run --gpus all --rm image python train.py",
    ],
)
def test_a_launchers_flags_are_not_the_scripts(launcher):
    words = shlex.split(f"{launcher} --batch-size 64 --lr=3e-4 model.depth=12 --amp")
    config = {"batch_size": 64, "lr": 3e-4, "model.depth": 12, "amp": True}
    assert (parse_command(words).flags, parse_command(words).arguments) == (config, ())


@pytest.mark.parametrize(
    ("flags", "config", "arguments"),
    [
        ("--shift -1 -b 8 --min -0.5", {"shift": -1, "b": 8, "min": -0.5}, ()),
        ("--layers 64 128 data.csv", {"layers": [64, 128]}, ("data.csv",)),
        ("gpt2.py --compile=False +x.y=a", {"compile": False, "x.y": "a"}, ("gpt2.py",)),
        ("--ver 1.10 git.sha=12e34 --p 0.10", {"ver": "1.10", "git.sha": "12e34", "p": 0.1}, ()),
        ("--lr 1 --lr 2", {"lr": 2}, ()),
        ("--id 007 --big 1e999 --n 10_000", {"id": "007", "big": "1e999", "n": 10000}, ()),
        ("--prompt 'a = b' --e ''", {"prompt": "a = b", "e": ""}, ()),
    ],
)
def test_values_are_read_as_numbers_text_and_switches(flags, config, arguments):
    assert parse_command(shlex.split(f"python t.py {flags}"))[1:] == (config, arguments)


def test_the_script_is_found_in_a_shell_line():
    line = "source env/bin/activate && cd x; A=1 python t.py --lr 1 2>&1 | tee -a log"
    assert parse_command(["bash", "-lc", line]) == ("t.py", {"lr": 1}, ())


def test_any_words_can_be_read():
    words = ["python", "sh", "-c", "-m", "uv", "run", "--", "-", "", "a=b", "'", "x.py", "--x", "2"]
    rng = random.Random(0)
    for _ in range(3000):
        assert isinstance(parse_command(rng.choices(words, k=rng.randrange(7))).flags, dict)


def test_what_the_script_logs_wins_and_secrets_are_masked():
    state = State()
    run = add_run(state, "python t.py --lr 1 model.depth=2 --hf-token abc --max-tokens 9")
    state.apply([RunDescribed(run=run.id, config={"lr": 0.5, "model": {"depth": 3}})])
    assert run.config == {"lr": 0.5, "model": {"depth": 3}, "hf_token": "***", "max_tokens": 9}
    assert "abc" not in run.command


@pytest.mark.parametrize(
    "labels_by_flags",
    [
        {"--lr 1": "train"},
        {"--lr 0.0003 --n 1 --out a": "train lr=3e-4", "--lr 1e-3 --n 1 --out b": "train lr=1e-3"},
        {"": "train lr=- amp=-", "--lr 1": "train lr=1", "--amp": "train amp=true"},
        {"--out a": "train out=a", "--out 'b c'": "train out='b c'"},
        {"--ver 1.1": "train ver=1.1", "--ver 1.10": "train ver=1.10"},
        {"--lr 1 --token abc": "train lr=1", "--lr 2": "train lr=2"},
        {
            f"--data /{'x' * 60}/{n}/all": f"train data=...{'x' * 20}/{n}/all"
            for n in ("small", "large")
        },
        {"small.yaml": "train small.yaml", "large.yaml": "train large.yaml"},
        {"--seed 1 -a 1 -b 1 -c 1": "train a=1", "--seed 2 -a 2 -b 2 -c 2": "train a=2"},
    ],
)
def test_a_label_has_the_settings_that_tell_a_run_from_its_namesakes(labels_by_flags):
    state = State()
    add_run(state, "python t.py --other 1", name="other")
    runs = [add_run(state, f"python t.py {flags}") for flags in labels_by_flags]
    assert list(map(state.label, runs)) == list(labels_by_flags.values())
    for label in filter(None, (label.removeprefix("train") for label in labels_by_flags.values())):
        assert sum(matches_words(run, label) for run in runs) == 1


def test_a_label_has_a_copied_value_once_but_every_switch():
    state = State()
    runs = [
        add_run(state, f"python t.py {flags}")
        for flags in ("--lr 1 --rate 1 --amp --fused", "--lr 2 --rate 2")
    ]
    assert list(map(state.label, runs)) == ["train lr=1 amp=true fused=true", "train lr=2"]


def test_labels_are_unique_and_fit_their_runs():
    rng = random.Random(1)
    for _ in range(100):
        state = State()
        for _ in range(rng.randrange(2, 12)):
            keys = rng.sample(["lr", "seed", "out", "a", "b", "c"], rng.randrange(5))
            flags = (f"--{key}={rng.choice(['1', '1e-3', 'x y', '-'])}" for key in keys)
            add_run(state, shlex.join(["python", "t.py", *flags]))
        labels = {state.label(run): run for run in state.runs.values()}
        assert len(labels) == len(state.runs)
        assert all(matches_words(run, label.removeprefix("train")) for label, run in labels.items())
