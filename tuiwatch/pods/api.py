"""An HTTP client for RunPod's API: authentication, retries, rate limits and error bodies."""

import email.utils
import hashlib
import ipaddress
import itertools
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urlsplit

import anyio
import httpx
import msgspec

from tuiwatch import __version__
from tuiwatch.core.backoff import backoff
from tuiwatch.core.errors import UsageError
from tuiwatch.core.faults import ignoring
from tuiwatch.core.text import one_line
from tuiwatch.pods.provider import ProviderError

KEY_VARIABLE = "RUNPOD_API_KEY"
URL_VARIABLE = "RUNPOD_API_URL"
DEFAULT_URL = "https://api.runpod.io/v2"

CONNECT_S = 10.0
REQUEST_S = 30.0
RETRIES = 5
MAX_BACKOFF_S = 60.0
MAX_RETRY_AFTER_S = 600.0
TRANSIENT_STATUSES = (408, 429)
"""The 4xx statuses after which the same request may still succeed."""


@dataclass(frozen=True, slots=True)
class Credentials:
    """The API's address and the account's key."""

    url: str
    key: str = field(repr=False)

    @property
    def account(self) -> str:
        """A short hash that identifies the address and key without revealing the key."""
        return hashlib.sha256(f"{self.url} {self.key}".encode()).hexdigest()[:8]

    @classmethod
    def from_environment(cls) -> Self:
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not key:
            raise UsageError(
                f"{KEY_VARIABLE} is not set.",
                hint="Make a key in RunPod's console, under Settings, and export it.",
            )
        if not (key.isascii() and key.isprintable()) or " " in key:
            raise UsageError(f"{KEY_VARIABLE} has spaces or odd characters.", hint="Copy it again.")
        return cls(_checked_url(os.environ.get(URL_VARIABLE, "").strip() or DEFAULT_URL), key)


def _checked_url(url: str) -> str:
    with ignoring(ValueError, httpx.InvalidURL):
        parts = urlsplit(url)
        plain = httpx.URL(url).host and not (parts.query or parts.fragment or parts.username)
        secure = parts.scheme == "https" or (parts.scheme == "http" and _is_local(parts.hostname))
        if plain and secure and parts.port != 0:
            return url.rstrip("/")
    raise UsageError(
        f"{URL_VARIABLE} must be https, or http on loopback, since the key goes there.",
        hint=f"Unset it to use {DEFAULT_URL}.",
    )


def _is_local(host: str | None) -> bool:
    return host == "localhost" or ipaddress.ip_address(host or "").is_loopback


class ErrorBody(msgspec.Struct, frozen=True):
    """The JSON body of an error from RunPod itself. A proxy's or Cloudflare's has another shape."""

    title: str
    status: int
    detail: str
    errors: list[str] | None = None

    @classmethod
    def of(cls, response: httpx.Response) -> Self | None:
        with ignoring(ValueError):
            return msgspec.json.decode(response.content, type=cls)
        return None


class Api:
    def __init__(self, credentials: Credentials, backoff_s: float) -> None:
        self.clock_ahead_s = 0.0
        """How far RunPod's clock was ahead of ours in its last response; 0 if within 10 s."""
        self._backoff_s = backoff_s
        self._secrets = {credentials.key}
        self._http = httpx.AsyncClient(
            base_url=credentials.url,
            # Cloudflare refuses a generic User-Agent.
            headers={
                "Authorization": f"Bearer {credentials.key}",
                "User-Agent": f"tuiwatch/{__version__}",
            },
            timeout=httpx.Timeout(None, connect=CONNECT_S),
            # Over plain http, a proxy would see the key.
            trust_env=credentials.url.startswith("https"),
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    def add_secrets(self, *secrets: str) -> None:
        """Keep these values out of every error message, since an error may echo the request."""
        self._secrets.update(secrets)

    async def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Send a request that is safe to repeat, with up to RETRIES retries on transient errors."""
        for wait_s in itertools.islice(self.retry_waits(), RETRIES):
            response = None
            with ignoring(ProviderError):
                response = await self.send(method, path, **options)
                if response.status_code < 500 and response.status_code not in TRANSIENT_STATUSES:
                    return response
            await self.back_off(wait_s, response)
        return await self.send(method, path, **options)

    async def send(
        self, method: str, path: str, *, timeout_s: float = REQUEST_S, **options: Any
    ) -> httpx.Response:
        """Send a request once. Raises ProviderError if no response arrives."""
        try:
            with anyio.fail_after(timeout_s):
                response = await self._http.request(method, path, **options)
        except TimeoutError:
            raise ProviderError(f"RunPod did not answer within {timeout_s:g} s.") from None
        except (httpx.HTTPError, OSError) as error:
            cause = self._redact(str(error) or type(error).__name__).rstrip(".")
            raise ProviderError(f"Cannot reach RunPod: {cause}.") from None
        with ignoring(KeyError, ValueError):
            ahead = email.utils.parsedate_to_datetime(response.headers["Date"]).timestamp()
            ahead -= time.time()
            self.clock_ahead_s = ahead if abs(ahead) > 10 else 0.0
        return response

    def retry_waits(self) -> Iterator[float]:
        return backoff(self._backoff_s, MAX_BACKOFF_S, jitter=0.5)

    async def back_off(self, wait_s: float, response: httpx.Response | None) -> None:
        """Sleep for as long as the response's Retry-After header asks, or else for `wait_s`."""
        asked = response.headers.get("Retry-After", "") if response else ""
        if asked.isdecimal():
            await anyio.sleep(min(float(asked), MAX_RETRY_AFTER_S))
        else:
            await anyio.sleep(wait_s)

    def explain(self, response: httpx.Response) -> str:
        """Describe an error response as `STATUS: detail`, shortened and without secrets."""
        detail = response.reason_phrase
        if error_body := ErrorBody.of(response):
            detail = "; ".join([error_body.detail, *(error_body.errors or ())])
        return f"{response.status_code}: {self._redact(detail).rstrip('.')}"

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        # Very long words are hidden too, in case one is part of a secret.
        words = ["[hidden]" if len(word) > 80 else word for word in one_line(text).split(" ")]
        return " ".join(words)[:300]
