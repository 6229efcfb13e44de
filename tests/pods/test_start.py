"""A pod must get a container that can run, with a watchdog that can delete it."""

import pytest

from tests.pods.helpers import pod_run, start_pod
from tests.pods.standin import graphql_refusal, problem
from tests.support import kill, supervisor_of, tuiwatch, wait_for
from tuiwatch.pods.images import cuda_version_of


@pytest.mark.parametrize(
    ("image", "version"),
    [
        ("runpod/pytorch:1.0.2-cu1281-torch280-ubuntu2404", "12.8"),
        ("runpod/pytorch:2.4.0-py3.11-cuda12.4.1-devel-ubuntu22.04", "12.4"),
        ("nvidia/cuda:13.0.0-cudnn-runtime-ubuntu24.04", "13.0"),
        ("localhost:5000/cuda11/trainer:v2-cu126@sha256:0123", "12.6"),
        ("me/trainer:cuda121", "12.1"),
        ("jax:cuda12-py311", "12.0"),
        ("nvcr.io/nvidia/pytorch:24.05-py3", None),
        ("me/barracuda:3.1", None),
    ],
)
def test_the_cuda_version_is_read_from_the_tag(image, version):
    assert cuda_version_of(image) == version


@pytest.mark.parametrize("flags", [[], ["--image", "vllm/vllm-openai:latest", "--min-cuda=12.4"]])
def test_the_container_starts_despite_old_drivers_and_its_own_entrypoint(api, flags):
    api.host_cuda = ["12.2", "12.10"]
    done = pod_run(*flags, "--ready-timeout", "30s", job="echo started")
    assert (done.returncode, done.stdout) == (0, "started\n"), done.stderr


@pytest.mark.parametrize(
    ("image", "vendors"), [("me/trainer", {"NVIDIA"}), ("rocm/pytorch", {"AMD"})]
)
def test_auto_offers_only_the_gpus_that_suit_the_image(api, image, vendors):
    quote = tuiwatch("pod", "run", "--gpu", "auto", "--image", image, "--", "true").stderr
    assert {line.split()[2] for line in quote.splitlines() if line.startswith("1 x ")} == vendors


def refuse_rest(method, path, by):
    return by == "watchdog" and path != "/graphql" and problem(403, "no")


def test_a_key_that_only_graphql_accepts_passes_the_check(api):
    api.rules.append(refuse_rest)
    assert pod_run(job="echo started").stdout == "started\n"


@pytest.mark.parametrize(
    ("graphql", "deleter"),
    [
        (None, "watchdog"),
        (graphql_refusal(), "runpodctl"),
        ((200, {"data": {"podTerminate": None}}), "runpodctl"),  # Accepted, and not done.
    ],
)
def test_the_watchdog_falls_back_to_graphql_and_then_to_runpodctl(api, graphql, deleter):
    api.rules += refuse_rest, lambda method, path, by: by == "watchdog" and graphql
    api.rules.append(lambda method, path, by: (method, by) == ("DELETE", "client") and "drop")
    start_pod("--max-hours", "0.0003")
    wait_for(lambda: api.deleted)
    assert api.deleted == {"pod1": deleter}


def test_a_pod_with_no_python_deletes_itself_through_graphql(api):
    api.boots = False
    api.rules.append(refuse_rest)
    run = start_pod()
    pod = wait_for(lambda: api.count("GET", "/pods/pod1") and api.pods["pod1"])
    kill(supervisor_of(run))
    (pod.folder / "bin/python3").unlink()
    (pod.folder / "bin/python3").symlink_to("/bin/false")
    pod.boot()
    assert wait_for(lambda: api.deleted) == {"pod1": "watchdog"}
