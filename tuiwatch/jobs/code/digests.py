"""Which recorded files decide what a job does, and short hashes by which runs compare them."""

import hashlib
import re

from tuiwatch.core.events import RunDescribed
from tuiwatch.core.text import encodable
from tuiwatch.jobs.code import file_kinds
from tuiwatch.jobs.code.snapshot import Snapshot

_DIGEST_LENGTH = 7
_OUTPUT_FLAG = re.compile(
    r"(?<![a-z])(o|out|outfile|outputs?|logs?|logfile|save|results?|report|metrics|dump)"
    r"([-_.]?(file|path|json|yaml|to|name))?$",
    re.I,
)


def describe_files(run: str, snapshot: Snapshot) -> RunDescribed | None:
    """The hashes of the script and the config files that the command names, if it names any."""
    scripts: list[str] = []
    configs: dict[str, str] = {}
    for file in snapshot.named:
        content = snapshot.files.get(file.path)
        if content is None or content.text is None:
            continue
        if file.is_script:
            scripts.append(content.text)
        elif decides_the_job(file.path, snapshot):
            configs[encodable(file.path)] = _digest(content.text)
    if not (scripts or configs):
        return None
    script_digest = _digest("".join(scripts)) if scripts else None
    return RunDescribed(run=run, config_digests=configs or None, script_digest=script_digest)


def decides_the_job(path: str, snapshot: Snapshot) -> bool:
    """Whether the file is code or config, rather than something that the job itself writes."""
    named = next((file for file in snapshot.named if file.path == path), None)
    if named:
        flag = named.flag or ""
        if _OUTPUT_FLAG.search(flag):
            return False
        is_config = flag == "@" or file_kinds.mentions_config(flag) or path.endswith(".json")
        if named.is_script or is_config:
            return True
    return file_kinds.is_source(path) or file_kinds.is_config(path)


def _digest(masked_text: str) -> str:
    """A short hash. Reports show it, so it is taken of masked text, and reveals no secret."""
    return hashlib.sha256(encodable(masked_text).encode()).hexdigest()[:_DIGEST_LENGTH]
