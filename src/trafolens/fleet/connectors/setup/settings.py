"""The settings of sources and outputs. None holds a password."""

import ssl
from datetime import datetime
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, AnyHttpUrl, Field

from trafolens import limits
from trafolens.errors import InputError
from trafolens.fleet.alerts.sending import check_host
from trafolens.fleet.database import in_utc
from trafolens.fleet.limits import OUTPUT_ASSETS
from trafolens.readers.historian.clock import check_zone
from trafolens.readers.plant.addresses import NODE_ID, TOPIC_FILTER
from trafolens.records.nameplate import AssetId, Label
from trafolens.records.tags import Address, Tag
from trafolens.schema import Moment, Schema

Protocol = Literal["opcua", "mqtt", "sparkplug", "modbus", "pi", "push"]
OutputProtocol = Literal["mqtt", "opcua"]
Security = Literal["encrypted", "none"]
Fingerprint = Annotated[
    str,
    Field(pattern=r"^([0-9A-Fa-f]{2}[: ]?){32}$"),
    AfterValidator(lambda text: text.replace(":", "").replace(" ", "").lower()),
]
Start = Annotated[Moment, AfterValidator(in_utc)]

_BROKER = {"mqtts": 8883, "mqtt": 1883, "ssl": 8883, "tcp": 1883}
# Each protocol's schemes, with their usual ports.
_SCHEMES = {
    "opcua": {"opc.tcp": 4840},
    "mqtt": _BROKER,
    "sparkplug": _BROKER,
    "modbus": {"modbus": 502, "tcp": 502},
    "pi": {"https": 443, "http": 80},
}
_TLS = ("mqtts", "ssl", "https")


class Connection(Schema):
    """How to reach a server. A password is never sent here: the connector reads it from a file."""

    url: str | None = Field(default=None, max_length=2000, pattern=r"^[!-~]*$")
    enabled: bool = True
    security: Security | None = Field(
        default=None, description="`none` allows an open OPC UA server, and a password without encryption."
    )
    username: Label | None = None
    ca_certificate: str | None = Field(
        default=None, max_length=20_000, description="PEM. For TLS, trusted in the place of the system's."
    )

    @property
    def uses_tls(self) -> bool:
        return urlsplit(self.url or "").scheme in _TLS

    def place(self, protocol: str) -> tuple[str, int]:
        """Return the server's host and port."""
        parts = urlsplit(self.url or "")
        return parts.hostname or "", parts.port or _SCHEMES[protocol][parts.scheme]


class SourceSettings(Connection):
    """A system that readings come from."""

    protocol: Protocol
    backfill_from: Start | None = Field(
        default=None,
        description="OPC UA and PI: read the history from here. Default: from when a tag is placed.",
    )
    server_fingerprint: Fingerprint | None = Field(
        default=None, description="OPC UA: the SHA-256 of the one certificate to trust."
    )
    poll_s: float | None = Field(
        default=None,
        ge=0,
        le=3600,
        description="Default: 10 for Modbus and PI, and 0.5 for OPC UA's sampling.",
    )
    browse: Address | None = Field(
        default=None,
        description="Where to look for unmapped tags: a node id, a topic filter, or PI's name filter. "
        "Default: everywhere, while the source has no tag.",
    )
    time_zone: str | None = Field(
        default=None, max_length=64, description="MQTT: of times without an offset."
    )
    rebirth: bool = Field(
        default=True, description="Sparkplug: may a node be asked to list its metrics again?"
    )


class SourceRequest(SourceSettings):
    """A source with its tag map."""

    tags: list[Tag] | None = Field(
        default=None,
        max_length=limits.TAGS,
        description="They replace the stored ones, which stay if it is null.",
    )


class OutputSettings(Connection):
    """Where points are given: the broker to publish to, or the address at which OPC UA is served."""

    url: str = Field(max_length=2000, pattern=r"^[!-~]*$")
    assets: list[AssetId] | None = Field(default=None, max_length=OUTPUT_ASSETS, description="Default: all.")
    topic: str = Field(
        default="trafolens",
        max_length=200,
        pattern=r"^[^\x00-\x1f+#$][^\x00-\x1f+#]*$",
        description="MQTT: the prefix.",
    )
    client_fingerprints: list[Fingerprint] = Field(
        default=[], max_length=100, description="OPC UA: the SHA-256 of each certificate that may connect."
    )


def check_source(settings: SourceSettings, now: datetime) -> None:
    """Refuse settings that cannot work, or that are not safe."""
    if settings.time_zone and settings.protocol != "mqtt":
        remedy = "Give it with each push." if settings.protocol == "push" else "Leave it out."
        raise InputError(f"Only MQTT with JSON would use it. {remedy}", "time_zone")
    if settings.server_fingerprint and (settings.protocol != "opcua" or settings.security == "none"):
        raise InputError("Only encrypted OPC UA would check it. Leave it out.", "server_fingerprint")
    if settings.protocol == "push":
        if settings.url:
            raise InputError("Nothing is called for a source that pushes. Leave it out.", "url")
        return
    _check_connection(settings, settings.protocol, is_server=False)
    check_zone(settings.time_zone)
    if (start := settings.backfill_from) and not (1970 <= start.year <= now.year and start <= now):
        raise InputError("That is in the future, or before 1970. Correct it.", "backfill_from")
    if settings.poll_s is not None and settings.poll_s < 0.1 and settings.protocol != "opcua":
        raise InputError("Poll at most every 0.1 s.", "poll_s")
    form = {"opcua": NODE_ID, "mqtt": TOPIC_FILTER, "sparkplug": TOPIC_FILTER}.get(settings.protocol)
    if settings.browse and form and not form.fullmatch(settings.browse):
        example = (
            "ns=2;s=Alder"
            if form is NODE_ID
            else "alder/#"
            if settings.protocol == "mqtt"
            else "spBv1.0/Alder/#"
        )
        raise InputError(f"Write it like “{example}”.", "browse")


def check_output(settings: OutputSettings, protocol: OutputProtocol) -> None:
    """Refuse settings that cannot work, or that are not safe."""
    _check_connection(settings, protocol, is_server=protocol == "opcua")
    if protocol == "opcua" and settings.username:
        raise InputError("Clients are known by their certificates. Leave it out.", "username")
    if settings.client_fingerprints and (protocol != "opcua" or settings.security == "none"):
        raise InputError(
            "Only an encrypted OPC UA server would check them. Leave them out.", "client_fingerprints"
        )


def _check_connection(settings: Connection, protocol: str, *, is_server: bool) -> None:
    schemes = _SCHEMES[protocol]
    try:
        parts = urlsplit(settings.url or "")
        # As for a webhook, this gives an address that is written as one number its usual form.
        host = AnyHttpUrl(f"http://{parts.netloc}").host or ""
        is_whole = parts.scheme in schemes and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole:
        scheme, port = next(iter(schemes.items()))
        others = f" It may start with: {', '.join(schemes)}." if len(schemes) > 1 else ""
        raise InputError(f"Write it like “{scheme}://server:{port}”.{others}", "url")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError("Leave out any name, password and query. The password belongs in a file.", "url")
    if not is_server:
        check_host(host, "url")
    is_encrypted = settings.uses_tls or (protocol == "opcua" and settings.security != "none")
    if not is_encrypted and settings.security == "encrypted":
        raise InputError("This kind of address has no encryption. Change the one or the other.", "security")
    if settings.username and not is_encrypted and settings.security != "none":
        raise InputError(
            "The password would travel unencrypted. Use TLS, or set security to none.", "security"
        )
    if settings.ca_certificate:
        _check_authority(settings.ca_certificate, settings.uses_tls)


def _check_authority(certificate: str, uses_tls: bool) -> None:
    if not uses_tls:
        raise InputError("Only mqtts and https use it. Leave it out.", "ca_certificate")
    if "PRIVATE KEY" in certificate:
        raise InputError("This holds a private key. Give the certificate alone.", "ca_certificate")
    try:
        ssl.create_default_context(cadata=certificate)
    except (ssl.SSLError, TypeError, ValueError):
        raise InputError(
            "Give a certificate as PEM, from its BEGIN line to its END.", "ca_certificate"
        ) from None
