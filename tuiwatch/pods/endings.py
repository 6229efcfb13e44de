"""The reasons for deleting a pod."""

RETRIEVED = "results retrieved"
INTERRUPTED = "interrupted before the job started"
BOOTSTRAP_FAILED = "its bootstrap failed"
REQUESTED = "requested"
GONE = "it is gone"


class EndError(Exception):
    """The pod must go now, for this reason. No other error deletes a pod that has a job."""

    def __init__(self, reason: str, detail: str | None = None) -> None:
        self.reason, self.detail = reason, detail or reason
