"""What is known of each pod that may be billing. It is on disk before the pod can exist."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec

from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RunFolder, home, private_folder, write_atomically
from tuiwatch.pods.provider import Endpoint, Pod

RUN_MARKER = "TUIWATCH_POD_RUN"
OWNER_MARKER = "TUIWATCH_POD_OWNER"


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    gpu: str
    price_usd_per_hour: float
    sent_at: float


class Record(msgspec.Struct, kw_only=True):
    """It is apart from the run's folder, so that deleting a run cannot hide a pod."""

    run: str
    name: str
    account: str
    owner: str | None = None
    """The owner's marker on the pod. It outlasts the home folder, which may be deleted."""
    attempt: Attempt | None = None
    """The last that was sent, unless it was clearly refused."""
    attempts: int = 0
    pod: str | None = None
    data_center: str | None = None
    price_usd_per_hour: float | None = None
    endpoint: Endpoint | None = None
    is_ready: bool = False
    is_launching: bool = False
    """Saved before the job is started, so from then on the pod may hold results."""
    has_begun: bool = False
    """Whether `--setup` has succeeded, which lifts the limits of a pod that is to be kept."""
    is_fetched: bool = False
    is_kept: bool = False
    deleting: str | None = None
    """The reason, once it has been decided."""

    @property
    def price(self) -> float | None:
        return self.price_usd_per_hour or (
            self.attempt.price_usd_per_hour if self.attempt else None
        )

    def save(self) -> None:
        write_atomically(
            private_folder("pods") / f"{self.run}.json", msgspec.json.encode(self), durable=True
        )

    def save_if_possible(self) -> None:
        """For news that a full disk must not turn into a failure, nor into a delay of deletion."""
        with ignoring(OSError):
            self.save()

    def is_on_disk(self) -> bool:
        return os.path.exists(_path(self.run))

    def is_tended(self) -> bool:
        return RunFolder.of(self.run).is_live() or spare_folder(self.run).is_live()

    def owns(self, pod: Pod) -> bool:
        markers = pod.env.get(RUN_MARKER), pod.env.get(OWNER_MARKER)
        return markers == (self.run, self.owner or owner_id())

    def forget(self) -> None:
        """Only once the pod is confirmed to be gone, or never to have been."""
        _path(self.run).unlink(missing_ok=True)
        RunFolder.of(self.run).remote_marker.unlink(missing_ok=True)
        spare = spare_folder(self.run)
        shutil.rmtree(spare.path / "ssh", ignore_errors=True)
        with ignoring(OSError):  # It stays if it holds results.
            spare.owner_lock.unlink()
            spare.path.rmdir()


def spare_folder(run: str) -> RunFolder:
    """Where a pod is tended from once its run's folder has been deleted."""
    return RunFolder(home() / "pods" / run)


def read_record(run: str) -> Record | None:
    try:
        return msgspec.json.decode(_path(run).read_bytes(), type=Record)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError:  # The pod's own marker can still find it.
        return Record(run=run, name=run, account="", attempts=1)


def all_records() -> Iterator[Record]:
    for path in sorted((home() / "pods").glob("*.json")):
        if record := read_record(path.stem):
            yield record


def owner_id() -> str:
    """Tells this home's pods from those of others who share the account."""
    path = private_folder("pods") / "owner"
    if not path.exists():
        draft = path.with_name(f".owner.{os.getpid()}")
        write_atomically(draft, os.urandom(8).hex().encode(), durable=True)
        with ignoring(FileExistsError):
            os.link(draft, path)
        draft.unlink()
    return path.read_text()


def run_of(pod: Pod) -> str | None:
    """The run that made the pod; None for anybody else's pod."""
    return pod.env.get(RUN_MARKER) if pod.env.get(OWNER_MARKER) == owner_id() else None


def orphan_warnings() -> list[str]:
    """Of pods that no supervisor is tending. It asks no API, so it is safe at every start."""
    warnings = []
    for record in all_records():
        if not record.is_tended():
            price = "an unknown price" if record.price is None else f"${record.price:.2f}/h"
            what = (
                "is kept, and billing"
                if record.is_kept
                else "is untended, and may still be billing"
            )
            warnings.append(
                f"Pod {record.pod or '(id unknown)'} of {record.name} {what} at {price}. "
                f"To delete it: tuiwatch pod rm {record.run}"
            )
    return warnings


def _path(run: str) -> Path:
    return home() / "pods" / f"{run}.json"
