"""A stand-in for RunPod's API on loopback. Its pods run the real start command and a real sshd."""

import contextlib
import getpass
import json
import os
import shlex
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.pods import contract
from tests.remote.fixtures import SSHD, Wire, free_port
from tuiwatch.core.units import format_utc
from tuiwatch.jobs.relay import RELAY_FILE

KEY = "rpa_the-accounts-own-secret-key"
GPUS = {"NVIDIA A40": (48, 0.40), "NVIDIA RTX A6000": (48, 0.53), "NVIDIA L4": (24, 0.30)}
NO_CAPACITY = "There are no longer any instances available with the requested specifications."


def problem(status, detail):
    return status, {"title": "Error", "status": status, "detail": detail}


class Pod:
    """Its processes are under a relay, which is how deleting it ends them all."""

    def __init__(self, id, body, folder):
        self.id, self.body, self.folder = id, body, folder
        self.key = f"pod-key-{id}"
        self.status = "RUNNING"
        self.created = time.time()
        self.wire = Wire(port := free_port())
        self.has_ssh = True
        self._lifeline = None
        (folder / "bin").mkdir(parents=True)
        (folder / "bin/python3").symlink_to(os.path.realpath(sys.executable))
        # What the provider's port mapping does.
        (folder / "bin/sshd").write_text(
            f'#!/bin/sh\nexec {SSHD} -o ListenAddress=127.0.0.1:{port} "$@"\n'
        )
        (folder / "bin/sshd").chmod(0o755)

    def boot(self):
        env = self.body["env"] | {
            "HOME": str(self.folder),
            "PATH": f"{self.folder}/bin:/usr/bin:/bin",
            "RUNPOD_POD_ID": self.id,
            "RUNPOD_API_KEY": self.key,
            "TUIWATCH_POD_WORKSPACE": str(self.folder / "workspace"),  # What its mount does.
        }
        theirs, self._lifeline = os.pipe()
        command = shlex.split(self.body["args"])
        spec = {
            "folder": str(self.folder),
            "command": command,
            "size": [24, 80],
            "lifeline": theirs,
        }
        with open(theirs, "rb"):
            relay = [sys.executable, RELAY_FILE]
            subprocess.run(
                relay, input=json.dumps(spec).encode(), env=env, pass_fds=[theirs], check=True
            )

    def halt(self):
        self.wire.close()
        if self._lifeline is not None:
            os.close(self._lifeline)
            self._lifeline = None

    def view(self, price_factor):
        direct = {
            "host": "127.0.0.1",
            "port": self.wire.port,
            "username": getpass.getuser(),
            "command": "ssh",
        }
        body = self.body
        return contract.POD | {
            "id": self.id,
            "name": body["name"],
            "status": self.status,
            "env": body["env"],
            "gpu": body["gpu"],
            "cost": GPUS[body["gpu"]["id"]][1] * body["gpu"]["count"] * price_factor,
            "createdAt": format_utc(self.created),
            "ssh": {"proxy": None, "direct": direct if self.has_ssh else None},
        }


class Api:
    def __init__(self, folder):
        self.pods, self.deleted, self.requests, self.violations = {}, {}, [], []
        self.rules = []
        """Functions of (method, path, by) that may answer in the API's place."""
        self.after_create = lambda pod: None
        self.sold_out, self.boots, self.paged, self.price_factor = set(), True, False, 1
        self._folder, self._lock = folder, threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}/v2"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        for pod in self.pods.values():
            pod.halt()

    def count(self, method, path="/pods"):
        return sum((method, path) == request[:2] for request in self.requests)

    def answer_once(self, method, path, answer):
        unused = [answer]
        self.rules.append(
            lambda m, p, by: (
                unused.pop() if unused and (m, p, by) == (method, path, "client") else None
            )
        )

    def add(self, body):
        with self._lock:
            id = f"pod{len(self.pods) + len(self.deleted) + 1}"
            self.pods[id] = Pod(id, body, self._folder / id)
        return self.pods[id]

    def remove(self, id, by):
        with self._lock:
            self.pods.pop(id).halt()
            self.deleted[id] = by

    def respond(self, method, url, key, body):
        path, query = url.path.removeprefix("/v2"), parse_qs(url.query)
        own = next((pod for pod in list(self.pods.values()) if pod.key == key), None)
        by = "client" if key == KEY else "watchdog" if own else "stranger"
        self.requests.append((method, path, by, body))
        if by == "stranger":
            return problem(401, "bad key")
        self.violations += contract.check_request(method, path, body)
        answers = (rule(method, path, by) for rule in list(self.rules))
        if answer := next(filter(None, answers), None):
            return answer
        with self._lock:
            answer = self._route(method, path.strip("/").split("/"), query, body, by)
        if answer[0] == 201 and (instead := self.after_create(self.pods[answer[1]["id"]])):
            return instead
        self.violations += contract.check_reply(method, path, *answer)
        return answer

    def _route(self, method, parts, query, body, by):
        match method, parts:
            case "GET", ["catalog", "gpus"]:
                return 200, {"gpus": [self._gpu(id) for id in GPUS]}
            case "GET", ["network-volumes", "vol1"]:
                return 200, contract.VOLUME
            case "POST", ["pods"] if body["gpu"]["id"] in self.sold_out:
                return problem(400, NO_CAPACITY)
            case "POST", ["pods"]:
                pod = self.add(body)
                if self.boots:
                    pod.boot()
                return 201, pod.view(self.price_factor)
            case "GET", ["pods"]:
                return 200, self._list(int(query.get("cursor", [0])[0]))
            case "GET", ["pods", id] if id in self.pods:
                return 200, self.pods[id].view(self.price_factor)
            case ("DELETE", ["pods", id]) | ("POST", ["pods", id, "action"]) if id in self.pods:
                self.remove(id, by)
                return 204, None
        return problem(404, "not found")

    def _list(self, cursor):
        pods = [pod.view(self.price_factor) for pod in self.pods.values()]
        if not self.paged:
            return {"pods": pods}
        more = cursor + 1 < len(pods)
        paging = {"hasNextPage": more, "nextCursor": str(cursor + 1) if more else None}
        return {"pods": pods[::-1][cursor : cursor + 1], "pagination": paging}

    def _gpu(self, id):
        (memory, price), stock = GPUS[id], "NONE" if id in self.sold_out else "HIGH"
        centers = [{"id": "EU-RO-1", "name": "EU-RO-1", "availability": stock}]
        return contract.GPU | {
            "id": id,
            "name": id.removeprefix("NVIDIA "),
            "memory": memory,
            "price": {"secure": price, "community": price / 2},
            "availability": stock,
            "dataCenters": centers,
        }


def _handler(api):
    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            key = self.headers.get("Authorization", "").removeprefix("Bearer ")
            if not self.headers["User-Agent"].startswith("tuiwatch") or len(sent) > 102_400:
                api.violations.append("a generic agent, or too large a body")
            answer = api.respond(self.command, urlsplit(self.path), key, json.loads(sent or "null"))
            if answer == "drop":
                return
            status, body, *headers = answer
            data = (
                body if isinstance(body, bytes) else json.dumps(body).encode() * (body is not None)
            )
            with contextlib.suppress(OSError):
                self.send_response(status)
                for header in [("Content-Length", len(data)), *headers]:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(data)

        do_GET = do_POST = do_DELETE = handle_any  # noqa: N815

        def log_message(self, *_):
            pass

    return Handler
