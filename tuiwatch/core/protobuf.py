"""Message classes from the descriptor sets that `make protos` builds out of `protos/`.

Generated code refuses runtimes older than its generator, and the default pool collides with
other packages' files. A descriptor set in a private pool has neither fault.
"""

import functools
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_DESCRIPTORS = Path(__file__).parent / "descriptors"


def message_class(proto: str, full_name: str) -> Any:
    """The class of the message `full_name` in `protos/<proto>.proto`."""
    return message_factory.GetMessageClass(_pool(proto).FindMessageTypeByName(full_name))


@functools.cache
def _pool(proto: str) -> Any:
    pool = descriptor_pool.DescriptorPool()
    data = (_DESCRIPTORS / f"{proto}.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(data).file:
        pool.Add(file)
    return pool
