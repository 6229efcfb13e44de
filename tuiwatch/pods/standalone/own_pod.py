"""The calls that a pod makes to RunPod about itself.

What a pod's own API key may do differs between deployments, so several APIs are tried.
"""

from __future__ import annotations

import contextlib
import http.client
import itertools
import json
import os
import re
import subprocess
import urllib.request
from typing import Any, Callable

TIMEOUT_S = 30


def key_works() -> bool:
    """Whether either API lets the pod's key read the pod."""
    return rest("GET") or bool(graphql("query { pod(input: {podId: %s}) { id } }").get("pod"))


class Deleter:
    """Cycles through the strategies for deleting this pod. Stopping it is the last resort."""

    def __init__(self) -> None:
        strategies: list[Callable[[], bool]] = [
            lambda: rest("DELETE"),
            lambda: rest("POST", "terminate"),
            lambda: "podTerminate" in graphql("mutation { podTerminate(input: {podId: %s}) }"),
            remove_with_runpodctl,
            lambda: rest("POST", "stop"),
        ]
        self.count, self.strategies = len(strategies), itertools.cycle(strategies)

    def try_next_strategies(self) -> None:
        """Try each strategy at most once, until one is accepted.

        If the pod is still there to call this again, that strategy did not work, so the next call
        starts with the one after it.
        """
        for strategy in itertools.islice(self.strategies, self.count):
            if strategy():
                return


def rest(method: str, action: str | None = None) -> bool:
    """Make a REST call about this pod. True if the API accepted it."""
    url = f"{os.environ['TUIWATCH_POD_API']}/pods/{pod_id()}"
    answer = send(method, f"{url}/action", {"action": action}) if action else send(method, url)
    return answer is not None


def graphql(query: str) -> dict[str, Any]:
    """Run `query`, in which `%s` stands for this pod's id. Returns its data; empty if refused."""
    url = re.sub(r"/v2$", "", os.environ["TUIWATCH_POD_API"]) + "/graphql"
    answer = send("POST", url, {"query": query % json.dumps(pod_id())})
    with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError):
        reply = json.loads(answer or b"")
        if not reply.get("errors"):  # GraphQL answers 200 even when it refuses.
            return dict(reply["data"])
        log(f"GraphQL refused: {reply['errors']}")
    return {}


def remove_with_runpodctl() -> bool:
    # The runpodctl on pods has no `pod delete`, and later versions still accept this form.
    command = ["runpodctl", "remove", "pod", pod_id()]
    try:
        return subprocess.run(command, timeout=TIMEOUT_S, check=False).returncode == 0
    except (OSError, subprocess.SubprocessError) as error:
        log(f"runpodctl failed: {error}")
        return False


class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def send(method: str, url: str, body: dict[str, str] | None = None) -> bytes | None:
    """Send a request with the pod's key. Returns the response's body; None if the call failed."""
    request = urllib.request.Request(
        url,
        data=json.dumps(body).encode() if body else None,
        method=method,
        headers={
            "Authorization": f"Bearer {os.environ.get('RUNPOD_API_KEY')}",
            "Content-Type": "application/json",
            "User-Agent": "tuiwatch-watchdog",
        },
    )
    try:
        with urllib.request.build_opener(NoRedirects).open(request, timeout=TIMEOUT_S) as response:
            return bytes(response.read())
    except (OSError, ValueError, http.client.HTTPException) as error:
        log(f"{method} {url} failed: {error}")
        return None


def pod_id() -> str:
    return os.environ.get("RUNPOD_POD_ID", "")


def log(message: str) -> None:
    """Write a line to the pod's log."""
    with contextlib.suppress(OSError, ValueError):
        print(f"tuiwatch: {message}", flush=True)
