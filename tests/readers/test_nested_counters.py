"""Folds, rounds, epochs and steps within each other. The lines are model-written."""

import random

import pytest

from tests.readers.answers import points, read_console
from tests.readers.test_behaviour import LOSS, OTHER, A, curve, read, text_of


def test_a_step_that_runs_on_through_the_folds_stays_the_step():
    places = [(fold, epoch) for fold in (1, 2, 3) for epoch in (1, 1, 2, 2)]
    rows = zip(places, range(10, 130, 10), LOSS, strict=True)
    run = read("".join(f"fold {f} epoch {e} step {s} loss {a}\n" for (f, e), s, a in rows))
    assert (points(run), run.all_attempts) == ({"loss": curve(LOSS, range(10, 130, 10))}, 3)


@pytest.mark.parametrize("local_epochs", [2, 3, 4])
def test_the_local_epochs_of_rounds_are_counted_on(local_epochs):
    rows = [(*divmod(at, local_epochs), loss) for at, loss in enumerate(LOSS)]
    run = read("".join(f"round {r + 1} epoch {e + 1} loss {a}\n" for r, e, a in rows))
    assert (points(run), run.all_attempts) == ({"loss": A}, 1)


@pytest.mark.parametrize(
    "template",
    [
        "Round {r}\n{inner}test acc {b}\n",
        "--- Episode {r}/50 ---\n{inner}test acc {b}\n",
        "{inner}Iteration {r} test acc {b}\n",
    ],
)
@pytest.mark.parametrize(
    ("inner", "stride"),
    [
        ("Epoch {e} loss {a}\n", 1),
        ("Epoch {e}/3\nloss {a}\n", 1),
        ("step {e}0 loss {a}\n", 10),
        ("Epoch {e}/3\n10/10 [==============================] - 1s 5ms/step - loss: {a}\n", 10),
    ],
)
def test_a_counter_that_starts_again_in_each_turn_of_a_loop_is_counted_on(template, inner, stride):
    def turn(r):
        lines = (inner.format(e=e, a=LOSS[3 * (r - 1) + e - 1]) for e in (1, 2, 3))
        return template.format(r=r, inner="".join(lines), b=OTHER[r - 1])

    text, end = "".join(map(turn, range(1, 5))), 12 * stride + 1
    run = read(text)
    assert points(run) == {
        "loss": curve(LOSS, range(stride, end, stride)),
        "test acc": curve(OTHER[:4], range(3 * stride, end, 3 * stride)),
    }
    assert run.all_attempts == 1
    assert read_console(*text) == read_console(text)


def rounds(numbers, *, clients=1, word="Round"):
    epochs = "".join(f"Epoch {e}/3 loss {LOSS[e]}\n" for e in (1, 2, 3))
    return "".join(f"{word} {number}/9\n{epochs * clients}" for number in numbers)


@pytest.mark.parametrize(("clients", "total"), [(1, 27), (2, None)])
def test_a_loop_has_a_total_only_if_each_turn_has_one_pass(clients, total):
    run = read(rounds(range(1, 5), clients=clients))
    assert (run.step, run.total_steps, run.all_attempts) == (12 * clients, total, 1)


def test_a_loop_that_goes_back_begins_an_attempt():
    run = read(rounds([1, 2, 3, 4, 3, 4, 5]))
    assert (list(run.series["loss"].steps), run.all_attempts) == ([*range(1, 13), *range(7, 16)], 2)


@pytest.mark.parametrize("word", ["Fold", "Trial", "Run", "Seed"])
def test_folds_and_trials_stay_attempts(word):
    assert read(rounds(range(1, 5), word=word)).all_attempts == 4


def test_a_resume_among_many_episodes_is_no_loop():
    steps = [*range(1, 9), *range(5, 9)]
    rows = enumerate(zip(steps, LOSS, strict=True), 1)
    run = read("".join(f"Episode {n}\nstep {step}00 loss {a}\n" for n, (step, a) in rows))
    assert list(run.series["loss"].steps) == [100 * step for step in steps]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("template", "lengths"),
    [
        ("Episode {i}/500 | reward: {a} | Steps: {n}", [*range(20, 60), *range(100, 900, 100)]),
        ("Episode {i} | reward: {a} | Steps: {n}", range(5, 9)),
        ("Iter {i} | reward={a} ({n}ep)", range(8, 12)),
    ],
)
def test_a_length_is_no_counter_however_short_it_mostly_is(template, lengths, seed):
    rng = random.Random(seed)
    rewards = [round(i / 10 + rng.random(), 2) for i in range(60)]
    lines = (template.format(i=i, a=a, n=rng.choice(lengths)) for i, a in enumerate(rewards, 1))
    run = read("\n".join(lines))
    assert (points(run)["reward"], run.all_attempts) == (curve(rewards, range(1, 61)), 1)


def test_a_bar_of_the_whole_run_may_name_the_epoch():
    frame = "\rEpoch {e}/3: 1%|#  | {n}/120 [00:01<00:30, 1.00it/s, loss={a}]"
    text = ""
    for at, a in enumerate(LOSS):
        text += frame.format(e=at // 4 + 1, n=10 * at + 10, a=a)
        if at in (3, 7):
            text += frame.format(e=at // 4 + 2, n=10 * at + 10, a=a)
    run = read(text)
    assert (points(run), run.total_steps) == ({"loss": curve(LOSS, range(10, 130, 10))}, 120)


@pytest.mark.parametrize(
    "opening", ["[Epoch/iter]: [{}/{}],", "Epoch and step {} {}", "epoch, batch: {}, {}"]
)
def test_two_counters_may_follow_their_two_names(opening):
    lines = (f"{opening.format(at // 4, at % 4 + 1)} loss: {a}\n" for at, a in enumerate(LOSS))
    assert points(read("".join(lines))) == {"loss": A}


def test_a_star_that_marks_a_value_is_no_product():
    assert points(read(text_of("step {i} loss {a}* (new)"))) == {"loss": A}
