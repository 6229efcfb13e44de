"""What `doctor` says about a machine's AMD GPUs."""

from collections.abc import Iterator, Sequence

from tuiwatch.core.events import Device
from tuiwatch.devices.amd.files import Files
from tuiwatch.devices.amd.kfd import KFD_DEVICE
from tuiwatch.devices.amd.machine import WITHOUT_NODE
from tuiwatch.devices.amd.sampler import Sample
from tuiwatch.devices.backend import Finding

_RESET_ADVICE = "Look for amdgpu's errors in `dmesg`; it may need a reset or a reboot."
_NODE_ADVICE = "If ROCm supports this chip, look for kfd's errors in `dmesg`."
_CONTAINER_ADVICE = "Start a container with --device /dev/kfd --device /dev/dri."
_ACCESS_ADVICE = f"Join the group that owns /dev/kfd, usually `render`. {_CONTAINER_ADVICE}"


def findings(files: Files, sample: Sample, assignable: Sequence[Device]) -> Iterator[Finding]:
    version = files.text("/sys/module/amdgpu/version") or "as built into the kernel"
    yield Finding("ok", "AMD driver", f"amdgpu {version}")
    if not (has_kfd := files.may_open(KFD_DEVICE) is not None):
        text = f"{KFD_DEVICE} is missing, so ROCm cannot run here. {_CONTAINER_ADVICE}"
        yield Finding("absent", "AMD compute", text)
    queued = {gpu.pci_address for gpu in assignable}
    for device in sample.devices:
        subject = f"gpu {device.index}"
        if device.problem == WITHOUT_NODE:
            text = f"{device.name} ({device.id}) has no KFD node, so ROCm cannot use it."
            yield Finding("absent", subject, f"{text} {_NODE_ADVICE}")
        elif device.fault == "forbidden" and sample.counted:
            text = f"{device.name} ({device.id}) was not given to this container or job."
            yield Finding("absent", subject, text)
        elif device.fault == "forbidden":
            # Many machines have an APU that nobody means to train on.
            matters = has_kfd and not device.memory_shared
            text = f"{device.problem}. {_ACCESS_ADVICE}"
            yield Finding("PROBLEM" if matters else "absent", subject, text)
        elif device.problem:
            yield Finding("PROBLEM", subject, f"{device.problem}. {_RESET_ADVICE}")
        else:
            yield Finding("ok", subject, _describe(device, device.pci_address in queued))


def _describe(device: Device, is_queued: bool) -> str:
    notes = [f"{device.name} ({device.id})"]
    if device.instances:
        notes.append(f"{device.partition_mode} x{len(device.instances)}")
    if device.memory_shared:
        notes.append("shares the host's memory")
    if device.asleep:
        notes.append("asleep")
    if not is_queued:
        notes.append("not handed out by --gpus")
    return ", ".join(notes)
