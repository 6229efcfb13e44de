"""Several trainings or results in one output. The lines are model-written."""

import pytest

from tests.readers.answers import points, read_console
from tests.readers.test_behaviour import LOSS, OTHER, A, B, check_curves, read, text_of

SCORES = [0.84, 0.81, 0.86, 0.83, 0.85]
BAR = "100%|██████| {i}/12 [00:01<00:00, 9.1it/s, loss={a}]"


def in_three_turns(template):
    return "".join(text_of(template.replace("{k}", k)) for k in "123")


@pytest.mark.parametrize(
    "template",
    [
        "Fold {k}/3 Epoch {i}/12 loss {a}",
        "[Fold {k}/3] Epoch {i} loss {a}",
        "Epoch [{i}/12] in fold [{k}/3], loss: {a}",
        "Run {k}/3, Epoch {i}/12, loss {a}",
        "Trial {k}/3 step {i} loss {a}",
        "Fold {k}/3 [{i}/12] loss {a}",
        "Task {k}/3 Epoch {i}/12 loss {a}",
        "[{k}/3] Epoch {i}/12 loss {a}",
        f"Fold {{k}}/3: {BAR}",
        f"Fold {{k}}: {BAR}",
    ],
)
def test_each_numbered_training_is_an_attempt(template):
    text = in_three_turns(template)
    run = read(text)
    assert (points(run), run.all_attempts) == ({"loss": 3 * A}, 3)
    assert read_console(*text) == read_console(text)


@pytest.mark.parametrize("opening", ["Fold 1/5", "Task 1/5"])
def test_the_first_training_has_its_steps_before_there_is_a_second(opening):
    check_curves(opening + " Epoch {i}/12 loss {a}", {"loss": A})


@pytest.mark.parametrize(
    ("heading", "attempts"), [("Fold {k}/3", 3), ("== run {k} ==", 3), ("Shuffling, seed {k}", 1)]
)
def test_a_bar_that_starts_again_under_the_next_fold_is_no_further_epoch(heading, attempts):
    run = read("".join(f"{heading.format(k=k)}\n{text_of(BAR)}" for k in (1, 2, 3)))
    assert (run.all_attempts, run.step) == (attempts, 36 // attempts)


@pytest.mark.parametrize(
    ("template", "steps"),
    [
        ("Run {i}/12 loss {a}", range(1, 13)),
        ("[50/50] epoch {i} loss {a}", range(50, 601, 50)),
    ],
)
def test_a_fraction_that_numbers_no_training_still_counts(template, steps):
    check_curves(template, {"loss": [*zip(steps, LOSS, strict=True)]})


@pytest.mark.parametrize("remark", ["Fold 1 val acc 0.9", "Fold 1: wrote the weights to disk"])
def test_a_fold_that_is_first_named_below_a_pass_begins_no_attempt(remark):
    run = read(3 * f"{text_of(BAR)}{remark}\n")
    assert (run.all_attempts, run.step) == (1, 36)


def test_the_next_fold_begins_an_attempt_though_an_evaluation_has_just_named_an_epoch():
    fold = 3 * text_of(BAR) + "Epoch 3 val acc 0.9\n"
    run = read(f"Fold 1\n{fold}Fold 2\n{fold}")
    assert (run.all_attempts, run.step) == (2, 36)


@pytest.mark.parametrize("word", ["Fold", "Run", "Trial", "Model"])
@pytest.mark.parametrize("opening", ["", "{word} {k}/3 "])
def test_a_result_that_names_its_fold_stands_at_that_folds_end(word, opening):
    text = "".join(
        text_of(opening.format(word=word, k=k) + "Epoch {i} loss {a}")
        + f"{word} {k}/3 test acc {SCORES[k]}\n"
        for k in (1, 2, 3)
    )
    assert points(read(text)) == {"loss": 3 * A, "test acc": [(12, each) for each in SCORES[1:4]]}


def test_a_line_that_names_only_the_fold_stands_at_the_epoch_above_it():
    text = in_three_turns("Fold {k}/3 Epoch {i} loss {a}\nFold {k}/3 val acc {b}")
    assert points(read(text)) == {"loss": 3 * A, "val acc": 3 * B}


def results(heading, scores):
    return "".join(f"{heading} {k}\naccuracy: {score}\n" for k, score in enumerate(scores, 1))


@pytest.mark.parametrize("heading", ["Fold", "=== seed", "Run"])
def test_the_results_of_a_few_folds_are_single_numbers(heading):
    names = ["accuracy", *(f"accuracy ({k})" for k in range(2, 6))]
    series = read(results(heading, SCORES)).series
    assert {name: list(each.values) for name, each in series.items()} == {
        name: [score] for name, score in zip(names, SCORES, strict=True)
    }


def test_the_results_of_many_runs_are_a_curve_only_with_a_trend():
    assert points(read(results("Run", 4 * SCORES))) == {}
    rising = [round(0.1 + at / 25, 2) for at in range(20)]
    assert list(read(results("Run", rising)).series["accuracy"].values) == rising


def test_the_scores_of_a_swept_setting_make_no_curve():
    lines = (f"threshold {at / 20} f1 {0.3 + at / 31:.3f}\n" for at in range(1, 13))
    assert points(read(text_of("epoch {i} loss {a}") + "".join(lines))) == {"loss": A}


def test_a_threshold_that_rises_with_each_epoch_leaves_its_score_a_curve():
    text = "".join(f"Epoch {i}\nthreshold {i / 20} F1 {b}\n" for i, b in enumerate(OTHER, 1))
    assert points(read(text))["F1"] == B


def test_a_setting_that_rises_beside_a_loss_leaves_it_a_curve():
    lines = (f"beta {at / 20} loss {loss}\n" for at, loss in enumerate(LOSS, 1))
    assert list(read("".join(lines)).series["loss"].values) == LOSS


@pytest.mark.parametrize(
    "result", ["Fold {k} AUC: 0.8{k}", "AUC: 0.8{k}", "RMSE: 0.{k}5", "Fold {k}: train_loss=0.{k}4"]
)
@pytest.mark.parametrize(
    ("line", "name"),
    [("[{i}]\tvalid_0's l2: {a}", "valid_0's l2"), ("round {i} test loss: {a}", "test loss")],
)
def test_the_rounds_of_folds_that_print_only_evaluations_are_steps(line, name, result):
    run = read("".join(text_of(line) + result.format(k=k) + "\n" for k in "123"))
    assert (points(run)[name], run.all_attempts) == (3 * A, 3)


@pytest.mark.parametrize(
    "training", ["Epoch {k}", "train loss: 0.{k}5", "step {k} | 9{k} tokens/s"]
)
def test_such_a_count_is_of_batches_if_the_training_prints_too(training):
    batches = text_of("val step {i} error {a}")
    run = read("".join(f"{training.format(k=k)}\n{batches}" for k in "123"))
    assert run.all_attempts == 1
    assert run.step in (None, 3)


def test_a_bare_count_is_of_batches_if_each_pass_is_better_than_the_last():
    batches = "".join(f"[{batch}] val_loss LEVEL.{9 - batch}\n" for batch in range(1, 5))
    passes = (
        f"step {k}00 loss 0.{9 - k}\n{batches.replace('LEVEL', str(9 - k))}" for k in range(1, 5)
    )
    run = read("".join(passes))
    assert (run.step, run.all_attempts) == (400, 1)
    assert {step for name, curve in points(run).items() for step, _ in curve} == {
        100,
        200,
        300,
        400,
    }


def test_a_clock_whose_units_change_makes_no_curves_and_splits_none():
    clock = iter(["661ms", "50.3s", "1m 38s", "37m", "1h", "1h 2m 3s"] * 6)
    rest = iter(["2h 1m 12s", "48m", "47m 13s", "45.7s", "900ms", "0us"] * 6)
    lines = in_three_turns("{i}:\tlearn: {a}\ttest: {b}").splitlines()
    text = "".join(f"{line}\ttotal: {next(clock)}\tremaining: {next(rest)}\n" for line in lines)
    assert points(read(text)) == {"learn": 3 * A, "test": 3 * B}
