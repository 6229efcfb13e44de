"""Merges the vendors' GPUs for a viewer of version 0.1.0, where each sample replaces the last."""

from msgspec.structs import replace

from tuiwatch.core.events import DevicesSampled, Event


class MergedVendors:
    def __init__(self) -> None:
        self._latest: dict[str, DevicesSampled] = {}

    def convert(self, event: Event) -> Event:
        """A sample of GPUs gains the other vendors' latest. Any other event stays as it is."""
        if not isinstance(event, DevicesSampled) or event.kind != "gpu":
            return event
        self._latest[event.known_vendor] = event
        samples = self._latest.values()
        devices = sorted((d for sample in samples for d in sample.devices), key=lambda d: d.index)
        problem = next((sample.problem for sample in samples if sample.problem), None)
        absent = None if devices or problem else event.absent
        return replace(event, vendor=None, devices=tuple(devices), absent=absent, problem=problem)
