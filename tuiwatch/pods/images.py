"""What a container image's name says about the GPU and the driver that it needs."""

import re

from tuiwatch.pods.provider import Vendor

_CUDA_VERSIONS = (
    re.compile(r"(?<![a-z])cuda[-_:]?(\d{1,2})(?:\.(\d{1,2}))?(?!\d)"),  # cuda12.4.1, cuda:12.4
    re.compile(r"(?<![a-z])cu(?:da)?(1\d|[89])\.?(\d)\d?(?!\d)"),  # cu128, cu1281
)


def vendor_of(image: str) -> Vendor:
    """The GPU vendor that an image is built for: AMD if its name has `rocm`, otherwise NVIDIA."""
    return "amd" if re.search(r"(?<![a-z])rocm", image.lower()) else "nvidia"


def cuda_version_of(image: str) -> str | None:
    """The CUDA version in the image's tag, as `major.minor`."""
    name = image.lower().partition("@")[0].rpartition("/")[2]
    match = next(filter(None, (pattern.search(name) for pattern in _CUDA_VERSIONS)), None)
    return f"{int(match[1])}.{int(match[2] or 0)}" if match else None
