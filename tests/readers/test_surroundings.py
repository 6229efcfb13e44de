"""A curve is the same whatever stands around it. The lines are model-written."""

import pytest

from tests.readers.answers import fold, points, read_console
from tests.readers.test_behaviour import LOSS, OTHER, A, B, check_curves, curve, read, text_of
from tuiwatch.readers.console import ConsoleReader

SCATTERED = [0.71, 0.93, 0.42, 0.88, 0.57, 0.95, 0.49, 0.81, 0.66, 0.9, 0.52, 0.77]

PREFIXES = [
    "01.03.2024 10:11:{i:02} ",
    "20240301_1011{i:02} ",
    "[2024_03_01_10_11_{i:02}] ",
    "2024年03月01日 10时11分{i:02}秒 ",
    "[{i:6}.37s] ",
    "[03/01 10:11:{i:02} project.utils.events]: ",
    "[INFO 2024-03-01 10:11:{i:02},123 trainer.py:88 MainThread] ",
    "2024-03-01 10:11:{i:02} INFO main line 88 ",
]


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_loggers_prefix_changes_nothing(prefix):
    assert points(read(text_of(prefix + "{i} {a}"))) == {"column 2": A}
    assert points(read(text_of(prefix + "tick {i} wobble {a}"))) == {"wobble": A}


@pytest.mark.parametrize("prefix", ["[03/01 10:11:12 project.events]: ", "03/01 10:11:12 PM | "])
def test_a_table_may_stand_behind_a_prefix(prefix):
    text = f"{prefix}Epoch   drift   swing\n" + text_of(prefix + "{i:5}   {a}    {b}")
    assert points(read(text)) == {"drift": A, "swing": B}


@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        ("loss     +-", "{a}   {b}", ["loss", "loss +-"]),
        ("loss [m]   %acc", "{a}   {b}", ["loss [m]", "%acc"]),
        ("l1+l2    R^2", "{a}   {b}", ["l1+l2", "R^2"]),
        ("loss     acc", "{a} [0.1, 0.{i}]   {b}", ["loss", "acc"]),
        ("loss     acc", "{a}±0.0{i}   {b} +/- 0.1{i}", ["loss", "acc"]),
        ("loss     acc", "{a} (±0.0{i})   {b} (±0.1{i})", ["loss", "acc"]),
    ],
)
def test_a_table_may_have_signs(header, row, names):
    text = f"epoch   {header}\n" + text_of("{i:5}   " + row)
    assert points(read(text)) == dict(zip(names, [A, B], strict=True))


def test_a_message_with_signs_is_no_header():
    text = "epoch   loss   acc\n" + text_of("{i:5}   {a}   {b}\nepoch mean +- std")
    assert points(read(text)) == {"loss": A, "acc": B}


def test_a_step_in_the_prefix_is_kept():
    assert points(read(text_of("[10:11:12 round {i}] loss {a}"))) == {"loss": A}


CURVES = {
    "logger's name": ("2024-03-01 10:11:12 project.trainer tick {i} wobble {a}", {"wobble": A}),
    "window": (
        "step {i} mean reward over last 50 games {a}",
        {"mean reward over last 50 games": A},
    ),
    "short word glued to its count": ("ep{i} loss={a}", {"loss": A}),
    "text value before a name": ("step {i} model=resnet loss={a}", {"loss": A}),
    "tag": ("[NEW BEST] epoch {i}: loss={a}, val_loss={b}", {"loss": A, "val_loss": B}),
    "remark in a cell": (
        "epoch {i} | loss {a} | saving | val_loss {b}",
        {"loss": A, "val_loss": B},
    ),
    "durations": ("{i}:\tlearn: {a}\ttotal: 1m {i}s\tremaining: 2m {i}s", {"learn": A}),
    "patience": ("epoch {i} loss {a} patience 0/10", {"loss": A}),
    "share done": ("step {i}; percent complete: {i}.5%; loss: {a}", {"loss": A}),
    "time left": ("step {i} loss {a}, {b} hours left", {"loss": A}),
    "list with an unknown name": ("step {i} loss {a} theta: [{b}, {a}]", {"loss": A}),
    "list that is all there is": ("step {i} drift: [{a}, {b}]", {"drift": A, "drift (2)": B}),
    "nested list": ("step {i} loss {a} cm=[[{a}, 1], [2, {b}]]", {"loss": A}),
    "wrapped list": ("step {i} loss {a}\nclass acc: [{b} {a} {b}\n {a} {b}]", {"loss": A}),
    "message on a frame": (
        "{i}/12 [====>.....] [ loss={a} ]01/04/2024 19:38:41 - WARNING - root - rank: -1",
        {"loss": A},
    ),
}


@pytest.mark.parametrize(("template", "curves"), CURVES.values(), ids=CURVES)
def test_the_curves_are_found_and_nothing_else(template, curves):
    check_curves(template, curves)


@pytest.mark.parametrize(
    "template", ["[{i:03}] loss: {a} | acc: {b}", "Epoch {i} loss {a} acc {b}"]
)
def test_lines_without_newlines_are_told_apart(template):
    assert points(read(text_of(template).replace("\n", " "))) == {"loss": A, "acc": B}


def test_very_many_lines_without_newlines_are_all_read():
    text = "".join(f"step {step} loss {1 / step:.4f}" for step in range(1, 1900))
    assert list(read(text).series["loss"].steps) == list(range(1, 1900))


def test_a_blank_last_cell_keeps_the_row_in_its_table():
    text = "Step | Drift | Notes\n" + text_of("{i:4} | {a}  |").replace("|\n", "| fine\n", 2)
    assert points(read(text)) == {"Drift": A}


def test_the_end_of_an_overwritten_name_is_no_series():
    text = text_of("step {i} loss {a} drifting {b}") + "step 13 loss 0.6 fting 4.05\n"
    assert read(text).series.keys() == {"loss", "drifting"}


def test_an_epoch_with_an_unknown_name_is_no_curve():
    text = "".join(f"ronda: {at // 3}, step: {at}, loss: {a}\n" for at, a in enumerate(LOSS, 1))
    assert points(read(text)) == {"loss": A}


def scattered(template, values=SCATTERED):
    return "".join(template.format(i=i, v=v) + "\n" for i, v in enumerate(values, 1))


@pytest.mark.parametrize(
    "template",
    [
        "Round {i}: latency {v} ms",
        "Query {i}: precision {v}",
        "Fold {i}: accuracy {v}",
        "Question {i}/12 accuracy {v}",
        "Bought {v} ETH, Cost: {v} USD, Loss: 0.00",
    ],
)
def test_times_and_the_scores_of_listed_items_are_no_curves(template):
    assert read(scattered(template)).series == {}


def test_a_score_that_takes_a_course_is_a_curve_whatever_counts_it():
    assert points(read(text_of("Ronda {i}: error {a}"))) == {"error": A}


def test_a_speed_is_a_curve_beside_a_step():
    assert points(read(text_of("step {i} throughput {a}"))) == {"throughput": A}


def test_times_are_curves_beside_training():
    text = text_of("step {i} time {b}\nstep {i} loss {a}")
    assert points(read(text)) == {"time": B, "loss": A}


def test_a_list_that_is_sorted_by_a_count_is_no_trend():
    rows = (f"({share}%), {round(share * 100)} hits\n" for share in OTHER)
    assert read("".join(rows)).series == {}


def test_results_with_no_training_between_them_are_not_joined():
    text = scattered("Another model\nMSE: {v}", SCATTERED[:3])
    values = {name: list(series.values) for name, series in read(text).series.items()}
    assert values == {"MSE": [0.71], "MSE (2)": [0.93], "MSE (3)": [0.42]}


def test_results_stay_a_curve_between_epochs_and_while_more_may_come():
    assert list(read(scattered("Epoch {i}\nMSE: {v}", SCATTERED[:3])).series) == ["MSE"]
    live = ConsoleReader("run").feed(scattered("MSE: {v}", SCATTERED[:3]).encode(), None)
    assert list(fold(live).series["MSE"].values) == SCATTERED[:3]


def test_a_rate_that_each_run_draws_anew_is_a_setting():
    rates = [1, 5, 1, 1, 5, 5, 1, 5, 1, 5]
    runs = (f"Learning Rate: 0.00{rate}\n" + text_of("epoch {i} loss {a}") for rate in rates)
    assert list(read("".join(runs)).series) == ["loss"]


def test_a_count_that_only_falls_labels_no_groups():
    counts = [9, 7, 7, 5, 5, 5, 4, 4, 3, 3, 3, 3]
    text = "".join(f"kept {n} trees, loss={a}\n" for n, a in zip(counts, LOSS, strict=True))
    assert [list(series.values) for series in read(text).series.values()] == [LOSS]


def test_phases_that_count_to_other_totals_have_their_own_curves():
    text = text_of("Warm step {i}/12 loss {b}") + text_of("Epoch 1 step {i}/40 loss {a}")
    values = {name: list(series.values) for name, series in read(text).series.items()}
    assert values == {"Warm/loss": OTHER, "loss": LOSS}


def test_lines_of_one_count_that_come_far_apart_are_not_ranks():
    between = "".join(f"item {item} of the list\n" for item in range(30))
    text = "".join(f"{between}{at // 4}/3, loss: {a}\n" for at, a in enumerate(LOSS))
    assert points(read(text)) == {"loss": curve(LOSS, [at // 4 for at in range(12)])}


def test_a_value_that_is_printed_once_an_attempt_is_no_curve():
    runs = (f"Spread: {spread}\n" + text_of("epoch {i} loss {a}") for spread in SCATTERED)
    text = "".join(runs)
    assert list(read(text).series) == ["loss"]
    assert read_console(*text) == read_console(text)


def test_a_value_of_each_epoch_stays_a_curve_through_short_attempts():
    text = "".join(f"epoch {at % 3 + 1} loss {a}\nSpread: {a}5\n" for at, a in enumerate(LOSS))
    assert read(text).series["Spread"].count == 12


def test_the_settings_beside_scores_are_no_curves_where_nothing_counts():
    text = scattered("Chose subsample: {v}\nSubsample: {v}\nAccuracy: {v}")
    assert list(read(text).series) == ["Accuracy"]


def test_running_totals_alone_are_no_training():
    rows = (f"written={1000 * at} resized={220 * at + at % 3}\n" for at in range(1, 30))
    assert read("".join(rows)).series == {}


def test_a_setting_that_cycles_labels_groups():
    text = text_of("epoch {i}\nk=20: recall = {a}\nk=40: recall = {b}")
    assert points(read(text)) == {"k 20/recall": A, "k 40/recall": B}


def test_a_heading_covers_every_batch_that_has_no_counter():
    text = text_of("step {i} loss {a} acc 0.5\nValidation:\nacc {a}\nacc {a}1\nacc {a}2")
    counts = {name: series.count for name, series in read(text).series.items()}
    assert counts == {"loss": 12, "acc": 12, "eval/acc": 36}


@pytest.mark.parametrize("prefix", ["INFO:__main__:", "2027-01-05 12:04:31,120 - train - INFO - "])
def test_a_line_that_two_log_handlers_print_gives_one_point(prefix):
    text = text_of(f"step {{i}} loss {{a}} acc {{b}}\n{prefix}step {{i}} loss {{a}} acc {{b}}")
    assert points(read(text)) == {"loss": A, "acc": B}


def among_other_numbers(template):
    """Each record is followed by three lines with numbers that say nothing of training."""
    return text_of(template + "\nqueue: 4\nnodes: 17\nslack: 250")


def test_a_number_that_drifts_among_many_others_needs_a_counter_or_a_known_name():
    assert list(read(text_of("altitude: {a}")).series) == ["altitude"]
    assert read(among_other_numbers("altitude: {a}")).series == {}
    assert points(read(among_other_numbers("tick {i} altitude: {a}"))) == {"altitude": A}
    assert list(read(among_other_numbers("loss: {a}")).series) == ["loss"]


def test_a_trend_that_does_not_last_is_no_curve_without_a_counter():
    levels = [*LOSS, *reversed(LOSS)]
    assert read("".join(f"altitude: {level}\n" for level in levels)).series == {}


REPORTED = [0.61, 0.74, 0.58, 0.69, 0.77, 0.57, 0.66]


def test_reports_on_several_models_are_single_results():
    report = "Accuracy: {}\nCovered (412 / 900 items)\nqueue: 4\nnodes: 17\n"
    series = read("".join(map(report.format, REPORTED))).series
    assert [list(each.values) for each in series.values()] == [[score] for score in REPORTED]


def test_scores_with_little_between_them_stay_a_curve():
    assert list(read("".join(map("Accuracy: {}\n".format, REPORTED))).series) == ["Accuracy"]


def test_lines_that_another_line_always_divides_are_separate_curves():
    text = text_of("Epoch {i}\nboxes: 4096\nAP: {a}\nmasks: 1024\nAP: {a}1")
    found = points(read(text))
    assert (found["AP"], len(found["AP (2)"])) == (A, 12)
    assert read_console(*text) == read_console(text)


def test_a_loop_of_two_lines_stays_one_curve_for_each():
    text = text_of("Epoch {i}\nloss: {a}\nacc: 0.{i}\nloss: {a}1\nacc: 0.{i}1")
    assert {name: len(found) for name, found in points(read(text)).items()} == {
        "loss": 24,
        "acc": 24,
    }


def test_an_evaluation_and_its_epoch_may_put_their_results_in_the_bar_in_turn():
    shown, text = {}, ""
    for epoch, (loss, other) in enumerate(zip(LOSS, OTHER, strict=True)):
        news = [
            (1, "loss_step", loss + 1),
            (2, "loss_step", loss + 2),
            (2, "val_loss", other),
            (2, "loss_epoch", loss),
        ]
        for count, name, value in news:
            shown[name] = f"{name}={value:.2f}"
            postfix = ", ".join(shown.values())
            text += f"\rEpoch {epoch}: 50%|#  | {count}/2 [00:01<00:01, 1.00it/s, {postfix}]"
    found, ends = points(read(text)), range(2, 26, 2)
    assert (found["val_loss"], found["loss_epoch"]) == (curve(OTHER, ends), curve(LOSS, ends))


def test_a_line_without_a_step_that_two_log_handlers_print_gives_one_point():
    lines = "INFO:tensorflow:eval loss {b}\nI1212 15:10:31.5 1285 train.py:324] eval loss {b}"
    assert points(read(text_of("step {i} loss {a}\n" + lines))) == {"loss": A, "eval loss": B}


def test_a_tables_cells_may_be_lists():
    text = "Step      Train loss       Test metric\n" + text_of("{i}        [{a}, {b}]     []")
    assert points(read(text)) == {"Train loss": A, "Train loss (2)": B}


def test_a_tensor_with_a_gradient_is_a_curve_without_a_name_or_a_trend():
    text = "".join(f"64\ntensor({v}, device='cuda:0', grad_fn=<AddBackward0>)\n" for v in SCATTERED)
    assert {name: list(s.values) for name, s in read(text).series.items()} == {
        "column 1": SCATTERED
    }


def test_a_downloads_bare_percentage_is_no_curve():
    shares = [0.0, 0.4, 1.3, 1.4, 5.0, 5.2, 9.9, 18.0, 18.3, 40.1, 41.0, 77.7]
    assert not read("".join(f"     {share}%\r" for share in shares)).series


def test_a_correlation_is_a_measure():
    template = "Cosine-Similarity:\tPearson: {a}\tSpearman: {b}"
    assert set(read(text_of(template)).series) == {"Pearson", "Spearman"}


def test_two_log_handlers_cost_a_plateau_none_of_its_points():
    rewards = [12.5, 40.5, *[500.5] * 8]
    text = "".join(f"10:01:38 INFO reward: {r}\nINFO:root:reward: {r}\n" for r in rewards)
    assert list(read(text).series["reward"].values) == rewards


def test_a_tensor_with_a_gradient_needs_a_trend_beside_a_named_loss():
    debug = (f"tensor({value}, grad_fn=<MaxBackward1>)\n" for value in SCATTERED)
    lines = text_of("step {i} loss {a}").splitlines(keepends=True)
    assert points(read("".join(a + b for a, b in zip(debug, lines, strict=True)))) == {"loss": A}


def test_a_loss_with_a_settings_word_in_its_name_shows_at_once():
    assert points(read("step 1 clip_loss 0.5 clip 0.2\n"))["clip_loss"] == [(1, 0.5)]
    assert points(read("Eval Epoch: 5 clip_val_loss: 1.25\n")) == {"clip_val_loss": [(5, 1.25)]}
