"""The settings of a pod run, and the GPU types and prices that the user agreed to."""

import difflib
from collections.abc import Sequence

import msgspec

from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.jobs.command import Command
from tuiwatch.pods.images import vendor_of
from tuiwatch.pods.provider import Provider, Vendor
from tuiwatch.pods.timings import Timings

DEFAULT_IMAGE = "runpod/pytorch:1.0.2-cu1281-torch280-ubuntu2404"
MAX_AUTO_OFFERS = 3
"""How many GPU types `--gpu auto` tries."""

TIME_LIMIT = "time limit reached"
COST_LIMIT = "cost limit reached"


class Offer(msgspec.Struct, frozen=True):
    """A GPU type to try, at the price that was quoted to the user."""

    gpu: str
    price_usd_per_hour: float
    """The price of the whole pod, with all its GPUs."""
    vendor: Vendor = "nvidia"


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    command: Command
    """The job. Its `cwd` is the local folder that is uploaded, and that results are copied to."""
    offers: tuple[Offer, ...]
    gpus: int = 1
    image: str = DEFAULT_IMAGE
    min_cuda: str | None = None
    """The oldest CUDA that the host's driver may have, as `major.minor`."""
    disk_gb: int = 50
    volume: str | None = None
    data_center: str | None = None
    setup: str | None = None
    env: tuple[str, ...] = ()
    """The names of the variables to give the job. Their values are never stored."""
    fetch: tuple[str, ...] = ()
    max_hours: float = 6.0
    max_cost_usd: float | None = None
    keep: bool = False
    ready_timeout_s: float = 900.0
    timings: Timings = msgspec.field(name="pace", default=Timings())

    def lifetime(self, price_usd_per_hour: float | None) -> tuple[float, str]:
        """How many seconds a pod at this price may run, and which limit (time or cost) applies."""
        hours = (
            self.max_cost_usd / price_usd_per_hour
            if self.max_cost_usd and price_usd_per_hour
            else None
        )
        if hours is not None and hours < self.max_hours:
            return 3600 * hours, COST_LIMIT
        return 3600 * self.max_hours, TIME_LIMIT

    def max_cost_of(self, offer: Offer) -> float:
        """The most that a pod from this offer can cost within the limits, in US dollars."""
        return offer.price_usd_per_hour * self.lifetime(offer.price_usd_per_hour)[0] / 3600


async def find_offers(
    provider: Provider,
    wanted: Sequence[str],
    *,
    count: int,
    min_memory_gb: float,
    data_center: str | None,
    image: str,
    min_cuda: str | None,
) -> tuple[Offer, ...]:
    """Turn the `--gpu` values into offers, in the order in which to try them.

    `auto` stands for the cheapest few types that are in stock and suit the image.
    """
    catalog, vendor = await provider.gpu_types(count, min_cuda), vendor_of(image)
    named = {key.casefold(): gpu for gpu in catalog for key in (gpu.name, gpu.id)}
    chosen = []
    for name in wanted:
        if name == "auto":
            fitting = [
                gpu
                for gpu in catalog
                if gpu.in_stock and gpu.memory_gb >= min_memory_gb and gpu.max_count >= count
                if data_center is None or data_center in gpu.data_centers
                if gpu.vendor == vendor
            ]
            chosen += sorted(fitting, key=lambda gpu: gpu.price_usd_per_hour)[:MAX_AUTO_OFFERS]
        elif gpu := named.get(name.casefold()):
            chosen.append(gpu)
        else:
            close = difflib.get_close_matches(name, [gpu.id for gpu in catalog], 3, 0.3)
            hint = f"Did you mean {' or '.join(map(repr, close))}?" if close else "Try --gpu auto."
            raise UsageError(f"RunPod has no GPU type {name!r}.", hint=hint)
    if not chosen:
        where = f" in {data_center}" if data_center else ""
        cuda = f" with CUDA {min_cuda} or later" if min_cuda else ""
        memory = f" with {min_memory_gb:g} GB or more" if min_memory_gb else ""
        stock = f"has {count} GPUs in stock" if count > 1 else "is in stock"
        raise TuiwatchError(f"No {vendor.upper()} GPU type{memory} {stock}{where}{cuda}.")
    offers = (Offer(gpu.id, gpu.price_usd_per_hour * count, gpu.vendor) for gpu in chosen)
    return tuple(dict.fromkeys(offers))
