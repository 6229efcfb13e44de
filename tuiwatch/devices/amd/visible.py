"""Works out which GPUs ROCm's two layers of variables allow, and how to name them to it."""

import re
from collections.abc import Mapping, Sequence

from tuiwatch.devices.amd.kfd import Node
from tuiwatch.devices.visibility import CUDA_VARIABLE, HIP_VARIABLE, ROCR_VARIABLE

_UPPER_LAYER = HIP_VARIABLE, CUDA_VARIABLE, "GPU_DEVICE_ORDINAL"
"""Each of these indexes the GPUs that `ROCR_VISIBLE_DEVICES` leaves. The last is OpenCL's."""


def allowed_by(environment: Mapping[str, str], counted: Sequence[Node]) -> list[Node]:
    """The nodes that a process with this environment sees, in the order in which it does."""
    left = _select(counted, environment.get(ROCR_VARIABLE))
    return _select(left, environment.get(HIP_VARIABLE, environment.get(CUDA_VARIABLE)))


def variables_for(
    chosen: Sequence[Node], counted: Sequence[Node], *, by_uuid: bool
) -> dict[str, str | None]:
    """Sets the lower layer and unsets the upper, whose indexes would no longer mean the same."""
    uuids = [node.uuid for node in counted]
    names = [node.uuid for node in chosen if node.uuid and uuids.count(node.uuid) == 1]
    if not by_uuid or len(names) < len(chosen):  # A board's partitions share one UUID.
        names = [str(counted.index(node)) for node in chosen]
    return {ROCR_VARIABLE: ",".join(names), **dict.fromkeys(_UPPER_LAYER)}


def _select(nodes: Sequence[Node], value: str | None) -> list[Node]:
    """An entry is an index or the start of a UUID. An invalid or repeated one ends the list."""
    if value is None:
        return list(nodes)
    selected: list[Node] = []
    for entry in (entry.strip().lower() for entry in value.split(",")):
        if re.fullmatch("[0-9]{1,9}", entry):
            matches = nodes[int(entry) : int(entry) + 1]
        elif re.fullmatch("gpu-[0-9a-f]+", entry):
            matches = [node for node in nodes if (node.uuid or "").lower().startswith(entry)]
        else:
            break
        if len(matches) != 1 or matches[0] in selected:
            break
        selected.append(matches[0])
    return selected
