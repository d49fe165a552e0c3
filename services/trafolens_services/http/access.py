"""Who may call: the holder of a key or, while no key exists, a program on this machine."""

import ipaddress
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fastapi import Response

from trafolens.keys import Role, fingerprint, read_keys
from trafolens_services.http.problems import problem

logger = logging.getLogger(__name__)

PUBLIC_PATHS = ("/healthz", "/readyz", "/docs", "/docs/*", "/openapi.json")


@dataclass(frozen=True)
class Caller:
    """Who sent a request."""

    name: str
    role: Role


_LOCAL = Caller("local", "admin")


def is_loopback(host: str) -> bool:
    """Say whether a host name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@lru_cache(maxsize=64)
def _names_this_machine(host_header: bytes) -> bool:
    host, colon, port = host_header.decode("latin-1").rpartition(":")
    return is_loopback(host if colon and port.isdigit() else host + colon + port)


def _is_cross_site(headers: Mapping[bytes, bytes]) -> bool:
    if (origin := headers.get(b"origin")) is not None:
        return origin.partition(b"://")[2] != headers.get(b"host")
    # Following a link to us is harmless: the other site sees nothing of the page.
    return (
        headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
        and headers.get(b"sec-fetch-dest") != b"document"
    )


class Guard:
    """Identifies callers from the key file. Once it has needed keys, it needs them until it stops."""

    def __init__(self, keys_file: Path, needs_keys: bool, public_paths: Sequence[str]) -> None:
        self._keys_file = keys_file
        self._needs_keys = needs_keys
        self._callers: dict[str, Caller] = {}
        self._unreadable = False
        self._public = frozenset(public_paths)
        self._public_prefixes = tuple(path[:-1] for path in public_paths if path.endswith("*"))
        self.refresh()

    def refresh(self) -> None:
        """Read the key file again. One that cannot be read admits nobody."""
        try:
            keys, self._unreadable = read_keys(self._keys_file), False
        except (OSError, ValueError):
            if not self._unreadable:
                logger.exception("The key file cannot be read, so every key is refused")
            keys, self._unreadable = [], True
        self._callers = {key.sha256: Caller(key.name, key.role) for key in keys or []}
        self._needs_keys |= keys is not None

    def is_public(self, path: str) -> bool:
        """Say whether a path is open without a key."""
        return path in self._public or path.startswith(self._public_prefixes)

    def admit(self, path: str, headers: Mapping[bytes, bytes]) -> Caller | Response | None:
        """Return the caller, the refusal to send, or None for a stranger on a public path."""
        if not self._needs_keys:
            if not _names_this_machine(headers.get(b"host", b"localhost")):
                return problem(
                    403, "Without API keys, only localhost is served. Run `trafolens keys create`.", "Host"
                )
            if _is_cross_site(headers):
                return problem(
                    403, "Without API keys, pages of other sites may not call this server.", "Origin"
                )
            return _LOCAL
        secret = headers.get(b"x-api-key") or headers.get(b"authorization", b"").partition(b" ")[2]
        caller = self._callers.get(fingerprint(secret.strip()))
        if caller or self.is_public(path):
            return caller
        return problem(
            401,
            "Send a valid API key as `Authorization: Bearer KEY` or `X-API-Key: KEY`.",
            "Authorization",
            {"WWW-Authenticate": "Bearer"},
        )
