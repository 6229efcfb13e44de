import csv
import io
import json
import math
import statistics

import pytest

from tests.state.runs import add_run
from tuiwatch.core.errors import UsageError
from tuiwatch.core.events import PoolStats, RunDescribed, SweepStatus, TrialStatus
from tuiwatch.state import State
from tuiwatch.state.comparison import compare
from tuiwatch.state.direction import direction_of
from tuiwatch.state.run_settings import is_incidental
from tuiwatch.views import compare as views
from tuiwatch.views import ranking


@pytest.fixture
def state():
    return State()


def ranked(state, **options):
    return compare(state, state.runs.values(), **options)


@pytest.mark.parametrize(
    ("direction", "names"),
    [
        ("min", "val_loss Loss/val dice_loss top1_error fid_score eval/wer ppl val_RMSE 损失"),
        ("max", "acc val/top1 metrics/mAP50(B) eval_f1 rougeL rollout/ep_rew_mean tokens_per_sec"),
        ("max", "R@1 i2t_R@10 P@5 pass@k pass_at_1 HR@10 Prec@1 nDCG@10"),
        ("min", "err_R@1 loss_p@1"),
        (None, "p50 r1 top_p bypass@1"),
        (None, "wobble loss_scale reward_std neg_mean_squared_error lr entropy grad_norm 温度"),
    ],
)
def test_the_direction_comes_from_the_name(direction, names):
    assert {name: direction_of(name) for name in names.split()} == dict.fromkeys(
        names.split(), direction
    )


def test_runs_are_ranked_by_best_or_last_across_spellings(state):
    a = add_run(state, "t --lr 1 --n 5", {"loss": [0.1], "val_loss": [3, 1, 4]})
    b = add_run(state, "t --lr 2 --n 5", {"eval/loss": [3, 2, 2]})
    c = add_run(state, "t --lr 3 --n 5", {"val_loss_epoch": [5, 3]})
    comparison = ranked(state)
    assert (comparison.metric, comparison.direction, comparison.differing) == (
        "val_loss",
        "min",
        ["lr"],
    )
    assert [(r.run, r.best, r.last) for r in comparison.results] == [
        (a, (1, 2), 4),
        (b, (2, 2), 2),
        (c, (3, 2), 3),
    ]
    assert [result.run for result in ranked(state, by_last=True).results] == [b, c, a]
    assert [result.run for result in ranked(state, direction="max").results] == [c, a, b]


def test_runs_that_failed_diverged_or_lack_the_metric_are_marked(state):
    add_run(state, "t -n 1", {"loss": [0.1]})
    add_run(state, "t -n 2", {"loss": [0.1]})
    add_run(state, "t -n 3", {"val_loss": [2, -math.inf, math.nan]})
    add_run(state, "t -n 4", {"val_loss": [1]}, code=3)
    rows = csv.DictReader(io.StringIO(views.as_csv(state, ranked(state), 0)))
    assert [(row["rank"], row["n"], row["best"], row["state"]) for row in rows] == [
        ("1", "4", "1.0", "failed (3)"),
        ("2", "3", "2.0", "diverged; done"),
        ("", "1", "", "done; no val_loss"),
        ("", "2", "", "done; no val_loss"),
    ]


def test_a_training_loss_is_never_ranked_against_an_evaluation_loss(state):
    trained = add_run(state, curves={"loss": [2]})
    evaluated = add_run(state, curves={"val_loss": [1]})
    results = ranked(state, metric="loss").results
    assert [(result.run, result.score) for result in results] == [(trained, 2), (evaluated, None)]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"metric": "wobble"}, "Give --min or --max"),
        ({"metric": "bleu"}, "Choose one with --by: loss, wobble"),
        ({"over": "seed"}, "None of the runs has the setting 'seed'"),
    ],
)
def test_what_is_not_clear_is_asked_for(state, options, said):
    add_run(state, "t --lr 1", {"loss": [1], "wobble": [1]})
    with pytest.raises(UsageError, match=said):
        ranked(state, **options)


def test_a_sweep_stands_for_its_trials_and_gives_the_direction(state):
    sweep = add_run(state, "", name="s", kind="sweep")
    pool = PoolStats(size=1)
    state.apply([SweepStatus(run=sweep.id, metric="wobble", direction="maximize", pool=pool)])
    logs = add_run(state, "", {"wobble": [1, 2]}, name="s/0", parent=sweep.id)
    returns = add_run(state, "", name="s/1", parent=sweep.id)
    state.apply([TrialStatus(run=returns.id, state="complete", objective=3.0)])
    comparison = ranked(state)
    assert [(result.run, result.score) for result in comparison.results] == [
        (returns, 3),
        (logs, 2),
    ]
    assert "Higher is better, as the sweep says" in views.as_text(state, comparison, 0)


def test_seeds_are_averaged_although_their_output_folders_differ(state):
    scores = {0.1: [1.0, 5.0, 6.0], 0.2: [2.0, 3.0], 0.3: [9.0]}
    for lr, values in scores.items():
        for seed, value in enumerate(values):
            add_run(state, f"t --lr {lr} --seed {seed} --out-dir o/{lr}{seed}", {"loss": [value]})
    groups = json.loads(views.as_json(state, ranked(state, over="seed"), 0))["groups"]
    assert [(g["config"], len(g["runs"]), g["mean"], g["std"]) for g in groups] == [
        ({"lr": 0.2}, 2, 2.5, statistics.stdev(scores[0.2])),
        ({"lr": 0.1}, 3, 4.0, statistics.stdev(scores[0.1])),
        ({"lr": 0.3}, 1, 9.0, None),
    ]


def test_users_text_stays_text(state):
    add_run(state, "t --p=-1 '--q=<b>|[x](y)\x1b[31m\n*z*'", {"loss": [1]}, name="=cmd()")
    add_run(state, "t --p=2 --q=@sum", {"loss": [2]})
    comparison = ranked(state)
    rows = list(csv.DictReader(io.StringIO(views.as_csv(state, comparison, 0))))
    assert (rows[0]["run"], rows[0]["p"], rows[1]["q"]) == ("'=cmd()", "-1", "'@sum")
    assert r"| &lt;b&gt;\|\[x\](y) \*z\* |" in views.as_markdown(state, comparison, 0)
    assert "\x1b" not in views.as_text(state, comparison, 0)


def means(state, over):
    return [(group.config, group.mean) for group in ranked(state, over=over).groups]


@pytest.mark.parametrize(
    "command",
    [
        "env LR={lr} CUDA_VISIBLE_DEVICES={seed}{lr} python t.py --seed {seed}",
        "sh -c 'LR={lr} WANDB_NAME=n{seed}{lr} python t.py --seed {seed}'",
        "bash -c 'export LR={lr} MASTER_PORT=1{seed}{lr} && torchrun t.py --seed {seed}'",
    ],
)
def test_a_variable_that_the_command_sets_splits_a_group(state, command):
    for lr, seed in (1, 1), (1, 2), (5, 1), (5, 2):
        run = add_run(state, command.format(lr=lr, seed=seed), {"loss": [lr * seed]})
    assert means(state, "seed") == [({"(env LR)": 1}, 1.5), ({"(env LR)": 5}, 7.5)]
    assert means(state, "LR") == [({"seed": 1}, 3), ({"seed": 2}, 6)]
    assert (run.config, state.label(run)) == ({"seed": 2}, "train seed=2 LR=5")


def test_a_group_says_if_it_holds_a_seed_twice_or_several_scripts(state):
    for seed, script in (1, "a"), (2, "a"), (1, "b"):
        run = add_run(state, f"t --seed {seed}", {"loss": [1]})
        state.apply([RunDescribed(run=run.id, script_digest=script)])
    printed = views.as_text(state, ranked(state, over="seed"), 0)
    assert "Some runs of one group have the same seed." in printed
    assert "1 run with a repeated seed; 2 versions of the script" in printed


def test_several_settings_can_be_averaged_over(state):
    for lr, seed, fold in (1, 1, 1), (1, 1, 2), (1, 2, 1), (2, 1, 1):
        add_run(state, f"t --lr {lr} --seed {seed} --fold {fold}", {"loss": [lr * 3 * fold]})
    assert means(state, "seed,fold") == [({"lr": 1}, 4), ({"lr": 2}, 6)]
    comparison = ranked(state, over="--seed, fold")
    assert (comparison.over, ranking.caveats(state, comparison)) == ("seed,fold", [])


def test_where_a_run_writes_and_what_its_tracker_calls_it_are_incidental():
    incidental = """hydra.run.dir hydra.job.num logger.wandb.name wandb_group wandb.project run.name
        trainer.logger.init_args.version paths.output_dir checkpoint.dir mlflow_tracking_uri"""
    tried = "model.name env.name data.dir optimizer.name logging_steps hydra_heads group_size"
    keys = [*incidental.split(), *tried.split()]
    assert list(filter(is_incidental, keys)) == incidental.split()


@pytest.mark.parametrize(
    ("metric", "values", "has_diverged"),
    [
        ("loss", [2, 1, 21], True),
        ("loss", [2, 0.1, 19], False),
        ("loss", [2, 500, 1], False),
        ("loss", [-2, -3, 5], False),
        ("reward", [2, 1, 500], False),
    ],
)
def test_a_loss_that_ends_at_ten_times_its_start_has_diverged(state, metric, values, has_diverged):
    add_run(state, curves={metric: values})
    [row] = csv.DictReader(io.StringIO(views.as_csv(state, ranked(state), 0)))
    assert row["state"] == ("diverged; done" if has_diverged else "done")


@pytest.mark.parametrize(
    ("first_state", "why"),
    [
        ("complete", "it goes by each trial's last value, as --last does"),
        ("pruned", "only complete trials count for it"),
    ],
)
def test_a_ranking_says_why_the_sweep_has_another_winner(state, first_state, why):
    sweep, pool = add_run(state, "", name="s", kind="sweep"), PoolStats(size=1)
    state.apply([SweepStatus(run=sweep.id, metric="loss", direction="minimize", pool=pool)])
    for name, values, ending in ("s/0", [1, 4], first_state), ("s/1", [3, 2], "complete"):
        trial = add_run(state, "", {"loss": values}, name=name, parent=sweep.id)
        state.apply([TrialStatus(run=trial.id, state=ending, objective=values[-1])])
    assert ranking.caveats(state, ranked(state)) == [f"The sweep s ranks s/1 above s/0: {why}."]
    assert ranking.caveats(state, ranked(state, by_last=True)) == []
