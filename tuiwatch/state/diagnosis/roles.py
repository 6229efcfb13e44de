"""Tells a job's training processes from its launchers, its loader's workers and its helpers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tuiwatch.core.observation import Frame, Observation, Process, Stack
from tuiwatch.state.diagnosis.activities import bare_name, is_wait
from tuiwatch.state.diagnosis.profile import Profile, merged

BUSY_CPU_PERCENT = 5.0
"""Low, since a process on a crowded machine may get only a part of a core."""

_LAUNCHER_NAME, _WORKER_NAME = "pt_elastic", "pt_data_worker"
_LAUNCHER_FILE = re.compile(
    r"/torch/distributed/launcher/|/(?:deepspeed/launcher|accelerate/commands)/"
)
_HELPER = re.compile(r"resource_tracker|compile_worker|torch_shm_manager|wandb[- ](?:core|service)")
_SPAWN_FILE = "torch/multiprocessing/spawn.py"


@dataclass(slots=True)
class Trainer:
    """A process that trains, with the processes that work for it."""

    process: Process
    profile: Profile
    seconds: float
    rank: int | None = None
    workers: list[Process] = field(default_factory=list)
    """Those of its data loaders."""
    children: list[Process] = field(default_factory=list)
    """Its other descendants, without helpers."""

    @property
    def is_stopped(self) -> bool:
        return self.process.state in ("stopped", "tracing-stop")

    @property
    def is_running(self) -> bool:
        """Whether its main thread was mostly on a CPU, or waiting for one."""
        return self.process.state == "running"

    @property
    def uses_cpu(self) -> bool:
        return any(map(_uses_cpu, [self.process, *self.workers, *self.children]))

    @property
    def wakes(self) -> bool:
        """A wait that only times out now and then, as a loader's does every 5 s, does not count."""
        processes = [self.process, *self.workers]
        return any((process.wakeups or 0) > 1 + self.seconds / 4 for process in processes)

    @property
    def is_frozen(self) -> bool:
        return not (self.uses_cpu or self.wakes)

    def others_at_work(self) -> Profile:
        """The user's code in its other threads and in its children, such as a pool's."""
        threads = [thread for thread in self.process.threads if not thread.is_main]
        threads += (thread for child in self.children for thread in child.threads)
        profiles = (Profile(map(_without_parents_frames, thread.stacks)) for thread in threads)
        own = set(self.profile.stacks)
        return merged(
            profile.only(_has_user_code) for profile in profiles if own.isdisjoint(profile.stacks)
        )

    def busy_workers(self) -> list[Profile]:
        """For each worker that was seen fetching: the samples in which it was."""
        return [busy for worker in self.workers if (busy := worker_profile(worker).only(_fetches))]


def find_trainers(observation: Observation) -> list[Trainer]:
    """The ranks in their order; for a job without ranks, its one main process."""
    processes = [p for p in observation.processes if not _HELPER.search(p.command)]
    by_pid = {process.pid: process for process in observation.processes}
    workers = [process for process in processes if _is_worker(process)]
    others = [process for process in processes if process not in workers]
    candidates = [p for p in others if p.is_python and not _is_launcher(p)] or others[-1:]
    ranks = _ranks(candidates, by_pid) or {None: _main_process(candidates or processes, by_pid)}
    trainers = []
    for rank, process in ranks.items():
        trainer = Trainer(process, _training_profile(process), observation.seconds, rank)
        for other in processes:
            nearest = next((a for a in _ancestors(other, by_pid) if a in ranks.values()), None)
            if nearest is process and other not in ranks.values():
                (trainer.workers if other in workers else trainer.children).append(other)
        trainers.append(trainer)
    return trainers


def worker_profile(worker: Process) -> Profile:
    return Profile(map(_without_parents_frames, _main_profile(worker).stacks))


def _without_parents_frames(stack: Stack) -> Stack:
    """A forked process's stack still has its parent's frames, above its own start."""
    starts = [at for at, frame in enumerate(stack.frames) if bare_name(frame) == "_bootstrap"]
    return Stack(frames=stack.frames[starts[-1] if starts else 0 :], count=stack.count)


def _has_user_code(frames: Sequence[Frame]) -> bool:
    return any(frame.is_users for frame in frames)


def _ranks(candidates: Sequence[Process], by_pid: dict[int, Process]) -> dict[int | None, Process]:
    """Empty unless the job has several ranks, here or on other machines."""
    ranks: dict[int, Process] = {}
    for process in candidates:  # Parents come first, so a rank wins over its children.
        if process.rank is not None:
            known = ranks.get(process.rank)
            if known is None or (_only_waits(known) and known in _ancestors(process, by_pid)):
                ranks[process.rank] = process
    if ranks and 0 not in ranks:
        # Lightning's first process starts the other ranks, and then trains as rank 0.
        parent = by_pid.get(ranks[min(ranks)].parent)
        if parent and parent in candidates and parent.rank is None and not _only_waits(parent):
            ranks[0] = parent
    spawned = sorted(filter(_is_spawned, candidates), key=lambda process: process.pid)
    if len(ranks) < 2 <= len(spawned):  # `mp.spawn` numbers them in the order that it starts them.
        ranks = dict(enumerate(spawned))
    has_peers = len(ranks) > 1 or any((p.world_size or 0) > 1 for p in ranks.values())
    return {rank: ranks[rank] for rank in sorted(ranks)} if has_peers else {}


def _main_process(candidates: Sequence[Process], by_pid: dict[int, Process]) -> Process:
    """The first that does more than to wait for a child."""
    parents = {ancestor.pid for process in candidates for ancestor in _ancestors(process, by_pid)}
    working = (p for p in candidates if not (p.pid in parents and _only_waits(p)))
    return next(working, candidates[0] if candidates else next(iter(by_pid.values())))


def _training_profile(process: Process) -> Profile:
    """The main thread's, unless that has only started the thread that trains."""
    main = _main_profile(process)
    if main and main.share_of(_joins_a_thread) < 1:
        return main
    threads = (Profile(thread.stacks) for thread in process.threads if not thread.is_main)
    with_user_code = [p for p in threads if p.share_of(_has_user_code)]
    return max(with_user_code, key=lambda profile: len(profile.stacks), default=main)


def _main_profile(process: Process) -> Profile:
    return merged(Profile(thread.stacks) for thread in process.threads if thread.is_main)


def _ancestors(process: Process, by_pid: dict[int, Process]) -> Iterator[Process]:
    for _ in by_pid:  # A reused PID could make a circle.
        if process.parent not in by_pid:
            return
        yield (process := by_pid[process.parent])


def _frames(process: Process) -> Iterator[Frame]:
    return (frame for stack in _main_profile(process).stacks for frame in stack.frames)


def _is_worker(process: Process) -> bool:
    return process.name == _WORKER_NAME or any(map(_is_worker_loop, _frames(process)))


def _is_worker_loop(frame: Frame) -> bool:
    return frame.function == "_worker_loop" and not frame.is_users


def _is_launcher(process: Process) -> bool:
    is_named = process.name == _LAUNCHER_NAME
    return is_named or any(_LAUNCHER_FILE.search(frame.file) for frame in _frames(process))


def _is_spawned(process: Process) -> bool:
    return any(f.file.endswith(_SPAWN_FILE) and f.function == "_wrap" for f in _frames(process))


def _only_waits(process: Process) -> bool:
    """Whether it waits for a child to end, as a script does that has started the real one."""

    def awaits_a_child(frames: Sequence[Frame]) -> bool:
        if "os.system(" in frames[-1].source or "os.wait" in frames[-1].source:
            return True
        files = ("/subprocess.py", "/multiprocessing/process.py", _SPAWN_FILE)
        waits = ("wait", "join", "communicate")
        return any(f.file.endswith(files) and bare_name(f) in waits for f in frames)

    if profile := _main_profile(process):
        return profile.share_of(awaits_a_child) > 0.9
    return process.kernel_wait == "do_wait"


def _joins_a_thread(frames: Sequence[Frame]) -> bool:
    joins = ("join", "_shutdown")
    is_join = any(f.file.endswith("/threading.py") and bare_name(f) in joins for f in frames)
    return is_join or (is_wait(frames) and any("/concurrent/futures/" in f.file for f in frames))


def _fetches(frames: Sequence[Frame]) -> bool:
    return any(bare_name(frame) == "fetch" or frame.is_users for frame in frames)


def _uses_cpu(process: Process) -> bool:
    return (process.cpu_percent or 0.0) >= BUSY_CPU_PERCENT or process.state == "running"
