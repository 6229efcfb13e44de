"""Formats that are not in the corpus. The lines are model-written, after public programs' output."""

import math

import pytest

from tests.readers.answers import fold, read_console
from tuiwatch.core.errors import UsageError
from tuiwatch.core.events import EvaluationMark, Metric, Notice
from tuiwatch.readers import limits
from tuiwatch.readers.console import ConsoleReader

# Each is: the text, the last step, the total, and the values of some series.
FORMATS = {
    "padded counters and averages": (
        "Train: 0 [   0/390 (  0%)]  Loss: 6.92 (6.92)  Time: 1.2s,  100.00/s  (1.2s,  100/s)  "
        "LR: 1.000e-05\n"
        "Train: 0 [ 389/390 (100%)]  Loss: 5.50 (6.10)  Time: 0.2s,  500.00/s  (0.2s,  500/s)  "
        "LR: 1.000e-05\n"
        "Test: [   0/78]  Time: 0.5 (0.5)  Loss:   6.8 ( 6.8)  Acc@1:   1.000 (  1.000)\n"
        "Train: 1 [  50/390 ( 13%)]  Loss: 4.50 (4.90)  Time: 0.2s,  500.00/s  (0.2s,  500/s)  "
        "LR: 2.000e-05\n",
        440,
        None,
        {"Loss": [6.92, 5.5, 4.5], "eval/Loss": [6.8], "LR": [1e-5, 1e-5, 2e-5]},
    ),
    "tabs and no signs": (
        "Epoch: [0][ 491/500]\tTime  5.1 ( 5.1)\tLoss 7.0e+00 (7.0e+00)\tAcc@1   0.50 (  0.50)\n"
        "Epoch: [1][  11/500]\tTime  0.3 ( 0.7)\tLoss 6.5e+00 (6.8e+00)\tAcc@1   2.00 (  1.00)\n",
        511,
        None,
        {"Loss": [7.0, 6.5], "Acc@1": [0.5, 2.0]},
    ),
    "a short date, and the mode in brackets": (
        "03/14 09:26:53 - engine - INFO - Epoch(train)  [1][ 50/100]  lr: 1.9e-03  eta: 5:00:00  "
        "time: 0.5  loss: 1.2\n"
        "03/14 09:27:53 - engine - INFO - Epoch(train)  [1][100/100]  lr: 1.9e-03  eta: 4:59:00  "
        "time: 0.5  loss: 1.1\n"
        "03/14 09:28:53 - engine - INFO - Epoch(val) [1][25/25]  coco/bbox_mAP: 0.2\n"
        "03/14 09:29:53 - engine - INFO - Epoch(train)  [2][ 50/100]  lr: 1.9e-03  eta: 4:58:00  "
        "time: 0.5  loss: 1.0\n",
        150,
        None,
        {"loss": [1.2, 1.1, 1.0], "coco/bbox_mAP": [0.2]},
    ),
    "the counter in the middle": (
        "[03/14 09:26:53 d2.utils.events]:  eta: 0:10:00  iter: 19  total_loss: 2.3  lr: 1e-05  "
        "max_mem: 2500M\n"
        "[03/14 09:27:03 d2.utils.events]:  eta: 0:09:50  iter: 39  total_loss: 2.1  lr: 2e-05  "
        "max_mem: 2500M\n",
        39,
        None,
        {"total_loss": [2.3, 2.1]},
    ),
    "updates beside batches": (
        "2026-03-14 09:26:53 | INFO | train_inner | epoch 001:    100 / 1102 loss=10.5, ppl=1400, "
        "num_updates=100, lr=1e-05\n"
        "2026-03-14 09:28:53 | INFO | valid | epoch 001 | valid on 'valid' subset | loss 8.1 | "
        "ppl 270 | num_updates 1102\n"
        "2026-03-14 09:29:53 | INFO | train_inner | epoch 002:     98 / 1102 loss=7.5, ppl=180, "
        "num_updates=1200, lr=1e-04\n",
        1200,
        None,
        {"loss": [10.5, 7.5], "eval/loss": [8.1]},
    ),
    "the unit after the counter": (
        "| epoch   1 |   200/ 400 batches | lr 20.00 | ms/batch 15.00 | loss  7.63 | ppl  2063.42\n"
        "| end of epoch   1 | time: 45.0s | valid loss  5.50 | valid ppl   250.00\n"
        "| epoch   2 |   200/ 400 batches | lr 20.00 | ms/batch 15.10 | loss  5.63 | ppl   278.00\n",
        600,
        None,
        {"loss": [7.63, 5.63], "valid loss": [5.5], "ms/batch": [15.0, 15.1]},
    ),
    "boosting rounds": (
        "[0]\ttrain-rmse:0.5\teval-rmse:0.6\n[1]\ttrain-rmse:0.4\teval-rmse:0.55\n",
        1,
        None,
        {"train-rmse": [0.5, 0.4], "eval-rmse": [0.6, 0.55]},
    ),
    "no known name": (
        "".join(f"(epoch: 1, iters: {i}00, time: 0.3) D_A: 0.{i} G_A: 1.{i}\n" for i in (1, 2, 3)),
        300,
        None,
        {"D_A": [0.1, 0.2, 0.3], "G_A": [1.1, 1.2, 1.3]},
    ),
    "two unnamed counters": (
        "[0/25][90/100]\tLoss_D: 1.8\tLoss_G: 4.9\tD(x): 0.5\n"
        "[1/25][50/100]\tLoss_D: 0.8\tLoss_G: 3.9\tD(x): 0.7\n",
        150,
        2500,
        {"Loss_D": [1.8, 0.8], "D(x)": [0.5, 0.7]},
    ),
    "a pair in brackets": (
        "[1,  2000] loss: 2.2\n[1,  4000] loss: 1.9\n[2,  2000] loss: 1.5\n",
        6000,
        None,
        {"loss": [2.2, 1.9, 1.5]},
    ),
    "the counter last, under a heading": (
        "Epoch 1\n-------\nloss: 2.30  [   64/640]\nloss: 2.10  [  640/640]\n"
        "Test Error: \n Accuracy: 40.1%, Avg loss: 2.15 \n\n"
        "Epoch 2\n-------\nloss: 1.90  [   64/640]\n"
        "Test Error: \n Accuracy: 55.0%, Avg loss: 1.85 \n",
        704,
        None,
        {"loss": [2.3, 2.1, 1.9], "Accuracy": [40.1, 55.0]},
    ),
    "phases that share names": (
        "Epoch 0/24\n----------\ntrain Loss: 0.5 Acc: 0.7\nval Loss: 0.3 Acc: 0.9\n\n"
        "Epoch 1/24\n----------\ntrain Loss: 0.4 Acc: 0.8\nval Loss: 0.2 Acc: 0.95\n",
        1,
        24,
        {"train Loss": [0.5, 0.4], "Acc": [0.7, 0.8], "eval/Acc": [0.9, 0.95]},
    ),
    "sections in one line": (
        "Epoch 1/9 | Train: loss 0.5 acc 0.8 | Val: loss 0.6 acc 0.7 | lr 0.1\n",
        1,
        9,
        {"loss": [0.5], "acc": [0.8], "eval/loss": [0.6], "eval/acc": [0.7], "lr": [0.1]},
    ),
    "an ASCII bar": (
        "Epoch 1/2\n 32/64 [==============>...............] - ETA: 1s - loss: 0.9\r"
        "64/64 [==============================] - 5s 83us/sample - loss: 0.8 - val_loss: 0.7\n",
        64,
        128,
        {"loss": [0.9, 0.8], "val_loss": [0.7]},
    ),
    "names of several words": (
        "Iter 1: Val loss 2.6, Val took 10.1s\n"
        "Iter 10: Train loss 2.3, Learning Rate 1.000e-05, It/sec 1.2, Peak mem 10.5 GB\n",
        10,
        None,
        {"Val loss": [2.6], "Train loss": [2.3], "Learning Rate": [1e-5], "Peak mem": [10.5]},
    ),
    "a block under its step": (
        "[step=10/1000]\n    train/CrossEntropyLoss=9.1\n    optim/total_grad_norm=1.5\n"
        "[step=20/1000]\n    train/CrossEntropyLoss=8.1\n    optim/total_grad_norm=1.4\n"
        "[step=30/1000]\n    train/CrossEntropyLoss=7.1\n    optim/total_grad_norm=1.3\n",
        30,
        1000,
        {"train/CrossEntropyLoss": [9.1, 8.1, 7.1], "optim/total_grad_norm": [1.5, 1.4, 1.3]},
    ),
    "a table with one header": (
        "epoch     train_loss  valid_loss  accuracy  time    \n"
        "0         0.52        0.41        0.90      00:10     \n"
        "1         0.32        0.31        0.93      00:10     \n",
        1,
        None,
        {"train_loss": [0.52, 0.32], "accuracy": [0.9, 0.93]},
    ),
    "a table with borders": (
        "| Step | Training Loss |\n|------|---------------|\n| 10 | 1.5 |\n| 20 | 1.25 |\n",
        20,
        None,
        {"Training Loss": [1.5, 1.25]},
    ),
    "tensors and arrays": (
        "step 1 loss tensor(0.5000, device='cuda:0', grad_fn=<MeanBackward0>)\n"
        "global_step=100, episodic_return=[20.]\n",
        100,
        None,
        {"loss": [0.5], "episodic_return": [20.0]},
    ),
    "a logger's name before the first value": (
        "INFO:tensorflow:loss = 2.3, step = 101 (0.5 sec)\n",
        101,
        None,
        {"loss": [2.3]},
    ),
    "nested JSON": (
        '{"step": 5, "train": {"loss": 1.5}, "val": {"loss": 2.5}}\n',
        5,
        None,
        {"loss": [1.5], "eval/loss": [2.5]},
    ),
    "no counter": ("loss: 0.9\nloss: 0.8\nloss: 0.7\n", None, None, {"loss": [0.9, 0.8, 0.7]}),
    "episodes": (
        "Episode 10\tLast reward: 20.00\tAverage reward: 14.50\n"
        "Episode 20\tLast reward: 35.00\tAverage reward: 19.25\n",
        20,
        None,
        {"Last reward": [20.0, 35.0], "Average reward": [14.5, 19.25]},
    ),
    "a bar for each epoch, then its summary": (
        "".join(
            f"\r  0%|   | 0/50 [00:00<?, ?it/s]\r100%|███| 50/50 [00:01<00:00, 50.0it/s]\n"
            f"\r  0%|   | 0/10 [00:00<?, ?it/s]\r100%|███| 10/10 [00:01<00:00, 50.0it/s]\n"
            f"Epoch {epoch}/3 loss: 0.{9 - epoch}\n"
            for epoch in (1, 2)
        ),
        100,
        150,
        {"loss": [0.8, 0.7]},
    ),
    "a bar over the epochs": (
        "\r  0%|   | 0/5 [00:00<?, ?it/s]epoch 0 loss 0.9\n"
        "\r 20%|█  | 1/5 [00:01<00:04, 1.0it/s]epoch 1 loss 0.8\n",
        1,
        5,
        {"loss": [0.9, 0.8]},
    ),
    "a counter of the whole run beside the epoch": (
        "epoch 1/3 step 100/300 loss 0.9\nepoch 2/3 step 200/300 loss 0.8\n",
        200,
        300,
        {"loss": [0.9, 0.8]},
    ),
    "a bar with no total": (
        "\r0it [00:00, ?it/s]\r12it [00:01, 12.0it/s, loss=0.5]",
        12,
        None,
        {"loss": [0.5]},
    ),
    "ranks with losses of their own": (
        "step 1/9 loss 0.9\nstep 1/9 loss 0.91\nstep 2/9 loss 0.8\nstep 2/9 loss 0.82\n",
        2,
        9,
        {"loss": [0.9, 0.8]},
    ),
    "the lowest rank, though another prints first": (
        "[rank2] step 1/9 loss 2.1\n[rank1] step 1/9 loss 1.1\n[rank1] step 2/9 loss 1.2\n[rank1] step 3/9 loss 1.3\n"
        "[rank0] step 1/9 loss 0.1\n[rank2] step 2/9 loss 2.2\n[rank0] step 2/9 loss 0.2\n"
        "[rank1] step 2/9 val_loss 1.5\n[rank0] step 2/9 val_loss 0.5\n",
        2,
        9,
        {"loss": [0.1, 0.2], "val_loss": [0.5]},
    ),
    "the lowest rank, with a counter for each epoch": (
        "[1,1]<stdout>:Epoch 1/2 step 2/2 loss 1.2\n[1,1]<stdout>:Epoch 2/2 step 1/2 loss 1.3\n"
        "[1,0]<stdout>:Epoch 1/2 step 2/2 loss 0.2\n[1,0]<stdout>:Epoch 2/2 step 1/2 loss 0.3\n",
        3,
        4,
        {"loss": [0.2, 0.3]},
    ),
    "a larger bar after the last epoch, which is an evaluation's": (
        "Epoch 1/1\n1/2 ━━━━━━━━━━━━━━━━━━━━ 0s 9ms/step - loss: 0.9\r2/2 ━━━━━━━━━━━━━━━━━━━━ 0s 9ms/step - loss: 0.8\n"
        "8/8 ━━━━━━━━━━━━━━━━━━━━ 0s 3ms/step - loss: 0.7\n",
        2,
        2,
        {"loss": [0.9, 0.8], "eval/loss": [0.7]},
    ),
    **{
        f"the lowest rank, written {form}": (
            "".join(f"{form % r} step {s} loss {r}.{s}\n" for s in (1, 2) for r in (1, 0)),
            2,
            None,
            {"loss": [0.1, 0.2]},
        )
        for form in ("Rank %d:", "[Rank %d/2]", "[GPU%d]", "rank %d |")
    },
    "a return to a checkpoint": (
        "step 10/99 loss 0.9\nstep 20/99 loss 0.8\nstep 30/99 loss 0.7\nstep 20/99 loss 0.85\n",
        20,
        99,
        {"loss": [0.9, 0.8, 0.7, 0.85]},
    ),
    "another script's names": (
        "step 1/2 Verlust 0.9 损失 0.5\nstep 2/2 Verlust 0.8 损失 0.4\nstep 3/3 Verlust 0.7 损失 0.3\n",
        3,
        3,
        {"Verlust": [0.9, 0.8, 0.7], "损失": [0.5, 0.4, 0.3]},
    ),
}

NOT_TRAINING = {
    "nvidia-smi": """\
+-----------------------------------------------------------------------------------------+
| NVIDIA-SMI 550.54.15              Driver Version: 550.54.15      CUDA Version: 12.4     |
| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |
|   0  NVIDIA H100 80GB HBM3          On  |   00000000:18:00.0 Off |                    0 |
| N/A   33C    P0             70W /  700W |       0MiB /  81559MiB |      0%      Default |
|   1  NVIDIA H100 80GB HBM3          On  |   00000000:2A:00.0 Off |                    0 |
| N/A   35C    P0             72W /  700W |     512MiB /  81559MiB |     12%      Default |
""",
    "source": """\
def train(step=0, loss=1.0):
    loss = 0.0
    best_loss = 1e9
    for step in range(100):
        loss = 0.5 * mse + 0.1  # val loss 3.28 at step 1770
    loss = 1.0
""",
    "settings with a step": "Namespace(epoch=10, z_loss=0.001, batch_size=32, seed=1)\n" * 2,
    "a scheduler's settings": "{'step': 10, 'gamma': 0.1, 'loss_weight': 0.5}\n",
    "a build": "Step 1/9 : FROM python:3.11\nStep 2/9 : RUN pip install x==1.2\n[3/10] Building a.o\n",
    "a copy": "".join(f"[{i}/9] copied shard, size 1.{i} GB\n" for i in range(1, 9)),
    "a report on classes": """\
              precision    recall  f1-score   support
           0       0.90      0.80      0.85       100
           1       0.70      0.60      0.65        50
""",
    "tests": "collected 12 items\ntests/test_loss.py ....   [ 33%]\n12 passed in 0.52s\n",
    "a bar that prepares data": "\r  0%| | 0/90 [00:00<?, ?it/s]\r100%|█| 90/90 [00:01<00:00, 9it/s]\n",
    "a data set's split": "\rGenerating train split: 50%|██ | 5/10 [00:00<00:00, 9.1 examples/s]\n",
}


@pytest.mark.parametrize(("text", "step", "total", "series"), FORMATS.values(), ids=FORMATS)
def test_a_format_is_read(text, step, total, series):
    run = fold(read_console(text))
    assert {name: list(run.series[name].values) for name in series if name in run.series} == series
    assert (run.step, run.total_steps) == (step, total)


@pytest.mark.parametrize("text", NOT_TRAINING.values(), ids=NOT_TRAINING)
def test_other_output_gives_no_curve_and_says_so(text):
    run = fold(read_console(text))
    assert (run.series, run.step) == ({}, None)
    assert "--pattern" in run.notices["unrecognised"].message


def test_a_frame_shows_without_waiting_for_the_next():
    events = ConsoleReader("run").feed(b"\r 10%|#  | 1/10 [00:01<00:09, 1.0it/s, loss=0.5]", 7.0)
    assert [(e.step, e.total, e.values, e.time) for e in events] == [(1, 10, {"loss": 0.5}, 7.0)]


def test_values_on_an_evaluations_bar_are_incidental():
    events = read_console(
        "step 5/9 loss 0.5\n\rValidation: 50%|#  | 1/2 [00:01<00:01, 1.0it/s, loss=0.7]"
    )
    assert [type(event) for event in events] == [Metric, EvaluationMark, Metric]
    assert (events[2].values, events[2].step, events[2].incidental) == ({"eval/loss": 0.7}, 5, True)


def test_a_log_prefix_dates_a_line_and_nothing_else_does():
    dated, undated = read_console("2026-03-14T09:26:53Z step 1 loss 0.5\nstep 2 loss 0.4\n")
    assert (dated.time, undated.time) == (1773480413, None)


def test_nan_is_a_value_only_where_it_stands_for_one():
    run = fold(read_console("step 1 | loss nan | grad norm: inf | number of nan iterations: 0\n"))
    assert math.isnan(run.series["loss"].last)
    assert run.series["grad norm"].last == math.inf
    assert run.series["number of nan iterations"].last == 0


def test_a_pattern_reads_what_no_rule_can():
    pattern = r"^(?P<step>\d+) of (?P<total>\d+) -> (?P<cost>\S+)"
    run = fold(read_console("1 of 5 -> 0.5\nstep 9 loss 1.0\n", patterns=[pattern], parse=False))
    assert ({n: s.last for n, s in run.series.items()}, run.step, run.total_steps) == (
        {"cost": 0.5},
        1,
        5,
    )


@pytest.mark.parametrize(("pattern", "cause"), [("(", "not a regular"), (r"\d+", "no named group")])
def test_a_bad_pattern_is_refused(pattern, cause):
    with pytest.raises(UsageError, match=cause):
        ConsoleReader("run", patterns=[pattern])


def test_without_parsing_there_are_no_metrics_and_no_complaint():
    assert read_console("step 1 loss 0.5\n", parse=False) == []


@pytest.mark.parametrize("chunk", [1000, 10**7])
def test_a_line_past_the_limit_is_skipped_and_told(chunk):
    data = b"step 1 loss 0.5\n" + b"loss 1.0 " * limits.MAX_LINE_LENGTH + b"\nstep 2 loss 0.4\n"
    run = fold(read_console(*(data[i : i + chunk] for i in range(0, len(data), chunk))))
    assert list(run.series["loss"].values) == [0.5, 0.4]
    assert "Skipped 1 line of more than 65,536" in run.notices["long-lines"].message


def test_series_past_the_limit_are_left_out_and_told(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SERIES", 3)
    events = read_console("".join(f"step {i} loss_{i} 0.5\n" for i in range(9)))
    assert list(fold(events).series) == ["loss_0", "loss_1", "loss_2"]
    assert [event.key for event in events if isinstance(event, Notice)] == ["series-limit"]
