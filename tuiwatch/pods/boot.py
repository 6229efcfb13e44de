"""Builds the request that creates a pod, with its start command and its watchdog's settings."""

import base64
import io
import json
import zipfile
from pathlib import Path

from tuiwatch.core.package_files import read_package_file
from tuiwatch.pods.keys import SshKeys
from tuiwatch.pods.plan import Plan
from tuiwatch.pods.provider import PodRequest, Provider
from tuiwatch.pods.records import OWNER_MARKER, RUN_MARKER, Attempt, PodRecord, owner_id

WORKSPACE = "/workspace"

_STANDALONE = Path(__file__).parent / "standalone"
# Listed on import, since an upgrade may add or remove files before the pod is created.
_POD_MODULES = sorted(_STANDALONE.glob("*.py"))


def build_request(
    plan: Plan, attempt: Attempt, record: PodRecord, keys: SshKeys, provider: Provider
) -> PodRequest:
    offer = next(offer for offer in plan.offers if offer.gpu == attempt.gpu)
    return PodRequest(
        name=attempt.name,
        gpu=attempt.gpu,
        gpu_count=plan.gpus,
        image=plan.image,
        disk_gb=plan.disk_gb,
        command=start_command(),
        env={
            "PUBLIC_KEY": keys.public("client"),
            RUN_MARKER: record.run,
            OWNER_MARKER: record.owner or owner_id(),
            "TUIWATCH_POD_API": provider.url,
            "TUIWATCH_POD_ORDERS": json.dumps(_watchdog_config(plan, attempt, provider)),
            "TUIWATCH_POD_WORKSPACE": WORKSPACE,
            "TUIWATCH_POD_HOST_KEY": base64.b64encode(keys.private("host")).decode(),
        },
        min_cuda=plan.min_cuda if offer.vendor == "nvidia" else None,
        volume=plan.volume,
        volume_path=WORKSPACE,
        data_center=plan.data_center,
    )


def _watchdog_config(plan: Plan, attempt: Attempt, provider: Provider) -> dict[str, object]:
    timings = plan.timings
    lifetime_s, _ = plan.lifetime(attempt.price_usd_per_hour)
    return {
        # Uses the provider's clock, which is more likely than ours to match the pod's.
        "deadline": attempt.sent_at + provider.clock_ahead_s + lifetime_s,
        "keep": plan.keep,
        "volume": bool(plan.volume),
        "tick_s": timings.tick_s,
        "retry_s": timings.watchdog_retry_s,
        "idle_s": timings.idle_s,
        "release_s": timings.release_s,
        "linger_s": timings.linger_s,
    }


def start_command() -> str:
    """The shell command that unpacks `standalone/` on the pod and starts the watchdog.

    The code travels as base64, so the provider's quoting and word splitting cannot change it.
    """
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__main__.py", "from pod.agent import main\n\nmain()\n")
        for path in _POD_MODULES:
            archive.writestr(f"pod/{path.name}", read_package_file(path))
    parts = read_package_file(_STANDALONE / "start.sh"), buffer.getvalue()
    script, application = (base64.b64encode(part).decode() for part in parts)
    return f"echo {script} | base64 -d | sh -s {application}"
