"""The detached process that supervises a run: `python -m tuiwatch.cli.supervisor MODE FOLDER LOCK`.

A hundred of these may wait in the queue, so most of a supervisor is imported only after dozing.
"""

import os
import sys
from pathlib import Path

from msgspec.structs import replace

from tuiwatch.core.environment import is_debugging
from tuiwatch.core.faults import report
from tuiwatch.core.package_files import remember_package_files
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.detach import SupervisorConfig, read_config
from tuiwatch.jobs.dozing import doze, may_wait
from tuiwatch.jobs.supervisor_signals import ignore_hangups, protect_queued_job


def main() -> None:
    mode, path, lock_fd = sys.argv[1:]
    os.set_inheritable(int(lock_fd), False)
    ignore_hangups()
    folder = RunFolder(Path(path))
    remember_package_files()
    if is_debugging():  # The first message would otherwise choose the home's log for errors.
        _log_to(folder)
    try:
        _supervise(folder, resume=mode == "resume")
    except Exception as error:
        _log_to(folder)
        sys.exit(report(error))


def _supervise(folder: RunFolder, *, resume: bool) -> None:
    config = read_config(folder)
    if not resume and may_wait(config):
        protect_queued_job(folder)
        if (remaining := _after_dozing(folder, config)) is None:
            return
        config = remaining
    _log_to(folder)
    from tuiwatch.cli.supervising import run_supervisor

    run_supervisor(folder, config, resume=resume)


def _after_dozing(folder: RunFolder, config: SupervisorConfig) -> SupervisorConfig | None:
    try:
        work = doze(folder, config)
    except Exception as error:  # A woken supervisor can wait too, or tell the user why it cannot.
        _log_to(folder)
        report(error)
        return config
    return None if work is None else replace(config, work=work)


def _log_to(folder: RunFolder) -> None:
    from tuiwatch.core.logs import set_up_logging

    set_up_logging(folder.supervisor_log)


if __name__ == "__main__":
    main()
