"""A terminal dashboard for people who train models on a GPU box."""

__version__ = "0.1.0"
