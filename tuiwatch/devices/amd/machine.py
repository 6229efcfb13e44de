"""Joins a machine's cards to KFD's nodes and processes, for this machine or another."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from tuiwatch.core.events import Device, DeviceProcess, MigInstance
from tuiwatch.devices.amd.cards import find_cards
from tuiwatch.devices.amd.files import Files
from tuiwatch.devices.amd.gpu import Gpu
from tuiwatch.devices.amd.kfd import Node, Topology, read_processes, read_topology

FORBIDDEN = "forbidden: no permission to use it"
WITHOUT_NODE = "forbidden: ROCm does not list it"


class Machine:
    """For each sample, call `survey`, read each of `gpus`, and pass the readings to `devices`."""

    def __init__(self, host: str | None, *, detailed: bool) -> None:
        """`host` goes into the id of a GPU without a UUID, as hosts may share their leases."""
        self.gpus: list[Gpu] = []
        """In the runtime's order. One that vanishes stays listed, and reads as lost."""
        self.topology = Topology()
        self.ids: dict[Node, str] = {}
        """The id of the device or the partition that each node is."""
        self._id_suffix = f"@{host}" if host else ""
        self._detailed = detailed
        self._nodes: dict[str | None, list[Node]] = {}
        self._processes: dict[int, list[DeviceProcess]] | None = None

    def survey(self, files: Files) -> None:
        """Read all that cannot block or wake a GPU."""
        cards = {card.address: card for card in find_cards(files)}
        self.topology, self._processes = read_topology(files), read_processes(files)
        known = [gpu.address for gpu in self.gpus]
        counted = (node.card_among(cards) for node in self.topology.counted)
        for address in dict.fromkeys([*filter(None, counted), *cards]):
            if address not in known:
                self.gpus.append(Gpu(cards[address], len(self.gpus), detailed=self._detailed))
        self._nodes = {}
        for node in self.topology.nodes:
            self._nodes.setdefault(node.card_among({*known, *cards}), []).append(node)
        for gpu in self.gpus:
            gpu.card = cards.get(gpu.address)
            gpu.has_processes = any(map(self._processes_on, self._nodes.get(gpu.address, ())))

    def devices(self, readings: Sequence[Device], first_index: int) -> tuple[Device, ...]:
        """The readings of `gpus`, with their ids, partitions and processes."""
        for gpu in self.gpus:
            nodes = self._nodes.get(gpu.address)
            gpu.uuid = gpu.uuid or (nodes[0].uuid if nodes else None)  # A reset hides the card's.
        uses = Counter(gpu.uuid for gpu in self.gpus)
        self.ids = {}
        devices = []
        for gpu, reading in zip(self.gpus, readings, strict=True):
            id = gpu.uuid if gpu.uuid and uses[gpu.uuid] == 1 else gpu.address + self._id_suffix
            device = replace(reading, id=id, index=first_index + reading.index)
            devices.append(self._with_nodes(device, self._nodes.get(gpu.address, [])))
        return tuple(devices)

    def _with_nodes(self, device: Device, nodes: Sequence[Node]) -> Device:
        is_divided = bool(device.partition_mode) or len(nodes) > 1
        instances, processes = [], []
        for node in nodes:
            id = self.ids[node] = f"{device.id}/{node.function}" if is_divided else device.id
            if is_divided:
                total = node.memory_bytes or None
                instances.append(
                    MigInstance(
                        index=node.function, id=id, name=device.name, memory_total_bytes=total
                    )
                )
            for process in self._processes_on(node):
                # On an APU, a process may keep all its memory in what the host lends.
                is_unknown = device.memory_shared and not process.memory_bytes
                size = None if is_unknown else process.memory_bytes
                instance = id if is_divided else None
                processes.append(replace(process, memory_bytes=size, instance=instance))
        if not device.fault and (problem := self._why_unusable(nodes)):
            device = replace(device, fault="forbidden", problem=problem)
        are_listed = bool(nodes) and all(node.gpu_id for node in nodes)
        return replace(
            device,
            partition_mode=device.partition_mode or ("partitions" if is_divided else None),
            instances=tuple(instances),
            processes=tuple(processes),
            processes_known=are_listed and self._processes is not None,
        )

    def _why_unusable(self, nodes: Sequence[Node]) -> str | None:
        """What keeps ROCm from the card that has these nodes."""
        if nodes:
            return None if any(node.is_permitted for node in nodes) else FORBIDDEN
        if self.topology.has_hidden_nodes:
            return FORBIDDEN
        return WITHOUT_NODE if self.topology.is_listed else None

    def _processes_on(self, node: Node) -> list[DeviceProcess]:
        return (self._processes or {}).get(node.gpu_id or 0, [])
