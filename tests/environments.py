"""Installs tuiwatch in each way that a user might, under paths that need quoting."""

import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def oldest_versions():
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [need.replace(">=", "==") for need in needs]


@dataclass(frozen=True)
class Installed:
    program: Path
    prefix: Path

    def __call__(self, *arguments):
        return subprocess.run(
            [self.program, *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL
        )

    def add(self, *arguments):
        """Install other packages beside tuiwatch."""
        run("uv", "pip", "install", "--python", self.prefix / "bin/python", *arguments)


class Installer:
    """Puts uv and pipx on the PATH, and keeps what they install inside `folder`."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.clone = folder / "clone"
        self._monkeypatch = monkeypatch
        shutil.copytree(ROOT / "tuiwatch", self.clone / "tuiwatch")
        for name in "pyproject.toml", "README.md", "LICENSE":
            shutil.copy(ROOT / name, self.clone)
        (folder / "tools").mkdir()
        for name in "uv", "pipx":
            (folder / "tools" / name).symlink_to(Path(sys.executable).with_name(name))
        monkeypatch.setenv("PATH", str(folder / "tools"), prepend=os.pathsep)
        monkeypatch.setenv("UV_TOOL_DIR", str(folder / "uv"))
        monkeypatch.setenv("PIPX_HOME", str(folder / "pipx"))
        monkeypatch.setenv("PIPX_MAN_DIR", str(folder / "man"))
        monkeypatch.setenv("XDG_DATA_HOME", str(folder / "data"))
        self.link_programs_in(folder / "bin")

    def link_programs_in(self, folder):
        self._bin = folder
        for name in "UV_TOOL_BIN_DIR", "PIPX_BIN_DIR":
            self._monkeypatch.setenv(name, str(folder))

    def uv_tool(self, extras=""):
        run("uv", "tool", "install", "--python", sys.executable, f".{extras}", cwd=self.clone)
        return Installed(self._bin / "tuiwatch", self.folder / "uv/tuiwatch")

    def pipx(self, backend):
        run("pipx", "install", "--backend", backend, ".", cwd=self.clone)
        return Installed(self._bin / "tuiwatch", self.folder / "pipx/venvs/tuiwatch")

    def uv_venv(self, *others):
        prefix = self.folder / "venv"
        run("uv", "venv", "--python", sys.executable, prefix)
        installed = Installed(prefix / "bin/tuiwatch", prefix)
        installed.add(self.clone, *others)
        return installed

    def pip(self, *arguments):
        prefix = self.folder / "venv"
        run(sys.executable, "-m", "venv", prefix)
        run(prefix / "bin/python", "-m", "pip", "install", "--no-compile", *arguments)
        return Installed(prefix / "bin/tuiwatch", prefix)

    def wheel(self):
        run(sys.executable, "-m", "build", "--wheel", "--outdir", self.folder, ROOT)
        return next(self.folder.glob("*.whl"))


def source_at(commit, folder):
    """The project as it was at the commit. Skips the test if there is no history."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
    if archive.returncode:
        pytest.skip("needs a clone with the project's history")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
