"""What the API may answer, and the ways in which other tools have leaked pods."""

import pytest

from tests.pods.helpers import pod_run, running_pod, start_pod
from tests.pods.standin import NO_RESOURCES, problem
from tests.support import finished, journal, kill, supervisor_of, tuiwatch, wait_for
from tuiwatch.core.events import PodStatus
from tuiwatch.core.runs import RunFolder

SECOND = "--gpu", "NVIDIA L4"
NEVER_READY = "--ready-timeout", "0.5"


@pytest.fixture
def unbooted(api):
    """Its pods are listed as running, but nothing in them ever answers."""
    api.boots = False
    return api


@pytest.mark.parametrize("status", [401, 402, 422])
def test_a_refusal_stops_everything(api, home, status):
    api.answer_once("POST", "/pods", problem(status, "a rule is broken " + "x" * 300))
    done = pod_run(*SECOND)
    assert f"RunPod answered {status}: a rule is broken [hidden]" in done.stderr
    assert (done.returncode, api.count("POST"), list(home.glob("pods/*.json"))) == (1, 1, [])


@pytest.mark.parametrize(
    ("answer", "gpu"),
    [
        (problem(403, "not your pool"), "NVIDIA L4"),
        (problem(400, NO_RESOURCES), "NVIDIA L4"),
        ((*problem(429, "slow down"), ("Retry-After", 0)), "NVIDIA A40"),
    ],
)
def test_a_refused_type_gives_way_and_a_rate_limit_is_waited_out(unbooted, answer, gpu):
    unbooted.answer_once("POST", "/pods", answer)
    assert f"created pod1 ({gpu}," in pod_run(*SECOND, *NEVER_READY).stderr


@pytest.mark.parametrize(
    "answer", [problem(408, "slow"), (502, b"<html>"), (201, b"{"), "drop"], ids=str
)
def test_after_an_unclear_answer_the_pod_is_found_and_not_asked_for_again(unbooted, answer):
    unbooted.paged = True
    unbooted.after_create = lambda pod: unbooted.add(pod.body | {"env": {}}) and answer
    done = pod_run(*SECOND, *NEVER_READY)
    assert "pod: deleting pod1 (not ready in time)" in done.stderr
    assert (done.returncode, unbooted.count("POST"), list(unbooted.pods)) == (1, 1, ["pod2"])


def test_when_every_type_gets_a_400_the_last_answer_is_told(api, home):
    api.rules.append(lambda method, *_: method == "POST" and problem(400, "a rule is broken"))
    done = pod_run(*SECOND)
    assert "available (RunPod's last answer: 400: a rule is broken)" in done.stderr
    assert (done.returncode, api.count("POST"), list(home.glob("pods/*.json"))) == (1, 2, [])


def test_an_unclear_answer_with_no_pod_stays_on_record(api):
    api.answer_once("POST", "/pods", problem(500, "oops"))
    assert "No pod has shown up" in pod_run(*SECOND).stderr
    [body] = [request[3] for request in api.requests if request[0] == "POST"]
    api.add(body)  # It turns up after all.
    done = tuiwatch("pod", "list")
    assert ("may still be billing" in done.stderr, "ORPHAN" in done.stdout) == (True, True)
    assert (tuiwatch("pod", "rm", "pod1").returncode, api.pods) == (0, {})


def test_a_duplicate_is_deleted_and_a_strangers_pod_is_never_touched(api):
    def add_others(pod):
        api.add(pod.body)
        api.add(pod.body | {"env": pod.body["env"] | {"TUIWATCH_POD_OWNER": "a colleague"}})

    api.after_create = add_others
    assert "pod: deleting pod2 (duplicate of this run's pod)" in pod_run().stderr
    assert (tuiwatch("pod", "rm", "pod3").returncode, list(api.pods)) == (2, ["pod3"])


@pytest.mark.parametrize(
    "answer", [problem(500, "oops"), (204, None), (404, b"<html>a proxy's")], ids=str
)
def test_deleted_is_said_only_once_it_is_confirmed(unbooted, home, answer):
    unbooted.rules.append(lambda method, *_: method == "DELETE" and answer)
    run = start_pod(*NEVER_READY)
    warning = wait_for(lambda: journal(run).notices.get("billing"))
    assert "MAY STILL BE BILLING at $0.40/h" in warning.message
    assert journal(run).latest(PodStatus).state == "deleting"
    assert (home / "pods" / f"{run}.json").exists()
    unbooted.rules.clear()
    assert (finished(run).latest(PodStatus).state, unbooted.pods) == ("deleted", {})


def test_the_deadline_is_armed_before_anything_is_uploaded(api):
    api.after_create = lambda pod: setattr(pod, "has_ssh", False)
    api.rules.append(lambda method, path, by: (method, by) == ("DELETE", "client") and "drop")
    start_pod("--max-hours", "0.0008")
    wait_for(lambda: api.deleted == {"pod1": "watchdog"})


def test_no_job_starts_on_a_pod_whose_watchdog_has_no_rights(api, pace):
    pace(key_check_s=0.5)
    api.rules.append(lambda method, path, by: by == "watchdog" and problem(403, "no"))
    done = pod_run(job="echo started")
    assert "pod: deleting pod1 (its watchdog cannot delete it)" in done.stderr
    assert (done.stdout, api.pods) == ("", {})


def test_a_pod_deleted_in_the_console_ends_the_run(api):
    run = running_pod()
    api.remove("pod1", "console")
    state = finished(run)
    assert (state.status, state.latest(PodStatus).state) == ("lost", "deleted")


def test_one_miss_is_no_proof_and_a_slow_pod_is_waited_for(api):
    api.boots = False
    api.answer_once("GET", "/pods/pod1", problem(404, "not yet"))
    run = start_pod(job="true")
    wait_for(lambda: api.count("GET", "/pods/pod1") > 8)
    api.pods["pod1"].boot()
    assert finished(run).exit_code == 0


def test_an_exited_pods_old_port_is_not_used(unbooted):
    made = []

    def exit_at_once(pod):
        pod.status = "EXITED"
        made.append(pod)
        return 201, pod.view(1)

    unbooted.after_create = exit_at_once
    done = pod_run()
    assert made[0].wire.connections == 0
    assert ("the pod has stopped" in done.stderr, done.returncode, unbooted.pods) == (True, 1, {})


@pytest.mark.parametrize(
    ("command", "reason"),
    [(["stop"], "interrupted before the job started"), (["pod", "rm"], "requested")],
)
def test_a_pod_that_is_waited_for_can_be_given_up(unbooted, command, reason):
    run = start_pod()
    wait_for(lambda: unbooted.pods)
    assert tuiwatch(*command, run).returncode == 0
    assert (finished(run).status, unbooted.pods) == ("cancelled", {})
    assert f"deleting pod1 ({reason})" in tuiwatch("open", run, "--log").stderr


def test_a_deleted_run_does_not_hide_its_pod(unbooted):
    run = start_pod()
    wait_for(lambda: journal(run).latest(PodStatus) and journal(run).latest(PodStatus).pod)
    kill(supervisor_of(run))
    assert tuiwatch("rm", "--force", run).returncode == 0
    assert not RunFolder.of(run).path.exists()
    assert "may still be billing" in tuiwatch("status").stderr
    assert (tuiwatch("pod", "rm", run).returncode, unbooted.pods) == (0, {})
