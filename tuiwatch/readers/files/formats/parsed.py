"""The base of the formats whose files `parser_for` recognises."""

from tuiwatch.readers.files.follower import LogFollower
from tuiwatch.readers.files.log_format import Log, LogFormat, RunReader, TextOptions


class ParsedFormat(LogFormat):
    def open(self, log: Log, key: str, run: str, options: TextOptions) -> RunReader:
        if options.uses_cache:
            from tuiwatch.readers.files.cached_follower import CachedFollower  # Only viewers do.

            return CachedFollower(run, log.files, options)
        return LogFollower(run, log.files, options)
