"""The folder that caches what was read from other programs' logs. Losing it only costs time.

An entry is a pickle, since it holds a parser in mid-file. So it is trusted as bytecode is: only if
it is whole, this user's own, and from this very code.
"""

import hashlib
import os
import pickle
import sys
import time
import zlib
from pathlib import Path

from tuiwatch.core.environment import xdg_folder
from tuiwatch.core.faults import ignoring
from tuiwatch.core.package_files import PACKAGE
from tuiwatch.core.runs import write_atomically

MAX_BYTES = 1 << 30
_TRIMS_TO_FILL = 16
"""The folder is listed at the first write, and then whenever this share of the limit is written."""
_DRAFT_S = 3600.0
_PACKAGES_IN_ENTRIES = "core", "state", "readers"

_untrimmed_bytes: dict[Path, int] = {}


def cache_folder() -> Path:
    return xdg_folder("XDG_CACHE_HOME", ".cache") / "logs"


def load(key: str) -> object:
    """What was stored under `key`, or None."""
    path = _path_of(key)
    with ignoring(OSError), open(path, "rb") as file:
        status = os.fstat(file.fileno())
        if status.st_uid != os.geteuid() or status.st_mode & 0o022:
            return None
        data = memoryview(file.read())
        header_bytes = len(_header(b""))
        if data[:header_bytes] == _header(data[header_bytes:]):
            with ignoring(OSError):
                os.utime(path)  # The entries that were used longest ago go first.
            return pickle.loads(data[header_bytes:])
    return None


def store(key: str, value: object) -> None:
    data, folder = pickle.dumps(value, pickle.HIGHEST_PROTOCOL), cache_folder()
    if len(data) > MAX_BYTES:
        return
    with ignoring(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(_path_of(key), _header(data) + data)
        _untrimmed_bytes[folder] = _untrimmed_bytes.get(folder, MAX_BYTES) + len(data)
        if _untrimmed_bytes[folder] >= MAX_BYTES // _TRIMS_TO_FILL:
            _untrimmed_bytes[folder] = 0
            _trim(folder)


def _trim(folder: Path) -> None:
    entries = []
    for path in folder.iterdir():
        with ignoring(FileNotFoundError):  # Another viewer may be trimming too.
            entries.append(((status := path.stat()).st_mtime, status.st_size, path))
    total_bytes = 0
    for used_at, size, path in sorted(entries, reverse=True):
        total_bytes += size
        is_abandoned = path.name.startswith(".") and time.time() - used_at > _DRAFT_S
        if total_bytes > MAX_BYTES or is_abandoned:
            path.unlink(missing_ok=True)


def _path_of(key: str) -> Path:
    return cache_folder() / hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]


def _header(data: bytes | memoryview) -> bytes:
    return b"tuiwatch cache %s %08x\n" % (_CODE, zlib.crc32(data))


def _code_fingerprint() -> bytes:
    files = sorted(
        (folder, name, (status := os.stat(f"{folder}/{name}")).st_size, status.st_mtime_ns)
        for package in _PACKAGES_IN_ENTRIES
        for folder, _, names in os.walk(PACKAGE / package)
        for name in names
        if name.endswith(".py")
    )
    return hashlib.sha256(ascii((sys.version, files)).encode()).hexdigest()[:16].encode()


_CODE = _code_fingerprint()
"""Taken at the import, since an upgrade may change the files under a viewer that stays open."""
