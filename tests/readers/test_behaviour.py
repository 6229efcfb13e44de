"""Output whose words do not tell enough. The lines are model-written, with made-up numbers."""

import math
import random
import re

import pytest

from tests.readers.answers import fold, points, read_console
from tuiwatch.core.events import Metric, Retraction
from tuiwatch.readers.console import ConsoleReader, history, kinds
from tuiwatch.state.attempts import lines_of

LOSS = [2.31, 1.87, 1.52, 1.29, 1.11, 0.98, 0.87, 0.79, 0.73, 0.68, 0.64, 0.61]
OTHER = [5.12, 4.74, 4.49, 4.33, 4.24, 4.18, 4.15, 4.13, 4.11, 4.09, 4.08, 4.06]
ONE_TO_TWELVE = range(1, 13)


def text_of(template):
    """Twelve records. `i` counts from 1, `a` is the loss and `b` another value."""
    rows = zip(ONE_TO_TWELVE, LOSS, OTHER, strict=True)
    return "".join(template.format(i=i, j=i - 1, a=a, b=b) + "\n" for i, a, b in rows)


def read(text):
    return fold(read_console(text))


def check_curves(template, curves):
    """Its text gives just these curves, also when it comes a character at a time."""
    text = text_of(template)
    assert points(read(text)) == curves
    assert read_console(*text) == read_console(text)


def curve(values, steps=ONE_TO_TWELVE):
    return list(zip(steps, values, strict=True))


A, B = curve(LOSS), curve(OTHER)
CURVES = {
    "generation {i} fitness {a}": {"fitness": A},
    "tick {i} wobble {a}": {"wobble": A},
    "[{i}]\tcv_agg's valid auc: {a} + 0.0{i}": {"cv_agg's valid auc": A},
    "[{i}]\ttrain's l2: {a} + 0.0{i}\tvalid's l2: {b} + 0.1{i}": {"train's l2": A, "valid's l2": B},
    "Eval Epoch num {i} | val loss {a}": {"val loss": A},
    "Gen{i}: wobble:{a}": {"wobble": A},
    "第{i}轮 损失：{a}": {"轮 损失": A},
    "{i}\t{a}\t{b}": {"column 2": A, "column 3": B},
    "Cost after iteration {i}: {a}": {"Cost": A},
    "Average loss at step {i} : {a}": {"Average loss": A},
    "Loss after {i} batches: {a}": {"Loss": A},
    "('epoch', {i}, 'loss', {a})": {"loss": A},
    "('Epoch:', {i}, 'cost=', '{a}')": {"cost": A},
    "step, {i}, loss, {a}": {"loss": A},
    "step {i} (loss, acc) = ({a}, {b})": {"loss": A, "acc": B},
    "epoch {i} train/val loss: {a}/{b}": {"train loss": A, "val loss": B},
    "step {i} loss: [{a}, {b}]": {"loss": A, "loss (2)": B},
    "step {i}: {a} loss, {b} drift": {"loss": A, "drift": B},
    "epoch{i} loss{a}": {"loss": A},
    "step {i} G/loss_id: {a}": {"G/loss_id": A},
    "step {i} data loading: 0.5 loss: {a}": {"loss": A},
    'stats: {{"save": "out", "loss": {a}, "epoch": {i}}}': {"loss": A},
    "Sun Dec 17 20:36:{i:02} 2017 step {i} loss {a}": {"loss": A},
    "step:{i}K seen:{i}M loss:{a}": {"loss": curve(LOSS, range(1000, 12001, 1000))},
    "epoch {i} batches 400 loss {a}": {"loss": A},
    "epoch {i} loss {a} gamma 0.1 shard 7 drift 0.25": {"loss": A},
    "epoch {i} loss {a} (new best, saved)": {"loss": A},
    "step {i} loss {a}\nSaving the model of step {i} with loss {a}": {"loss": A},
    "step {i} loss {a}\nval loss improved from {b} to {a}": {"loss": A},
    "step {i} loss {a}\n[worker] Finished syncing weights step={j}": {"loss": A},
    "loss {a}\nfinished step {i}": {"loss": A},
    "epoch {i}\ntrain\nloss {a}\ntest\nloss {b}": {"loss": A, "eval/loss": B},
    "epoch {i}\nValidation:\nacc {a}\nTest:\nacc {b}": {"eval/acc": A, "test/acc": B},
    "epoch {i} | news | acc {a}\nepoch {i} | chat | acc {b}": {"news/acc": A, "chat/acc": B},
    "epoch {i}\n[Set5 x4] PSNR: {a}\n[Set14 x4] PSNR: {b}": {"Set5/PSNR": A, "Set14/PSNR": B},
    "epoch {i} recall: {a}-0.91-0.95": {"recall": A},
    "\rEpoch {i}/12: 50%|█ | {j}/12 [00:01<00:01, 2it/s, loss={a}]": {"loss": A},
    "2021-01-25 05:58:00 [INFO]:   Epoch    box    total\n"
    "2021-01-25 05:58:59 [INFO]:   {i}/12    {a}    {b}": {"box": A, "total": B},
    "Epoch[0] Batch [{j}0-{i}0]\tacc={a}": {"acc": curve(LOSS, range(10, 121, 10))},
    "step {i} loss {a}\nstate: [{a}, {b}, {b}, {a}]": {"loss": A},
    "step {i} loss {a}\nrewards: [{a}, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, {b}]": {"loss": A},
    "do_eval=True,\nstep {i} done\nloss {a}": {"loss": A},
    "epoch {i} time 1m{i}s loss {a}": {"loss": A},
    "epoch {i} reward \u2212{a}": {"reward": curve([-a for a in LOSS])},
    "[{i}]\ttrain-rmse:{a}+0.0{i}": {"train-rmse": A},
    "{i} tensor({a}, grad_fn=<MeanBackward0>)": {"column 2": A},
    "epoch {i} dice [np.float32({a}), np.float32({b})]": {"dice": A, "dice (2)": B},
    "step {i} loss: {a} D(z): {a} / {b}": {"loss": A, "D(z)": A, "D(z) (2)": B},
    "0: step {i} loss {a}\n1: step {i} loss {a}1": {"loss": A},
    "step {i} loss {a}\nSample: then in step 2 the reward is {i} coins": {"loss": A},
    "Train loss: {a}\nVal loss: {b}\nEpoch {i} done": {"Train loss": A, "Val loss": B},
    "1epoch:train:{j}-{i}batch: loss={a}": {"loss": A},
    "step {i} loss {a}\nstep {i} loss {b}": {"loss": A, "loss (2)": B},
    "step {i} loss {a} loss {b}": {"loss": A, "loss (2)": B},
    "Epoch {i}-loss:{a}-acc:{b}": {"loss": A, "acc": B},
    "---Epoch.{i} loss: {a}.": {"loss": A},
    "Iteration {i} loss = {a} * 1  drift = {b}": {"loss": A, "drift": B},
    "\r[Adam] Tot:{a} n:{i}7:  0%|  | {i}/12 [00:01<00:01, 2it/s]": {"Tot": A},
    "epoch {i} acc {b}\n{a}": {"acc": B, "column 1": A},
    "epoch {i} acc {b}\n{i}.25": {"acc": B},
    "epoch {i}\nClass   P    R   mAP@.5 mAP@.5:.95\nall   1   1   {a}   {b}": {
        "eval/mAP@.5": A,
        "eval/mAP@.5:.95": B,
    },
    "epoch {i} loss {a}, time to finish: {b} seconds": {"loss": A},
    "step {i} loss: {a}, {b}[sec]": {"loss": A},
    "Batch {i}: trn: rmse = {a}\nBatch {i}: val: rmse = {b}": {"rmse": A, "eval/rmse": B},
    "Step [{i}-200] loss: {a}": {"loss": A},
    "Step {i} | reward (last 100 episodes): {a}": {"reward (last 100 episodes)": A},
    "Step {i} | Mean task reward (last 10 ep): {a}": {"Mean task reward (last 10 ep)": A},
    "epoch {i} loss {a} left: 1 day, 23:55:{i:02}.5": {"loss": A},
    "step={i} loss={a} capital=$ {b}": {"loss": A, "capital": B},
    "step {i} loss {b}\n\t # srcc: {a}": {"loss": B, "srcc": A},
    "Epoch {i} Stage 0 = {a}\tStage 1 = {b}": {"Stage 0": A, "Stage 1": B},
    "T : [epoch: {i}] Loss: {a}\nS : [epoch: {i}] Loss: {b}": {"T/Loss": A, "S/Loss": B},
    "step {i} loss {a}\nI tensorflow/core/pool.cc:247] put_count={i}1 evict_rate={b}": {"loss": A},
    "step {i} loss {a}\nLR: 0.{i}, Epochs: 25, Decay: 0.1": {"loss": A},
    "epoch {i} loss---{a}": {"loss": A},
    "Epoch | {i} | Loss | {a} | Acc - {b}": {"Loss": A, "Acc": B},
    "epoch {i} done! Loss → {a}": {"Loss": A},
    "In epoch {i}, the loss is {a} and accuracy is [{b}]": {"loss": A, "accuracy": B},
    "step {i} loss <tf.Tensor: shape=(), dtype=float32, numpy={a}>": {"loss": A},
    "Epoch {i} done\nAvg Losses: critic: {a}, maker: {b}": {"critic": A, "maker": B},
    "epoch {i} acc {b}\nTraining loss:\n{a}": {"Training loss": A, "acc": B},
    "epoch {i}\nRecall @ 5: {a}\nRecall @ 10: {b}": {"Recall @ 5": A, "Recall @ 10": B},
    "epoch {i} R^2: {a}": {"R^2": A},
    "Época {i}/12 - Pérdida: {a}": {"Pérdida": A},
    "step {i} v_num: k3ej train_loss: {a}": {"train_loss": A},
    "step {i} file img_{i}.jpg loss {a}": {"loss": A},
    "epoch {i} | loading time 3 | loss {a}": {"loss": A},
    "epoch {i} [==========] loss: {a}": {"loss": A},
    "epoch {i} f1 {a} {i}07": {"f1": A},
    "epoch {i}\n>>> loss: {a}": {"loss": A},
    "epoch {i} took 1m{i}s, 3s{i}ms each, loss {a}": {"loss": A},
    "{{'step': {i}, 'loss': {a}}}/lib/python3.12/a.py:8: UserWarning: only {i} rows": {"loss": A},
}


@pytest.mark.parametrize(("template", "curves"), CURVES.items())
def test_the_curves_are_found_and_nothing_else(template, curves):
    run = read(text_of(template))
    assert (points(run), run.all_attempts) == (curves, 1)


@pytest.mark.parametrize(
    "template",
    [
        "{i} conv 32 3 x 3/ 1 416 x 416 x 3 -> 416 x 416 x 32 {a} BF",
        "64 bytes from localhost: icmp_seq=1 ttl=53 time={a} ms\n{i} sent, 0% packet loss",
        "request {i} took {a} s",
        "train: Scanning 'a/labels' images... {i}0 found: 100%|█| 857/857 [00:00<?, ?it/s]",
        "{i}  -1  1  {i}{i}816  models.common.Conv      [{i}4, 64, 3]",
        "Crawling: 50%|█████     | {i}/12 [00:01<00:01, 2.00it/s, found={i}7]",
        "{i}.25% done",
        "layer {i}: width=64 drop_path={a}",
        "Compiled kernel {i}, cost {a} ms",
        "Capturing graphs: 50%|█████     | {i}/12 [00:01<00:01, 2.00it/s]",
        "Model(\n    drop_iou={a},\n)",
        "solver: bounding field, min: {a} max: {b}",
    ],
)
def test_a_program_that_trains_nothing_has_no_curve(template):
    assert read(text_of(template)).series == {}


def steps_of(text, name="loss"):
    return [None if math.isnan(step) else step for step in read(text).series[name].steps]


def test_a_bars_counter_may_be_written_over_it_after_its_values():
    frame = (
        " [====>....] Step: 5{0}ms | Loss: {1} | Acc: 50.0% ({0}0/{2})" + "\b" * 40 + " {0}/{3} \r"
    )
    training = "".join(frame.format(i, a, 20 * i, 8) for i, a in enumerate(LOSS[:8], 1))
    test = "".join(frame.format(i, b, 20 * i, 3) for i, b in enumerate(OTHER[:3], 1))
    found = points(read(f"Epoch: 0\n{training}\n{test}\n"))
    assert (found["Loss"], found["eval/Loss"]) == (A[:8], curve(OTHER[:3], [8] * 3))


def test_the_last_frame_of_a_bar_without_a_counter_is_kept():
    assert list(read(text_of("[=====>....] loss: {a}")).series["loss"].values) == LOSS


def test_a_number_that_counts_between_a_name_and_its_value_is_the_step():
    text = "".join(f"Cost at {100 * i}: {1 / i:.3f}\n" for i in range(1, 21))
    assert steps_of(text, "Cost") == list(range(100, 2001, 100))


def test_a_count_of_right_answers_is_not_the_step():
    tallies = [512, 655, 701, 699, 750]
    text = "".join(
        f"epoch {i} loss 0.{9 - i}\nGot {n}/1000 with acc {n / 10}\n"
        for i, n in enumerate(tallies, 1)
    )
    assert steps_of(text, "acc") == steps_of(text) == [1, 2, 3, 4, 5]


def test_a_fraction_that_stands_still_beside_a_counter_is_the_epoch():
    text = "".join(f"[{1 + i // 6}/2] {100 * i}), loss {a}\n" for i, a in enumerate(LOSS))
    assert steps_of(text) == list(range(0, 1200, 100))


def test_an_unknown_word_that_counts_epochs_in_one_line_does_so_in_another():
    steps = "".join(f"Runde {{i}} | Schritt {n}/30 | loss {{a}}{n}\n" for n in (10, 20, 30))
    assert steps_of(text_of(steps + "[Runde {i}] val acc {b}"), "val acc") == list(
        range(30, 361, 30)
    )


def test_a_short_run_that_begins_as_the_last_one_did_keeps_its_first_point():
    runs = [[0.5, 0.6, 0.7, 0.8], [0.5, 0.65, 0.75, 0.85]]
    text = "".join(f"step {i} acc {a}\n" for run in runs for i, a in enumerate(run))
    assert list(read(text).series["acc"].values) == [*runs[0], *runs[1]]


def test_an_epochs_result_that_stays_in_the_bar_is_one_point():
    frame = "\rEpoch 1: 50%|█ | {i}/12 [00:01<00:01, 2it/s, loss_step={a}, loss_epoch=7.41]"
    assert [len(series) for series in read(text_of(frame)).series.values()] == [12, 1]


def test_a_remark_after_the_measures_makes_no_curve_of_its_own():
    text = text_of("{i}  loss={a}").replace("2.31", "2.31  > kept as best model so far!")
    assert points(read(text)) == {"loss": A}


def test_a_result_after_a_padded_last_frame_belongs_to_that_epoch():
    epoch = "Epoch {i}: 100%|█| 5/5 [00:01<00:00, 2it/s, loss={a}]    \nval acc {b}"
    assert steps_of(text_of(epoch), "val acc") == list(range(5, 61, 5))


def test_a_value_may_lack_its_leading_zero():
    run = read("step 1 loss=1.25\nstep 2 loss=-.732\nstep 3 loss: .5\n")
    assert list(run.series["loss"].values) == [1.25, -0.732, 0.5]


def test_a_training_result_that_is_printed_once_is_kept():
    assert list(read("Train  loss=0.76\nVal    loss=0.82\n").series) == ["loss", "eval/loss"]


def test_a_run_that_is_started_again_with_the_same_seed_is_no_echo():
    start = "".join(f"option_{name} 3\n" for name in "abcdef") + "step 0 loss 9.5\n"
    text = start + "step 1 loss 8.5\nstep 2 loss 7.5\n" + start.replace("9.5", "9.25") * 2
    assert list(read(text).series["loss"].values) == [9.5, 8.5, 7.5, 9.25, 9.25]


def test_a_size_that_jumps_about_is_no_curve():
    sizes = [640, 512, 576, 448, 608, 480, 640, 544, 576, 512, 608, 448]
    text = "".join(f"step {i} loss: {LOSS[i]}, size: {size}\n" for i, size in enumerate(sizes))
    assert list(read(text).series) == ["loss"]


def test_a_length_is_a_curve_and_not_the_step():
    lengths = [30, 12, 45, 9, 70, 22, 18, 90, 41, 15, 66, 20]
    text = "".join(f"episode {i} steps {n} reward {i}.5\n" for i, n in enumerate(lengths))
    run = read(text)
    assert (list(run.series["steps"].values), run.step) == (lengths, 11)


def test_a_counter_that_starts_again_when_another_rises_is_inside_it():
    text = "".join(f"round {i // 4} epoch {i % 4 + 1} loss {a}\n" for i, a in enumerate(LOSS))
    assert steps_of(text) == list(ONE_TO_TWELVE)


def test_an_epoch_counted_from_zero_in_ones_has_no_step_twice():
    text = "".join(f"epoch {i // 4} batch {i % 4} loss {a}\n" for i, a in enumerate(LOSS))
    assert steps_of(text) == list(range(12))


def test_lines_between_rare_counters_are_counted_if_their_number_fits():
    text = "".join(
        f"loss {a}\n" + (f"step {i}\n" if i % 3 == 0 else "") for i, a in enumerate(LOSS, 1)
    )
    assert steps_of(text) == list(ONE_TO_TWELVE)


def test_lines_between_rare_counters_have_no_step_if_it_does_not():
    text = "".join(
        ("" if i % 6 else f"epoch {i // 6}\n") + f"loss {a}\n" for i, a in enumerate(LOSS)
    )
    assert steps_of(text) == [None] * 12


def test_a_bar_that_is_drawn_before_its_description_begins_one_epoch():
    frames = "".join(
        "\r  0%|  | 0/4 [00:00<?, ?it/s]"
        + "".join(
            f"\rEpoch {e}: 50%|█ | {i}/4 [00:01<00:01, 2it/s, loss=0.{e}{i}]" for i in range(5)
        )
        for e in (1, 2, 3)
    )
    assert read(frames).step == 12


@pytest.mark.parametrize("cut", ["0.", "0.5", "0.55", "5.5e-"])
def test_a_number_at_the_cut_edge_of_a_bar_is_no_value(cut):
    run = read(f"\r 50%|█ | 1/2 [00:01<00:01, 2it/s, loss=0.9, f1={cut}\r")
    assert points(run) == {"loss": [(1, 0.9)]}


def test_a_line_that_is_quoted_as_the_best_is_no_point():
    text = text_of("[{i}]\ttest-rmse:{a}") + "Stopping. Best iteration:\n[9]\ttest-rmse:0.73\n"
    assert points(read(text)) == {"test-rmse": A}


def test_a_curve_with_an_unknown_name_keeps_its_nan():
    run = read(text_of("tick {i} wobble {a}") + "tick 13 wobble nan\n")
    assert (run.step, math.isnan(run.series["wobble"].last)) == (13, True)


def test_a_word_that_differs_in_every_line_does_not_split_a_curve():
    rng = random.Random(0)
    words = ["".join(rng.choices("bcdfghjk", k=9)) for _ in range(300)]
    run = read("".join(f"{word} | loss: {1 / i:.5f}\n" for i, word in enumerate(words, 1)))
    assert {name: len(series) for name, series in run.series.items()} == {"loss": 300}


def test_a_decimal_comma_is_told_from_a_thousands_mark():
    run = read("Epoch 1 Loss: 2,8533 Acc: 0,326 tokens/s: 1,250.5\n")
    assert [series.last for series in run.series.values()] == [2.8533, 0.326, 1250.5]


def test_a_time_in_another_unit_is_another_series():
    run = read("step 1 loss 0.5 total: 850.5ms\nstep 2 loss 0.4 total: 0.96s\n")
    assert (points(run)["total"], points(run)["total (s)"]) == ([(1, 850.5)], [(2, 0.96)])


def test_a_tables_rows_may_have_blank_cells_and_marks():
    run = read(
        "epoch   train_loss   val_loss   acc\n"
        "1       2.31                    0.25\n"
        "2       1.87         2.05       0.50 *\n"
    )
    assert points(run) == {
        "train_loss": [(1, 2.31), (2, 1.87)],
        "acc": [(1, 0.25), (2, 0.5)],
        "val_loss": [(2, 2.05)],
    }


def test_a_table_without_a_counter_keeps_its_header_for_every_row():
    run = read("total loss\tbox loss\n" + text_of("{a}\t{b}"))
    assert {n: list(s.values) for n, s in run.series.items()} == {
        "total loss": LOSS,
        "box loss": OTHER,
    }


def test_an_evaluation_keeps_the_name_that_it_got_before_training_showed():
    run = read(
        "Validating epoch 0, acc: 0.1\nepoch 1 loss 0.5\nValidating epoch 1, acc: 0.2, f1: 0.3\n"
    )
    assert points(run)["eval/acc"] == [(0, 0.1), (1, 0.2)]


def test_a_fraction_that_moves_unevenly_once_an_epoch_is_a_score():
    right = [3233, 4206, 5143, 5621, 5902, 6020, 6111]
    run = read("".join(f"Epoch {i}: {n} / 10000\n" for i, n in enumerate(right)))
    assert points(run) == {"column 2": list(enumerate(right))}


def test_clients_of_one_round_are_not_ranks():
    clients = [17, 46, 76, 89, 3, 55, 21, 90, 64, 8, 33, 71]
    rows = enumerate(zip(clients, LOSS, strict=True))
    run = read("".join(f"Round {i // 4} client {c} loss {a}\n" for i, (c, a) in rows))
    assert {name: list(series.values) for name, series in run.series.items()} == {"loss": LOSS}


def test_each_named_phase_has_a_curve_of_its_own():
    text = text_of("Warm epoch {i}: loss {a}") + text_of("Tune epoch {i}: loss {b}")
    assert points(read(text)) == {"Warm/loss": A, "Tune/loss": B}


def test_an_epochs_summary_with_a_step_stays_out_of_the_steps_curve():
    text = "".join(
        f"{'whole' if i % 3 == 0 else 'inner'} | epoch {(i + 2) // 3} loss {a} num_updates {i}\n"
        for i, a in enumerate(LOSS, 1)
    )
    assert points(read(text))["epoch/loss"] == A[2::3]


RESTARTS = {
    "folds": "".join(text_of(f"fold {fold} epoch {{i}} loss {{a}}{fold}") for fold in (1, 2)),
    "steps": text_of("step {i}/12 loss {a}") + text_of("step {i}/12 loss {a}1"),
    "headings": text_of("Epoch {i}\nloss {a}") + text_of("Epoch {i}\nloss {a}1"),
    "the same seed": text_of("step {i} loss {a}") * 2,
}


@pytest.mark.parametrize("text", RESTARTS.values(), ids=RESTARTS)
def test_a_counter_that_goes_back_begins_an_attempt(text):
    run = read(text)
    loss = run.series["loss"]
    assert (run.all_attempts, run.step, list(loss.steps)) == (2, 12, [*ONE_TO_TWELVE] * 2)
    assert list(lines_of(loss).taken.values) == list(loss.values[12:])


def test_a_bar_that_resumes_after_a_crash_does_not_double_the_steps():
    def attempt(counts):
        return "".join(f"\r 1%|█ | {n}/100 [00:01<00:01, 2it/s, loss=0.{n}1]" for n in counts)

    run = read(attempt(range(0, 71, 10)) + "\nKilled\n" + attempt([0, *range(50, 101, 10)]))
    assert (run.step, run.total_steps, run.all_attempts) == (100, 100, 2)


def test_a_known_word_shows_at_once_and_an_unknown_one_with_its_history():
    reader = ConsoleReader("run")
    assert [type(event) for event in reader.feed(b"step 1 loss 0.5\n", None)] == [Metric]
    assert reader.feed(b"wobble 0.9\n", None) == []
    events = reader.feed(b"step 2 loss 0.4\nwobble 0.8\nstep 3 loss 0.3\nwobble 0.6\n", None)
    assert Retraction not in map(type, events)
    assert points(fold(events))["wobble"] == [(1, 0.9), (2, 0.8), (3, 0.6)]


def test_after_the_kept_lines_new_kinds_and_late_movers_still_show(monkeypatch):
    monkeypatch.setattr(history, "MAX_LINES", 50)
    early = "".join(f"step {i} loss {1 / i:.4f} dropped 0\n" for i in range(1, 201))
    late = "".join(f"step {i} loss 0.1 dropped {i - 200}\ndrift 0.{i}\n" for i in range(201, 206))
    run = read(early + late)
    assert points(run)["drift"] == [(i, i / 1000) for i in range(201, 206)]
    assert (run.series["dropped"].last, len(run.series["loss"])) == (5, 205)


def test_the_kinds_of_line_are_bounded_and_the_curve_outlives_them(monkeypatch):
    monkeypatch.setattr(kinds, "MAX_KINDS", 20)
    rng, reader = random.Random(0), ConsoleReader("run")
    noise = ("".join(rng.choices("bdgjqvwxz", k=6)) for _ in range(10**6))
    text = "".join(f"step {i} loss 0.{i}\n{next(noise)} 7 {next(noise)} 8\n" for i in range(300))
    run = fold(reader.feed(text.encode(), None) + reader.close())
    assert (len(run.series["loss"]), len(reader.explain()) <= 20) == (300, True)


@pytest.mark.parametrize("seed", range(40))
def test_mixed_output_reads_the_same_in_any_chunks_and_has_only_printed_values(seed):
    rng = random.Random(seed)
    texts = [text_of(template).splitlines(keepends=True) for template in rng.sample([*CURVES], 4)]
    lines = []
    while texts := [text for text in texts if text]:
        line = rng.choice(texts).pop(0)
        lines += [line] * rng.choices([0, 1, 2], [1, 20, 1])[0]
    data = "".join(lines).encode()
    cuts = sorted(rng.sample(range(len(data)), 30))
    chunks = [data[a:b] for a, b in zip([0, *cuts], [*cuts, len(data)], strict=True)]
    events = read_console(data)
    assert repr(read_console(*chunks)) == repr(events)
    printed = set(map(float, re.findall(r"\d+(?:\.\d+)?", data.decode())))
    assert {abs(v) for series in fold(events).series.values() for v in series.values} <= printed


def test_a_window_that_is_still_filling_names_one_curve():
    rows = (f"step {i} | reward (last {min(i, 3)}0 episodes): {loss}\n" for i, loss in A)
    assert points(read("".join(rows))) == {"reward (last … episodes)": A}


def test_two_windows_name_two_curves():
    line = "step {i} | reward (last 10 episodes): {a}\nstep {i} | reward (last 50 episodes): {b}"
    check_curves(line, {"reward (last 10 episodes)": A, "reward (last 50 episodes)": B})


def test_scores_that_are_named_only_by_their_split_stay_though_they_never_move():
    still = {"Train": curve([0.1429] * 12), "Val": curve([0.114] * 12)}
    check_curves("Epoch: {i:03}, Train: 0.1429, Val: 0.1140", still)


def test_whole_numbers_that_rise_from_below_zero_are_no_tally():
    best = [-650 + 30 * (turn // 3) for turn in range(20)]
    steps = range(10, 201, 10)
    text = "".join(f"{step}\t{value}\n" for step, value in zip(steps, best, strict=True))
    assert points(read(text)) == {"column 2": curve(best, steps)}
