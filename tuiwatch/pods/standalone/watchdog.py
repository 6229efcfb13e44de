"""Deletes the pod that it runs in, with the pod's own key, whether or not a client is left."""

from __future__ import annotations

import base64
import contextlib
import http.client
import json
import os
import subprocess
import threading
import time
import urllib.request
from pathlib import Path
from typing import Any

from . import sshd
from .layout import Layout, is_held, read_json, write_json

CALL_S = 30
SSHD_CHECK_S = 30
NOT_FOR_THE_JOB = ("RUNPOD_API_KEY", "PUBLIC_KEY", "PWD", "OLDPWD", "SHLVL", "_")


class Watchdog:
    def __init__(self, private: Path) -> None:
        self.orders = json.loads(os.environ["TUIWATCH_POD_ORDERS"])
        shared = Path(os.environ["TUIWATCH_POD_WORKSPACE"], "tuiwatch")
        self.layout = Layout(private, shared / os.environ["TUIWATCH_POD_RUN"])
        self.host_key = base64.b64decode(os.environ.pop("TUIWATCH_POD_HOST_KEY")).decode()
        self.idle_since = time.monotonic()
        self.boot_failed = False

    def run(self) -> None:
        self.report(key_works=None)
        # In threads, so that a hung install or call cannot hold up the deadline.
        for chore in (self.keep_sshd_running, self.check_key):
            threading.Thread(target=chore, daemon=True).start()
        while True:
            reason = self.reason_to_go()
            if reason:
                say(f"deleting this pod: {reason}")
                delete_pod()
            time.sleep(self.orders["retry_s" if reason else "tick_s"])

    def reason_to_go(self) -> str | None:
        layout, orders = self.layout, self.orders
        began = layout.began.exists()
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
        if not layout.job_launched():
            idle = time.monotonic() - self.idle_since >= orders["idle_s"]
            return "its bootstrap failed" if self.boot_failed else "no job came" if idle else None
        # Asked again, because a short job may have begun and ended since.
        if layout.job_ended() and not layout.began.exists():
            return "its set-up failed"
        if began and orders["volume"] and layout.job_ended():
            return "the job has ended, and its results are on the volume"
        return None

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
        while not call("GET"):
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


class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def call(method: str, action: str | None = None) -> bool:
    """Whether the API accepted a call about this pod."""
    url = f"{os.environ['TUIWATCH_POD_API']}/pods/{os.environ.get('RUNPOD_POD_ID')}"
    request = urllib.request.Request(
        url + "/action" if action else url,
        data=json.dumps({"action": action}).encode() if action else None,
        method=method,
        headers={
            "Authorization": f"Bearer {os.environ.get('RUNPOD_API_KEY')}",
            "Content-Type": "application/json",
            "User-Agent": "tuiwatch-watchdog",
        },
    )
    try:
        urllib.request.build_opener(NoRedirects).open(request, timeout=CALL_S).close()
    except (OSError, ValueError, http.client.HTTPException) as error:
        say(f"{action or method} failed: {error}")
        return False
    return True


def delete_pod() -> None:
    """What a pod's key may do differs between deployments, so try each way in turn."""
    if not (call("DELETE") or call("POST", "terminate") or call("POST", "stop")):
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            command = ["runpodctl", "pod", "delete", os.environ.get("RUNPOD_POD_ID", "")]
            subprocess.run(command, timeout=CALL_S, check=False)


def say(message: str) -> None:
    with contextlib.suppress(OSError):
        print(f"tuiwatch: {message}", flush=True)
