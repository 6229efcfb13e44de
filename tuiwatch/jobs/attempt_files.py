"""The names of files that belong to one attempt of a run. `docs/formats.md` describes each."""

MARKS_FILE = "marks.txt"
COUNTING_FILE = "counting.json"
EVENT_FILES_LIST = "event-files.json"
ADOPTED_FILE = "adopted.json"
CUT_FILE = "output.cut"
"""Says that `output.log` lacks a trial's last output. It is empty, so it fits on a full disk."""
