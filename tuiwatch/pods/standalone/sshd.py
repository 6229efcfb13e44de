"""The pod's SSH server. Our start command replaces the image's, which would have started one."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from .layout import write_private

INSTALL = "apt-get update && apt-get install -y --no-install-recommends openssh-server"
INSTALL_S = 600

CONFIG = """\
Port 22
HostKey "{folder}/host_key"
AuthorizedKeysFile "{folder}/authorized_keys"
PidFile "{folder}/sshd.pid"
StrictModes no
PermitRootLogin prohibit-password
PasswordAuthentication no
ChallengeResponseAuthentication no
ClientAliveInterval 15
ClientAliveCountMax 4
SetEnv "HOME={folder.parent}" "PATH={path}"
Subsystem sftp internal-sftp
"""


def ensure_running(folder: Path, host_key: str, public_key: str) -> None:
    """Start the server unless it is up. Raises OSError or SubprocessError."""
    if _is_running(folder / "sshd.pid"):
        return
    program = _find() or _install()
    config = CONFIG.format(folder=folder, path=os.environ["PATH"])
    write_private(folder / "host_key", host_key.encode())
    write_private(folder / "authorized_keys", public_key.encode() + b"\n")
    write_private(folder / "sshd_config", config.encode())
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", mode=0o755, exist_ok=True)
    subprocess.run([program, "-f", str(folder / "sshd_config")], check=True, timeout=60)


def _is_running(pid_file: Path) -> bool:
    try:
        return b"sshd" in Path(f"/proc/{int(pid_file.read_text())}/cmdline").read_bytes()
    except (OSError, ValueError):
        return False


def _find() -> str | None:
    return shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")


def _install() -> str:
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    subprocess.run(INSTALL, shell=True, env=environment, check=True, timeout=INSTALL_S)
    return _find() or "sshd"
