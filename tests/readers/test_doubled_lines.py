"""Output of a logger with two handlers. The lines are model-written."""

import pytest

from tests.readers.answers import points, read_console
from tests.readers.test_behaviour import read, text_of

OUTPUTS = {
    "results under a heading": text_of("epoch {i} loss {a}\nRunning validation...\nf1 {b}"),
    "a last test": text_of("step {i} loss {a}") + "Testing the best model\ntest acc: 0.905\n",
    "a baseline": "Running val...\nf1 5.5\n" + text_of("step {i} loss {a}\nRunning val...\nf1 {b}"),
    "no counter": text_of("loss {a}"),
    "a value that stays": text_of("loss {a}") + "loss 0.61\nloss 0.5\n",
}


def doubled(text, first="", second=""):
    return "".join(first + line + second + line for line in text.splitlines(keepends=True))


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("dates", [("", ""), ("10:00:01,120 INFO ", "10:00:01,121 INFO ")])
def test_doubled_output_reads_like_single_output(output, dates):
    text = doubled(OUTPUTS[output], *dates)
    assert repr(points(read(text))) == repr(points(read(OUTPUTS[output])))
    assert read_console(*text) == read_console(text)


@pytest.mark.parametrize("ending", [[9.5, 3.5], [9.5, 9.5, 9.5, 3.5]])
def test_values_that_come_in_pairs_by_chance_are_all_kept(ending):
    rewards = [1.5, 1.5, 2.5, 2.5, 1.5, 1.5, 4.5, 4.5, 6.5, 6.5, *ending]
    run = read("".join(f"reward {reward}\n" for reward in rewards))
    assert list(run.series["reward"].values) == rewards
