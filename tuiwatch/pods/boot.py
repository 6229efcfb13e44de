"""What a pod is created with: its start command, its watchdog's orders, and its own keys."""

import base64
import io
import json
import subprocess
import zipfile
from pathlib import Path

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.runs import RunFolder, write_atomically
from tuiwatch.pods.plan import Plan
from tuiwatch.pods.provider import Endpoint, PodRequest, Provider
from tuiwatch.pods.records import OWNER_MARKER, RUN_MARKER, Attempt, owner_id
from tuiwatch.remote.ssh import Ssh

WORKSPACE = "/workspace"
ALIAS = "pod"
"""The pod's name in its own SSH configuration."""

_STANDALONE = Path(__file__).parent / "standalone"


class Keys:
    """A key for the client and one for the host, so that even the first connection is checked."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder.path / "ssh"

    def make(self) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        for path in self.folder / "client", self.folder / "host":
            if not path.with_suffix(".pub").exists():
                path.unlink(missing_ok=True)
                command = [
                    "ssh-keygen",
                    "-q",
                    "-t",
                    "ed25519",
                    "-N",
                    "",
                    "-C",
                    "tuiwatch",
                    "-f",
                    str(path),
                ]
                try:
                    subprocess.run(
                        command, stdin=subprocess.DEVNULL, env=Ssh.environment(), check=True
                    )
                except (OSError, subprocess.CalledProcessError) as error:
                    raise TuiwatchError(
                        "ssh-keygen failed.", hint="Install the OpenSSH client."
                    ) from error
        write_atomically(self.folder / "known_hosts", f"{ALIAS} {self.public('host')}\n".encode())

    def public(self, name: str) -> str:
        line = (self.folder / f"{name}.pub").read_text().strip()
        if not line.startswith("ssh-ed25519 AAAA"):  # Junk makes a pod that nobody can enter.
            raise TuiwatchError(f"{self.folder / name}.pub is not a public key.")
        return line

    def point_at(self, endpoint: Endpoint) -> None:
        folder = str(self.folder).replace("%", "%%")
        settings = {
            "HostName": endpoint.host,
            "Port": endpoint.port,
            "User": endpoint.user,
            "HostKeyAlias": ALIAS,
            "StrictHostKeyChecking": "yes",
            "UserKnownHostsFile": f'"{folder}/known_hosts"',
            "GlobalKnownHostsFile": "/dev/null",
            "IdentityFile": f'"{folder}/client"',
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
        }
        lines = [f"Host {ALIAS}", *(f"    {name} {value}" for name, value in settings.items()), ""]
        write_atomically(self.folder / "config", "\n".join(lines).encode(errors="surrogateescape"))

    @property
    def ssh(self) -> Ssh:
        return Ssh(host=ALIAS, config=str(self.folder / "config"))


def request_for(
    plan: Plan, attempt: Attempt, run: str, keys: Keys, provider: Provider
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
            RUN_MARKER: run,
            OWNER_MARKER: owner_id(),
            "TUIWATCH_POD_API": provider.url,
            "TUIWATCH_POD_ORDERS": json.dumps(orders),
            "TUIWATCH_POD_WORKSPACE": WORKSPACE,
            "TUIWATCH_POD_HOST_KEY": base64.b64encode((keys.folder / "host").read_bytes()).decode(),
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
        for path in sorted(_STANDALONE.glob("*.py")):
            archive.writestr(f"pod/{path.name}", path.read_bytes())
    parts = (_STANDALONE / "start.sh").read_bytes(), buffer.getvalue()
    script, application = (base64.b64encode(part).decode() for part in parts)
    return f"echo {script} | base64 -d | sh -s {application}"
