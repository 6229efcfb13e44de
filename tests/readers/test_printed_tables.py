"""Tables in console output. The lines are model-written."""

import pytest

from tests.readers.answers import points
from tests.readers.test_behaviour import LOSS, A, B, check_curves, read, text_of

RULE = "+------+-------+------+\n"
BY_SPLIT = {
    "a column for each": f"| Name | Train | Val |\n{RULE}| loss | {{a}} | {{b}} |\n{RULE}",
    "under a log prefix": (
        "12:00:01 - INFO - run.log -         Training |  Validation\n"
        "12:00:01 - INFO - run.log - steps |    500   |   N/A\n"
        "12:00:01 - INFO - run.log - loss  |    {a}   |   {b}"
    ),
    "a row for each": "| Split | loss | size |\n| train | {a} | 80 |\n| val | {b} | 20 |",
    "rows with no header": "        loss   size\ntrainset  {a}  80\nvalidset  {b}  20",
}


@pytest.mark.parametrize("table", BY_SPLIT.values(), ids=BY_SPLIT)
def test_training_and_evaluation_in_one_table_stay_apart(table):
    check_curves("Epoch {i}/12\n" + table, {"loss": A, "eval/loss": B})


def test_a_column_may_name_each_rows_split():
    rows = text_of("{i:5}  train  {a}\n{i:5}  val    {b}")
    assert points(read("epoch  phase  loss\n" + rows)) == {"loss": A, "eval/loss": B}


def test_a_class_named_train_is_no_split():
    report = "       precision  recall\nbus    0.61    0.89\ntrain    0.97    0.05\n"
    assert points(read(text_of("epoch {i} loss {a}") + report)) == {"loss": A}


def test_an_evaluations_line_among_the_rows_has_no_columns_name():
    rows = text_of("{i:4}    {a} ▼     6,72{j}    1.0k\n{i:4}    val {b}    0.03s")
    found = points(read("iter   train_loss   tok/s   tokens\n" + rows))
    assert (found["train_loss"], found["val"], found["tok/s"][0]) == (A, B, (1, 6720))


@pytest.mark.parametrize("counter", ["# step", "gen", "n_gen", "niter"])
def test_a_header_may_be_a_comment_or_have_a_short_word_for_its_counter(counter):
    run = read(f"{counter}  drift  spread\n" + text_of("{i:5}  {a}  {b}"))
    assert points(run) == {"drift": A, "spread": B}


def test_a_column_with_a_plus_sign_is_not_added_to_the_one_before():
    check_curves("{i:5}   {a}     +{b}", {"column 2": A, "column 3": B})


def test_columns_that_are_named_only_by_their_splits_keep_those_names():
    run = read("epoch  train  val\n" + text_of("{i:5}  {a}  {b}"))
    assert points(run) == {"train": A, "val": B}


def test_a_table_of_the_datas_statistics_makes_no_series():
    table = "stat          train   val\nmean score    3.71    3.69\n"
    assert points(read(table + text_of("epoch {i} loss {a}"))) == {"loss": A}


def test_the_tables_of_several_models_are_not_joined():
    assert (
        points(read(text_of("Next model\n       RMSE   R2\ntrain  {a}  0.5\ntest   {b}  0.4")))
        == {}
    )


def test_a_first_column_of_fractions_is_not_named_as_a_counter():
    assert "generation" not in read("gen   disc\n" + text_of("{a}  {b}")).series


def test_a_line_of_units_does_not_replace_the_header():
    text = "step  loss  drift\n# iter  nats  mm\n" + text_of("{i}  {a}  {b}")
    assert points(read(text)) == {"loss": A, "drift": B}


@pytest.mark.parametrize("stroke", "|│┃║")
@pytest.mark.parametrize(
    "cell", ["{b}%", "{b} %", "{b}% (+0.{i}%)", "{b} (-1.{i})", "{b} (↓0.{i})"]
)
def test_a_cell_gives_its_value_whatever_stands_behind_it(stroke, cell):
    text = "| Epoch | Acc | Loss |\n" + text_of(f"| {{i}} | {cell} | {{a}} |")
    assert points(read(text.replace("|", stroke))) == {"Acc": B, "Loss": A}


def test_a_double_ruled_box_of_names_and_values_is_one_record():
    box = "╔═══╦═══╗\n║ epoch ║ {i} ║\n║ loss ║ {a} ║\n║ acc ║ {b} % ║\n╚═══╩═══╝"
    check_curves(box, {"loss": A, "acc": B})


def test_a_wrapped_frames_rows_do_not_take_the_names_of_a_wider_one():
    wide = "   loss  acc  val_loss  val_acc\n0  0.91  0.52  0.93  0.51\n"
    wrapped = "   loss  acc  val_loss  \\\n" + text_of("{j}  {a}  {b}  {a}1")
    curves = points(read(wide + wrapped))
    assert "loss" not in curves
    assert [value for _, value in curves["column 2"]] == LOSS


@pytest.mark.parametrize(
    "prefix",
    [
        "",
        "2027-01-05 10:00:{i:02},743 - INFO - ",
        "2027-01-05T10:00:{i:02}.743112009Z ",
        "2027-01-05 10:00:{i:02}.743 | INFO | ",
        "[10:00:{i:02}] ",
        "INFO:root:",
    ],
)
@pytest.mark.parametrize("padding", ["", "  "])
def test_a_box_of_names_and_values_is_one_record_behind_any_prefix(prefix, padding):
    rows = ["-" * 24, "| rollout/ |      |", "|   wobble | {b} |", "| time/ |  |"]
    rows += ["|   total_timesteps | {i} |", "| train/ |  |", "|   loss | {a} |", "-" * 24]
    check_curves("\n".join(prefix + row + padding for row in rows), {"wobble": B, "loss": A})


def test_a_loggers_strokes_do_not_make_a_box():
    check_curves("10:00:{i:02} | step {i} | {a} loss |", {"loss": A})


@pytest.mark.parametrize("prefix", ["", "10:00:00 INFO "])
@pytest.mark.parametrize("last", ["iou | 0.5", "batch_size | 32", "loss_weight | 0.5"])
def test_a_box_of_settings_is_no_record(prefix, last):
    rows = ["-" * 15, "| lr | 0.001 |", "| epoch | 100 |", f"| {last} |", "-" * 15]
    run = read("".join(f"{prefix}{row}\n" for row in rows) + text_of("epoch {i} loss {a}"))
    assert (points(run), run.all_attempts) == ({"loss": A}, 1)


def test_a_box_whose_rows_are_doubled_has_each_value_once():
    rows = ["-" * 15, "| step | {i} |", "| loss | {a} |", "-" * 15]
    check_curves("\n".join(f"{row}\n{row}" for row in rows), {"loss": A})
