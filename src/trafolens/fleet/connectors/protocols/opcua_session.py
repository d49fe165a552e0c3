"""Opening a session with an OPC UA server that an administrator has trusted."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from asyncua import Client, ua
from asyncua.crypto import security_policies

from trafolens.fleet.connectors.protocols.certificates import (
    APPLICATION_URI,
    fingerprint,
    first_certificate,
    own_identity,
)
from trafolens.fleet.connectors.running.link import TIMEOUT_S, Link, LinkError, refused_login
from trafolens.fleet.connectors.setup.settings import SourceSettings

# The older policies rest on SHA-1, and are withdrawn.
_POLICIES: list[Any] = [
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
]
_REFUSED_LOGIN = (
    ua.StatusCodes.BadUserAccessDenied,
    ua.StatusCodes.BadIdentityTokenRejected,
    ua.StatusCodes.BadIdentityTokenInvalid,
)
# Servers have few sessions. One that a crash leaves behind should not stay for long.
_SESSION_MS = 60_000


@asynccontextmanager
async def session(link: Link, settings: SourceSettings) -> AsyncIterator[Client]:
    """Connect, encrypted unless the settings say otherwise, and word whatever goes wrong."""
    host, port = settings.place("opcua")
    path = (settings.url or "").split("/", 3)[3:]
    client = Client(
        "/".join([f"opc.tcp://{f'[{host}]' if ':' in host else host}:{port}", *path]),
        3 * TIMEOUT_S,
        TIMEOUT_S,
    )
    client.name = client.description = "trafolens"
    client.application_uri, client.session_timeout = APPLICATION_URI, _SESSION_MS
    try:
        await _secure(client, link, settings)
        if settings.username:
            client.set_user(settings.username)
            client.set_password(link.password())
        await _connect(client, link, settings)
        try:
            yield client
        finally:
            with suppress(Exception):
                await asyncio.wait_for(client.disconnect(), 3)
    except ua.UaError as error:
        raise LinkError(f"The server answered: {error}") from error


async def _secure(client: Client, link: Link, settings: SourceSettings) -> None:
    endpoints = await client.connect_and_get_server_endpoints()
    if settings.security == "none":
        if not any(one.SecurityMode == ua.MessageSecurityMode.None_ for one in endpoints):
            raise LinkError("The server takes only encrypted connections. Leave security at its default.")
        return
    encrypted = {
        one.SecurityPolicyUri: one
        for one in endpoints
        if one.SecurityMode == ua.MessageSecurityMode.SignAndEncrypt
    }
    if (policy := next((one for one in _POLICIES if one.URI in encrypted), None)) is None:
        raise LinkError(
            "The server offers no current encryption. If it is meant to be open, set security to none."
        )
    identity, chain = own_identity(link.folder), encrypted[policy.URI].ServerCertificate or b""
    is_trusted = fingerprint(chain) == settings.server_fingerprint
    link.note(
        own_fingerprint=identity.fingerprint, offered_fingerprint=None if is_trusted else fingerprint(chain)
    )
    if not is_trusted:
        change = "has changed" if settings.server_fingerprint else "is not trusted yet"
        raise LinkError(
            f"The server's certificate {change}. Compare its fingerprint with the one that the server itself "
            "shows, and then trust it as server_fingerprint."
        )
    await client.set_security(
        policy, identity.certificate, identity.key, server_certificate=first_certificate(chain)
    )


async def _connect(client: Client, link: Link, settings: SourceSettings) -> None:
    try:
        await client.connect()
    except (ua.UaError, AssertionError, ConnectionError) as error:
        if getattr(error, "code", None) in _REFUSED_LOGIN:
            raise refused_login(settings) from error
        if settings.security == "none":
            raise
        # Servers refuse an unknown client in many ways, and some only hang up.
        raise LinkError(
            f"The server refused the connection. It may have to trust our "
            f"certificate first, which is “{own_identity(link.folder).certificate.resolve()}”."
        ) from error
