"""A real OpenSSH server on loopback, behind a wire that a test can cut."""

import contextlib
import getpass
import math
import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support import end_processes_of, wait_for

ROOT = Path(__file__).parents[2]
SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


def free_port():
    """It is below those that the system hands out, so no connection takes it before its use."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class Wire:
    """Passes connections on to a port, until it is cut, taken down or silenced."""

    def __init__(self, target):
        self.is_down = self.is_silent = False
        self.carried_bytes = self.connections = 0
        self.cut_after_bytes = math.inf
        self._target, self._sockets = target, []
        self._server = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.port = self._server.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        while self._sockets:
            with contextlib.suppress(OSError), self._sockets.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._sockets.append(self._server)
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._server.accept()[0]
                self.connections += 1
                far = socket.socket()
                if self.is_down or far.connect_ex(("127.0.0.1", self._target)):
                    near.close()
                    far.close()
                    continue
                self._sockets += near, far
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(16384):
                self.carried_bytes += len(data)
                if self.carried_bytes > self.cut_after_bytes:
                    break
                if not self.is_silent:
                    sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Box:
    """A host called `box`. It has a home of its own, and at first only `python3`."""

    def __init__(self, folder, environment=None, settings=""):
        self.home = folder / "home"
        self.bin = self.home / ".tools"
        self.bin.mkdir(parents=True)
        self.runs = self.home / "tuiwatch"
        self.config = folder / "ssh_config"
        self.environment = {
            "HOME": self.home,
            "TUIWATCH_HOME": self.runs,
            "TUIWATCH_NO_SLURM": "1",
            "PATH": f"{self.bin}:/usr/bin:/bin",
        } | (environment or {})
        (self.bin / "python3").symlink_to(os.path.realpath(sys.executable))
        (folder / "authorized").write_text(make_key(folder / "key"))
        (folder / "known").write_text(f"box {make_key(folder / 'host_key')}")
        port = free_port()
        variables = " ".join(f'"{name}={value}"' for name, value in self.environment.items())
        (folder / "sshd_config").write_text(
            f"{settings}\nListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\n"
            f"AuthorizedKeysFile {folder}/authorized\nPidFile none\nStrictModes no\nUsePAM no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\nMaxStartups 100\n"
            f'SetEnv {variables}\nForceCommand cd && eval "$SSH_ORIGINAL_COMMAND"\n'
        )
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        log = folder / "sshd.log"
        self._sshd = subprocess.Popen([SSHD, "-D", "-E", log, "-f", folder / "sshd_config"])
        wait_for(lambda: log.exists() and "listening" in log.read_text())
        self.wire = Wire(port)
        self.config.write_text(
            f"Host box\nHost *\n HostName 127.0.0.1\n Port {self.wire.port}\n HostKeyAlias box\n"
            f" User {getpass.getuser()}\n IdentityFile {folder}/key\n IdentitiesOnly yes\n"
            f" IdentityAgent none\n UserKnownHostsFile {folder}/known\n"
            " GlobalKnownHostsFile /dev/null\n KexAlgorithms curve25519-sha256\n"
        )
        self.flags = ["--ssh-config", str(self.config), "--ssh", "box"]

    def install(self, prefix=""):
        """Put this checkout's tuiwatch in a virtual environment that is not on the host's PATH."""
        script = f'export PYTHONPATH="{ROOT}"\nexec {prefix} {sys.executable} -m tuiwatch "$@"'
        return self.program(self.home / ".venv/bin/tuiwatch", script)

    def program(self, path, script):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def install_with_wrong_clock(self, ahead_s):
        (self.home / "sitecustomize.py").write_text(
            f"import time; true = time.time; time.time = lambda: true() + {ahead_s}"
        )
        self.install(f'env PYTHONPATH="{self.home}:$PYTHONPATH"')

    @property
    def there(self):
        """Options for running a command as if on the host."""
        return {"env": os.environ | {"TUIWATCH_HOME": str(self.runs)}}

    def close(self):
        self.wire.close()
        self._sshd.terminate()
        self._sshd.wait()
        end_processes_of(self.runs)


@pytest.fixture
def make_box(tmp_path_factory):
    if SSHD is None:
        pytest.skip("needs an OpenSSH server (sshd)")
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            contextlib.closing(Box(tmp_path_factory.mktemp("box"), **options))
        )


@pytest.fixture
def box(make_box):
    return make_box()
