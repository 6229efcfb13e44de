"""Finds the ranks that hold the others up, by comparing ranks and not by any threshold."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from tuiwatch.state.diagnosis.activities import is_numeric, wait_for_ranks
from tuiwatch.state.diagnosis.bottleneck import ADVICE
from tuiwatch.state.diagnosis.case import Case
from tuiwatch.state.diagnosis.finding import Finding
from tuiwatch.state.diagnosis.phrases import (
    DOING,
    percent,
    ranks_of,
    ranks_text,
    ranks_with_verb,
    sentence,
)
from tuiwatch.state.diagnosis.profile import Place, merged
from tuiwatch.state.diagnosis.roles import Trainer
from tuiwatch.state.diagnosis.stuck import is_held_still, is_stuck, stuck_place

WAIT_GAP = 0.3
"""How much less of its time than all of the others a rank must wait, to be a suspect."""

_HUNG_ADVICE = (
    "Look at that line for a lock, a read or a branch that only some ranks take. Every rank must "
    "make the same collective calls in the same order."
)


def blame_ranks(case: Case) -> Finding | None:
    """None if no rank stands out."""
    trainers = case.trainers
    if len(trainers) < 2:
        return None
    stopped = [trainer for trainer in trainers if trainer.is_stopped]
    if 0 < len(stopped) < len(trainers):
        return _stopped(case, stopped)
    if not all(trainer.profile for trainer in trainers):
        return None
    if suspects := _those_that_wait_less(trainers):
        waiters = _others(case, suspects)
        if all(is_held_still(case, waiter) for waiter in waiters):
            return _holds_them_still(case, suspects)
        # On busy devices, a rank's Python only runs ahead, and blocks wherever its queue is full.
        return None if case.are_devices_busy else _slow(case, suspects)
    if is_stuck(case) and (suspects := outliers(trainers, lambda t: stuck_place(t).where)):
        return _hung(case, suspects)
    return None


def outliers(trainers: Sequence[Trainer], key: Callable[[Trainer], Hashable]) -> list[Trainer]:
    """Those outside the largest group of equal keys. Empty if no group is the largest."""
    groups: defaultdict[Hashable, list[Trainer]] = defaultdict(list)
    for trainer in trainers:
        groups[key(trainer)].append(trainer)
    largest, *rest = sorted(groups.values(), key=len, reverse=True)
    if not rest or len(rest[0]) == len(largest):
        return []
    return [trainer for trainer in trainers if trainer not in largest]


def _those_that_wait_less(trainers: Sequence[Trainer]) -> list[Trainer]:
    """The ranks below the widest gap between the shares of time that ranks wait."""
    shares = [trainer.profile.share_of(wait_for_ranks) for trainer in trainers]
    ordered = sorted(shares)
    gap, below = max((b - a, a) for a, b in itertools.pairwise(ordered))
    if gap < WAIT_GAP:
        return []
    return [trainer for trainer, share in zip(trainers, shares, strict=True) if share <= below]


def _others(case: Case, suspects: Sequence[Trainer]) -> list[Trainer]:
    return [trainer for trainer in case.trainers if trainer not in suspects]


def _holds_them_still(case: Case, suspects: Sequence[Trainer]) -> Finding:
    """The others did nothing but wait, so the suspects are either stuck or at work alone."""
    own, ranks = merged(suspect.profile for suspect in suspects), ranks_of(suspects)
    is_alive = not all(suspect.is_frozen for suspect in suspects)
    if (activity := own.activity) in ("checkpoint", "compile") and is_alive:
        place = own.during(activity).place
        doing = f"{ranks_with_verb(ranks, 'is', 'are')} {DOING[activity]}"
        summary = f"{doing} at {place.where}; {_waiting_for_them(case, suspects)}"
        return Finding(activity, sentence(summary), doing, ranks, place.where, (ADVICE[activity],))
    is_in_one_place = all(suspect.profile.is_fixed for suspect in suspects)
    is_working = any(s.uses_cpu for s in suspects) and (
        own.activity == "data" or case.is_printing or is_numeric(own.place.frames)
    )
    if is_in_one_place and not (is_working or case.is_within_a_long_step):
        return _hung(case, suspects)
    return _slow(case, suspects)


def _hung(case: Case, suspects: Sequence[Trainer]) -> Finding:
    ranks, place = ranks_of(suspects), stuck_place(suspects[0])
    stuck = f"{ranks_with_verb(ranks, 'is', 'are')} stuck at {place.where}"
    if any(stuck_place(suspect).where != place.where for suspect in suspects):
        stuck = (
            f"{ranks_with_verb(ranks, 'is', 'are')} stuck, {ranks_text(ranks[:1])} at {place.where}"
        )
    summary = sentence(f"{stuck}; {_waiting_for_them(case, suspects)}")
    return Finding("hung_rank", summary, stuck, ranks, place.where, (_HUNG_ADVICE,))


def _stopped(case: Case, suspects: Sequence[Trainer]) -> Finding:
    ranks, pids = ranks_of(suspects), " ".join(str(s.process.pid) for s in suspects)
    stopped = f"{ranks_with_verb(ranks, 'is', 'are')} stopped"
    summary = sentence(f"{stopped} by a signal or a debugger; {_waiting_for_them(case, suspects)}")
    where = suspects[0].profile.place.where if suspects[0].profile else None
    advice = f"To go on: kill -CONT {pids}"
    return Finding("hung_rank", summary, stopped, ranks, where, (advice,))


def _slow(case: Case, suspects: Sequence[Trainer]) -> Finding:
    ranks, whole = ranks_of(suspects), merged(suspect.profile for suspect in suspects)
    own = whole.only(lambda frames: not wait_for_ranks(frames))
    activity, place = own.activity, _busiest_place(suspects, own.place, own.activity == "data")
    is_told = activity not in ("compute", "waiting")
    share = (own.during(activity).samples if is_told else own.samples * place.share) / whole.samples
    doing = f"{DOING[activity]} {place.with_function}" if is_told else place.with_function
    waited = merged(other.profile for other in _others(case, suspects)).share_of(wait_for_ranks)
    slow = f"{ranks_with_verb(ranks, 'is', 'are')} slow"
    summary = (
        f"{slow}, with {percent(share)} of the time {doing}; "
        f"{_waiting_for_them(case, suspects)} {percent(waited)} of the time"
    )
    advice = ADVICE.get(activity) or (
        "Look for work that only that rank does, for uneven batches, and for a device that is "
        "throttled or shared."
    )
    return Finding("slow_rank", sentence(summary), slow, ranks, place.where, (advice,))


def _busiest_place(suspects: Sequence[Trainer], own: Place, waits_for_data: bool) -> Place:
    fetching = merged(busy for suspect in suspects for busy in suspect.busy_workers())
    return fetching.place if waits_for_data and fetching else own


def _waiting_for_them(case: Case, suspects: Sequence[Trainer]) -> str:
    others = _others(case, suspects)
    whom = "them" if suspects[1:] else "it"
    waiting = f"{ranks_with_verb(ranks_of(others), 'waits', 'wait')} for {whom}"
    profile = merged(other.profile for other in others)
    if not profile:
        return waiting.replace(" wait", " probably wait", 1)
    if waits := profile.only(wait_for_ranks):
        return f"{waiting} in {wait_for_ranks(waits.stacks[0].frames)}"
    return f"{waiting} at {profile.place.where}"
