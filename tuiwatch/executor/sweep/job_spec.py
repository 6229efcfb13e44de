"""The job of `tuiwatch sweep`: opens the Optuna study and the pool, and runs the search on them."""

import functools
from pathlib import Path
from typing import Any

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import JobStatus
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.executor import names
from tuiwatch.executor.backends import choose_backend
from tuiwatch.executor.backends.base import WorkerSettings
from tuiwatch.executor.pool import Pool
from tuiwatch.executor.sweep.file import Sweep, check_sweep
from tuiwatch.executor.sweep.search import Search
from tuiwatch.executor.sweep.study import Study
from tuiwatch.executor.worker_client import SharedState
from tuiwatch.jobs.code.recording import recording_code
from tuiwatch.jobs.job_spec import JobSpec

STUDY_FILE = "study.journal"


class SweepSpec(JobSpec, frozen=True, kw_only=True, tag="sweep"):
    table: dict[str, Any]
    """The sweep file's contents."""
    name: str
    cwd: str
    ray: str | None = None

    async def run(self, bus: Bus, folder: RunFolder) -> JobStatus:
        sweep = check_sweep(self.table, Path(self.name))
        study = await in_daemon_thread(
            functools.partial(Study, folder.path / STUDY_FILE, self.name, sweep)
        )
        settings = WorkerSettings(cwd=self.cwd, grace_s=sweep.grace, linger_s=sweep.linger)
        backend = choose_backend(self.name, self.ray, sweep.resources, settings, folder.id)
        pool = Pool(backend, bus, SharedState(variables=dict(sweep.variables)))
        async with (
            recording_code(bus.publish, folder, _words_naming_code(sweep), self.cwd),
            pool.running(),
        ):
            return await Search(self.name, self.cwd, sweep, study, pool, folder).run()


def _words_naming_code(sweep: Sweep) -> list[str]:
    """The sweep's command, and its functions' modules as a command would name them."""
    words = list(sweep.command or ["python"])
    for module, _ in map(names.split, filter(None, (sweep.function, sweep.setup))):
        words += [module] if module.endswith(".py") else ["-m", module]
    return words
