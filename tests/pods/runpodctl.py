"""Stands in for runpodctl 1.14, which pods come with. It has `remove pod` and no `pod delete`."""

import json
import os
import sys
import urllib.request

if sys.argv[1:3] != ["remove", "pod"]:
    sys.exit(f'Error: unknown command "{sys.argv[1]}" for "runpodctl"')
query = f'mutation {{ podTerminate(input: {{podId: "{sys.argv[3]}"}}) }}'
request = urllib.request.Request(
    os.environ["TUIWATCH_POD_API"].removesuffix("/v2") + "/graphql",
    json.dumps({"query": query}).encode(),
    {"Authorization": f"Bearer ctl-{os.environ['RUNPOD_API_KEY']}", "User-Agent": "runpodctl"},
)
with urllib.request.urlopen(request) as response:
    sys.exit("errors" in json.load(response))
