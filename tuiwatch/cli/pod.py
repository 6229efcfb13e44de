"""Run a job on a rented RunPod GPU, list the pods, or delete one."""

import argparse
import contextlib
import os
import re
import shutil
import sys
from pathlib import Path

import anyio
from msgspec.structs import replace

from tuiwatch.cli import flags, pod_account
from tuiwatch.cli.printing import say
from tuiwatch.cli.run import add_command, add_job_flags, new_identity, pty_size, refuse_local_input
from tuiwatch.cli.start import start
from tuiwatch.core.errors import TuiwatchError, UsageError, describe
from tuiwatch.core.settings import load_settings
from tuiwatch.core.text import plural
from tuiwatch.core.units import format_duration, format_size
from tuiwatch.jobs.command import Command
from tuiwatch.pods.api import KEY_VARIABLE, Credentials
from tuiwatch.pods.destination import checked_pattern
from tuiwatch.pods.images import cuda_version_of, vendor_of
from tuiwatch.pods.job_spec import PodRun
from tuiwatch.pods.plan import DEFAULT_IMAGE, Plan, find_offers
from tuiwatch.pods.receipt import ReceiptFile
from tuiwatch.pods.runpod import RunPod
from tuiwatch.pods.timings import load_timings
from tuiwatch.pods.upload import Manifest, list_files

_RUN_FLAGS = (*flags.VIEW_FLAGS, *flags.START_FLAGS, "--no-output")


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add_action(name: str, summary: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    run = add_action("run", "create a pod, run a job, fetch its results, and delete the pod")
    run.usage = "tuiwatch pod run --gpu TYPE [flags] [--] COMMAND..."
    add, count, amount = run.add_argument, flags.number(int), flags.number(float)
    add(
        "--gpu",
        action="append",
        required=True,
        metavar="TYPE",
        help="a GPU type to rent, or auto for the cheapest; several are tried in order",
    )
    add("--gpus", type=count, default=1, metavar="N", help="how many GPUs the pod has (default: 1)")
    add(
        "--min-memory",
        type=_gigabytes,
        default=0,
        metavar="GB",
        help="with --gpu auto, the least memory that each GPU must have",
    )
    add(
        "--image",
        default=DEFAULT_IMAGE,
        help="the container image; needs python3, and sshd or apt-get (default: PyTorch)",
    )
    add(
        "--min-cuda",
        type=_cuda_version,
        metavar="X.Y",
        help="the oldest CUDA that the host may have, or `any` (default: from the image's tag)",
    )
    add(
        "--disk",
        type=count,
        default=50,
        metavar="GB",
        help="the size of the container's disk (default: 50)",
    )
    add("--volume", metavar="ID", help="a network volume to work on")
    add("--setup", metavar="CMD", help="a shell command to run before the job")
    add(
        "--env",
        action="append",
        default=[],
        metavar="NAME",
        help="one of your environment variables to give the job; may be repeated",
    )
    add(
        "--fetch",
        action="append",
        default=[],
        metavar="PATH",
        help="a file or folder of results to copy back; may be repeated",
    )
    add(
        "--linger",
        type=flags.duration,
        metavar="DURATION",
        help="how long to wait for processes that the job leaves running (default: 10m)",
    )
    add(
        "--max-hours",
        type=amount,
        default=6.0,
        metavar="H",
        help="delete the pod after this many hours (default: 6)",
    )
    add(
        "--max-cost",
        type=amount,
        metavar="USD",
        help="delete the pod before it costs more than this",
    )
    add(
        "--keep-pod",
        action="store_true",
        help="keep the pod after the job, and lift --max-hours and --max-cost once it starts",
    )
    add(
        "--ready-timeout",
        type=flags.duration,
        default=900.0,
        metavar="DURATION",
        help="how long to wait for the pod's SSH server (default: 15m)",
    )
    add("--yes", "-y", action="store_true", help="do not ask before spending")
    add_job_flags(run)
    add_command(run)
    listing = add_action("list", "list the pods that tuiwatch made")
    removal = add_action("rm", "delete a run's pod, with any results that are not yet fetched")
    removal.add_argument("run", metavar="RUN", help="a run, or a pod's id")
    for action, handler in (
        (run, _run),
        (listing, pod_account.list_pods),
        (removal, pod_account.remove_pod),
    ):
        action.set_defaults(handler=handler)
        flags.add_common_flags(action, _RUN_FLAGS if action is run else ())


def main(arguments: argparse.Namespace) -> int:
    return int(arguments.handler(arguments))


def _run(arguments: argparse.Namespace) -> int:
    started = new_identity(arguments, "tuiwatch pod run --gpu auto -- python train.py")
    refuse_local_input(arguments)
    credentials = Credentials.from_environment()
    _check_secrets(arguments, credentials.key)
    load_settings()
    if missing := [name for name in ("ssh", "ssh-keygen") if not shutil.which(name)]:
        raise TuiwatchError(f"A pod needs {missing[0]} here.", hint="Install the OpenSSH client.")
    plan = anyio.run(_plan, arguments, credentials)
    _quote(plan, _checked_upload(plan, credentials.key))
    if not arguments.yes:
        _confirm()
    spec = PodRun(name=started.name, plan=plan)
    return start(arguments, replace(started, named=True), spec, ReceiptFile)[1]


def _check_secrets(arguments: argparse.Namespace, key: str) -> None:
    for name in arguments.env:
        if "=" in name:
            raise UsageError("--env takes a name alone, and the value from this environment.")
        if name not in os.environ:
            raise UsageError(f"--env {name}: that variable is not set.")
    sent = [*arguments.command, arguments.setup or "", *map(os.environ.__getitem__, arguments.env)]
    if any(key in text for text in sent):
        raise UsageError(f"The account's {KEY_VARIABLE} may not go to a pod.")


async def _plan(arguments: argparse.Namespace, credentials: Credentials) -> Plan:
    fetch = tuple(checked_pattern(pattern, Path.cwd()) for pattern in arguments.fetch)
    timings, data_center = load_timings(), None
    if arguments.linger is not None:
        timings = replace(timings, linger_s=arguments.linger)
    cuda = arguments.min_cuda or cuda_version_of(arguments.image)
    min_cuda = None if cuda == "any" else cuda
    async with contextlib.aclosing(RunPod(credentials, backoff_s=timings.backoff_s)) as provider:
        if arguments.volume and not (
            data_center := await provider.volume_data_center(arguments.volume)
        ):
            raise UsageError(f"The account has no network volume {arguments.volume!r}.")
        offers = await find_offers(
            provider,
            arguments.gpu,
            count=arguments.gpus,
            min_memory_gb=arguments.min_memory,
            data_center=data_center,
            image=arguments.image,
            min_cuda=min_cuda,
        )
    return Plan(
        command=Command(
            argv=tuple(arguments.command),
            cwd=os.getcwd(),
            patterns=tuple(arguments.pattern),
            parse=not arguments.no_parse,
            size=pty_size(arguments),
        ),
        offers=offers,
        gpus=arguments.gpus,
        image=arguments.image,
        min_cuda=min_cuda,
        disk_gb=arguments.disk,
        volume=arguments.volume,
        data_center=data_center,
        setup=arguments.setup,
        env=tuple(arguments.env),
        fetch=fetch,
        max_hours=arguments.max_hours,
        max_cost_usd=arguments.max_cost,
        keep=arguments.keep_pod,
        ready_timeout_s=arguments.ready_timeout,
        timings=timings,
    )


def _checked_upload(plan: Plan, key: str) -> Manifest:
    hint = "A .gitignore leaves files out."
    try:
        manifest = list_files(Path.cwd(), key)
    except OSError as error:
        raise UsageError(f"Cannot upload {describe(error)}.", hint=hint) from error
    if unreadable := [name for name in manifest.files if _is_unreadable(name)]:
        raise UsageError(f"Cannot upload {unreadable[0]}: it cannot be read.", hint=hint)
    if not plan.volume and manifest.total_bytes > plan.disk_gb * 2**30:
        size = format_size(manifest.total_bytes)
        raise UsageError(f"The upload of {size} does not fit --disk {plan.disk_gb}.", hint=hint)
    return manifest


def _is_unreadable(name: str) -> bool:
    return not (os.access(name, os.R_OK) or os.path.islink(name))


def _quote(plan: Plan, manifest: Manifest) -> None:
    lines = [
        f"{plan.gpus} x {offer.gpu}: ${offer.price_usd_per_hour:.2f}/h, at most "
        f"${plan.max_cost_of(offer):.2f} in "
        f"{format_duration(plan.lifetime(offer.price_usd_per_hour)[0])}"
        for offer in plan.offers
    ]
    lines.append(
        f"Uploads {plural(len(manifest.files), 'file')}, {format_size(manifest.total_bytes)}."
    )
    lines += _image_warnings(plan)
    if plan.keep:
        lines.append(
            "--keep-pod lifts those limits once the job starts: it bills until you delete it."
        )
    elif not (plan.fetch or plan.volume):
        lines.append(
            "With no --fetch, the job's files go with the pod, and only its output is kept."
        )
    for line in lines:
        say(line)


def _image_warnings(plan: Plan) -> list[str]:
    vendor = vendor_of(plan.image)
    lines = [
        f"The image seems to be for {vendor.upper()} GPUs, and may not work on {offer.gpu}."
        for offer in plan.offers
        if offer.vendor != vendor
    ]
    if vendor == "nvidia" and plan.min_cuda is None:
        lines.append("The host's driver may be too old for the image; --min-cuda rules that out.")
    return lines


def _confirm() -> None:
    print("Create the pod? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        say("" if sys.stdin.isatty() else "no")
        raise TuiwatchError("No pod was created.", hint="--yes answers for you.")


def _cuda_version(text: str) -> str:
    if not re.fullmatch(r"any|[0-9]+(\.[0-9]+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a version such as 12.4, nor `any`")
    return f"{text}.0" if text.isdecimal() else text


def _gigabytes(text: str) -> float:
    return float(flags.number(float, least=0)(text.upper().removesuffix("B").removesuffix("G")))
