"""The order and the punctuation of a line's fields make no difference. All is model-written."""

import random

import pytest

from tests.readers.answers import points
from tests.readers.test_behaviour import read

LINES = 30
VALUES = {
    "acc": lambda i, noise: f"{0.9 - 0.5 / i + noise / 50:.3f}",
    "R@1": lambda i, noise: f"{0.7 - 0.5 / i + noise / 50:.3f}",
    "val_loss": lambda i, noise: f"{2.2 / i**0.5 + noise / 20:.4f}",
    "reward": lambda i, noise: f"{3 * i + 50 * noise:.0f}",
    "lr": lambda i, _: f"{1e-3 * 0.9**i:.2e}",
    "grad_norm": lambda _, noise: f"{1 + noise:.2f}",
    "wobble": lambda i, noise: f"{5 - i / 10 + noise:.2f}",
    "tok/s": lambda _, noise: f"{1000 + 100 * noise:.0f}",
    "img/s": lambda _, noise: f"{500 + 100 * noise:.0f}",
    "mem": lambda _, noise: f"{9000 + 900 * noise:.0f}",
    "length": lambda _, noise: f"{10 + 190 * noise:.0f}",
    "dt": lambda _, noise: f"{300 + 40 * noise:.0f}",
    "tokens": lambda i, _: f"{4096 * i}",
}


@pytest.mark.parametrize("sign", [" ", "\t", ":", ": ", "=", " = "])
@pytest.mark.parametrize("separator", [" ", "\t", ", ", " | ", " - ", "; "])
def test_every_field_is_a_curve_wherever_it_stands(sign, separator):
    chance, steps = random.Random(sign + separator), range(1, LINES + 1)
    for _ in range(6):
        counter = chance.choice(["step", "iter", "epoch", "episode", "global_step"])
        columns = {counter: list(map(str, steps)), "loss": [f"{2 / i**0.5:.4f}" for i in steps]}
        for name in chance.sample(list(VALUES), chance.randint(1, 3)):
            columns[name] = [VALUES[name](i, chance.random()) for i in steps]
        order = chance.sample(list(columns), len(columns))
        lines = [separator.join(n + sign + columns[n][at] for n in order) for at in range(LINES)]
        del columns[counter]
        curves = {n: list(zip(steps, map(float, c), strict=True)) for n, c in columns.items()}
        assert points(read("\n".join(lines))) == curves, lines[0]


@pytest.mark.parametrize("name", ["client", "time_idx"])
def test_a_whole_number_that_is_no_amount_before_the_loss_is_a_label(name):
    chance = random.Random(1)
    lines = [f"round {i} {name} {chance.randrange(100)} loss {2 / i:.4f}\n" for i in range(1, 40)]
    assert points(read("".join(lines))).keys() == {"loss"}
