"""The user's Slurm jobs as runs. Viewers do all the work, since a login node allows no daemon."""
