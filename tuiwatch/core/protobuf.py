"""Message classes from the descriptor sets that `make protos` builds out of `protos/`.

Generated code refuses runtimes older than its generator, and the default pool collides with
other packages' files. A descriptor set in a private pool has neither fault.
"""

import functools
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tuiwatch.core.package_files import read_package_file

_DESCRIPTORS = Path(__file__).parent / "descriptors"


def message_class(proto: str, full_name: str) -> Any:
    """The class of the message `full_name` in `protos/<proto>.proto`."""
    return _classes(proto)[full_name]


@functools.cache
def _classes(proto: str) -> dict[str, Any]:
    """Every message class of one descriptor set, nested ones too, by full name.

    All are kept because protobuf before 4.25 crashes on a field whose class has been collected.
    """
    data = read_package_file(_DESCRIPTORS / f"{proto}.binpb")
    files = descriptor_pb2.FileDescriptorSet.FromString(data).file
    classes: dict[str, Any] = message_factory.GetMessages(files, descriptor_pool.DescriptorPool())
    pending = [outer.DESCRIPTOR for outer in classes.values()]
    while pending:
        descriptor = pending.pop()
        classes[descriptor.full_name] = message_factory.GetMessageClass(descriptor)
        pending += descriptor.nested_types
    return classes
