"""The shortcut for lines of one shape finds the numbers that the expression does."""

import random
import re
import uuid

import pytest

from tests.readers.answers import points
from tests.readers.test_behaviour import A, B, read, text_of
from tuiwatch.readers.console.numbers import NUMBER, split_at_numbers

PIECES = [
    *("#", "##", "###", "####", "#.##", ",###", ",##", "e-#", "-", ".", ",", "/", "%", "]"),
    *(" ", ": ", "=", "loss", "epoch", "top ", "cifar", "batch", "损失", "é", "█", "\udcff"),
]


@pytest.mark.parametrize("seed", range(3))
def test_lines_that_differ_only_in_their_digits_are_each_cut_right(seed):
    chance = random.Random(seed)
    for _ in range(1500):
        shape = "".join(chance.choices(PIECES, k=chance.randint(1, 12)))
        for _ in range(5):
            line = "".join(chance.choice("00123456789") if c == "#" else c for c in shape)
            assert list(split_at_numbers(line)) == NUMBER.split(line)


def test_digits_inside_a_name_stay_each_lines_own():
    cut = [list(split_at_numbers(f"cifar{size} loss 0.{size}")) for size in (10, 20, 30, 40)]
    assert cut[-1] == ["cifar40 loss ", "0.40", ""]


@pytest.mark.parametrize(
    "template",
    [
        "Iteration {i}, Child {id}: loss={a}",
        "step {i} loss {a} id={id}",
        "step {i} job {id} loss {a}",
        "step {i} loss {a} weights run_{id}.pt",
    ],
)
@pytest.mark.parametrize("form", ["{0}", "{0.hex}", "{0.hex:.12}", "{0.hex:.9}a1"])
def test_an_id_gives_neither_numbers_nor_names(template, form):
    chance = random.Random(0)
    ids = iter(form.format(uuid.UUID(int=chance.getrandbits(128))) for _ in A)
    text = re.sub("ID", lambda _: next(ids), text_of(template.replace("{id}", "ID")))
    assert points(read(text)) == {"loss": A}


@pytest.mark.parametrize(
    "number", ["123456789012345", "0.1234567890123", "1234567890123e5", "12345678.1234567890123"]
)
def test_a_long_number_is_no_id(number):
    assert list(split_at_numbers(f"loss {number}")) == ["loss ", number, ""]


def test_ids_that_come_again_keep_their_curves_apart():
    text = text_of("epoch {i} fa3b9c01de77_loss: {a} c0ffee12ab9d_loss: {b}")
    assert points(read(text)) == {"fa3b9c01de77_loss": A, "c0ffee12ab9d_loss": B}
