"""The watchdog: deletes the pod that it runs on, even if the user's machine is off.

It uses the pod's own API key. It also keeps the pod's SSH server running.
"""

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
from .own_pod import log

SSHD_CHECK_S = 30
LINGER_S = 600
"""The default for `linger_s`, which the configuration from version 0.1.0 lacks."""
HIDDEN_FROM_JOB = ("RUNPOD_API_KEY", "PUBLIC_KEY", "PWD", "OLDPWD", "SHLVL", "_")


class Watchdog:
    def __init__(self, private: Path) -> None:
        self.config = json.loads(os.environ["TUIWATCH_POD_ORDERS"])
        shared = Path(os.environ["TUIWATCH_POD_WORKSPACE"], "tuiwatch")
        self.layout = Layout(private, shared / os.environ["TUIWATCH_POD_RUN"])
        self.host_key = base64.b64decode(os.environ.pop("TUIWATCH_POD_HOST_KEY")).decode()
        self.idle_since = time.monotonic()
        self.boot_failed = False
        self.launched = self.began = False
        self.ended_at: float | None = None

    def run(self) -> None:
        self.write_report(key_works=None)
        # In threads, so that a hung install or call cannot hold up the deadline.
        for task in (self.keep_sshd_running, self.check_key):
            threading.Thread(target=task, daemon=True).start()
        deleter = own_pod.Deleter()
        while True:
            reason = self.deletion_reason()
            if reason:
                log(f"deleting this pod: {reason}")
                deleter.try_next_strategies()
            time.sleep(self.config["retry_s" if reason else "tick_s"])

    def deletion_reason(self) -> str | None:
        """Why the pod must be deleted now; None if it may stay."""
        layout, config = self.layout, self.config
        # These are remembered, since the job may delete the marker files.
        began = self.began = self.began or layout.began.exists()
        self.launched = self.launched or began or layout.job_launched()
        if layout.released.exists():
            # Let the client delete the pod first, since only it can confirm the deletion.
            waited = time.time() - layout.released.stat().st_mtime
            if waited >= config["release_s"]:
                return "released by its client"
        if began and config["keep"]:
            return None
        if time.time() >= min(config["deadline"], read_json(layout.deadline) or float("inf")):
            return "its limit is reached"
        if layout.presence.exists() and is_held(layout.presence):
            self.idle_since = time.monotonic()
            return None
        if not self.launched:
            idle = time.monotonic() - self.idle_since >= config["idle_s"]
            if self.boot_failed:
                return "its bootstrap failed"
            return "no job came" if idle else None
        # The marker is checked again, because a short job may have begun and ended meanwhile.
        if not began and layout.job_ended() and not layout.began.exists():
            return "its set-up failed"
        if began and config["volume"] and layout.job_ended() and not self.waits_for_leftovers():
            return "the job has ended, and its results are on the volume"
        return None

    def waits_for_leftovers(self) -> bool:
        """Whether the ended job still has processes running, and `--linger` has not yet passed."""
        found = leftovers.survey(str(self.layout.run))
        if self.ended_at is None or found["job_is_running"]:
            self.ended_at = time.monotonic()
        has_time = time.monotonic() - self.ended_at < self.config.get("linger_s", LINGER_S)
        return has_time and bool(found["processes"] or found["relaying"])

    def keep_sshd_running(self) -> None:
        while True:
            try:
                sshd.ensure_running(self.layout.private, self.host_key, os.environ["PUBLIC_KEY"])
                self.boot_failed = False
            except (OSError, subprocess.SubprocessError) as error:
                log(f"cannot start sshd: {error}")
                self.boot_failed = True
            time.sleep(SSHD_CHECK_S)

    def check_key(self) -> None:
        while not own_pod.key_works():
            self.write_report(key_works=False)
            time.sleep(self.config["retry_s"])
        self.write_report(key_works=True)

    def write_report(self, key_works: bool | None) -> None:
        """Write the file from which the agent learns the key check and the job's environment."""
        # Commands that come over SSH do not inherit the container's variables.
        environment = {
            name: value
            for name, value in os.environ.items()
            if name not in HIDDEN_FROM_JOB and not name.startswith("TUIWATCH_POD_")
        }
        report = {"shared": str(self.layout.shared), "key_works": key_works, "env": environment}
        with contextlib.suppress(OSError):
            write_json(self.layout.report, report)
