"""Lets the job's relay, and no other process, read this process's stacks under Yama.

It is the `sitecustomize` of the job's Python, whichever version that is, and then hands over to
the `sitecustomize` that it hides. The permission lasts through an exec, but not through a fork.
"""

import os
import sys

PR_SET_PTRACER = 0x59616D61


def is_below(relay: int) -> bool:
    """The environment may have been copied to another machine, where the PID is a stranger's."""
    pid = os.getppid()
    while pid > 1 and pid != relay:
        with open("/proc/" + str(pid) + "/stat", "rb") as file:
            pid = int(file.read().rpartition(b")")[2].split()[1])
    return pid == relay


def name_the_relay() -> None:
    try:
        relay = int(os.environ["TUIWATCH_TRACER"])
        if is_below(relay):
            import ctypes

            ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(relay), 0, 0, 0)
    except Exception:  # The job matters more than its stacks.
        pass


def import_hidden_module() -> None:
    own = sys.modules.pop("sitecustomize")
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", own)


if __name__ == "sitecustomize":
    name_the_relay()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=name_the_relay)
    import_hidden_module()
