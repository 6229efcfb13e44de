"""Shell commands that change the packages of the Python environment that tuiwatch runs in.

No command names tuiwatch itself: it is not on PyPI, and its source may have moved or changed.
"""

import re
import shlex
import shutil
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path


def install_extra_command(extra: str, package: str) -> str:
    """The command that installs an extra's packages, or `package` if the extra is not declared."""
    requirements = [
        requirement
        for requirement, marker in _declared_requirements()
        if re.search(rf"""extra == ['"]{extra}['"]""", marker)
    ] or [package]
    if _is_pipx():  # Unlike `runpip`, this is remembered when pipx reinstalls tuiwatch.
        return shlex.join(["pipx", "inject", Path(sys.prefix).name, *requirements])
    return _pip_command("install", *requirements)


def dependency_names() -> list[str]:
    """The packages that tuiwatch always needs."""
    always = (requirement for requirement, marker in _declared_requirements() if not marker)
    return [re.split(r"[^\w.-]", requirement)[0] for requirement in always]


def reinstall_command(package: str) -> str:
    """The command that reinstalls a dependency, in a version that tuiwatch allows."""
    declared = (name for name, _ in _declared_requirements() if name.startswith(f"{package}>"))
    return _pip_command("install", "--force-reinstall", next(declared, package))


def uninstall_command(*packages: str) -> str:
    return _pip_command("uninstall", *packages)


def _pip_command(action: str, *arguments: str) -> str:
    unprompted = [action, "-y"] if action == "uninstall" else [action]
    pip = [sys.executable, "-m", "pip", *unprompted, *arguments]
    if _is_pipx():
        return shlex.join(["pipx", "runpip", Path(sys.prefix).name, *unprompted, *arguments])
    if find_spec("pip"):
        return shlex.join(pip)
    if _installer() == "uv" or shutil.which("uv"):
        return shlex.join(["uv", "pip", action, "--python", sys.executable, *arguments])
    return f"{shlex.join([sys.executable, '-m', 'ensurepip'])} && {shlex.join(pip)}"


def _is_pipx() -> bool:
    return Path(sys.prefix, "pipx_metadata.json").exists()


def _installer() -> str | None:
    try:
        return (metadata.distribution("tuiwatch").read_text("INSTALLER") or "").strip()
    except metadata.PackageNotFoundError:
        return None


def _declared_requirements() -> list[tuple[str, str]]:
    """Each requirement and its marker. There are none if tuiwatch runs from a bare checkout."""
    try:
        lines = metadata.requires("tuiwatch") or []
    except metadata.PackageNotFoundError:
        return []
    parts = (line.partition(";") for line in lines)
    return [(requirement.strip(), marker) for requirement, _, marker in parts]
