"""What a job's output says of its failure."""

import pytest

from tests.readers.answers import fold, points, read_console
from tests.readers.test_behaviour import A, B, text_of
from tuiwatch.core.events import FailureSeen

TRACEBACK = [
    "Traceback (most recent call last):",
    '  File "train.py", line 31, in <module>',
    "    report(step=3, loss=0.25)",
    "ValueError: no such split",
]


def failures(text):
    events = read_console(text)
    return [(event.cause, event.message) for event in events if isinstance(event, FailureSeen)]


@pytest.mark.parametrize(
    "prefix",
    [
        "",
        "[rank3]: ",
        "12: ",
        "12: [rank12]: ",
        "node-2: ",
        "trainer-1  | ",
        "(Worker pid=4127) ",
        "2027-01-05T12:04:{i:02}.5Z ",
        "[{i:6}.37s] ",
        "(.*[+ ",
    ],
)
def test_a_traceback_is_read_behind_a_prefix_on_each_line(prefix):
    lines = ["step 1 loss 0.5", "step 2 loss 0.4", *TRACEBACK]
    text = "".join(f"{prefix.format(i=i)}{line}\n" for i, line in enumerate(lines, 6))
    assert failures(text) == [("exception", "ValueError: no such split")]
    assert points(fold(read_console(text)))["loss"] == [(1, 0.5), (2, 0.4)]


@pytest.mark.parametrize("before", ["12:04:31 ERROR ", "Saving...", "ValueError: ", "x" * 5000])
def test_a_traceback_may_begin_at_the_end_of_a_line(before):
    assert failures(before + "\n".join(TRACEBACK)) == [("exception", "ValueError: no such split")]


def test_another_rank_may_train_on_during_a_traceback():
    lines = [f"1: {line}" for line in TRACEBACK]
    lines[2:2] = ["0: INFO: saving", "0: step 2 loss 0.4"]
    text = "\n".join(["0: step 1 loss 0.5", *lines, ""])
    assert failures(text) == [("exception", "ValueError: no such split")]
    assert points(fold(read_console(text))) == {"loss": [(1, 0.5), (2, 0.4)]}


def test_a_labelled_traceback_may_begin_behind_a_bar():
    text = "0: \r 10%|#  | 1/10 [00:01<00:09, 1.00it/s]" + "\n0: ".join(TRACEBACK)
    assert failures(text) == [("exception", "ValueError: no such split")]


@pytest.mark.parametrize("prefix", ["", "3: "])
@pytest.mark.parametrize("body", [["BrokenPipeError: x"], [*TRACEBACK[:3], "OSError: closed"]])
def test_an_exception_that_python_ignored_is_no_failure(prefix, body):
    ignored = ["Exception ignored in: <function Loader.__del__ at 0x7f00>", *body]
    for lines in ignored + TRACEBACK, TRACEBACK + ignored:
        text = "".join(f"{prefix}{line}\n" for line in lines)
        assert failures(text) == [("exception", "ValueError: no such split")]


def test_a_long_traceback_is_followed_through_another_threads_messages():
    lines = [TRACEBACK[0], *[*TRACEBACK[1:3], "INFO: waiting for data"] * 8, TRACEBACK[3]]
    assert failures("\n".join(lines)) == [("exception", "ValueError: no such split")]


ENDINGS = {
    "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2027-01-05T12:04 DUE TO TIME LIMIT ***": (
        "time_limit"
    ),
    "/var/spool/job7/slurm_script: line 12:  4711 Killed   python train.py": "killed",
    "Killed": "killed",
    "RuntimeError: CUDA out of memory.": "device_memory",
}
UNFINISHED = [
    "step {i} acc {b} loss {a}",
    "{i}/20 [=====>....] - ETA: 3s - acc: {b} - loss: {a}",
]


@pytest.mark.parametrize("template", UNFINISHED)
@pytest.mark.parametrize(("message", "cause"), ENDINGS.items())
def test_a_failure_at_the_end_of_an_unfinished_line_costs_no_point(template, message, cause):
    text = text_of(template).rstrip() + message
    assert points(fold(read_console(text))) == {"acc": B, "loss": A}
    assert failures(text) == [(cause, message)]


@pytest.mark.parametrize("template", [*UNFINISHED, "step {i} loss {a} time {b}s "])
@pytest.mark.parametrize("key", ["", "^C"])
def test_a_traceback_at_the_end_of_an_unfinished_line_costs_no_point(template, key):
    text = text_of(template).removesuffix("\n") + key + "\n".join(TRACEBACK)
    assert points(fold(read_console(text)))["loss"] == A
    assert failures(text) == [("exception", "ValueError: no such split")]


def test_the_numbers_in_a_failures_own_words_are_no_point():
    text = text_of("step {i} loss {a}") + "step 13 reserved 9.5 before CUDA out of memory"
    assert points(fold(read_console(text))) == {"loss": A}


def test_slurms_message_at_the_end_of_a_line_makes_no_other_series():
    message = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2027-01-05T12:04:31 ***"
    text = text_of("step {i}\nTest the answer.\nstep {i} loss {a}").rstrip() + message
    assert list(points(fold(read_console(text))).values()) == [A]


@pytest.mark.parametrize("reason", ["", " DUE TO TIME LIMIT"])
@pytest.mark.parametrize(
    ("template", "cut"),
    [
        ("step {i} loss {a}", "step 13 loss 0"),
        ("step {i} loss {a}", "step 13 loss 0.5"),
        ("step {i} loss {a}e+00", "step 13 loss 5.77"),
        ("loss {a} step {i}", "loss 0.59 step 1"),
    ],
)
def test_a_number_that_a_killed_jobs_buffer_cut_is_no_value(template, cut, reason):
    message = f"slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2027-01-05T12:04{reason} ***"
    run = fold(read_console(text_of(template) + cut + message))
    assert (points(run), run.all_attempts) == ({"loss": A}, 1)


@pytest.mark.parametrize("memory", ["memory", "virtual memory"])
def test_slurm_without_cgroups_says_that_memory_ran_out(memory):
    last_words = f"slurmstepd: error: StepId=7.0 exceeded {memory} limit (900 > 800), being killed"
    assert failures(f"step 1 loss 0.5\n{last_words}\n") == [("host_memory", last_words)]
