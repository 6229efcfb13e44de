"""Starts a job on its host, and sends its files back as they grow. The job outlives this agent.

Its first line of input is a JSON object:

    folder    the job's folder; relative to the place for such folders, unless absolute
    sizes     how much of each file the other end has
    job       the job's record as the other end last saw it (optional)
    requests  how many requests the other end knows to have arrived (optional)
    relay     the relay's source, and
    spec      its input, if the job is to be started. A job is never started twice.

Each further line is a request for the job, or `{"pause": BOOL}`, which holds the files back.
Each line of output is a JSON object. With `file` and `size`, that many bytes follow. With `job`, it
is the job's state, and unless it says `behind`, all that was written before it has been sent.

Supervisors of version 0.1.0 send this file too. They refuse other kinds of message and other file
names, so anything new goes into the state as a further key.
"""

from __future__ import annotations

import contextlib
import fcntl
import glob
import json
import os
import select
import signal
import subprocess
import sys
import time
from typing import Any, NamedTuple

POLL_S = 0.2
HEARTBEAT_S = 1.0
GIVE_UP_S = 60.0
KEEP_DELETED_S = 24 * 3600.0
"""How long after a job's end its deleted files are kept open for the other end to come back."""
START_SLACK_S = 10.0
"""A process whose start time is further than this from the job's has only reused its PID."""
PIECE_BYTES = 1 << 20
MAX_HELD_FILES = 200
RELAY_FILES = ("job.json", "relay.lock", "control.jsonl", "marks.txt", "output.log")


def folder_of(name: str) -> str:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    home = os.environ.get("TUIWATCH_HOME") or os.path.join(state, "tuiwatch")
    return os.path.join(os.path.abspath(home), "jobs", name)


def start(folder: str, relay: str, spec: dict[str, Any]) -> None:
    mask = os.umask(0o077)
    os.makedirs(os.path.join(folder, "events"), exist_ok=True)
    os.umask(mask)
    with open(os.path.join(folder, "start.lock"), "wb") as lock:
        with contextlib.suppress(OSError):  # A job agent whose link broke may still be starting it.
            fcntl.flock(lock, fcntl.LOCK_EX)
        if os.path.exists(os.path.join(folder, "job.json")):
            return
        with open(os.path.join(folder, "control.jsonl"), "ab") as control:
            control.write(b"\n")  # It claims a disk block, for requests on a full disk.
        path = os.path.join(folder, "relay.py")
        with open(path, "w", encoding="utf-8") as file:
            file.write(relay)
        cwd = os.path.expanduser(spec.get("cwd") or "~")
        env = dict(spec.get("env", {}), TUIWATCH_RUN_DIR=folder)
        done = subprocess.run(
            [sys.executable, "-I", "-S", path],
            input=json.dumps(dict(spec, folder=folder, cwd=cwd, env=env)).encode(),
            capture_output=True,
            start_new_session=True,
        )
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace").strip())


class JobFiles:
    """The job's files, held open so that they can be read after the folder is deleted."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.fds: dict[str, int] = {}
        self.was_deleted = False

    def refresh(self) -> None:
        """Hold the files that have appeared, and recover those that have gone."""
        for name in [*RELAY_FILES, *self.listed("events/*.jsonl")]:
            if name not in self.fds and len(self.fds) < MAX_HELD_FILES:
                with contextlib.suppress(OSError):
                    self.fds[name] = os.open(self.path(name), os.O_RDONLY)
        # A relay of version 0.1.0 makes no control file.
        kept = (os.path.exists(self.path(name)) for name in RELAY_FILES if name != "control.jsonl")
        if not self.was_deleted and not all(kept):
            self.was_deleted = True
            self.recover()

    def recover(self) -> None:
        """Open the deleted files that the relay, the job or an earlier job agent still holds."""
        prefix, suffix, holders = os.path.realpath(self.folder) + "/", " (deleted)", set()
        for link in glob.iglob("/proc/[0-9]*/fd/*"):
            with contextlib.suppress(OSError):
                target = os.readlink(link)
                if target.startswith(prefix) and target.endswith(suffix):
                    holders.add(int(link.split("/")[2]))
                    name = target[len(prefix) : -len(suffix)]
                    if name not in self.fds and (name in RELAY_FILES or is_journal(name)):
                        self.fds[name] = os.open(link, os.O_RDONLY)
        for pid in holders - {os.getpid()}:
            if read_proc(f"{pid}/cmdline") == read_proc("self/cmdline"):
                send_signal(pid, signal.SIGTERM)  # That job agent kept the files for this one.

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def listed(self, pattern: str) -> list[str]:
        paths = glob.glob(os.path.join(glob.escape(self.folder), pattern))
        return sorted(path[len(self.folder) :].lstrip("/") for path in paths)

    def journals(self) -> list[str]:
        return sorted({*self.listed("events/*.jsonl"), *filter(is_journal, self.fds)})

    def read(self, name: str, offset: int = 0) -> bytes:
        if name in self.fds:
            return os.pread(self.fds[name], PIECE_BYTES, offset)
        with contextlib.suppress(FileNotFoundError), open(self.path(name), "rb") as file:
            return os.pread(file.fileno(), PIECE_BYTES, offset)
        return b""

    def record(self) -> dict[str, Any] | None:
        for _ in range(3):  # It is rewritten in place, so a read may rarely see two halves.
            for record in parse_lines(self.read("job.json")):
                return record
        return None

    def is_locked(self) -> bool:
        try:
            fcntl.flock(self.fds["relay.lock"], fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(self.fds["relay.lock"], fcntl.LOCK_UN)
        except (KeyError, OSError) as error:
            return isinstance(error, BlockingIOError)
        return False

    def append_request(self, request: dict[str, Any]) -> bool:
        """Whether the request is now in the control file."""
        try:
            with open(self.path("control.jsonl"), "ab") as control:
                # The newline comes first, so that a short write spoils only its own line.
                control.write(b"\n" + json.dumps(request).encode() + b"\n")
        except OSError:
            return False
        return True


def is_journal(name: str) -> bool:
    return name.startswith("events/") and name.endswith(".jsonl")


def parse_lines(data: bytes) -> list[dict[str, Any]]:
    found = []
    for line in data.split(b"\n"):
        with contextlib.suppress(ValueError):
            found.append(json.loads(line))
    return [item for item in found if isinstance(item, dict)]


class Process(NamedTuple):
    parent: int
    started: float


def read_proc(name: str) -> bytes:
    with contextlib.suppress(OSError), open(f"/proc/{name}", "rb") as file:
        return file.read()
    return b""


def processes(only: int | None = None) -> dict[int, Process]:
    """Every process that is still running, or `only` that one."""
    if not os.path.exists("/proc/self/stat"):
        return {pid: found for pid, found in processes_by_ps().items() if only in (None, pid)}
    booted = int(read_proc("stat").partition(b"btime ")[2].split()[0])
    table = {}
    for pid in [only] if only else map(int, filter(str.isdigit, os.listdir("/proc"))):
        fields = read_proc(f"{pid}/stat").rpartition(b")")[2].split()
        if fields and fields[0] != b"Z":
            started = booted + int(fields[19]) / os.sysconf("SC_CLK_TCK")
            table[pid] = Process(int(fields[1]), started)
    return table


def processes_by_ps() -> dict[int, Process]:
    listing = subprocess.run(["ps", "-axo", "pid=,ppid=,stat=,etime="], capture_output=True)
    table = {}
    for pid, parent, state, age in map(bytes.split, listing.stdout.splitlines()):
        parts = [0, 0, *map(int, age.replace(b"-", b":").split(b":"))]
        days, hours, minutes, seconds = parts[-4:]
        if b"Z" not in state:
            age_s = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
            table[int(pid)] = Process(int(parent), time.time() - age_s)
    return table


def session_of(pid: int) -> int | None:
    with contextlib.suppress(OSError):
        return os.getsid(pid)
    return None


def send_signal(pid: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.kill(pid, number)


class Job:
    """The job's state. Its requests go to the relay, and are carried out here if they cannot."""

    def __init__(self, files: JobFiles, config: dict[str, Any]) -> None:
        self.files = files
        self.record: dict[str, Any] = files.record() or config.get("job") or {}
        self.stopped = bool((config.get("job") or {}).get("stopped"))
        earlier = parse_lines(files.read("control.jsonl"))
        numbers = [request.get("number", 0) for request in earlier]
        self.requests: int = max(config.get("requests", 0), len(earlier), *numbers)
        self.is_orphan = False
        self.killers: list[int] = []

    def state(self) -> dict[str, Any]:
        self.files.refresh()
        has_relay = self.has_relay()  # First, since a relay that has gone has recorded the exit.
        self.record = self.files.record() or self.record
        is_running = not has_relay and self.live_job() is not None
        if is_running and not self.is_orphan:
            self.is_orphan = True
            for request in parse_lines(self.files.read("control.jsonl")):
                if request.get("action") == "stop":  # The relay did not live to finish it.
                    self.stop(request)
        self.killers = [pid for pid in self.killers if not os.waitpid(pid, os.WNOHANG)[0]]
        record = dict(self.record, stopped=True) if self.stopped else self.record
        return {
            "job": record or None,
            "relaying": has_relay or is_running or bool(self.killers),
            "requests": self.requests,
            "orphan": self.is_orphan,
            "deleted": self.files.was_deleted,
            "unsaved": self.files.listed("events/*.unsaved"),
        }

    def deliver(self, request: dict[str, Any]) -> None:
        self.requests += 1
        request = dict(request, number=self.requests)
        # After a deletion, the file in the folder may not be the one that the relay reads.
        is_written = not self.files.was_deleted and self.files.append_request(request)
        if is_written and self.has_relay():
            return
        number = signal.Signals.__members__.get(str(request.get("signal")))
        if request.get("action") == "stop":
            self.stop(request)
        elif request.get("action") == "signal" and number:
            self.signal(number)

    def has_relay(self) -> bool:
        return self.files.is_locked() or self.live("relay_pid") is not None

    def live_job(self) -> int | None:
        return self.live("pid") if self.record.get("exit_code") is None else None

    def live(self, key: str) -> int | None:
        """The record's PID under `key`, if that process still runs and the PID was not reused."""
        pid: int | None = self.record.get(key)
        process = processes(pid).get(pid) if pid and session_of(pid) == pid else None
        if process is None:
            return None
        # The environment identifies the process even if the host's clock has been set since.
        mark = os.fsencode(f"TUIWATCH_RUN_DIR={self.files.folder}")
        is_marked = mark in read_proc(f"{pid}/environ").split(b"\0")
        is_same = abs(process.started - self.record["started"]) < START_SLACK_S
        return pid if is_same or is_marked else None

    def members(self, earlier: dict[int, Process]) -> dict[int, Process]:
        """The job's session, the relay's children, the `earlier` members, and their descendants."""
        job, relay, table = self.live_job(), self.live("relay_pid"), processes()
        children: dict[int, list[int]] = {}
        found = []
        for pid, process in table.items():
            children.setdefault(process.parent, []).append(pid)
            is_earlier = pid in earlier and abs(earlier[pid].started - process.started) < 2
            if is_earlier or process.parent == relay or (job and session_of(pid) == job):
                found.append(pid)
        for pid in found:
            found += children.pop(pid, [])
        return {pid: table[pid] for pid in found}

    def signal(self, number: int) -> None:
        job = self.live_job()
        if number in (signal.SIGUSR1, signal.SIGUSR2):  # They would end data loaders' workers.
            targets = [job] if job else []
        else:
            targets = [-job] if job else list(self.members({}))
        for pid in targets:
            send_signal(pid, number)

    def stop(self, request: dict[str, Any]) -> None:
        members = self.members({})
        self.stopped |= self.live_job() is not None
        self.signal(signal.SIGTERM)
        self.signal(signal.SIGCONT)
        deadline = time.monotonic() + request.get("grace_s", 10)
        # A process of its own sends the KILL, since the link may drop during the grace.
        killer = os.fork()
        if killer:
            self.killers.append(killer)
            return
        try:
            close_standard_streams()
            for fd in self.files.fds.values():
                os.close(fd)
            while members and time.monotonic() < deadline + GIVE_UP_S:
                for pid in members if time.monotonic() >= deadline else ():
                    send_signal(pid, signal.SIGKILL)
                time.sleep(POLL_S)
                members = self.members(members)
        finally:
            os._exit(0)


def close_standard_streams() -> None:
    null = os.open(os.devnull, os.O_RDWR)
    for fd in range(3):
        os.dup2(null, fd)


def send(message: dict[str, Any], payload: bytes = b"") -> None:
    sys.stdout.buffer.write(json.dumps(message).encode() + b"\n" + payload)
    sys.stdout.buffer.flush()


def send_files(files: JobFiles, sizes: dict[str, int]) -> bool:
    """Send the next piece of each file. Returns whether every file was sent to its end."""
    whole = True
    for name in ["marks.txt", "output.log", *files.journals()]:
        data = files.read(name, sizes.get(name, 0))
        sizes[name] = sizes.get(name, 0) + len(data)
        if data:
            send({"file": name, "size": len(data)}, data)
        whole &= len(data) < PIECE_BYTES
    return whole


def follow(job: Job, sizes: dict[str, int]) -> bool:
    """Go on until the other end leaves. Returns whether it was sent all, up to the job's end."""
    sent_state: dict[str, Any] = {}
    sent_at, heard_at, unread, is_paused = 0.0, time.monotonic(), b"", False
    with contextlib.suppress(ConnectionError):
        while time.monotonic() - heard_at < GIVE_UP_S:
            # First, so that an ended job's files are complete.
            state = dict(job.state(), behind=is_paused)
            is_idle = is_paused or send_files(job.files, sizes)
            if is_idle and (state != sent_state or time.monotonic() - sent_at > HEARTBEAT_S):
                send(state)
                sent_state, sent_at = state, time.monotonic()
            if select.select([0], [], [], POLL_S if is_idle else 0)[0]:
                data = os.read(0, 65536)
                if not data:
                    break
                heard_at = time.monotonic()
                lines, _, unread = (unread + data).rpartition(b"\n")
                for message in parse_lines(lines):
                    if "pause" in message:
                        is_paused = message["pause"]
                    else:
                        job.deliver(message)
    return bool(sent_state) and not (sent_state["relaying"] or sent_state["behind"])


def keep_deleted_files(job: Job) -> None:
    """Keep deleted files open for the next job agent, since they would vanish with the relay."""
    job.files.refresh()
    if job.files.was_deleted and job.files.fds and os.path.exists("/proc/self/fd"):
        close_standard_streams()
        while job.state()["relaying"]:
            time.sleep(HEARTBEAT_S)
        time.sleep(KEEP_DELETED_S)


def main() -> None:
    config = json.loads(sys.stdin.buffer.readline())
    files = JobFiles(folder_of(config["folder"]))
    try:
        if "spec" in config:
            files.recover()  # A job whose folder was deleted must not start again.
            if "job.json" not in files.fds:
                start(files.folder, config["relay"], config["spec"])
        files.refresh()
        job = Job(files, config)
        if not job.record:
            os.stat(files.folder)
    except OSError as error:
        send({"error": str(error), "gone": not os.path.exists(files.folder)})
        return
    with contextlib.suppress(ConnectionError):  # Then `follow` ends at once.
        send({"time": time.time(), "requests": job.requests})
    if not follow(job, config["sizes"]):
        keep_deleted_files(job)


if __name__ == "__main__":
    main()
