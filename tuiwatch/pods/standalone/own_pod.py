"""What a pod asks of RunPod about itself. Its key's rights differ between deployments."""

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

CALL_S = 30


def key_works() -> bool:
    """Whether either API lets the pod's key read the pod."""
    return rest("GET") or bool(graphql("query { pod(input: {podId: %s}) { id } }").get("pod"))


class Deleter:
    """Goes round the ways to delete this pod. Stopping it is the last resort."""

    def __init__(self) -> None:
        ways: list[Callable[[], bool]] = [
            lambda: rest("DELETE"),
            lambda: rest("POST", "terminate"),
            lambda: "podTerminate" in graphql("mutation { podTerminate(input: {podId: %s}) }"),
            remove_with_runpodctl,
            lambda: rest("POST", "stop"),
        ]
        self.count, self.ways = len(ways), itertools.cycle(ways)

    def try_next_ways(self) -> None:
        """Until one is accepted. If this is called again, that one did not work."""
        for way in itertools.islice(self.ways, self.count):
            if way():
                return


def rest(method: str, action: str | None = None) -> bool:
    """Whether the REST API accepted a call about this pod."""
    url = f"{os.environ['TUIWATCH_POD_API']}/pods/{pod_id()}"
    answer = send(method, f"{url}/action", {"action": action}) if action else send(method, url)
    return answer is not None


def graphql(query: str) -> dict[str, Any]:
    """The data for `query`, in which `%s` stands for this pod's id. Empty if it was refused."""
    url = re.sub(r"/v2$", "", os.environ["TUIWATCH_POD_API"]) + "/graphql"
    answer = send("POST", url, {"query": query % json.dumps(pod_id())})
    with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError):
        reply = json.loads(answer or b"")
        if not reply.get("errors"):  # A refusal has the status 200 too.
            return dict(reply["data"])
        say(f"GraphQL refused: {reply['errors']}")
    return {}


def remove_with_runpodctl() -> bool:
    # The version that pods come with has no `pod delete`, and later ones keep this form.
    command = ["runpodctl", "remove", "pod", pod_id()]
    try:
        return subprocess.run(command, timeout=CALL_S, check=False).returncode == 0
    except (OSError, subprocess.SubprocessError) as error:
        say(f"runpodctl failed: {error}")
        return False


class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def send(method: str, url: str, body: dict[str, str] | None = None) -> bytes | None:
    """The answer's body; None if the call failed."""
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
        with urllib.request.build_opener(NoRedirects).open(request, timeout=CALL_S) as response:
            return bytes(response.read())
    except (OSError, ValueError, http.client.HTTPException) as error:
        say(f"{method} {url} failed: {error}")
        return None


def pod_id() -> str:
    return os.environ.get("RUNPOD_POD_ID", "")


def say(message: str) -> None:
    """Write a line to the pod's log."""
    with contextlib.suppress(OSError, ValueError):
        print(f"tuiwatch: {message}", flush=True)
