"""Does the slow part of opening each screen while the user reads the first."""

import asyncio
import gc
import importlib

from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.memo import revision_of
from tuiwatch.views.dashboard.navigation import Navigator

_IDLE_AFTER_S = 0.5
_IDLE_GC_THRESHOLDS = 5000, 1, 1
"""Each line that Textual has painted is a cycle, and they would pile up to several MiB."""


async def warm_up(context: Context, navigator: Navigator) -> None:
    await asyncio.sleep(_IDLE_AFTER_S)
    await in_daemon_thread(lambda: importlib.import_module("numpy"))
    await navigator.preload()
    gc.freeze()  # Widgets are many objects, and a collection would scan them during a key.
    await _until_runs_are_read(context)
    gc.freeze()
    gc.set_threshold(*_IDLE_GC_THRESHOLDS)
    await navigator.draw_ahead()
    gc.freeze()


async def _until_runs_are_read(context: Context) -> None:
    """Older runs and long ones come after the first frames. Live runs are not waited for."""
    before = None
    while True:
        runs = context.state.runs.values()
        past = revision_of(r for r in runs if not (r.status == "running" or r.is_being_written))
        if past == before and not context.frames.is_loading():
            return
        before = past
        await asyncio.sleep(_IDLE_AFTER_S)
