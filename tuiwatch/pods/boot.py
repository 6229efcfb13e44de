"""What a pod is created with: its start command and its watchdog's orders."""

import base64
import io
import json
import zipfile
from pathlib import Path

from tuiwatch.core.package_files import read_package_file
from tuiwatch.pods.keys import Keys
from tuiwatch.pods.plan import Plan
from tuiwatch.pods.provider import PodRequest, Provider
from tuiwatch.pods.records import OWNER_MARKER, RUN_MARKER, Attempt, Record, owner_id

WORKSPACE = "/workspace"

_STANDALONE = Path(__file__).parent / "standalone"
# Listed on import, since an upgrade may add or remove files before the pod is created.
_POD_MODULES = sorted(_STANDALONE.glob("*.py"))


def request_for(
    plan: Plan, attempt: Attempt, record: Record, keys: Keys, provider: Provider
) -> PodRequest:
    pace = plan.pace
    offer = next(offer for offer in plan.offers if offer.gpu == attempt.gpu)
    orders = {
        # By the provider's clock, which is more likely to be the pod's than ours is.
        "deadline": attempt.sent_at
        + provider.clock_ahead_s
        + plan.life(attempt.price_usd_per_hour)[0],
        "keep": plan.keep,
        "volume": bool(plan.volume),
        "tick_s": pace.tick_s,
        "retry_s": pace.watchdog_retry_s,
        "idle_s": pace.idle_s,
        "release_s": pace.release_s,
        "linger_s": pace.linger_s,
    }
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
            "TUIWATCH_POD_ORDERS": json.dumps(orders),
            "TUIWATCH_POD_WORKSPACE": WORKSPACE,
            "TUIWATCH_POD_HOST_KEY": base64.b64encode(keys.private("host")).decode(),
        },
        min_cuda=plan.min_cuda if offer.vendor == "nvidia" else None,
        volume=plan.volume,
        volume_path=WORKSPACE,
        data_center=plan.data_center,
    )


def start_command() -> str:
    """All in base64, so that it means the same however the provider splits its words."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__main__.py", "from pod.agent import main\n\nmain()\n")
        for path in _POD_MODULES:
            archive.writestr(f"pod/{path.name}", read_package_file(path))
    parts = read_package_file(_STANDALONE / "start.sh"), buffer.getvalue()
    script, application = (base64.b64encode(part).decode() for part in parts)
    return f"echo {script} | base64 -d | sh -s {application}"
