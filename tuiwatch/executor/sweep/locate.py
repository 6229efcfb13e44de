"""Checks that the program or functions that a sweep file names exist, without running them."""

import re
import shutil
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from tuiwatch.executor import names, templates
from tuiwatch.executor.sweep.file import Sweep, SweepFileError


def working_folder(sweep: Sweep, path: Path) -> Path:
    """Where trials run: the current folder, or the file's if their code is only there."""
    mistakes = []
    for folder in Path.cwd(), path.absolute().parent:
        try:
            _check(sweep, folder)
        except SweepFileError as mistake:
            mistakes.append(mistake)
        else:
            return folder
    # A fault inside a module that was found says more than not finding it.
    raise min(mistakes, key=lambda mistake: mistake.hint is not None).in_file(path)


def _check(sweep: Sweep, folder: Path) -> None:
    hint = "It is looked for in the current folder, then beside the sweep file."
    if sweep.command and (missing := _missing_file(sweep.command, folder)):
        raise SweepFileError("command", f"cannot find {missing!r}", hint)
    for key, name in ("function", sweep.function), ("setup", sweep.setup):
        if name is None:
            continue
        module, function = names.split(name)
        try:
            source = _source(module, folder)
        except OSError as error:
            raise SweepFileError(key, f"cannot find the module {module!r}", hint) from error
        defines = rf"\b{function.partition('.')[0]}\b|import \*|__getattr__|globals\(\)"
        if source is not None and not re.search(defines, source):
            raise SweepFileError(key, f"the module {module!r} has no {function!r}")


def _missing_file(command: tuple[str, ...], folder: Path) -> str | None:
    program, script = (*command, "")[:2]
    if templates.names_in(program):
        return None
    if not shutil.which(folder / program if "/" in program else program):
        return program
    is_script = script.endswith((".py", ".sh")) and not script.startswith("-")
    if is_script and not templates.names_in(script) and not (folder / script).exists():
        return script
    return None


def _source(module: str, folder: Path) -> str | None:
    """The module's text, if it can be had without importing. OSError if there is no such module."""
    if module.endswith(".py"):
        return (folder / module).read_text("utf-8", "replace")
    package, _, inner = module.partition(".")
    spec = PathFinder.find_spec(package, [str(folder), *sys.path]) or find_spec(package)
    if spec is None:
        raise FileNotFoundError(module)
    if inner or not (spec.origin or "").endswith(".py"):
        return None
    return Path(spec.origin or "").read_text("utf-8", "replace")
