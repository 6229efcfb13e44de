"""The facts behind a verdict, as lines of text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tuiwatch.core.observation import Frame, Process
from tuiwatch.core.text import plural
from tuiwatch.core.units import format_duration, format_size
from tuiwatch.state.diagnosis.activities import wait_for_ranks
from tuiwatch.state.diagnosis.case import Case
from tuiwatch.state.diagnosis.phrases import percent, ranks_of, ranks_text, sentence
from tuiwatch.state.diagnosis.profile import Profile, merged, where
from tuiwatch.state.diagnosis.roles import Trainer, worker_profile

_MOST_FRAMES = 6
_MOST_PLACES = 3
_LEAST_SHARE = 0.1
_MOST_GROUPS = 4
_MOST_PROCESSES = 16


def evidence_of(case: Case, suspects: Sequence[Trainer]) -> Iterator[str]:
    yield from _steps_and_devices(case)
    for group in _groups(case, suspects)[:_MOST_GROUPS]:
        who = ranks_text(ranks_of(group)) if group[0].rank is not None else "the training process"
        yield from _profile_lines(who, merged(trainer.profile for trainer in group))
        workers = [worker for trainer in group for worker in trainer.workers]
        is_fed = any(trainer.profile.shares.get("data", 0.0) >= _LEAST_SHARE for trainer in group)
        if is_fed and (fetching := merged(map(worker_profile, workers))):
            yield from _profile_lines(plural(len(workers), "loader worker"), fetching)
        is_waiting = any(trainer.profile.activity == "waiting" for trainer in group)
        if is_waiting and (others := merged(trainer.others_at_work() for trainer in group)):
            yield from _profile_lines("its other threads and children", others)
    yield f"Processes, over {case.seconds:g}s:"
    lines = list(_process_lines(case, suspects))
    yield from lines[:_MOST_PROCESSES]
    if left_out := lines[_MOST_PROCESSES:]:
        yield f"  and {len(left_out)} more"


def _steps_and_devices(case: Case) -> Iterator[str]:
    if case.silent_s is None:
        yield "No step has been seen yet."
    elif case.is_advancing:
        yield "It is getting further" + ("." if case.step is None else f", at step {case.step}.")
    else:
        at = "" if case.step is None else f", at step {case.step}"
        gap_s = case.usual_gap_s
        usual = (
            ""
            if gap_s is None
            else f"; that usually takes at most {format_duration(max(gap_s, 1))}"
        )
        yield f"It last got further {format_duration(case.silent_s)} ago{at}{usual}."
    loads = [
        f"{device.name} "
        + ("unknown" if (load := device.utilization_percent) is None else f"{load:.0f}%")
        for device in case.observation.devices
    ]
    if loads:
        yield f"Utilisation: {', '.join(loads)}."


def _groups(case: Case, suspects: Sequence[Trainer]) -> list[list[Trainer]]:
    """The ranks that stood in the same place, the suspects first. Ranks in motion are one group."""
    groups: defaultdict[tuple[bool, str], list[Trainer]] = defaultdict(list)
    for trainer in case.trainers:
        if profile := trainer.profile:
            stood_at = profile.place.where if profile.is_fixed and not case.is_advancing else ""
            groups[trainer not in suspects, stood_at].append(trainer)
    return [groups[key] for key in sorted(groups)]


def _profile_lines(who: str, profile: Profile) -> Iterator[str]:
    """The whole stack of a process that stands still, and else its busiest lines."""
    heading = sentence(f"{who}, in {plural(profile.samples, 'sample')}").removesuffix(".")
    if profile.is_fixed:
        yield f"{heading}, innermost call last:"
        frames = profile.place.frames
        telling = [f for f in frames[:-2] if f.is_users or f == profile.place.frame]
        shown = [*telling, *frames[-2:]][-_MOST_FRAMES:]
        yield from (f"  {_frame_text(frame)}" for frame in shown)
        return
    yield f"{heading}:"
    rest = profile
    for number in range(_MOST_PLACES):
        place = rest.place
        share = place.share * rest.samples / profile.samples
        if number and share < _LEAST_SHARE:
            return
        waits = wait_for_ranks(place.frames) and not place.frame.source
        yield f"  {percent(share):>4} {_frame_text(place.frame)}" + (
            f"  in {wait_for_ranks(place.frames)}" if waits else ""
        )
        if not (rest := rest.without(place)):
            return


def _frame_text(frame: Frame) -> str:
    text = f"{where(frame)} in {frame.function}"
    return f"{text}:  {frame.source}" if frame.source else text


def _process_lines(case: Case, suspects: Sequence[Trainer]) -> Iterator[str]:
    for trainer in sorted(case.trainers, key=lambda trainer: trainer not in suspects):
        process = trainer.process
        yield _process_line(
            process.name if trainer.rank is None else f"rank {trainer.rank}", process
        )
    for trainer in suspects or case.trainers:
        yield from (_process_line("loader worker", worker) for worker in trainer.workers)
        yield from (_process_line(child.name, child) for child in trainer.children)


def _process_line(role: str, process: Process) -> str:
    facts = [
        f"{process.state} in {process.kernel_wait}" if process.kernel_wait else process.state,
        process.cpu_percent is not None and f"{process.cpu_percent:.0f}% of a core",
        process.memory_bytes and format_size(process.memory_bytes),
    ]
    return f"  {role} (PID {process.pid}): {', '.join(str(fact) for fact in facts if fact)}"
