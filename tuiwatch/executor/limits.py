"""How long the executor waits, and how much it puts up with."""

DEFAULT_TIMEOUT_S = 30 * 60.0
"""One trial's time limit, and the least that loading a model is allowed."""
SHUTDOWN_GRACE_S = 60.0
START_LIMIT_S = 120.0
"""For a worker to answer its first request."""
DEFAULT_LINGER_S = 120.0
"""For a trial's children to finish after it."""
CLEAR_LIMIT_S = 5.0
"""For a worker to answer after a trial's grace has run out. After that, it is replaced."""
MOST_CRASHES = 8
"""Of one worker in a row. A trial accounts for two, so a few bad settings do not end a sweep."""
MOST_WORKERS = 1024
