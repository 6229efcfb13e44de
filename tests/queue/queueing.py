"""What the tests of the GPU queue share."""

from tests.support import detach, journal, status, wait_for
from tuiwatch.core.runs import RunFolder

SLEEPS = ["sh", "-c", "echo $CUDA_VISIBLE_DEVICES; exec sleep 600"]


def submit(name, *flags, command=SLEEPS, **options):
    return detach("run", "--name", name, *flags, "--", *command, **options)


def pinned(run):
    output = RunFolder.of(run).output
    return wait_for(lambda: output.exists() and output.read_text()).split()[0].split(",")


def waiting_for(run):
    return status(run)["runs"][0]["waiting_for"]


def comes_to_wait(run, words):
    wait_for(lambda: words in (journal(run).waiting_for or ""))


def come_to_stand(*runs):
    """Wait until the runs say that they are in the queue in this order."""
    wait_for(lambda: [journal(run).job.place for run in runs] == list(range(1, len(runs) + 1)))
