"""Hyperparameter searches: the sweep file, its Optuna study, and the work that joins them."""
