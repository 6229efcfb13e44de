"""Output of a logger with two handlers. The lines are model-written."""

import pytest

from tests.readers.answers import points, read_console
from tests.readers.test_behaviour import read, text_of

OUTPUTS = {
    "results under a heading": text_of("epoch {i} loss {a}\nRunning validation...\nf1 {b}"),
    "a last test": text_of("step {i} loss {a}") + "Testing the best model\ntest acc: 0.905\n",
    "a baseline": "Running val...\nf1 5.5\n" + text_of("step {i} loss {a}\nRunning val...\nf1 {b}"),
    "no counter": text_of("loss {a}13"),
    "a value that stays": text_of("loss {a}13") + "loss 0.6113\nloss 0.5\n",
}


def doubled(text, first="", second=""):
    return "".join(first + line + second + line for line in text.splitlines(keepends=True))


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("dates", [("", ""), ("10:00:01,120 INFO ", "10:00:01,121 INFO ")])
def test_doubled_output_reads_like_single_output(output, dates):
    text = doubled(OUTPUTS[output], *dates)
    assert repr(points(read(text))) == repr(points(read(OUTPUTS[output])))
    assert read_console(*text) == read_console(text)


def test_rounded_values_that_come_in_pairs_by_chance_are_all_kept():
    assert len(points(read(doubled(text_of("loss {a}"))))["loss"]) == 24


@pytest.mark.parametrize(
    "pair",
    [
        "2027-01-05 10:{i:02}:00 loss {a}13\n2027-01-05 10:{i:02}:30 loss {a}13",
        "loss {a}13\nstill working\nloss {a}13",
    ],
)
def test_equal_lines_that_are_apart_are_no_copies(pair):
    assert len(points(read(text_of(pair)))["loss"]) == 24


def test_a_line_that_comes_alone_gives_back_the_pairs_before_it():
    text = doubled(text_of("loss {a}13")) + "loss 0.5113\nloss 0.4113\n"
    assert len(points(read(text))["loss"]) == 26
