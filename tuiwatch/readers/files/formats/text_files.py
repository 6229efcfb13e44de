"""Tables, JSON Lines and console output. Each file is a run, and its content picks the parser."""

import re

from tuiwatch.readers.files.formats.parsed import ParsedFormat

_SUFFIXES = ("csv", "tsv", "jsonl", "ndjson", "log", "out", "err")
_WORDS_BEFORE_TXT = ("log", "out")
_NAME = re.compile(
    rf"(?i).*(?:\.(?:{'|'.join(_SUFFIXES)})|(?:{'|'.join(_WORDS_BEFORE_TXT)})\w*\.txt)"
)


class TextFileFormat(ParsedFormat):
    description = "CSV, JSON Lines and text"
    patterns = (
        *(f"*.{suffix}" for suffix in _SUFFIXES),
        *(f"*{word}*.txt" for word in _WORDS_BEFORE_TXT),
    )
    is_text = True
    may_be_data = True

    def owns(self, file_name: str) -> bool:
        return bool(_NAME.fullmatch(file_name))
