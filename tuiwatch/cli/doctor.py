"""Check this machine's drivers, devices, packages and folders, and say how to fix any problem."""

import argparse
import contextlib
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from tuiwatch import __version__
from tuiwatch.core.environment import home, private_folder
from tuiwatch.core.errors import TuiwatchError, describe
from tuiwatch.core.faults import ignoring, report
from tuiwatch.core.installation import dependency_names, install_extra_command
from tuiwatch.core.logs import set_up_logging, without_secrets
from tuiwatch.core.runs import RunFolder, run_ids
from tuiwatch.core.settings import load_known_settings, load_settings, settings_path
from tuiwatch.core.text import one_line, plural
from tuiwatch.core.units import format_size
from tuiwatch.devices.backend import BackendOptions, Finding
from tuiwatch.devices.host import disk_space
from tuiwatch.devices.processes import FOREIGN_HINT
from tuiwatch.devices.registry import BACKENDS
from tuiwatch.devices.tpu.sampler import check_address
from tuiwatch.jobs.tracing import find_py_spy, yama_restricts, yama_scope
from tuiwatch.slurm.cluster import has_slurm

_EXTRAS = {
    "torch": ("torch", "bench and profiling"),
    "optuna": ("sweep", "sweeps"),
    "matplotlib": ("all", "`report`"),
    "py-spy": ("why", "the stacks of `why`"),
    "ray": ("ray", "sweeps on a cluster"),
    "databento-dbn": ("dbn", "bench --data with DBN files"),
}
_VARIABLES = (
    *("TERM", "COLORTERM", "TERM_PROGRAM", "LANG", "NO_COLOR"),
    *("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"),
    *("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "SLURM_JOB_ID", "WSL_DISTRO_NAME"),
)
_LITTLE_ROOM_BYTES = 10**9
_LOGS_LISTED = 3


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no flags of its own."""


def main(arguments: argparse.Namespace) -> int:
    findings = [
        *_for_a_bug_report(),
        *_devices(arguments.tpu_address),
        *_software(),
        *_home(),
        _settings(),
    ]
    for verdict, subject, text in findings:
        print(one_line(without_secrets(f"{verdict:<8} {subject:<14} {text}")))
    return int(any(finding.verdict == "PROBLEM" for finding in findings))


def _for_a_bug_report() -> Iterator[Finding]:
    python = f"Python {platform.python_version()}"
    yield Finding("ok", "tuiwatch", f"{__version__} on {python}, in {sys.prefix}")
    yield Finding("ok", "system", platform.platform())
    versions = (f"{name} {_version(name) or 'missing'}" for name in dependency_names())
    yield Finding("ok", "libraries", ", ".join(versions))
    chosen = [f"{name}={os.environ[name]}" for name in _VARIABLES if name in os.environ]
    size = "x".join(map(str, shutil.get_terminal_size())) if sys.stdout.isatty() else "no terminal"
    yield Finding("ok", "environment", ", ".join([size, sys.stdout.encoding, *chosen]))
    logs = ", ".join(map(str, _newest_error_logs()))
    tracebacks = f"tracebacks are in {logs}" if logs else "no error has been logged"
    yield Finding("ok", "logs", f"{tracebacks}; TUIWATCH_DEBUG=1 writes {home() / 'debug.log'}")


def _newest_error_logs() -> list[Path]:
    written_at = {}
    for path in set_up_logging(), *(RunFolder.of(run).supervisor_log for run in run_ids()):
        with ignoring(OSError):
            if (info := path.stat()).st_size:
                written_at[path] = info.st_mtime
    return sorted(written_at, key=written_at.__getitem__, reverse=True)[:_LOGS_LISTED]


def _devices(tpu_address: str | None) -> Iterator[Finding]:
    if tpu_address is not None:
        check_address(tpu_address)
    for create in BACKENDS:
        try:
            with contextlib.closing(create(BackendOptions(tpu_address=tpu_address))) as backend:
                yield from backend.diagnose()
        except Exception as error:  # A bug report needs the other findings all the more.
            yield Finding("PROBLEM", create.__name__, report(error))
            continue
        if backend.processes.foreign_pids:
            yield Finding("absent", "processes", f"Some cannot be seen from here. {FOREIGN_HINT}")


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _software() -> Iterator[Finding]:
    for package, (extra, purpose) in _EXTRAS.items():
        # py-spy is a program, which may come from elsewhere or be missing beside its package.
        if version := find_py_spy() if package == "py-spy" else _version(package):
            yield Finding("ok", package, version)
        else:
            command = install_extra_command(extra, package)
            yield Finding("absent", package, f"for {purpose}: {command}")
    if yama_restricts() and load_known_settings().tracer_hook:
        yield Finding("ok", "Yama", "jobs get a hook, so that their relay may read their stacks")
    elif yama_restricts() or yama_scope() in ("2", "3"):
        yield Finding("absent", "Yama", "it forbids reading stacks, so `why` prints a sudo command")
    if path := shutil.which("squeue"):
        is_on = has_slurm()
        yield Finding("ok" if is_on else "absent", "Slurm", path if is_on else "turned off")
    if path := shutil.which("ssh"):
        yield Finding("ok", "ssh", path)
    else:
        yield Finding("absent", "ssh", "for other hosts and for pods: install the OpenSSH client")


def _home() -> Iterator[Finding]:
    advice = "Make room there, or set TUIWATCH_HOME to another folder."
    try:
        with tempfile.TemporaryFile(dir=private_folder("runs"), buffering=0) as file:
            file.write(b"?")
    except OSError as error:
        text = f"{home()} cannot be written to: {error.strerror}. {advice}"
        yield Finding("PROBLEM", "home", text)
        return
    used, total = disk_space(home()) or (0, 0)
    facts = f"{home()}: {plural(len(run_ids()), 'run')}, {format_size(total - used)} free"
    if total and total - used < _LITTLE_ROOM_BYTES:
        yield Finding("PROBLEM", "home", f"{facts}. {advice}")
    else:
        yield Finding("ok", "home", facts)


def _settings() -> Finding:
    try:
        load_settings()
    except TuiwatchError as error:
        return Finding("PROBLEM", "settings", describe(error))
    note = "" if settings_path().exists() else " (not there: the defaults apply)"
    return Finding("ok", "settings", f"{settings_path()}{note}")
