"""Decides whether a job is getting nowhere, and says where it stands if no rank is to blame."""

from tuiwatch.state.diagnosis.activities import is_in_debugger, is_numeric, wait_for_ranks
from tuiwatch.state.diagnosis.case import Case
from tuiwatch.state.diagnosis.finding import Finding
from tuiwatch.state.diagnosis.phrases import ranks_of, ranks_text, ranks_with_verb, sentence
from tuiwatch.state.diagnosis.profile import Place, merged
from tuiwatch.state.diagnosis.roles import Trainer

_FLIGHT_RECORDER = (
    "With NCCL, its flight recorder tells which rank's collective differs: start the job with "
    "TORCH_NCCL_DEBUG_INFO_PIPE_FILE=/tmp/nccl, write to /tmp/nccl0.pipe once it hangs, and give "
    "the dumps to torchfrtrace."
)


def is_stuck(case: Case) -> bool:
    return all(trainer.profile and _is_stuck(case, trainer) for trainer in case.trainers)


def is_held_still(case: Case, waiter: Trainer) -> bool:
    """Whether a rank stayed in one wait. NCCL spins while it waits, so CPU time says nothing."""
    is_one_wait = case.is_overdue or not waiter.wakes
    return waiter.profile.is_fixed and is_one_wait and not case.is_advancing


def stuck_place(trainer: Trainer) -> Place:
    """A process that waits for its loader is stuck where the loader's worker is."""
    fetching = merged(trainer.busy_workers())
    is_loader = fetching and trainer.profile.activity == "data"
    return fetching.place if is_loader else trainer.profile.place


def _is_stuck(case: Case, trainer: Trainer) -> bool:
    profile = trainer.profile
    if case.is_advancing or case.is_within_a_long_step or not profile.is_fixed:
        return False
    if trainer.is_frozen and (profile.activity == "waiting" or not case.are_devices_busy):
        return True
    if profile.activity in ("data", "checkpoint", "compile", "startup"):
        return False  # It shows signs of life, and such work may take long.
    if wait_for_ranks(profile.place.frames) or case.are_devices_busy:
        return case.is_overdue
    if not trainer.is_running:  # It wakes only to wait again, or waits for others that run.
        return case.is_overdue and not is_numeric(profile.place.frames)
    is_one_call = not (trainer.wakes or trainer.children or is_numeric(profile.place.frames))
    is_one_call &= not (case.is_training_over or case.is_printing)
    return is_one_call and case.silent_s is not None and (case.is_overdue or not case.usual_gap_s)


def find_block(case: Case) -> Finding | None:
    """None unless the whole job stands still."""
    trainers = case.trainers
    if all(trainer.is_stopped for trainer in trainers):
        pids = " ".join(str(trainer.process.pid) for trainer in trainers)
        where = case.profile.place.where if case.profile else None
        summary = "The job is stopped by a signal or a debugger."
        return Finding("blocked", summary, "stopped", (), where, (f"To go on: kill -CONT {pids}",))
    if case.profile.share_of(is_in_debugger) > 0.5 and not case.is_advancing:
        where = case.profile.only(is_in_debugger).place.where
        summary, advice = f"The job waits in a debugger at {where}.", "Take the breakpoint out."
        return Finding("blocked", summary, f"in a debugger at {where}", (), where, (advice,))
    if not is_stuck(case):
        return None
    if trainers[0].rank is not None and case.profile.share_of(wait_for_ranks) > 0.5:
        return _all_ranks_wait(case)
    return _blocked(case, trainers[0], "every rank" if trainers[1:] else "the job")


def _blocked(case: Case, trainer: Trainer, who: str) -> Finding:
    place = stuck_place(trainer)
    if trainer.profile.activity == "data":
        stuck = "a loader worker is stuck" if trainer.busy_workers() else "it is stuck"
        summary = f"{who} waits for data, and {stuck} {place.with_function}"
        advice = (
            "Look at that line for a read that never returns, or for a lock that was held when "
            "the workers were forked. With num_workers=0, the same fault shows in the main process."
        )
        if trainer.workers and not trainer.busy_workers():
            summary = f"{who} waits for data at {place.where}, but its loader's workers are idle"
            advice = "A worker may have died or lost a batch: look for a full /dev/shm."
    elif case.are_devices_busy and (wait_for_ranks(place.frames) or is_numeric(place.frames)):
        # CUDA spins while it waits, so the busy core is not Python's doing.
        busy = f"{case.devices_are} {case.load:.0f}% busy"
        summary = f"{busy}, but {who} makes no step, and waits for it {place.with_function}"
        advice = (
            "Look for a kernel that never ends. An earlier line may have queued it: with "
            "CUDA_LAUNCH_BLOCKING=1, the job stands at that line."
        )
    elif trainer.is_running:
        summary = f"{who} makes no step, and stays {place.with_function} with the CPU busy"
        advice = "Unless that line is meant to take long, look there for a loop that never ends."
    else:
        # Without a pace, one long step looks the same.
        stuck = "is stuck" if case.is_overdue else f"stood still for all {case.seconds:g}s,"
        summary = f"{who} {stuck} waiting {place.with_function}"
        if others := trainer.others_at_work():
            summary += f"; another thread or process is {others.place.with_function}"
        advice = "Look at what that line waits for: a lock, a file, a server or another process."
    if trainer.process.state == "disk-sleep":
        advice = "It is waiting inside the kernel, as for a network file system that is down."
    brief = f"stuck at {place.where}"
    return Finding("blocked", sentence(summary), brief, (), place.where, (advice,))


def _all_ranks_wait(case: Case) -> Finding:
    trainers, place = case.trainers, case.profile.only(wait_for_ranks).place
    here, process = ranks_of(trainers), trainers[0].process
    call = wait_for_ranks(place.frames)
    waiting = f"{ranks_with_verb(here, 'waits', 'wait')} in {call} at {place.where}"
    size = process.world_size or 0
    if len(here) < size == process.local_world_size:
        gone = tuple(rank for rank in range(size) if rank not in here)
        ended = f"{ranks_with_verb(gone, 'has', 'have')} ended"
        advice = "Its output may say why. A rank that runs out of data early leaves the others so."
        return Finding("hung_rank", sentence(f"{ended}; {waiting}"), ended, gone, None, (advice,))
    if len({stuck_place(trainer).where for trainer in trainers}) > 1:
        first, last = map(_whereabouts, _unlike(case))
        summary = f"The ranks wait for each other in different places: {first}, {last}."
        advice = "Every rank must make the same collective calls in the same order."
    else:
        summary = sentence(f"{waiting}, and the stacks name no culprit")
        advice = _FLIGHT_RECORDER
        if len(here) < size:
            advice = f"Only {len(here)} of its {size} ranks are here: ask on the other machines."
    return Finding(
        "blocked", summary, f"all ranks wait at {place.where}", (), place.where, (advice,)
    )


def _whereabouts(trainer: Trainer) -> str:
    place = stuck_place(trainer)
    call = f" in {wait}" if (wait := wait_for_ranks(place.frames)) else ""
    return f"{ranks_text(ranks_of([trainer]))}{call} at {place.where}"


def _unlike(case: Case) -> tuple[Trainer, Trainer]:
    first = case.trainers[0]
    where = stuck_place(first).where
    return first, next(other for other in case.trainers if stuck_place(other).where != where)
