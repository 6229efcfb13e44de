"""A gRPC client for the metric server that runs inside a TPU workload."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Any

import grpc

from tuiwatch.core.protobuf import message_class
from tuiwatch.devices.tpu.histogram import timing
from tuiwatch.devices.tpu.readings import Readings

CONNECT_MS = 500
CALL_S = 2.0

_PACKAGE = "tpu.monitoring.runtime"
_METRICS = {
    "total": "tpu.runtime.hbm.memory.total.bytes",
    "used": "tpu.runtime.hbm.memory.usage.bytes",
    "duty": "tpu.runtime.tensorcore.dutycycle.percent",
    "queue": "hlo.queue.size.gauge",
    "timing": "hlo.execution.timing.distribution.microseconds",
}
_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # Otherwise even 127.0.0.1 goes through `http_proxy`.
    # gRPC's connect timeout is the longer of the minimum backoff and the current backoff.
    ("grpc.min_reconnect_backoff_ms", CONNECT_MS),
    ("grpc.initial_reconnect_backoff_ms", CONNECT_MS),
    ("grpc.max_reconnect_backoff_ms", CONNECT_MS),
]
_UNANSWERED = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)


class RuntimeClient:
    def __init__(self, address: str) -> None:
        self._channel = grpc.insecure_channel(address, options=_OPTIONS)
        self._request = message_class("tpu_metrics", f"{_PACKAGE}.MetricRequest")
        self._get = self._channel.unary_unary(
            f"/{_PACKAGE}.RuntimeMetricService/GetRuntimeMetric",
            self._request.SerializeToString,
            message_class("tpu_metrics", f"{_PACKAGE}.MetricResponse").FromString,
        )

    def read(self) -> Readings | None:
        """Ask for every metric at once. None if no server answers. Blocks for `CALL_S` at most."""
        deadline = time.monotonic() + CALL_S
        calls = self._ask_for(_METRICS, deadline)
        if all(call.code() in _UNANSWERED for call in calls.values()):
            return None
        # A channel may come back between two calls, and has then refused the first ones.
        refused = [f for f, call in calls.items() if call.code() == grpc.StatusCode.UNAVAILABLE]
        calls |= self._ask_for(refused, deadline)
        rows: dict[str, dict[int, Any]] = {
            field: dict(_rows(call.result(), histogram=field == "timing"))
            for field, call in calls.items()
            if call.code() == grpc.StatusCode.OK
        }
        return Readings(**rows)

    def close(self) -> None:
        self._channel.close()

    def _ask_for(self, fields: Iterable[str], deadline: float) -> dict[str, Any]:
        left_s = max(deadline - time.monotonic(), 0)
        return {
            field: self._get.future(self._request(metric_name=_METRICS[field]), timeout=left_s)
            for field in fields
        }


def _rows(response: Any, *, histogram: bool) -> Iterator[tuple[int, Any]]:
    for sample in response.metric.samples:
        number = _device(sample.attribute)
        value = timing(sample.distribution) if histogram else _gauge(sample.gauge)
        if number is not None and value is not None:
            yield number, value


def _gauge(gauge: Any) -> float | None:
    kind = gauge.WhichOneof("value")
    value: float | None = getattr(gauge, kind) if kind else None
    return value if value is not None and 0 <= value < math.inf else None


def _device(attribute: Any) -> int | None:
    """A row's device id or ordinal. None, never 0, if its label cannot be read."""
    value = attribute.value
    if value.HasField("nested"):
        labels = {label.key: label.value for label in value.nested.attributes}
        # A SparseCore's rows repeat the ordinal of its device.
        sparse = "core_type" in labels and "sparse" in labels["core_type"].text.lower()
        if sparse or "device_ordinal" not in labels:
            return None
        value = labels["device_ordinal"]
    if value.HasField("integer"):
        return int(value.integer)
    return int(value.text) if value.text.isdecimal() and len(value.text) < 10 else None
