"""What logging costs the training process, beside the trackers."""

import sys

from benchmarks.common import PEERS, PROGRAMS, medians, printed, report

TRACKERS = "tensorboardX", "trackio", "wandb"


def main(folder):
    def cost(python, name, calls):
        return medians(lambda: printed(python, PROGRAMS / "log_cost.py", name, calls, cwd=folder))

    peers = {name: cost(PEERS / "python", name, 5000) for name in TRACKERS}
    plain, ours = (cost(sys.executable, name, 200_000) for name in ("json", "tuiwatch"))
    for name, peer in peers.items():
        report(f"{name}: a call", peer["call_us"], "µs")
        report(f"{name}: import and first call", peer["start_s"], "s")
    fastest = min(peer["call_us"] for peer in peers.values())
    report(
        "A call, against json.dumps and os.write", ours["call_us"], "µs", at_most=plain["call_us"]
    )
    report("A call, against the fastest tracker", ours["call_us"], "µs", at_most=fastest / 8)
    report(
        "Import and first call", ours["start_s"], "s", at_most=peers["tensorboardX"]["start_s"] / 2
    )
