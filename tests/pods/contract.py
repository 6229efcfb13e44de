"""Checks requests and replies against RunPod's OpenAPI file, if `RUNPOD_OPENAPI` names one."""

import functools
import json
import os
import re
from pathlib import Path

# The fields that the API always sends and that tuiwatch does not read.
POD = {
    "image": "image",
    "args": "",
    "disk": 50,
    "ports": ["22/tcp"],
    "registry": None,
    "actions": ["terminate"],
    "mounts": {},
    "cloud": "SECURE",
    "dataCenterId": "EU-RO-1",
    "cudaVersion": None,
    "template": None,
    "locked": False,
    "globalNetworking": {"enabled": False},
    "runtime": None,
    "startedAt": None,
}
GPU = {
    "pool": None,
    "manufacturer": "NVIDIA",
    "secure": True,
    "community": True,
    "maxCount": {"secure": 8, "community": 8},
}
VOLUME = {"id": "vol1", "name": "data", "size": 100, "dataCenter": "EU-RO-1", "type": "STANDARD"}


@functools.cache
def spec():
    path = os.environ.get("RUNPOD_OPENAPI")
    return json.loads(Path(path).read_text()) if path else None


def check_request(method, path, body):
    if spec() is None:
        return []
    if (operation := _operation(method, path)) is None:
        return [f"{method} {path} is not in the spec"]
    return _errors(operation["requestBody"], body) if body is not None else []


def check_reply(method, path, status, body):
    if spec() is None or body is None:
        return []
    # The later form of a list adds its paging.
    body = {key: value for key, value in body.items() if key != "pagination"}
    return _errors(_operation(method, path)["responses"][str(status)], body)


def _operation(method, path):
    for template, operations in spec()["paths"].items():
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), f"/v2{path}"):
            return operations.get(method.lower())
    return None


def _errors(described, body):
    from jsonschema import Draft202012Validator

    if "$ref" in described:
        described = functools.reduce(dict.get, described["$ref"].split("/")[1:], spec())
    [content] = described["content"].values()
    schema = content["schema"] | {"components": spec()["components"]}
    return [error.message for error in Draft202012Validator(schema).iter_errors(body)]
