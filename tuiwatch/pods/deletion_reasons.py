"""The reasons for deleting a pod, as they are shown to the user."""

RETRIEVED = "results retrieved"
PATHS_MISSING = "nothing new at a --fetch path"
INTERRUPTED = "interrupted before the job started"
BOOTSTRAP_FAILED = "its bootstrap failed"
REQUESTED = "requested"
GONE = "it is gone"


class MustDeletePodError(Exception):
    """Ends the lifecycle and has the pod deleted at once.

    Once a job may have been launched, no other error deletes the pod. `reason` goes into the pod's
    status, and `detail` into the job's.
    """

    def __init__(self, reason: str, detail: str | None = None) -> None:
        self.reason, self.detail = reason, detail or reason
