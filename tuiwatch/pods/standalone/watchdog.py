"""Deletes the pod that it runs in, with the pod's own key, whether or not a client is left."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import subprocess
import threading
import time
from pathlib import Path

from . import leftovers, own_pod, sshd
from .layout import Layout, is_held, read_json, write_json
from .own_pod import say

SSHD_CHECK_S = 30
LINGER_S = 600
"""For the orders of version 0.1.0, which do not say."""
NOT_FOR_THE_JOB = ("RUNPOD_API_KEY", "PUBLIC_KEY", "PWD", "OLDPWD", "SHLVL", "_")


class Watchdog:
    def __init__(self, private: Path) -> None:
        self.orders = json.loads(os.environ["TUIWATCH_POD_ORDERS"])
        shared = Path(os.environ["TUIWATCH_POD_WORKSPACE"], "tuiwatch")
        self.layout = Layout(private, shared / os.environ["TUIWATCH_POD_RUN"])
        self.host_key = base64.b64decode(os.environ.pop("TUIWATCH_POD_HOST_KEY")).decode()
        self.idle_since = time.monotonic()
        self.boot_failed = False
        self.launched = self.began = False
        self.ended_at: float | None = None

    def run(self) -> None:
        self.report(key_works=None)
        # In threads, so that a hung install or call cannot hold up the deadline.
        for chore in (self.keep_sshd_running, self.check_key):
            threading.Thread(target=chore, daemon=True).start()
        deleter = own_pod.Deleter()
        while True:
            reason = self.reason_to_go()
            if reason:
                say(f"deleting this pod: {reason}")
                deleter.try_next_ways()
            time.sleep(self.orders["retry_s" if reason else "tick_s"])

    def reason_to_go(self) -> str | None:
        layout, orders = self.layout, self.orders
        # Remembered, since the job may delete the files that say so.
        began = self.began = self.began or layout.began.exists()
        self.launched = self.launched or began or layout.job_launched()
        if layout.released.exists():
            # The client's own request comes first, since only it can confirm the outcome.
            waited = time.time() - layout.released.stat().st_mtime
            if waited >= orders["release_s"]:
                return "released by its client"
        if began and orders["keep"]:
            return None
        if time.time() >= min(orders["deadline"], read_json(layout.deadline) or float("inf")):
            return "its limit is reached"
        if layout.presence.exists() and is_held(layout.presence):
            self.idle_since = time.monotonic()
            return None
        if not self.launched:
            idle = time.monotonic() - self.idle_since >= orders["idle_s"]
            return "its bootstrap failed" if self.boot_failed else "no job came" if idle else None
        # Asked again, because a short job may have begun and ended since.
        if not began and layout.job_ended() and not layout.began.exists():
            return "its set-up failed"
        if began and orders["volume"] and layout.job_ended() and not self.waits_for_leftovers():
            return "the job has ended, and its results are on the volume"
        return None

    def waits_for_leftovers(self) -> bool:
        """Whether a process of the ended job, such as a checkpoint's copy, still has time."""
        found = leftovers.survey(str(self.layout.run))
        if self.ended_at is None or found["job_is_running"]:
            self.ended_at = time.monotonic()
        has_time = time.monotonic() - self.ended_at < self.orders.get("linger_s", LINGER_S)
        return has_time and bool(found["processes"] or found["relaying"])

    def keep_sshd_running(self) -> None:
        while True:
            try:
                sshd.ensure_running(self.layout.private, self.host_key, os.environ["PUBLIC_KEY"])
                self.boot_failed = False
            except (OSError, subprocess.SubprocessError) as error:
                say(f"cannot start sshd: {error}")
                self.boot_failed = True
            time.sleep(SSHD_CHECK_S)

    def check_key(self) -> None:
        while not own_pod.key_works():
            self.report(key_works=False)
            time.sleep(self.orders["retry_s"])
        self.report(key_works=True)

    def report(self, key_works: bool | None) -> None:
        # Commands that come over SSH do not inherit the container's variables.
        environment = {
            name: value
            for name, value in os.environ.items()
            if name not in NOT_FOR_THE_JOB and not name.startswith("TUIWATCH_POD_")
        }
        report = {"shared": str(self.layout.shared), "key_works": key_works, "env": environment}
        with contextlib.suppress(OSError):
            write_json(self.layout.report, report)
