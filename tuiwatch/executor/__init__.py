"""Trials on a pool of warm workers, and sweeps over them."""
