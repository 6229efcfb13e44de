from tests.support import detach, journal, tuiwatch, wait_for

POD_RUN = ["pod", "run", "--yes", "--gpu", "NVIDIA A40"]


def pod_run(*flags, job="true"):
    return tuiwatch(*POD_RUN, *flags, "--", "sh", "-c", job)


def start_pod(*flags, job="sleep 600"):
    return detach(*POD_RUN, *flags, "--", "sh", "-c", job)


def running_pod(*flags, **job):
    run = start_pod(*flags, **job)
    wait_for(lambda: journal(run).status == "running")
    return run


def held_until_open(gate):
    return f'python3 -c "{gate.wait}"'
