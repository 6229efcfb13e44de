"""Reads KFD, the driver's compute half: the GPUs as ROCm counts them, and their processes."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from tuiwatch.core.events import DeviceProcess
from tuiwatch.devices.amd.files import Files, parse_number

KFD_DEVICE = "/dev/kfd"
_NODES = "/sys/class/kfd/kfd/topology/nodes"
_PROCESSES = "/sys/class/kfd/kfd/proc"
_IMPOSSIBLE_BYTES = 2**60
"""A count of memory above this has wrapped around below zero."""


@dataclass(frozen=True, slots=True)
class Node:
    """A GPU, or one partition of one."""

    gpu_id: int | None
    """What the files of processes call it."""
    slot: str
    """Its PCI address without the function, such as `0000:03:00`."""
    function: int
    """The rest of its PCI address, or the number of its partition."""
    uuid: str | None
    memory_bytes: int | None
    is_permitted: bool

    def card_among(self, addresses: Collection[str]) -> str | None:
        """The address of the card that it belongs to."""
        own = f"{self.slot}.{self.function}", f"{self.slot}.0"
        return next((address for address in own if address in addresses), None)


@dataclass(frozen=True, slots=True)
class Topology:
    nodes: tuple[Node, ...] = ()
    has_hidden_nodes: bool = False
    """Whether a cgroup denies some nodes, which then do not even say which card they are of."""
    is_listed: bool = False
    """Whether KFD lists any node, if only a CPU's."""

    @property
    def counted(self) -> list[Node]:
        """The nodes that the runtime numbers, in its order, which is not that of the PCI bus."""
        return [node for node in self.nodes if node.is_permitted]


def read_topology(files: Files) -> Topology:
    nodes, has_hidden_nodes = [], False
    names = files.matching(_NODES, r"\d+")
    for name in names:
        folder = f"{_NODES}/{name}"
        if (gpu_id := files.number(f"{folder}/gpu_id")) == 0:  # A CPU.
            continue
        facts = _properties(files, folder)
        if not facts:
            has_hidden_nodes = True
        elif gpu_id or facts.get("simd_count"):
            bus, rest = divmod(facts.get("location_id", 0), 256)
            node = Node(
                gpu_id=gpu_id,
                slot=f"{facts.get('domain', 0):04x}:{bus:02x}:{rest // 8:02x}",
                function=rest % 8,
                uuid=uuid_of(facts.get("unique_id")),
                memory_bytes=_properties(files, f"{folder}/mem_banks/0").get("size_in_bytes"),
                is_permitted=_may_use(files, facts.get("drm_render_minor")),
            )
            nodes.append(node)
    return Topology(tuple(nodes), has_hidden_nodes, is_listed=bool(names))


def read_processes(files: Files) -> dict[int, list[DeviceProcess]] | None:
    """The processes on each node, by its `gpu_id`. None if they cannot be listed."""
    if files.names(_PROCESSES) is None:
        return None
    found = defaultdict(list)
    for pid in files.matching(_PROCESSES, "[0-9]+"):
        folder = f"{_PROCESSES}/{pid}"
        held = {
            int(name.removeprefix("vram_")): files.number(f"{folder}/{name}")
            for name in files.matching(folder, "vram_[0-9]+")
        }
        queues = files.names(f"{folder}/queues") or ()
        queued_on = {files.number(f"{folder}/queues/{name}/gpuid") for name in queues}
        # A process has a file for every GPU that it can see, including those it does not use.
        holding = {gpu_id for gpu_id, size in held.items() if size and 0 < size < _IMPOSSIBLE_BYTES}
        for gpu_id in filter(None, holding | queued_on):
            size = held.get(gpu_id) if gpu_id in holding or held.get(gpu_id) == 0 else None
            found[gpu_id].append(DeviceProcess(pid=int(pid), memory_bytes=size))
    return dict(found)


def uuid_of(unique_id: int | None) -> str | None:
    """The name by which `ROCR_VISIBLE_DEVICES` knows a chip. Many chips have none."""
    return f"GPU-{unique_id:016x}" if unique_id else None


def _properties(files: Files, folder: str) -> dict[str, int]:
    pairs = files.pairs(f"{folder}/properties", " ").items()
    return {name: number for name, text in pairs if (number := parse_number(text)) is not None}


def _may_use(files: Files, render_minor: int | None) -> bool:
    """The runtime passes over a GPU whose render node it cannot open, as in a container."""
    may_open_kfd = files.may_open(KFD_DEVICE)
    if may_open_kfd and render_minor and files.names("/dev/dri"):
        return bool(files.may_open(f"/dev/dri/renderD{render_minor}"))
    return may_open_kfd is not False
