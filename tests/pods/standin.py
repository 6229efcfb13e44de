"""A stand-in for RunPod's API on loopback. Its pods run the real start command and a real sshd."""

import contextlib
import getpass
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from tests.pods import contract
from tests.remote.fixtures import SSHD, Wire, free_port
from tests.support import wait_for
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.units import format_utc
from tuiwatch.jobs.relay_start import RELAY_FILE

KEY = "rpa_the-accounts-own-secret-key"
GPUS = {"NVIDIA A40": (48, 0.40), "NVIDIA RTX A6000": (48, 0.53), "NVIDIA L4": (24, 0.30)}
GPUS["AMD Instinct MI300X OAM"] = (192, 0.25)
NO_CAPACITY = "There are no longer any instances available with the requested specifications."
NO_RESOURCES = "This machine does not have the resources to deploy your pod."
IMAGES = {
    "runpod/pytorch:1.0.2-cu1281-torch280-ubuntu2404": {"cuda": "12.8"},
    "vllm/vllm-openai:latest": {"cuda": "12.4", "entrypoint": ["echo", "unknown arguments:"]},
}
_GRAPHQL = re.compile(
    r'(query|mutation) \{ (pod|podTerminate)\(input: \{podId: "(\w+)"\}\)( \{ id \})? \}'
)


def version(text):
    return tuple(map(int, text.split(".")))


def command_of(body):
    """`args` is a JSON object, or else words for the image's own ENTRYPOINT."""
    try:
        given = json.loads(body["args"])
    except ValueError:
        given = {"cmd": shlex.split(body["args"])}
    own = IMAGES.get(body["image"], {}).get("entrypoint", [])
    return [*given.get("entrypoint", own), *given["cmd"]]


def problem(status, detail):
    return status, {"title": "Error", "status": status, "detail": detail}


def graphql_refusal(message="Unauthorized"):
    return 200, {"errors": [{"message": message}], "data": {"pod": None, "podTerminate": None}}


class Pod:
    """Its processes are under a relay, which is how deleting it ends them all."""

    def __init__(self, id, body, folder):
        self.id, self.body, self.folder = id, body, folder
        self.key = f"pod-key-{id}"
        self.status = "RUNNING"
        self.created = time.time()
        self._port = port = free_port()
        self.wire = Wire(port)
        self.has_ssh = "22/tcp" in body.get("ports", ())
        self._lifeline = None
        (folder / "bin").mkdir(parents=True)
        (folder / "bin/python3").symlink_to(os.path.realpath(sys.executable))
        # What the provider's port mapping does.
        (folder / "bin/sshd").write_text(
            f'#!/bin/sh\nexec {SSHD} -o ListenAddress=127.0.0.1:{port} "$@"\n'
        )
        runpodctl = [sys.executable, str(Path(__file__).with_name("runpodctl.py"))]
        (folder / "bin/runpodctl").write_text(f'#!/bin/sh\nexec {shlex.join(runpodctl)} "$@"\n')
        for program in "sshd", "runpodctl":
            (folder / "bin" / program).chmod(0o755)

    def boot(self):
        env = self.body["env"] | {
            "HOME": str(self.folder),
            "PATH": f"{self.folder}/bin:/usr/bin:/bin",
            "RUNPOD_POD_ID": self.id,
            "RUNPOD_API_KEY": self.key,
            "TUIWATCH_POD_WORKSPACE": str(self.folder / "workspace"),  # What its mount does.
        }
        theirs, self._lifeline = os.pipe()
        # A container whose command ends is started again, and goes on billing.
        command = ["sh", "-c", 'while :; do "$@"; sleep 1; done', "sh", *command_of(self.body)]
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

    def restart(self):
        """The container's disk is wiped, and its public port changes."""
        self.halt()
        wait_for(lambda: not RunFolder(self.folder).has_relay())
        shutil.rmtree(self.folder / ".tuiwatch-pod")
        if "mounts" not in self.body:
            shutil.rmtree(self.folder / "workspace", ignore_errors=True)
        self.wire = Wire(self._port)
        self.boot()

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
            "gpu": {"id": body["gpu"]["id"], "count": body["gpu"]["count"]},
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
        self.host_cuda = ["12.8"]
        """The drivers of the free hosts. A pod gets the first that its request allows."""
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
        callers = {KEY: "client"}
        for pod in list(self.pods.values()):
            callers |= {pod.key: "watchdog", f"ctl-{pod.key}": "runpodctl"}
        by = callers.get(key, "stranger")
        self.requests.append((method, path, by, body))
        if by == "stranger":
            return problem(401, "bad key")
        is_graphql = (method, url.path) == ("POST", "/graphql")  # The spec is of REST alone.
        if not is_graphql and (errors := contract.check_request(method, path, body)):
            self.violations += errors
            return problem(422, "; ".join(errors))
        answers = (rule(method, path, by) for rule in list(self.rules))
        if answer := next(filter(None, answers), None):
            return answer
        with self._lock:
            if is_graphql:
                return self._graphql(body["query"], by)
            answer = self._route(method, path.strip("/").split("/"), query, body, by)
        if answer[0] == 201 and (instead := self.after_create(self.pods[answer[1]["id"]])):
            return instead
        self.violations += contract.check_reply(method, path, *answer)
        return answer

    def _route(self, method, parts, query, body, by):
        match method, parts:
            case "GET", ["catalog", "gpus"]:
                return 200, {
                    "gpus": [self._gpu(id, *query.get("minCudaVersion", ())) for id in GPUS]
                }
            case "GET", ["network-volumes", "vol1"]:
                return 200, contract.VOLUME
            case "POST", ["pods"]:
                return self._create(body)
            case "GET", ["pods"] if not query.get("cursor", ["0"])[0].isdecimal():
                return problem(422, "bad cursor")
            case "GET", ["pods"]:
                return 200, self._list(int(query.get("cursor", [0])[0]))
            case "GET", ["pods", id] if id in self.pods:
                return 200, self.pods[id].view(self.price_factor)
            case "POST", ["pods", id, "action"] if id in self.pods and body["action"] == "stop":
                if self.pods[id].status == "EXITED":
                    return problem(409, "the pod is not running")
                self.pods[id].halt()
                self.pods[id].status = "EXITED"  # It still shows its price and its old port.
                return 200, self.pods[id].view(self.price_factor)
            case ("DELETE", ["pods", id]) | ("POST", ["pods", id, "action"]) if id in self.pods:
                self.remove(id, by)
                return 204, None
        return problem(404, "not found")

    def _create(self, body):
        gpu = body["gpu"]
        if len(body["env"]) > 50 or (gpu.get("minCudaVersion") and gpu.get("allowedCudaVersions")):
            return problem(400, "a rule between fields is broken")
        if gpu["id"] in self.sold_out or "count" not in gpu:
            return problem(400, NO_CAPACITY)
        if not (hosts := self._hosts(gpu["id"], gpu.get("minCudaVersion"))):
            return problem(400, NO_RESOURCES)
        pod = self.add(body)
        # On too old a driver the pod is listed as running, and bills, but has no container.
        needed = IMAGES.get(body["image"], {}).get("cuda", "0")
        if self.boots and version(hosts[0]) >= version(needed):
            pod.boot()
        return 201, pod.view(self.price_factor)

    def _hosts(self, gpu, min_cuda):
        drivers = self.host_cuda if gpu.startswith("NVIDIA") else ["0"]
        return [driver for driver in drivers if version(driver) >= version(min_cuda or "0")]

    def _graphql(self, query, by):
        match (found := _GRAPHQL.fullmatch(query)) and found.groups():
            case "query", "pod", id, " { id }":
                return 200, {"data": {"pod": {"id": id} if id in self.pods else None}}
            case "mutation", "podTerminate", id, None if id in self.pods:
                self.remove(id, by)
                return 200, {"data": {"podTerminate": None}}
        self.violations.append(f"GraphQL does not know {query}")
        return graphql_refusal("unknown query")

    def _list(self, cursor):
        pods = [pod.view(self.price_factor) for pod in self.pods.values()]
        if not self.paged:
            return {"pods": pods}
        more = cursor + 1 < len(pods)
        paging = {"hasNextPage": more, "nextCursor": str(cursor + 1) if more else None}
        return {"pods": pods[::-1][cursor : cursor + 1], "pagination": paging}

    def _gpu(self, id, min_cuda=None):
        memory, price = GPUS[id]
        stock = "HIGH" if id not in self.sold_out and self._hosts(id, min_cuda) else "NONE"
        centers = [{"id": "EU-RO-1", "name": "EU-RO-1", "availability": stock}]
        return contract.GPU | {
            "id": id,
            "name": id.removeprefix("NVIDIA "),
            "manufacturer": id.split()[0],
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
            if not self.headers["User-Agent"].startswith(("tuiwatch", "runpodctl")):
                api.violations.append("a generic agent")
                answer = 403, b"error code: 1010"
            elif len(sent) > 102_400:
                api.violations.append("too large a body")
                answer = problem(413, "too large")
            else:
                body = json.loads(sent or "null")
                answer = api.respond(self.command, urlsplit(self.path), key, body)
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
