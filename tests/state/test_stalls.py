import pytest

from tests.state.test_alerts import Judge, job, point, used
from tuiwatch import events as e
from tuiwatch.jobs.other_work import OtherWork


def paced(total=1000):
    """A run that has made a step a second up to step 10."""
    judge = Judge()
    judge(
        10,
        *(
            e.Metric(run="run", time=t, step=t, total=total, values={"loss": 1 / t})
            for t in range(1, 11)
        ),
    )
    return judge


def printing(until, since=20):
    return [e.OutputSeen(run="run", time=time) for time in range(since, until, 10)]


def test_output_alone_does_not_keep_a_run_with_a_pace_alive():
    judge = paced()
    assert judge.state.run("run").eta_s == 990
    assert judge(600, *printing(600)) == []
    assert judge(620, *printing(620, since=600)) == ["+stalled"]
    assert judge.message.startswith("No step for 10m10s after step 10;")
    assert judge.state.run("run").eta_s is None
    assert judge(630, point(11, 630, loss=0.05)) == ["-stalled"]
    assert judge.state.run("run").eta_s is not None


def test_nor_does_a_count_of_retries_or_the_same_loss_again():
    repeats = [point(10, time, loss=0.1, retry=time) for time in range(12, 700, 10)]
    assert paced()(700, *repeats) == ["+stalled"]
    judge = paced()
    assert [change for each in repeats for change in judge(each.time, each)] == ["+stalled"]


def test_without_a_pace_any_output_is_a_sign_of_life():
    assert Judge()(5000, point(1, loss=1), *printing(5000)) == []


def test_an_evaluation_that_gets_further_is_no_stall():
    marks = [e.EvaluationMark(run="run", time=time, step=time) for time in range(20, 5000, 100)]
    assert paced()(5000, *marks) == []
    results = [point(10, time, val_loss=time) for time in range(20, 5000, 100)]
    assert paced()(5000, *results) == []


def test_an_announced_save_gets_three_times_as_long_but_only_until_the_next_step():
    judge = paced()
    assert judge(1700, e.OtherWorkSeen(run="run", time=11, is_announced=True)) == []
    assert judge(1900) == ["+stalled"]
    judge = paced()
    saving = e.OtherWorkSeen(run="run", time=11, is_announced=True)
    assert judge(700, saving, point(11, 12, loss=1)) == ["+stalled"]


@pytest.mark.parametrize(
    ("line", "is_work"),
    [
        ("\rMap:  {n}%|██  | {n}/800 [00:{n}<00:32,  2.00it/s]", True),
        ("\rmodel.safetensors: {n}.0M/4.9G [00:{n}<09:00, 9MB/s]", True),
        ("\r{n}it [00:{n},  2.00it/s]", True),
        ("collecting rollouts: episode {n} of 900 done\n", True),
        ("evaluated {n} examples\n", True),
        ("wrote predictions for file {n}.wav\n", True),
        ("\r 10%|█  | 10/100 [00:{n}<00:32,  2.00it/s]", False),
        ("Connection failed. Retrying {n}/1000\n", False),
        ("waiting for rank 1 ({n}/600 s)\n", False),
        ("[monitor] mem {n}/80 GB\n", False),
        ("01/{n}/2027 10:00:{n} still here\n", False),
    ],
)
def test_a_rising_count_is_progress_unless_it_counts_trouble(line, is_work):
    work = OtherWork("run")
    chunks = ((line.format(n=n).encode(), 10.0 * n) for n in range(2, 70))
    seen = [event for chunk in chunks for event in work.events(*chunk, has_steps=False)]
    assert paced()(700, *seen) == ([] if is_work else ["+stalled"])


def test_after_the_last_step_output_counts_again():
    assert paced(total=10)(9000, *printing(9000)) == []


def test_steps_that_come_only_from_a_file_may_be_late():
    judge = Judge()
    written = [
        e.Metric(run="run", time=t, step=t, values={"loss": t}, source="file") for t in range(1, 9)
    ]
    assert judge(3000, *written, *printing(3000)) == []


def test_a_paused_trial_has_its_time_anew():
    judge = paced()
    assert judge(5000, e.TrialStatus(run="run", time=11, state="paused")) == []
    assert judge(5001, e.TrialStatus(run="run", time=5000, state="running")) == []


def blocked(until, since=0, *, is_still=True):
    return [
        e.ProcessesUsed(run="run", time=time, cpu_s=0, interval_s=30, is_still=is_still)
        for time in range(since + 30, until + 1, 30)
    ]


def holding_a_gpu():
    judge = Judge()
    judge(1, job("running", time=0.2, devices=("0",)))
    return judge


def test_a_job_on_a_gpu_that_does_nothing_before_its_first_step_stalls_after_three_times_as_long():
    judge = holding_a_gpu()
    assert judge(1800, *blocked(1800)) == []
    assert judge(1830, *blocked(1830, since=1800)) == ["+stalled"]
    assert judge.message.startswith("No step yet, and for 30m30s the job has not printed")
    assert judge(1860, *blocked(1860, since=1830, is_still=False)) == ["-stalled"]


def test_before_the_first_step_any_sign_of_life_will_do():
    assert holding_a_gpu()(9000, *blocked(9000, is_still=False)) == []
    assert holding_a_gpu()(9000, *blocked(9000), e.OutputSeen(run="run", time=8000)) == []
    assert holding_a_gpu()(9000, *blocked(9000), *used(range(0, 9000, 30), 90)) == []
    assert holding_a_gpu()(9000) == []  # Nothing is known of its processes.


def test_an_idle_server_is_not_expected_to_step():
    assert Judge()(9000, *blocked(9000)) == []
