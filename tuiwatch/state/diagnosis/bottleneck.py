"""Says where the time goes in a job that does get further."""

from typing import Literal

from tuiwatch.core.text import plural
from tuiwatch.core.units import format_duration
from tuiwatch.state.diagnosis.activities import Activity, is_numeric
from tuiwatch.state.diagnosis.case import BUSY_DEVICE_PERCENT, Case
from tuiwatch.state.diagnosis.finding import Finding
from tuiwatch.state.diagnosis.phrases import DOING, percent, sentence
from tuiwatch.state.diagnosis.profile import merged

Overhead = Literal["data", "checkpoint", "logging", "compile"]

LEAST_OVERHEAD = 0.25
"""With 125 samples a share is uncertain by about 0.04, and most healthy jobs are below 0.15."""
LEAST_SAMPLES = 15
_DOMINANT_SHARE = 0.5
_WAITING_CPU_PERCENT = 15.0
OVERHEADS: tuple[Overhead, ...] = ("data", "checkpoint", "logging", "compile")
ADVICE: dict[Activity, str] = {
    "data": "Use more loader workers, keep the data on a faster disk, or prepare it beforehand.",
    "checkpoint": "Save less often or to a faster disk, or save in the background.",
    "logging": "Log less often, and keep histograms and images for a few steps.",
    "compile": (
        "That is normal for the first steps. If it goes on, shapes are changing: "
        "TORCH_LOGS=recompiles says which, and dynamic=True or padding stops it."
    ),
}


def find_bottleneck(case: Case) -> Finding:
    profile, shares = case.profile, case.profile.shares
    if profile.samples < LEAST_SAMPLES:
        return _unknown(case, f"only {plural(profile.samples, 'stack')} could be read")
    if case.is_within_a_long_step and profile.is_fixed and not case.are_devices_busy:
        step = format_duration(case.step_s or 0.0)
        return _unknown(case, f"it stayed {profile.place.with_function}, but a step takes {step}")
    # Python runs ahead of a GPU, so whatever it does costs nothing while the GPU has work.
    is_unexplained = profile.activity == "waiting" and not case.is_advancing
    if (load := case.load) is not None and load >= BUSY_DEVICE_PERCENT and not is_unexplained:
        return _computing(case, f"{case.devices_are} {load:.0f}% busy")
    overhead = max(OVERHEADS, key=lambda activity: shares.get(activity, 0.0))
    if (share := shares.get(overhead, 0.0)) >= LEAST_OVERHEAD:
        if overhead == "data" and case.has_halted_meanwhile:
            return _hung_or_slow(case)
        if case.observation.devices and load is None:
            spent = f"{percent(share)} of Python's time goes to {DOING[overhead]}"
            summary = sentence(f"{spent}, but whether the device waits meanwhile is not known")
            return Finding("unknown", summary, where=profile.during(overhead).place.where)
        return _overhead(case, overhead, share)
    if profile.activity == "startup":
        return Finding(
            "unknown", "The job is still importing modules.", advice=("Ask again soon.",)
        )
    is_idle = not any(trainer.uses_cpu for trainer in case.trainers)
    is_unseen_wait = is_idle and load is None and not is_numeric(profile.place.frames)
    if profile.activity == "waiting" or (is_unseen_wait and profile.activity == "compute"):
        return _waits(case)
    return _computing(case, _how_it_computes(case))


def _hung_or_slow(case: Case) -> Finding:
    place, silence = case.profile.place, format_duration(case.silent_s or 0.0)
    summary = (
        f"The job made its last step {silence} ago, and has waited for data "
        f"{place.with_function} since."
    )
    advice = "Ask again: it is too early to tell a hang from one slow read."
    return Finding("unknown", summary, where=place.where, advice=(advice,))


def _overhead(case: Case, overhead: Overhead, share: float) -> Finding:
    place, advice = case.profile.during(overhead).place, ADVICE[overhead]
    spent = f"{percent(share)} of the time goes to {DOING[overhead]}"
    summary = f"{spent}, {place.with_function}"
    if overhead == "data":
        workers = sum(len(trainer.workers) for trainer in case.trainers)
        busy = [profile for trainer in case.trainers for profile in trainer.busy_workers()]
        if busy:
            place = merged(busy).place
            are = "is" if len(busy) == 1 else "are"
            who = "the loader worker" if workers == 1 else f"the {workers} loader workers"
            who = who if len(busy) == workers else f"{len(busy)} of {who}"
            summary = f"{spent}; {who} {are} busy {place.with_function}"
            cpu = [w.cpu_percent or 0.0 for trainer in case.trainers for w in trainer.workers]
            if max(cpu) < _WAITING_CPU_PERCENT:
                advice = (
                    "The workers hardly use the CPU: keep the data nearer, or use more of them."
                )
        elif not workers:
            summary = f"{spent}, which the training process loads itself {place.with_function}"
            advice = "Load in worker processes (num_workers), or prepare the data beforehand."
    brief = f"{percent(share)} {DOING[overhead]}"
    return Finding(overhead, sentence(summary), brief, where=place.where, advice=(advice,))


def _waits(case: Case) -> Finding:
    waiting = case.profile.during(case.profile.activity)
    share = waiting.samples * waiting.place.share / case.profile.samples
    spent = f"{percent(share)} of the time goes to waiting {waiting.place.with_function}"
    summary = f"{spent}, but the stacks do not show for what."
    if others := merged(trainer.others_at_work() for trainer in case.trainers):
        place = others.place
        summary = f"{spent}, while other threads or processes are {place.with_function}."
        if others.activity == "data":
            brief = f"{percent(share)} {DOING['data']}"
            return Finding("data", summary, brief, where=place.where, advice=(ADVICE["data"],))
    advice = "Look at what that line waits for: a thread, a process, a disk or a server."
    return Finding("unknown", summary, where=waiting.place.where, advice=(advice,))


def _how_it_computes(case: Case) -> str:
    shares = case.profile.shares
    spent = f"{percent(shares.get('compute', 0.0))} of the time goes to computing"
    if shared := shares.get("communication"):
        return f"{spent} and {percent(shared)} to collectives"
    if (place := case.profile.place).share >= _DOMINANT_SHARE:
        return f"{spent}, and {percent(place.share)} is {place.with_function}"
    return spent


def _computing(case: Case, how: str) -> Finding:
    place, advice = case.profile.place, []
    if (load := case.load) is not None and load < BUSY_DEVICE_PERCENT:
        how += f", though {case.devices_are} only {load:.0f}% busy"
        advice.append(
            "Python may not be feeding the device fast enough: try a larger batch or "
            "torch.compile, and fewer calls such as .item() that wait for the device."
        )
    if (shared := case.profile.shares.get("communication", 0.0)) >= LEAST_OVERHEAD:
        how = f"no rank holds the others up, but {percent(shared)} of the time goes to collectives"
        advice.append("Accumulate gradients to reduce less often, and check the interconnect.")
    if case.is_overdue:
        silence = format_duration(case.silent_s or 0.0)
        summary = f"The job has had no step for {silence}, but it is at work {place.with_function}."
        if not (case.load or is_numeric(place.frames)):
            return Finding("unknown", summary, where=place.where, advice=(_longer(case),))
        return Finding("compute", summary, where=place.where, advice=tuple(advice))
    is_known_work = case.are_devices_busy or is_numeric(place.frames)
    held = "Nothing holds the job up" if is_known_work and not advice else "The job is at work"
    return Finding("compute", f"{held}: {how}.", where=place.where, advice=tuple(advice))


def _unknown(case: Case, why: str) -> Finding:
    summary = f"There is too little to go by: {why}."
    return Finding("unknown", summary, where=case.profile.place.where, advice=(_longer(case),))


def _longer(case: Case) -> str:
    return f"Sample for longer: --seconds {case.seconds_for_some_steps}"
