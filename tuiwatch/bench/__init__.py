"""Measures training on this machine, and says whether to train here or rent."""
