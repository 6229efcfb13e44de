"""The SSH keys and SSH configuration that are generated for each pod."""

import subprocess
from pathlib import Path

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.runs import write_atomically
from tuiwatch.pods.provider import Endpoint
from tuiwatch.remote.ssh import Ssh

ALIAS = "pod"
"""The pod's host name in the generated SSH configuration."""


class SshKeys:
    """A pod's two key pairs, named `client` and `host`.

    The host key is generated here and sent to the pod, so even the first connection is verified.
    Both pairs stay in memory, so that their files can be written again if they are deleted.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.endpoint: Endpoint | None = None
        self._keys: dict[str, bytes] = {}

    def load_or_generate(self) -> None:
        """Read the key pairs from the folder, first generating any that are missing."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        for path in self.folder / "client", self.folder / "host":
            if not path.with_suffix(".pub").exists():
                _generate(path)
            for file in path, path.with_suffix(".pub"):
                self._keys[file.name] = file.read_bytes()

    def public(self, name: str) -> str:
        line = self._keys[f"{name}.pub"].decode(errors="replace").strip()
        # With a malformed key, nobody could log in to the pod.
        if not line.startswith("ssh-ed25519 AAAA"):
            raise TuiwatchError(f"{self.folder / name}.pub is not a public key.")
        return line

    def private(self, name: str) -> bytes:
        return self._keys[name]

    def unsaved(self) -> dict[Path, bytes]:
        """The files that are missing or out of date, with what they should hold."""
        files = self._keys | {"known_hosts": f"{ALIAS} {self.public('host')}\n".encode()}
        if self.endpoint:
            files["config"] = self._config(self.endpoint)
        wanted = {self.folder / name: data for name, data in files.items()}
        return {path: data for path, data in wanted.items() if _read(path) != data}

    def save(self) -> None:
        """Write only the files that differ, so that a run can be resumed on a full disk."""
        for path, data in self.unsaved().items():
            self.folder.mkdir(mode=0o700, exist_ok=True)
            write_atomically(path, data)

    def ssh(self) -> Ssh:
        return Ssh(host=ALIAS, config=str(self.folder / "config"))

    def _config(self, endpoint: Endpoint) -> bytes:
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
        return "\n".join(lines).encode(errors="surrogateescape")


def _generate(path: Path) -> None:
    path.unlink(missing_ok=True)
    command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "tuiwatch", "-f", str(path)]
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, env=Ssh.environment(), check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise TuiwatchError("ssh-keygen failed.", hint="Install the OpenSSH client.") from error


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None
