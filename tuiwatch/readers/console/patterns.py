"""The user's own regular expressions, for what no rule can know."""

import re
from collections.abc import Sequence

from tuiwatch.core.errors import UsageError

_EXAMPLE = r"Name each value, as in --pattern 'it (?P<step>\d+) cost (?P<loss>\S+)'."


def check_patterns(patterns: Sequence[str]) -> list[re.Pattern[str]]:
    """Compile them. Raises UsageError for a bad one, or one without named groups."""
    compiled = []
    for pattern in patterns:
        try:
            compiled.append(re.compile(pattern))
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(
                f"--pattern '{pattern}' is not a regular expression: {error}."
            ) from None
        if not compiled[-1].groupindex:
            raise UsageError(f"--pattern '{pattern}' has no named group.", hint=_EXAMPLE)
    return compiled
