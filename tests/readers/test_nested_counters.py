"""Folds, rounds, epochs and steps within each other. The lines are model-written."""

import math
import random

import pytest

from tests.readers.answers import points, read_console
from tests.readers.test_behaviour import LOSS, OTHER, A, curve, read, text_of
from tuiwatch.readers.console import history


def test_a_step_that_runs_on_through_the_folds_stays_the_step():
    places = [(fold, epoch) for fold in (1, 2, 3) for epoch in (1, 1, 2, 2)]
    rows = zip(places, range(10, 130, 10), LOSS, strict=True)
    run = read("".join(f"fold {f} epoch {e} step {s} loss {a}\n" for (f, e), s, a in rows))
    assert (points(run), run.all_attempts) == ({"loss": curve(LOSS, range(10, 130, 10))}, 1)


@pytest.mark.parametrize("local_epochs", [2, 3, 4])
def test_the_local_epochs_of_rounds_are_counted_on(local_epochs):
    rows = [(*divmod(at, local_epochs), loss) for at, loss in enumerate(LOSS)]
    run = read("".join(f"round {r + 1} epoch {e + 1} loss {a}\n" for r, e, a in rows))
    assert (points(run), run.all_attempts) == ({"loss": A}, 1)


def steps_of(run, name):
    return [None if math.isnan(step) else step for step in run.series[name].steps]


@pytest.mark.parametrize(
    "template",
    [
        "Round {r}\n{inner}test acc {b}\n",
        "--- Episode {r}/50 ---\n{inner}test acc {b}\n",
        "in comm round:{r}\n{inner}test acc {b}\n",
        "{inner}Round {r} test acc {b}\n",
        "{inner}Round {r} test acc {b}\nBest epoch {best} score 0.{r}\n",
    ],
)
@pytest.mark.parametrize(
    "inner",
    [
        "Epoch {e} loss {a}\n",
        "step {e}0 loss {a}\n",
        "Epoch {e}/3\n10/10 [==============================] - 1s 5ms/step - loss: {a}\n",
    ],
)
def test_the_turns_of_an_outer_loop_are_the_steps(template, inner):
    def turn(r):
        lines = (inner.format(e=e, a=LOSS[3 * (r - 1) + e - 1]) for e in (1, 2, 3))
        return template.format(r=r, inner="".join(lines), b=OTHER[r - 1], best=r % 3 + 1)

    text = "".join(map(turn, range(1, 5)))
    run = read(text)
    assert (list(run.series["loss"].values), steps_of(run, "loss")) == (LOSS, [None] * 12)
    assert points(run)["test acc"] == curve(OTHER[:4], range(1, 5))
    assert (run.step, run.all_attempts) == (4, 1)
    assert read_console(*text) == read_console(text)


def rounds(numbers, heading="Round {}/9"):
    epochs = "".join(f"Epoch {e}/3 loss {LOSS[e]}\n" for e in (1, 2, 3))
    return "".join(f"{heading.format(number)}\n{epochs}" for number in numbers)


def test_a_loop_that_goes_back_begins_an_attempt():
    run = read(rounds([1, 2, 3, 4, 3, 4, 5]))
    assert (run.step, run.total_steps, run.all_attempts) == (5, 9, 2)


@pytest.mark.parametrize(
    "heading",
    [
        "Fold {}",
        "Trial {}",
        "Iteration {}",
        "Round {0} (fold {0})",
        "Node has joined round {} now",
        "CV round {}",
        "Round {0}: lr=0.{0}",
    ],
)
def test_separate_trainings_stay_attempts(heading):
    run = read(rounds(range(1, 6), heading))
    assert (steps_of(run, "loss"), run.all_attempts) == ([1, 2, 3] * 5, 5)


def test_a_loop_that_shows_too_late_to_correct_the_steps_is_read_as_attempts(monkeypatch):
    monkeypatch.setattr(history, "MAX_LINES", 6)
    run = read(rounds(range(1, 6)))
    assert (steps_of(run, "loss"), run.all_attempts) == ([1, 2, 3] * 5, 5)


@pytest.mark.parametrize("opening", ["Round {r} | ", "Iteration {r} "])
def test_lines_that_name_their_own_turn_keep_their_steps_under_its_heading(opening):
    rows = [(*divmod(at, 3), loss) for at, loss in enumerate(LOSS)]
    lines = (
        ("" if e else f"Round {r + 1}\n") + opening.format(r=r + 1) + f"epoch {e + 1} loss {a}\n"
        for r, e, a in rows
    )
    assert points(read("".join(lines))) == {"loss": A}


def test_steps_that_start_again_with_the_epochs_are_in_no_loop():
    run = read(text_of("Epoch {i}\nstep 1/2 loss {b}\nstep 2/2 loss {a}\nRound {i} test acc 0.{i}"))
    assert steps_of(run, "loss") == list(range(1, 25))


def test_rounds_after_a_training_leave_it_its_steps():
    run = read(text_of("Epoch {i}/12 loss {a}") + rounds(range(1, 5)))
    assert points(run)["loss"][:12] == A


def test_a_step_that_runs_on_beside_a_loop_stays_as_printed():
    inner = "".join(f"step {step} reward {{b}}{step}\n" for step in (1, 2, 3))
    run = read(text_of("global step {i}00 loss {a}\nEpisode {i}\n" + inner))
    assert (points(run)["loss"], run.all_attempts) == (curve(LOSS, range(100, 1300, 100)), 1)


def test_a_turns_result_stays_out_of_the_curve_within_it():
    run = read(text_of("step 1 loss {b}1\nstep 2 loss {b}2\nEpisode {i} loss {a}"))
    assert (len(run.series["loss"]), points(run)["step/loss"]) == (24, A)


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
        ("Iter {i} | reward={a} ({n}ep)", (8, 9)),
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


def test_epochs_of_one_step_each_have_their_own():
    lengths = [3, 2, 1, 1, 1, 4]
    places = [(epoch, step + 1) for epoch, n in enumerate(lengths, 1) for step in range(n)]
    rows = zip(places, LOSS, strict=True)
    assert points(
        read(
            "".join(
                f"Epoch {e}\nstep {s} loss {a}\n" if s == 1 else f"step {s} loss {a}\n"
                for (e, s), a in rows
            )
        )
    ) == {"loss": A}


def test_a_few_batches_under_a_counters_word_are_steps_and_no_groups():
    places = [(epoch, batch) for epoch in (1, 2, 3, 4) for batch in (10, 20, 30)]
    rows = zip(places, LOSS, strict=True)
    run = read("".join(f"epoch: {e}, batch_id: {b}, loss is: {loss}\n" for (e, b), loss in rows))
    assert points(run) == {"loss": [*zip(range(10, 121, 10), LOSS, strict=True)]}
