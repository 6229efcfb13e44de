"""Permission to read a job's stacks, which Linux's Yama gives only to the job's ancestors.

Where Yama would refuse, a hook in each of the job's Python processes names the job's relay as its
tracer, and the relay starts py-spy when it is asked to.
"""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import psutil

from tuiwatch.core.faults import ignoring
from tuiwatch.core.package_files import read_package_file
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.settings import load_known_settings
from tuiwatch.jobs.standalone.relay import TRACER_VARIABLE

HOOK_FILE = Path(__file__).parent / "standalone" / "tracer_hook.py"
YAMA_SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
OWN_STATUS = Path("/proc/self/status")
_CAP_SYS_PTRACE = 1 << 19


def find_py_spy() -> str | None:
    """py-spy's path. tuiwatch's own environment comes first, since pipx keeps it off the PATH."""
    folders = [sysconfig.get_path("scripts"), *os.get_exec_path()]
    found = shutil.which("py-spy", path=os.pathsep.join(folders))
    return found and os.path.abspath(found)


def may_trace(pid: int) -> bool:
    """Whether this process's children may read the memory of `pid`."""
    if sys.platform != "linux":
        return os.geteuid() == 0
    if yama_restricts():  # Then this process may be allowed, as an ancestor, and its child not.
        return False
    try:
        os.close(os.open(f"/proc/{pid}/mem", os.O_RDONLY))
    except OSError:
        return False
    return True


def yama_scope() -> str | None:
    """The value of Yama's `ptrace_scope`. None if the kernel has no Yama."""
    with ignoring(OSError):
        return YAMA_SCOPE.read_text().strip()
    return None


def yama_restricts() -> bool:
    """Whether Yama keeps this user's processes apart, unless one has named another as tracer."""
    with ignoring(OSError):
        capabilities = re.search(r"CapEff:\s*(\w+)", OWN_STATUS.read_text())
        is_exempt = capabilities is not None and int(capabilities[1], 16) & _CAP_SYS_PTRACE
        return yama_scope() == "1" and not is_exempt
    return False


def prepare_hook(folder: RunFolder) -> dict[str, str] | None:
    """The `tracing` part of a relay's spec. None where the hook is not needed or not wanted."""
    if not (yama_restricts() and load_known_settings().tracer_hook and (py_spy := find_py_spy())):
        return None
    hook = folder.path / "hook"
    with ignoring(OSError):  # The job starts all the same.
        hook.mkdir(exist_ok=True)
        (hook / "draft").write_bytes(read_package_file(HOOK_FILE))
        (hook / "draft").replace(hook / "sitecustomize.py")
        return None if os.pathsep in str(hook) else {"hook": str(hook), "py_spy": py_spy}
    return None


def relay_folder_of(pid: int) -> str | None:
    """The folder of the relay that the process has named as its tracer, if it has."""
    with ignoring(psutil.Error, KeyError, ValueError):
        process = psutil.Process(pid)
        relay = psutil.Process(int(process.environ()[TRACER_VARIABLE]))
        if relay in process.parents():
            return relay.cwd()
    return None
