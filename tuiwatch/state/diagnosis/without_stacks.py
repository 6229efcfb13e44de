"""What can be said from the kernel's facts alone, and the command that would tell more."""

import shlex

from tuiwatch.state.diagnosis.case import Case
from tuiwatch.state.diagnosis.finding import Finding
from tuiwatch.state.diagnosis.phrases import ranks_of, ranks_with_verb, sentence
from tuiwatch.state.diagnosis.ranks import outliers
from tuiwatch.state.diagnosis.roles import Trainer


def diagnose_without_stacks(case: Case) -> Finding:
    trainers = case.trainers
    is_still = not (case.is_advancing or case.is_within_a_long_step or case.are_devices_busy)
    if is_still and all(trainer.is_frozen for trainer in trainers):
        if suspects := outliers(trainers, lambda trainer: trainer.process.kernel_wait):
            ranks, wait = ranks_of(suspects), suspects[0].process.kernel_wait
            stuck = f"{ranks_with_verb(ranks, 'is', 'are')} probably stuck"
            summary = f"{stuck}: no rank runs, and the others do not wait in `{wait}`"
            return Finding("hung_rank", sentence(summary), stuck, ranks)
        wait = trainers[0].process.kernel_wait
        summary = f"The job stood still for all {case.seconds:g}s" + (
            f", waiting in `{wait}`." if wait else "."
        )
        return Finding("blocked", summary, "standing still")
    running = [trainer for trainer in trainers if not trainer.is_frozen]
    if is_still and len(running) < len(trainers) > 1:
        ranks = ranks_of(running)
        who_runs = ranks_with_verb(ranks, "runs", "run")
        summary = f"Only {who_runs}, and without stacks it is not known at what."
        return Finding("unknown", summary, ranks=ranks)
    if case.are_devices_busy and case.is_advancing:
        summary = f"Nothing holds the job up: {case.devices_are} {case.load:.0f}% busy."
        return Finding("compute", summary)
    cpu = sum(process.cpu_percent or 0.0 for process in case.observation.processes)
    summary = (
        f"The job uses {cpu:.0f}% of a core, and without stacks its time cannot be told apart."
    )
    return Finding("unknown", summary)


def how_to_get_stacks(case: Case, suspect: Trainer) -> tuple[str, ...]:
    """Why the suspect has no stacks, and the exact commands that would give them."""
    observation, pid = case.observation, suspect.process.pid
    dump = shlex.join([observation.py_spy, "dump", "--nonblocking", "--pid", str(pid)])
    match observation.stack_problem:
        case "no_py_spy":
            install = observation.install_command
            return (f"Stacks need py-spy. Install it, and ask again: {install}", f"Or run: {dump}")
        case "not_python":
            return (
                f"py-spy reads only Python. For its own stacks: sudo gdb -batch -ex bt -p {pid}",
            )
        case "failed":
            return (f"py-spy failed ({observation.stack_error}). Try it alone: {dump}",)
        case None:
            return (f"py-spy got no stack of it; it may be starting or ending. Try: {dump}",)
    return (f"Reading its stacks is not permitted. This shows them: sudo {dump}",)
