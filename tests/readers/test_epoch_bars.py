"""Bars for each epoch, and the results around them. The lines are model-written."""

import pytest

from tests.readers.answers import points, read_console
from tests.readers.test_behaviour import LOSS, OTHER, A, curve, read, text_of

ENDS = range(10, 130, 10)
ERASURE = f"\r{' ' * 60}\r"


def frames(*counts, opening="", postfix=""):
    return "".join(f"\r{opening} 5%|#  | {n}/10 [00:01<00:01, 9.0it/s{postfix}]" for n in counts)


@pytest.mark.parametrize("drawn", ["", "━━━━━━━━━━ "])
def test_a_pass_over_other_data_after_the_last_epoch_is_an_evaluation(drawn):
    run = read(text_of("Epoch {i}/12\n10/10 " + drawn + "- 1s - loss: {a}") + "4/4 - loss: 0.7\n")
    assert points(run) == {"loss": curve(LOSS, ENDS), "eval/loss": [(120, 0.7)]}
    assert (run.step, run.all_attempts) == (120, 1)


def test_a_rate_in_the_last_frame_does_not_double_the_loss():
    frame = "10/10 ━━━━━━━━━━ 1s - loss: {a}"
    text = text_of(f"Epoch {{i}}/12\n{frame}\r{frame} - val_loss: {{b}} - learning_rate: 0.0{{i}}")
    assert points(read(text))["loss"] == curve(LOSS, ENDS)


def test_a_bar_that_learns_its_length_in_the_first_epoch_is_one_bar():
    first = "Epoch 1/2\n1/Unknown 0s - loss: 2.5\r9/Unknown 1s - loss: 2.4\r"
    rest = "10/10 ━━━━━━ 1s - loss: 2.3\nEpoch 2/2\n10/10 ━━━━━━ 1s - loss: 2.2\n"
    assert points(read(first + rest)) == {"loss": [(1, 2.5), (9, 2.4), (10, 2.3), (20, 2.2)]}


def test_a_result_stands_at_the_end_of_a_bar_that_was_taken_away_before_it():
    text = text_of(frames(0, 3, 6, 9) + ERASURE + "Epoch {i}: loss {a}")
    assert points(read(text)) == {"loss": curve(LOSS, ENDS)}


def test_epochs_too_fast_for_their_bar_to_move_are_the_steps():
    assert points(read(text_of(frames(0) + ERASURE + "Epoch {i}: loss {a}"))) == {"loss": A}


def test_an_evaluations_batches_leave_the_plain_name_to_its_result():
    training = frames(5, 10, opening="Epoch {i}:", postfix=", loss={a}")
    batches = [frames(n, opening="Validation:", postfix=f", loss={{b}}{n}") for n in (5, 10)]
    found = points(read(text_of(f"{training}\n{''.join(batches)}\nEpoch {{i}} val_loss: {{b}}")))
    assert found.keys() == {"loss", "eval/batch/loss", "val_loss"}
    assert found["val_loss"] == curve(OTHER, ENDS)


def test_a_line_of_training_that_comes_after_an_evaluations_heading_stays_training():
    line = "{{'loss': {a}, 'learning_rate': 0.001, 'epoch': 0.{i:02}}}"
    run = read(text_of("step {i}\n***** Running Evaluation *****\n" + line))
    assert list(run.series["loss"].values) == LOSS


def test_an_epochs_fraction_is_not_the_count_of_a_bar_without_a_total():
    frame = "Epoch {j}/11 ━━━━━━━━━━ %d/-- 0:00:01 9.0it/s loss: %s"
    run = read(text_of("\r".join([frame % (5, "{b}"), frame % (10, "{a}")])))
    assert points(run)["loss"][1::2] == curve(LOSS, ENDS)


def test_a_callbacks_message_gives_the_value_that_it_quotes_and_nothing_more():
    line = "Epoch {j}, global step {i}: 'val_loss' reached {b} (best {b}), saving to 'epoch={j}'"
    assert points(read(text_of(line))) == {"val_loss": curve(OTHER)}


def test_results_from_epoch_zero_follow_bars_from_epoch_one_and_their_evaluations():
    frame = "\rEpoch {i}/12 : |██------| 25.00%% [%d/%d 00:01<00:03... {a}]"
    bars = "".join(frame % counts for counts in [(0, 10), (5, 10), (10, 10), (0, 3), (3, 3)])
    rows = text_of(bars + "\rEpoch {i}/12 :    \r{j}         {a}        {b}        00:04")
    run = read("epoch     train_loss  valid_loss  time\n" + rows)
    assert points(run) == {"train_loss": curve(LOSS, ENDS), "valid_loss": curve(OTHER, ENDS)}
    assert (run.step, run.total_steps, run.all_attempts) == (120, 120, 1)


def test_a_baseline_that_comes_after_the_first_bar_stays_at_the_start():
    bar = frames(5, 10, opening="Epoch 1:", postfix=", loss=2.5")
    run = read(f"{bar}\nEpoch 0 val_loss 2.9\nEpoch 1 val_loss 0.9\n")
    assert points(run)["val_loss"] == [(0, 2.9), (10, 0.9)]


def test_folds_of_one_epoch_whose_bars_differ_in_length_are_attempts():
    fold = "Epoch 1/1: 100%|####| {0}/{0} [00:01<00:00, 9.0it/s]\nEpoch 1 loss: 1.{0}\n"
    start = "Epoch 1/1:  25%|#   | 10/{0} [00:01<00:01, 9.0it/s]\r"
    assert read("".join((start + fold).format(size) for size in (41, 40, 39))).all_attempts == 3


def test_the_steps_that_a_bars_mean_covers_are_no_part_of_its_name():
    frame = " 5%|#  | {i}/12 [00:01<00:01, 9.0it/s, avg. loss [{j}01-{i}00]: {a}]"
    assert list(points(read(text_of(frame))).values()) == [A]


@pytest.mark.parametrize("batches", [4, 25])
def test_an_evaluations_result_at_its_own_last_batch_is_at_the_end_of_the_epoch(batches):
    training = "Epoch(train) [{i}][ 5/10]  loss: {a}1\nEpoch(train) [{i}][10/10]  loss: {a}\n"
    run = read(text_of(training + f"Epoch(val) [{{i}}][{batches}/{batches}]  accuracy: {{b}}"))
    assert points(run)["loss"][1::2] == curve(LOSS, ENDS)
    assert points(run)["accuracy"] == curve(OTHER, ENDS)


@pytest.mark.parametrize(
    "opening", ["Engine run resuming from iteration 0, epoch 0 until 12 epochs", "Start at epoch 0"]
)
def test_a_message_about_epoch_zero_adds_no_epoch_to_those_from_one(opening):
    lines = "Epoch: {i}/12, Iter: 5/10 -- loss: {b}\nEpoch: {i}/12, Iter: 10/10 -- loss: {a}"
    run = read(f"{opening}\n{text_of(lines)}")
    assert (points(run)["loss"][1::2], run.total_steps) == (curve(LOSS, ENDS), 120)


@pytest.mark.parametrize("label", ["{epoch}|{step}|Loss: {loss}: ", "Epoch {epoch} loss={loss}: "])
def test_a_bar_that_is_closed_after_the_next_has_opened_adds_no_epoch(label):
    drawn, closing = [], []
    for step, loss in enumerate(LOSS, 1):
        epoch, count = divmod(step - 1, 4)
        if not count:
            drawn += ["  0%|    | 0/4 [00:00<?, ?it/s]", *closing]
        described = label.format(epoch=epoch + 1, step=step, loss=loss)
        closing = [f"{described} 50%|##  | {count + 1}/4 [00:01<00:01, 2.6it/s]"]
        drawn += closing
    text = "\r".join(drawn)
    run = read(text)
    assert (list(points(run).values()), run.all_attempts) == ([A], 1)
    assert read_console(*text) == read_console(text)


def test_a_total_of_epochs_below_zero_stands_for_no_limit():
    text = text_of("Epoch {j}/-2 ━━━━━━━━━━ 1/1 0:00:00 9.00it/s train_loss: {a}")
    assert points(read(text)) == {"train_loss": A}


def test_a_bar_that_closes_late_may_be_followed_by_the_next_ones_first_values():
    text = closing = ""
    for at in range(0, 12, 2):
        text += frames(0) + closing + frames(0, 5, postfix=f", loss={LOSS[at]}")
        closing = frames(10, postfix=f", loss={LOSS[at + 1]}")
        text += frames(9, postfix=f", loss={LOSS[at + 1]}")
    run = read(text + closing)
    assert (list(run.series["loss"].values), run.step, run.all_attempts) == (LOSS, 60, 1)


def whole_runs_bar(first, last, total):
    opening = f"Steps: 5%|#  | {first}/{total} [00:00<?, ?it/s]\r"
    frame = "Steps: 5%|#  | {}/{} [00:01<00:01, 9.0it/s, loss={}]\r".format
    return opening + "".join(frame(at, total, LOSS[at - 1]) for at in range(first + 1, last + 1))


@pytest.mark.parametrize("first_total", [8, 12])
def test_a_bar_that_opens_at_a_checkpoint_begins_an_attempt(first_total):
    run = read(whole_runs_bar(0, first_total, first_total) + whole_runs_bar(4, 12, 12))
    assert points(run) == {"loss": A[:first_total] + A[4:]}
    assert (run.step, run.total_steps, run.all_attempts) == (12, 12, 2)


def test_a_bar_that_opens_where_the_last_ended_goes_on_counting():
    run = read(whole_runs_bar(0, 8, 8) + whole_runs_bar(8, 12, 12))
    assert (points(run), run.total_steps, run.all_attempts) == ({"loss": A}, 12, 1)


def test_bars_that_all_open_at_one_count_are_passes():
    run = read(whole_runs_bar(2, 12, 12).replace("Steps", "train") * 3)
    assert (run.step, run.all_attempts) == (36, 1)


@pytest.mark.parametrize("word", ["inf", "-inf", "nan"])
def test_a_bar_may_give_a_value_that_is_not_finite_a_decimal(word):
    text = frames(1, postfix=", loss=0.5") + frames(2, postfix=f", loss={word}.0")
    assert list(map(str, read(text).series["loss"].values)) == ["0.5", word]


def test_a_short_bar_of_steps_under_an_evaluations_heading_is_the_evaluations():
    training = "Epoch {i}/12\nstep 10/10 [==========] - loss: {a}\n"
    run = read(text_of(training + "Eval begin...\nstep 4/4 [==========] - loss: {b}"))
    assert points(run) == {"loss": curve(LOSS, ENDS), "eval/loss": curve(OTHER, ENDS)}


def test_an_evaluations_bar_that_opens_without_its_words_counts_no_epochs():
    opening = "\r  0%|   | 0/7 [00:00<?, ?it/s]\rvalid: 100%|###| 7/7 [00:01<00:00, 7.0it/s]\n"
    training = frames(0, 10, opening="epoch {i}:", postfix=", loss={a}")
    run = read("".join(text_of(training + "\n" + opening).splitlines(keepends=True)[:20]))
    assert run.total_steps is None


def test_a_bar_that_draws_samples_adds_no_steps():
    sampling = "\rsampling loop time step: 100%|###| 50/50 [00:01<00:00, 50.0it/s]"
    run = read(text_of("\r 5%|#  | {i}/12 [00:01<00:01, 9.0it/s, loss={a}]" + sampling))
    assert (points(run), run.step, run.total_steps) == ({"loss": A}, 12, 12)


@pytest.mark.parametrize("speed", ["3.2{j}it/", "3.2{j}it", "1.0{j}s/i", "3."])
def test_a_speed_that_is_cut_at_the_edge_is_no_curve(speed):
    run = read(text_of("\rloss: {a}:  5%|#  | {i}/12 [00:01<00:01,  " + speed))
    assert points(run) == {"loss": A}


def test_a_training_bar_may_mention_sampling():
    bar = frames(0, 10, opening="Epoch {i} (negative sampling):")
    assert points(read(text_of(bar + "\nloss {a}"))) == {"loss": curve(LOSS, ENDS)}


def test_an_evaluations_bar_within_the_bar_of_the_whole_run_adds_no_steps():
    evaluation = "\nRunning validation...\n\rSteps: 100%|###| 4/4 [00:01<00:00, 4.0it/s]"
    run = read(text_of("\rSteps: 5%|#  | {i}/20 [00:01<00:01, 9.0it/s, loss={a}]" + evaluation))
    assert (points(run), run.step, run.total_steps) == ({"loss": A}, 12, 20)


def test_lines_without_a_total_take_the_length_of_an_epoch_from_the_bar():
    frame = "\rTraining: 50%|##  | {}/13 [00:01<00:01, 9it/s]"
    text = ""
    for epoch in range(4):
        for batch in 0, 5, 10:
            text += f"{frame.format(batch)}\niter {batch} loss {LOSS[3 * epoch + batch // 5]}\n"
        text += f"{frame.format(13)}\nEpoch {epoch} val loss 0.{epoch}5\n"
    steps = [13 * epoch + batch for epoch in range(4) for batch in (0, 5, 10)]
    assert list(read(text).series["loss"].steps) == steps


def test_last_frames_that_were_copied_from_a_screen_keep_training_and_test_apart():
    frame = " [========= {0}/{0} ========>]  Step: 75ms | Loss: {1}"
    run = read(text_of(f"Epoch: {{j}}\n{frame.format(10, '{a}')}\n{frame.format(3, '{b}')}"))
    assert (points(run)["Loss"], run.all_attempts) == (curve(LOSS, ENDS), 1)
    assert points(run)["eval/Loss"] == curve(OTHER, ENDS)


def epochs_with_a_bar(is_evaluated, postfix="", result=""):
    lines = text_of("Epoch {i} loss {a}").splitlines(keepends=True)
    bar = frames(0, 5, 10, postfix=postfix) + "\n"
    return "".join(
        line + (bar + result).format(b=other) * is_evaluated(epoch)
        for epoch, (line, other) in enumerate(zip(lines, OTHER, strict=True), 1)
    )


@pytest.mark.parametrize(("every", "phase"), [(2, 0), (2, 1), (3, 1), (4, 0), (12, 0)])
@pytest.mark.parametrize(("postfix", "result"), [("", "acc {b}\n"), (", acc={b}", "")])
def test_a_bar_after_every_few_epochs_leaves_the_epochs_as_steps(every, phase, postfix, result):
    text = epochs_with_a_bar(lambda epoch: epoch % every == phase, postfix, result)
    run = read(text)
    assert (points(run)["loss"], run.step) == (A, 12)
    assert every == 12 or points(run)["acc"] == curve(OTHER)[(phase - 1) % every :: every]
    assert read_console(*text) == read_console(text)


def test_the_loss_in_a_bar_after_every_few_epochs_is_an_evaluations():
    run = read(epochs_with_a_bar(lambda epoch: epoch % 4 == 0, ", loss={b}"))
    assert (points(run), run.step) == ({"loss": A, "eval/loss": curve(OTHER)[3::4]}, 12)


def test_a_last_bar_with_a_loss_is_not_counted_once_for_each_epoch_before_it():
    assert read(epochs_with_a_bar(lambda epoch: epoch == 12, ", loss={b}")).step == 10


def test_a_bar_that_a_shell_saved_in_another_encoding_still_counts():
    text = text_of("loss={a}: 50% ━━━━╸─────── {i}/12 3.4s/it")
    assert points(read(text.encode().decode("cp437"))) == points(read(text)) == {"loss": A}


def test_a_bar_below_each_epochs_loss_is_not_that_of_its_training():
    run = read(epochs_with_a_bar(lambda _: True, result="val acc {b}\n"))
    assert points(run) == {"loss": A, "val acc": curve(OTHER)}


@pytest.mark.parametrize("has_baseline", [False, True])
@pytest.mark.parametrize("postfix", ["", ", loss={a}"])
def test_a_short_bar_of_scores_beside_the_trainings_adds_no_steps(postfix, has_baseline):
    scores = "\r100%|###| 4/4 [00:01<00:00, 9.0it/s, acc=0.{i}]\n"
    training = frames(0, 5, 10, opening="Epoch {i}:", postfix=postfix) + "\n"
    baseline = scores.format(i=0) if has_baseline else ""
    run = read(baseline + text_of(training + scores + "Epoch {i} val loss {b}"))
    assert (points(run)["val loss"], run.step) == (curve(OTHER, ENDS), 120)


@pytest.mark.parametrize("postfix", ["", ", acc=0.{i}"])
def test_a_baseline_at_epoch_zero_leaves_the_bars_below_it_the_trainings(postfix):
    epochs = text_of(frames(0, 5, 10, postfix=postfix) + "\nEpoch {i} loss {a}")
    assert read("Epoch 0 loss 2.5\n" + epochs).step == 120


def test_a_bar_of_scores_after_every_few_epochs_from_zero_leaves_the_epochs_as_steps():
    bar = frames(0, 5, 10, postfix=", acc=0.{e}") + "\n"
    lines = (f"Epoch {e} loss {a}\n" + bar.format(e=e) * (e % 4 == 0) for e, a in enumerate(LOSS))
    assert points(read("".join(lines)))["loss"] == curve(LOSS, range(12))
