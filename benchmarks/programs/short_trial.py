"""A short torch trial: for a warm worker, as a script, or with `tune TRIALS` under Ray Tune."""

import json
import sys
import time

import torch


def train(lr, report):
    torch.set_num_threads(1)
    inputs = torch.randn(256, 16)
    model = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr)
    for step in range(1, 101):
        loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 25 == 0:
            report({"loss": loss.item()})


def objective(trial):
    train(trial.params["lr"], trial.log)


def tune_all(trials):
    import ray
    from ray import tune

    ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1", log_to_driver=False)
    begun = time.perf_counter()
    results = tune.Tuner(
        lambda config: train(config["lr"], tune.report),
        param_space={"lr": tune.loguniform(1e-4, 1e-1)},
        tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=True),
        run_config=tune.RunConfig(verbose=0),
    ).fit()
    assert not results.errors
    print(json.dumps({"s": time.perf_counter() - begun}))


if __name__ == "__main__":
    if sys.argv[1] == "tune":
        tune_all(int(sys.argv[2]))
    else:
        train(float(sys.argv[1]), lambda values: print(f"loss {values['loss']:.6f}"))
