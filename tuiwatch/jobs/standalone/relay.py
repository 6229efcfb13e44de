"""Holds a job's pty, copies its output to disk, and records its exit.

The job ends or blocks if nobody drains its pty, so this process does little else, and nothing
but SIGKILL ends it early. It reads a JSON object on stdin, and returns once the job has started:

    folder    where `output.log`, `marks.txt`, `job.json` and `relay.lock` go
    command   the job's arguments
    cwd, env  its folder, and variables to add to the relay's own; null unsets one (both optional)
    size      the pty's [rows, columns]
    stdin     a descriptor for the job to read, in place of /dev/null (optional)
    pass_fds  descriptors for the job to inherit, under the same numbers (optional)
    hold      descriptors to keep open until the job exits; with a lifeline, to the end (optional)
    lifeline  the read end of a pipe from the job's owner (optional). When it closes, the job is
              stopped, with any number that was written to it as the grace in seconds. With a
              lifeline, no process of the job outlives the relay
    grace_s   with a lifeline: the time from TERM to KILL (optional; none)
    linger_s  with a lifeline: how long the job's children may go on after it (optional; none)
    tracing   `hook`, a folder with a `sitecustomize.py` that names the relay as the job's tracer,
              and `py_spy`, the program that a `stacks` request starts (optional)
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import json
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import time
from typing import Any

TICK_S = 0.2
RECORD_BYTES = 1024
MAX_BACKLOG_BYTES = 8 << 20
PR_SET_CHILD_SUBREAPER = 36
LOADER_WORKER = b"pt_data_worker\n"
TRACER_VARIABLE = "TUIWATCH_TRACER"
SAMPLES_PER_S = 25


class Output:
    """`output.log` and its marks. On a full disk it keeps a backlog, and past that drops output."""

    def __init__(self, folder: str = ".") -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        self.fd = os.open(os.path.join(folder, "output.log"), flags, 0o600)
        self.marks = os.open(os.path.join(folder, "marks.txt"), flags, 0o600)
        self.size = os.fstat(self.fd).st_size
        self.marked_at = -1.0
        self.backlog = bytearray()
        self.gap = self.lost = 0
        self.gap_ends_line = False

    @property
    def is_cut(self) -> bool:
        """Whether the file lacks the newest output, so that it may end within a line."""
        return bool(self.backlog or self.gap)

    def add(self, data: bytes, now: float) -> None:
        if self.gap or len(self.backlog) > MAX_BACKLOG_BYTES:
            self.gap += len(data)
            self.lost += len(data)
            self.gap_ends_line = data.endswith((b"\n", b"\r"))
        elif self.backlog:
            self.backlog += data
        else:
            if now - self.marked_at >= 1:
                self.marked_at = now
                with contextlib.suppress(OSError):
                    # The newline comes first, so that a short write spoils only its own mark.
                    os.write(self.marks, b"\n%d %.3f;" % (self.size, time.time()))
            self.backlog += data[self._write(data) :]

    def retry(self) -> None:
        if self.backlog:
            del self.backlog[: self._write(self.backlog)]
        if self.gap and not self.backlog:
            self.backlog += b"...[tuiwatch: the disk refused %d bytes of output]\n" % self.gap
            if self.gap_ends_line:  # Readers skip the next line, as the rest of one that was cut.
                self.backlog += b"\n"
            self.gap = 0
            self.retry()

    def close(self) -> None:
        os.close(self.fd)
        os.close(self.marks)

    def _write(self, data: bytes | bytearray) -> int:
        try:
            written = os.write(self.fd, data)
        except OSError:
            return 0
        self.size += written
        return written


class Record:
    """`job.json`: padded and rewritten in place, so that the exit is saved on a full disk."""

    def __init__(self) -> None:
        self.fd = os.open("job.json", os.O_WRONLY | os.O_CREAT, 0o600)
        self.fields: dict[str, Any] = {}
        self.update(relay_pid=os.getpid(), started=time.time())

    def update(self, **fields: Any) -> None:
        if any(self.fields.get(key) != value for key, value in fields.items()):
            self.fields.update(fields)
            os.pwrite(self.fd, json.dumps(self.fields).encode().ljust(RECORD_BYTES), 0)


class Control:
    """`control.jsonl`, held open so that requests still arrive if the folder is deleted."""

    def __init__(self) -> None:
        self.fd = os.open("control.jsonl", os.O_RDONLY | os.O_CREAT, 0o600)
        self.unfinished = b""
        # Any other signal would kill the job before it could install its handler.
        self.early = [r for r in self._read() if r.get("signal") in (None, "SIGINT", "SIGTERM")]

    def requests(self) -> list[dict[str, Any]]:
        early, self.early = self.early, []
        return early + self._read()

    def _read(self) -> list[dict[str, Any]]:
        *lines, self.unfinished = (self.unfinished + os.read(self.fd, 1 << 20)).split(b"\n")
        found = []
        for line in lines:
            with contextlib.suppress(ValueError):
                found.append(json.loads(line))
        return [request for request in found if isinstance(request, dict)]


class Relay:
    def __init__(self, spec: dict[str, Any]) -> None:
        self.spec = spec
        self.cwd = os.path.abspath(spec.get("cwd") or ".")
        os.chdir(spec["folder"])
        self.lock = os.open("relay.lock", os.O_RDWR | os.O_CREAT, 0o600)
        with contextlib.suppress(OSError):
            fcntl.flock(self.lock, fcntl.LOCK_EX)
            os.write(self.lock, os.fsencode(os.uname().nodename))
        self.output = Output()
        self.record = Record()
        self.control = Control()
        self.has_owner_pipe = "lifeline" in spec
        self.linger_until: float | None = None
        self.kill_at: float | None = None
        self.stopped = self.exited = False
        self.master: int | None = None
        self.spared_loaders: set[int] = set()

    def start(self) -> bool:
        try:
            master, slave = os.openpty()
        except OSError as error:  # Its own words would be "No space left on device".
            raise OSError(f"no pseudo-terminal could be opened ({error.strerror})") from error
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", *self.spec["size"], 0, 0))
        modes = termios.tcgetattr(slave)
        modes[1] &= ~termios.OPOST  # The file gets the job's own bytes, with no added returns.
        termios.tcsetattr(slave, termios.TCSANOW, modes)
        stdin, inherited = self.spec.get("stdin"), self.spec.get("pass_fds", [])

        env = {**os.environ, **no_pagers(), **self.spec.get("env", {})}
        env = {name: value for name, value in env.items() if value is not None}
        if tracing := self.spec.get("tracing"):
            env["PYTHONPATH"] = os.pathsep.join(
                filter(None, [tracing["hook"], env.get("PYTHONPATH")])
            )
            env[TRACER_VARIABLE] = str(os.getpid())

        def spawn(command: list[str]) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                command,
                cwd=self.cwd,
                env=env,
                stdin=subprocess.DEVNULL if stdin is None else stdin,
                pass_fds=inherited,
                stdout=slave,
                stderr=slave,
                start_new_session=True,
                preexec_fn=default_signals,
            )

        try:
            try:
                self.job = spawn(self.spec["command"])
            except OSError as error:
                if error.errno != errno.ENOEXEC:
                    raise
                # A shell runs a script that has no #! line itself.
                self.job = spawn(["/bin/sh", "-c", '"$@"', "sh", *self.spec["command"]])
        except OSError as error:
            code = 127 if isinstance(error, FileNotFoundError) else 126
            reason = f"{str(error.filename)[-60:]}: {error.strerror}"
            self.record.update(exit_code=code, ended=time.time(), error=reason)
            return False
        finally:
            for fd in filter(None, [slave, stdin, *inherited]):
                os.close(fd)
        self.master = master
        os.set_blocking(master, False)
        self.record.update(pid=self.job.pid)
        return True

    def run(self) -> None:
        next_tick = 0.0
        while not self.exited or self.master is not None or self.waits_for_children():
            watched = [fd for fd in (self.master, self.spec.get("lifeline")) if fd is not None]
            ready = wait_readable(watched, self.timeout_s())
            now = time.monotonic()
            if self.master in ready:
                self.copy(now)
            if self.spec.get("lifeline") in ready:
                grace = os.read(self.spec["lifeline"], 64)
                self.spec["lifeline"] = None
                self.stop(now, float(grace or self.spec.get("grace_s", 0)))
            if now >= next_tick or not ready:
                next_tick = now + TICK_S
                with contextlib.suppress(OSError):
                    self.tick(now)
        self.output.retry()
        with contextlib.suppress(OSError):
            lost_bytes = self.output.lost + len(self.output.backlog)
            self.record.update(lost_bytes=lost_bytes, output_is_cut=self.output.is_cut)

    def waits_for_children(self) -> bool:
        return bool((self.kill_at or self.has_owner_pipe) and descendants())

    def timeout_s(self) -> float:
        """Short while the job's exit is due at any moment, since its output has ended."""
        return 0.01 if self.master is None and not self.exited else TICK_S

    def copy(self, now: float) -> bool:
        """Move one read's worth of output. False if there was none."""
        if self.master is None:
            return False
        try:
            data = os.read(self.master, 65536)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if data:
            self.output.add(data, now)
        else:
            self.master = None
        return bool(data)

    def tick(self, now: float) -> None:
        self.output.retry()
        self.reap(now)
        for request in self.control.requests():
            self.handle_request(request, now)
        if self.spared_loaders:
            self.terminate_orphaned_loaders()
        if self.linger_until is not None and now >= self.linger_until:
            self.linger_until = None
            self.record.update(children_stopped=bool(descendants()))
            self.stop(now, self.spec.get("grace_s", 0))
        if self.kill_at is not None and now >= self.kill_at:
            for pid in descendants():
                send(pid, signal.SIGKILL)
        self.record.update(lost_bytes=self.output.lost, output_is_cut=self.output.is_cut)

    def reap(self, now: float) -> None:
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if pid == 0:
                    return
                if pid == self.job.pid and not self.exited:
                    self.on_exit(status, now)

    def on_exit(self, status: int, now: float) -> None:
        self.exited = True
        for _ in range(64):  # Drain the pty, but not for ever: a child may keep printing.
            if not self.copy(now):
                break
        if not self.has_owner_pipe:
            for fd in self.spec.get("hold", ()):
                os.close(fd)
        elif self.kill_at is None:
            self.linger_until = now + self.spec.get("linger_s", 0)
        number = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
        self.job.returncode = 128 + number if number else os.WEXITSTATUS(status)
        self.record.update(
            exit_code=self.job.returncode,
            signal=signal_name(number) if number else None,
            stopped=self.stopped,
            ended=time.time(),
        )

    def handle_request(self, request: dict[str, Any], now: float) -> None:
        number = signal.Signals.__members__.get(str(request.get("signal")))
        if request.get("action") == "stop":
            grace = request.get("grace_s")
            self.stop(now, grace if isinstance(grace, (int, float)) else 10)
        elif request.get("action") == "signal" and number in (signal.SIGUSR1, signal.SIGUSR2):
            # These would end the data loader's workers, which share the group.
            if not self.exited:
                send(self.job.pid, number)
        elif request.get("action") == "signal" and number:
            self.signal_group(number)
        elif request.get("action") == "stacks" and "tracing" in self.spec:
            self.start_py_spy(request.get("seconds"), request.get("pipe"))

    def start_py_spy(self, seconds: object, pipe: object) -> None:
        """Its arguments are fixed, since as our child it may read all of the job's memory."""
        if not (isinstance(seconds, int) and isinstance(pipe, str)) or os.fork():
            return
        try:  # In the child, where a slow disk cannot keep the pty waiting.
            os.dup2(os.open(os.path.basename(pipe), os.O_WRONLY | os.O_NONBLOCK), 2)
            os.set_blocking(2, True)
            for fd in self.spec.get("hold", ()):
                with contextlib.suppress(OSError):
                    os.close(fd)
            command = py_spy_command(self.spec["tracing"]["py_spy"], os.getppid(), seconds)
            os.execv(command[0], command)
        finally:
            os._exit(1)

    def stop(self, now: float, grace_s: float) -> None:
        # A trial's stop comes by both pipe and control file. A second TERM could interrupt a save.
        if not (self.has_owner_pipe and (self.stopped or not grace_s)):
            self.signal_group(signal.SIGTERM)
            self.signal_group(signal.SIGCONT)
        deadline = now + grace_s
        self.stopped, self.kill_at = True, min(deadline, self.kill_at or deadline)

    def signal_group(self, number: int) -> None:
        # Once the job is reaped, its PID may belong to another process.
        targets = descendants() if self.exited else [-self.job.pid]
        if number == signal.SIGTERM:
            # torch raises an error when a DataLoader's worker dies, which would interrupt a save.
            self.spared_loaders = set(filter(is_loader_worker, descendants()))
            if self.spared_loaders:
                members = (p for p in descendants() if self.exited or group_of(p) == self.job.pid)
                targets = [pid for pid in members if pid not in self.spared_loaders]
        for pid in targets:
            send(pid, number)

    def terminate_orphaned_loaders(self) -> None:
        parent_of = parents()
        self.spared_loaders &= parent_of.keys()
        for pid in self.spared_loaders:
            if parent_of[pid] == os.getpid():
                send(pid, signal.SIGTERM)


def py_spy_command(py_spy: str, root: int, seconds: int) -> list[str]:
    """It never pauses the job, reads no variables, and prints the profile on standard error."""
    return [
        *(py_spy, "record", "--nonblocking", "--subprocesses", "--idle", "--full-filenames"),
        *("--pid", str(root), "--duration", str(seconds), "--rate", str(SAMPLES_PER_S)),
        *("--format", "speedscope", "--output", "/dev/stderr"),
    ]


def is_loader_worker(pid: int) -> bool:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/comm", "rb") as file:
        return file.read() == LOADER_WORKER
    return False


def group_of(pid: int) -> int | None:
    with contextlib.suppress(OSError):
        return os.getpgid(pid)
    return None


def no_pagers() -> dict[str, str]:
    """Variables that turn pagers off. On the job's pty, one would wait for ever for a key."""
    chosen = [name for name in os.environ if name.endswith("_PAGER") or name == "MANPAGER"]
    return dict.fromkeys(["PAGER", "GIT_PAGER", *chosen], "cat")


def wait_readable(fds: list[int], timeout_s: float) -> list[int]:
    if sys.platform == "darwin":  # Its poll() does not work on terminals.
        return select.select(fds, [], [], timeout_s)[0]
    poller = select.poll()  # An inherited descriptor may be too high for select().
    for fd in fds:
        poller.register(fd, select.POLLIN)
    return [fd for fd, _ in poller.poll(timeout_s * 1000)]


def send(pid: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.kill(pid, number)


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def parents() -> dict[int, int]:
    """The parent of every process that is still running."""
    if not os.path.exists("/proc/self/stat"):
        with subprocess.Popen(["ps", "-axo", "pid=,ppid=,stat="], stdout=subprocess.PIPE) as ps:
            rows = [line.split() for line in ps.communicate()[0].splitlines()]
        return {int(p): int(up) for p, up, state in rows if int(p) != ps.pid and b"Z" not in state}
    found = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            state, parent = file.read().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                found[int(name)] = int(parent)
    return found


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for pid, parent in parents().items():
        children.setdefault(parent, []).append(pid)
    found = [os.getpid()]
    for pid in found:
        found += children.pop(pid, [])
    return found[1:]


def adopt_orphans() -> None:
    """Make the job's orphans our children, so that stopping finds them. Linux only."""
    with contextlib.suppress(ImportError, OSError, AttributeError):
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def default_signals() -> None:
    """Undo what nohup, a shell's `&`, Python or this relay ignore or block."""
    for number in signal.valid_signals():
        with contextlib.suppress(OSError, ValueError):
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def main() -> None:
    spec = json.load(sys.stdin)
    waiting, started = os.pipe()
    if os.fork():
        os.close(started)
        problem = os.read(waiting, 1024).decode(errors="replace")
        if problem == "\n":
            return
        with contextlib.suppress(ChildProcessError):
            os.wait()  # While the relay holds its lock, the job would pass for one that runs.
        sys.exit(problem or "the relay ended at once")
    os.close(waiting)
    os.setsid()
    for name in ("SIGHUP", "SIGINT", "SIGTERM", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXFSZ"):
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it were ignored, the exit code would go.
    null = os.open(os.devnull, os.O_RDWR)
    for fd in range(3):
        os.dup2(null, fd)
    adopt_orphans()
    try:
        relay = Relay(spec)
        running = relay.start()
    except (OSError, ValueError) as error:
        os.write(started, str(error).encode(errors="replace"))
        return
    with contextlib.suppress(OSError):
        os.write(started, b"\n")
    os.close(started)
    if running:
        relay.run()


if __name__ == "__main__":
    main()
