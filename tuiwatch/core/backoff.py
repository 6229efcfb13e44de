"""Exponential back-off between retries."""

import random
from collections.abc import Iterator


def backoff(
    first_s: float = 0.25, longest_s: float = 15.0, *, jitter: float = 0.25
) -> Iterator[float]:
    """Yield waits for ever, in seconds, doubling from `first_s` up to `longest_s`.

    Each wait is shortened at random by up to the fraction `jitter`, so that clients that failed
    together do not all retry together.
    """
    wait_s = min(first_s, longest_s)
    while True:
        yield wait_s * random.uniform(1 - jitter, 1)
        wait_s = min(2 * wait_s, longest_s)
