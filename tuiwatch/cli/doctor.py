"""Say what was found, what was not, and what to do about each gap."""

import argparse
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator
from importlib import metadata

import anyio

from tuiwatch import __version__
from tuiwatch.cli.snapshot import snapshot
from tuiwatch.cli.sources import local_devices
from tuiwatch.core.errors import TuiwatchError, describe
from tuiwatch.core.installation import install_extra_command
from tuiwatch.core.runs import home, private_folder, run_ids
from tuiwatch.core.settings import load_settings, settings_path
from tuiwatch.core.sources import Sources
from tuiwatch.core.text import one_line, plural
from tuiwatch.core.units import format_size
from tuiwatch.devices.host import disk_space
from tuiwatch.devices.nvidia.bindings import bindings_are_usable
from tuiwatch.devices.nvidia.visible import shared_sampler
from tuiwatch.state import State

Finding = tuple[str, str, str]
"""`ok`, `absent` or `PROBLEM`; the subject; and what there is to say."""

_EXTRAS = {
    "torch": ("torch", "bench and profiling"),
    "optuna": ("sweep", "sweeps"),
    "ray": ("ray", "sweeps on a cluster"),
    "databento-dbn": ("dbn", "bench --data with DBN files"),
}
_ADVICE = {
    "lost": "Look for Xid errors in `dmesg`; it may need a reset or a reboot.",
    "hung": "Look for Xid errors in `dmesg`; it may need a reset or a reboot.",
    "forbidden": "Check the permissions of /dev/nvidia*, and the container's or job's devices.",
    "no_metrics": "The metric server lives in the workload; see --tpu-address if one is running.",
}
_LITTLE_ROOM_BYTES = 10**9


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no flags of its own."""


def main(arguments: argparse.Namespace) -> int:
    state = anyio.run(snapshot, Sources(local_devices(arguments)))
    versions = f"{__version__} on Python {platform.python_version()}, {platform.system()}"
    versions += f", in {sys.prefix}"
    findings = [("ok", "tuiwatch", versions), *_devices(state), *_software(), *_home(), _settings()]
    for verdict, subject, text in findings:
        print(one_line(f"{verdict:<8} {subject:<14} {text}"))
    return int(any(verdict == "PROBLEM" for verdict, _, _ in findings))


def _devices(state: State) -> Iterator[Finding]:
    host = state.hosts[state.local_host]
    gpus, tpus = host.sampled.get("gpu"), host.sampled.get("tpu")
    if gpus and gpus.problem and not bindings_are_usable():
        yield "PROBLEM", "pynvml", f"{gpus.problem}."
    elif gpus is None or gpus.problem:
        problem = gpus.problem if gpus else "the NVIDIA driver does not answer"
        yield "PROBLEM", "NVIDIA driver", f"{problem}. See whether `nvidia-smi` works."
    elif gpus.absent:
        advice = "If there is a GPU, install its driver; in a container, start it with --gpus all."
        yield "absent", "NVIDIA driver", f"{gpus.absent}. {advice}"
    else:
        shared_sampler().sample()
        yield "ok", "NVIDIA driver", shared_sampler().driver_version or "of unknown version"
    if tpus is None:
        yield "absent", "TPU", "no chips were found. For a server elsewhere, give --tpu-address."
    elif tpus.problem:
        yield "PROBLEM", "TPU", f"{tpus.problem}. {_ADVICE['no_metrics']}"
    for device in host.devices:
        subject = f"{device.kind} {device.index}"
        if device.fault:
            verdict = "absent" if device.fault == "no_metrics" else "PROBLEM"
            yield verdict, subject, f"{device.problem}. {_ADVICE[device.fault]}"
        else:
            yield "ok", subject, f"{device.name} ({device.id})"
    yield from (("absent", "processes", notice.message) for notice in state.notices.values())


def _software() -> Iterator[Finding]:
    for package, (extra, purpose) in _EXTRAS.items():
        try:
            yield "ok", package, metadata.version(package)
        except metadata.PackageNotFoundError:
            yield "absent", package, f"for {purpose}: {install_extra_command(extra, package)}"
    if path := shutil.which("ssh"):
        yield "ok", "ssh", path
    else:
        yield "absent", "ssh", "for other hosts and for pods: install the OpenSSH client"


def _home() -> Iterator[Finding]:
    advice = "Make room there, or set TUIWATCH_HOME to another folder."
    try:
        with tempfile.TemporaryFile(dir=private_folder("runs"), buffering=0) as file:
            file.write(b"?")
    except OSError as error:
        yield "PROBLEM", "home", f"{home()} cannot be written to: {error.strerror}. {advice}"
        return
    used, total = disk_space(home()) or (0, 0)
    facts = f"{home()}: {plural(len(run_ids()), 'run')}, {format_size(total - used)} free"
    is_tight = total and total - used < _LITTLE_ROOM_BYTES
    yield ("PROBLEM", "home", f"{facts}. {advice}") if is_tight else ("ok", "home", facts)


def _settings() -> Finding:
    try:
        load_settings()
    except TuiwatchError as error:
        return "PROBLEM", "settings", describe(error)
    exists = settings_path().exists()
    return (
        "ok",
        "settings",
        f"{settings_path()}{'' if exists else ' (not there: the defaults apply)'}",
    )
