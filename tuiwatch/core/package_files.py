"""tuiwatch's own files, as they were when a long-lived process began.

A supervisor runs for weeks, and imports modules and reads scripts only when it needs them. After an
upgrade, those on disk would not fit the ones that it has in memory.
"""

import importlib.util
import os
import sys
import zlib
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType

PACKAGE = Path(__file__).parent.parent

_remembered: dict[Path, bytes] = {}
"""Each file's content. It is compressed, since every queued job has a copy."""


def remember_package_files() -> None:
    """From now on, imports and `read_package_file` return the files as they are at this call."""
    for folder, subfolders, names in os.walk(PACKAGE):
        # `views` is skipped: only viewers import it, and a viewer is easy to restart.
        subfolders[:] = [name for name in subfolders if name not in ("__pycache__", "views")]
        for path in (Path(folder, name) for name in names):
            _remembered[path] = zlib.compress(path.read_bytes(), level=1)
    sys.meta_path.insert(0, _RememberedFinder())


def read_package_file(path: Path) -> bytes:
    return zlib.decompress(_remembered[path]) if path in _remembered else path.read_bytes()


def _has_changed(path: Path) -> bool:
    try:
        return path.read_bytes() != read_package_file(path)
    except OSError:
        return True


class _RememberedFinder:
    """Leaves an unchanged module to the usual finder, which has its bytecode."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        package, *parts = name.split(".")
        stem = PACKAGE.joinpath(*parts)
        for file in (
            (stem / "__init__.py", stem.with_suffix(".py")) if package == "tuiwatch" else ()
        ):
            if file in _remembered and _has_changed(file):
                loader = _RememberedLoader(name, str(file))
                return importlib.util.spec_from_file_location(name, file, loader=loader)
        return None


class _RememberedLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compile(read_package_file(Path(self.path)), self.path, "exec", dont_inherit=True)
