import pytest

from tests.readers.answers import CORPUS
from tests.support import status, tuiwatch
from tuiwatch import events as e
from tuiwatch.state import State
from tuiwatch.state.headline import headline


def headline_of(names, wanted=None):
    """Each name gets two points, or one if it ends with `!`."""
    state = State()
    state.apply([e.RunDescribed(run="run", headline_metric=wanted)])
    for step in 1, 2:
        logged = [name.rstrip("!") for name in names if step == 2 or not name.endswith("!")]
        state.apply([e.Metric(run="run", step=step, values=dict.fromkeys(logged, step))])
    found = headline(state, state.run("run"))
    return found and found.name


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("loss grad_norm eval_runtime eval_accuracy eval_loss", "eval_loss"),
        ("loss accuracy val_accuracy", "val_accuracy"),
        ("Loss/train Loss/test", "Loss/test"),
        ("loss val_Prec@1", "val_Prec@1"),
        ("val_top5_acc val_top_k_acc val_acc", "val_acc"),
        ("val_Prec@5 val_Prec@1", "val_Prec@1"),
        ("score/mean length/mean other_score", "score/mean"),
        ("timing_s/reward critic/rewards/mean critic/returns/mean", "critic/rewards/mean"),
        ("timing_s/reward acc", "acc"),
        ("val_acc@5 val_acc@1", "val_acc@1"),
        ("val_Hits@10 val_Hits@1 val_MRR", "val_MRR"),
        ("loss val_R@5 val_R@1", "val_R@1"),
        ("loss eval/pass@8 eval/pass@k eval/pass@1", "eval/pass@1"),
        ("val_P@1 val_MRR", "val_MRR"),
        ("dt acc", "acc"),
        ("dt wobble DT_return", "DT_return"),
        ("wobble nDCG@10", "nDCG@10"),
        ("val_Recall@20 val_NDCG@20", "val_NDCG@20"),
        ("val_eer_threshold val_eer", "val_eer"),
        ("Train_Loss Test_Loss Vali_Loss", "Vali_Loss"),
        ("test_loss! acc_val loss", "acc_val"),
        ("loss test_acc!", "test_acc"),
        ("best_val_loss valLoss", "valLoss"),
        ("val_loss_step val_loss_epoch", "val_loss_epoch"),
        ("val_loss_epoch val_loss_step", "val_loss_epoch"),
        ("eval/batch/loss val_loss", "val_loss"),
        ("train_runtime! train_loss! loss eval_samples_per_second!", "loss"),
        ("acc loss_scale train/loss", "train/loss"),
        ("validation_0-logloss validation_1-logloss", "validation_1-logloss"),
        ("val_recon_loss val_kl_loss test_acc", "val_recon_loss"),
        ("lm_loss acc", "lm_loss"),
        ("policy_loss value_loss total_loss", "total_loss"),
        ("box_loss cls_loss mAP50", "mAP50"),
        ("charts/SPS losses/td_loss charts/episodic_return", "charts/episodic_return"),
        ("train/loss rollout/ep_rew_mean", "rollout/ep_rew_mean"),
        ("loss rewards/format/mean reward reward_std kl", "reward"),
        ("loss reward_std eval_loss eval_rewards/format/mean eval_reward", "eval_reward"),
        ("value_loss Episode_Reward/velocity mean_reward", "mean_reward"),
        ("loss episode_reward/mean", "episode_reward/mean"),
        ("loss episode_reward/avg100", "episode_reward/avg100"),
        ("eval_loss eval_accuracy eval_mean_reward", "eval_loss"),
        ("critic/rewards/max critic/rewards/mean", "critic/rewards/mean"),
        ("loss recon reward kl", "loss"),
        ("loss mean_reward", "mean_reward"),
        ("loss rewards/chosen rewards/margins", "loss"),
        ("lr tokens/s generation_time sharpe", "sharpe"),
        ("lr 损失", "损失"),
        ("lr epoch grad_norm step_time_ms gpu_mem", None),
    ],
)
def test_the_headline_is_evaluation_else_the_loss_else_a_score(names, expected):
    assert headline_of(names.split()) == expected


def test_an_evaluations_result_leads_even_if_only_its_line_says_what_it_is():
    [run] = status(CORPUS / "pytorch-mnist")["runs"]
    assert run["headline"] == "Average loss"


def test_a_metric_that_was_asked_for_is_found_in_any_spelling_and_never_replaced():
    names = ["loss", "eval/loss", "test_loss", "Eval/F1"]
    found = [headline_of(names, wanted) for wanted in ("eval_f1", "val_loss", "train/loss", "bleu")]
    assert found == ["Eval/F1", "eval/loss", "loss", "bleu"]
    names = ["loss", "Final test accuracy", "eval/accuracy"]
    found = [headline_of(names, wanted) for wanted in ("acc", "val_acc", "val_loss")]
    assert found == ["eval/accuracy", "eval/accuracy", "val_loss"]


def test_rows_name_their_headline_and_say_that_a_job_failed(script, tmp_path):
    job = script("""
        import sys
        for step in 1, 2: print(f"step {step} loss 0.{step} val_loss 1.{step} acc 2.{step}")
        {}[sys.argv[1]] if sys.argv[1:] else None
    """)
    tuiwatch("run", "--name", "plain", "--", *job, cwd=tmp_path)
    tuiwatch("run", "--name", "chosen", "--metric", "acc", "--", *job, "obs")
    tuiwatch("run", "--name", "typo", "--metric", "acu", "--", *job)
    runs = {run["name"]: run for run in status()["runs"]}
    assert [runs[name]["headline"] for name in runs] == ["acu", "acc", "val_loss"]
    assert "no metric 'acu' (--metric). It has: loss, val_loss, acc" in runs["typo"]["notices"][0]
    assert (runs["plain"]["command"], runs["plain"]["cwd"]) == (job, str(tmp_path))
    rows = " ".join(tuiwatch("status").stdout.split())
    for text in "acu - done", "acc 2.2000 failed (1): KeyError: 'obs'", "val_loss 1.2000 done":
        assert text in rows
    assert tuiwatch("status", "--metric", "loss").stdout.count(" loss 0.2000") == 3


@pytest.mark.parametrize(
    ("job", "row"),
    [
        ("echo step 1 loss 0.5; exit 3", "failed (3)"),
        ("echo step 1 loss 0.5; echo no such file; exit 3", "failed (3): no such file"),
        ("kill -SEGV $$", "failed (SIGSEGV)"),
        ("echo step 5 loss nan", "done, but loss is NaN since 5"),
    ],
)
def test_a_row_gives_only_a_real_cause(job, row):
    tuiwatch("run", "--", "sh", "-c", job)
    assert tuiwatch("status").stdout.endswith(f"  {row}\n")


def test_a_best_value_from_before_the_training_is_no_headline():
    state = State()
    state.apply([e.Metric(run="run", values={"eval/best_reward": 24.5})])
    state.apply([e.Metric(run="run", step=step, values={"test_reward": 9}) for step in (1, 2)])
    assert headline(state, state.run("run")).name == "test_reward"


def test_a_score_of_each_evaluation_comes_before_the_parts_of_the_validation_loss():
    state, values = State(), {"val/box_loss": 1, "val/cls_loss": 1, "mAP50": 1}
    state.apply([e.RunDescribed(run="run", evaluation_metrics=("mAP50",))])
    state.apply([e.Metric(run="run", step=step, values=values) for step in (1, 2)])
    assert headline(state, state.run("run")).name == "mAP50"


def test_a_count_of_what_was_seen_is_the_last_choice():
    state = State()
    for step, distance in enumerate([0.9, 0.7, 0.6, 0.4], 1):
        state.apply([e.Metric(run="run", step=step, values={"Frame": 8 * step, "dis": distance})])
    assert headline(state, state.run("run")).name == "dis"
