"""Hyperparameter searches: the sweep file, its Optuna study, and the job that runs it."""
