"""Our own OPC UA certificate, and the fingerprints by which both ends are trusted."""

import hashlib
import logging
import socket
from dataclasses import dataclass
from pathlib import Path

from asyncua.crypto.cert_gen import (
    dump_private_key_as_pem,
    generate_private_key,
    generate_self_signed_app_certificate,
)
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID
from filelock import FileLock

from trafolens.durable import replace_file

APPLICATION_URI = "urn:trafolens:connector"
_DAYS = 3650

# It logs a traceback for every lost connection, which the link's state shows once.
logging.getLogger("asyncua").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Identity:
    """The files of our certificate and its key."""

    certificate: Path
    key: Path

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.certificate.read_bytes())


def first_certificate(chain: bytes) -> bytes:
    """Return the first of several in DER. Its length stands in its third and fourth byte."""
    return chain[: 4 + int.from_bytes(chain[2:4])]


def fingerprint(chain: bytes) -> str:
    """Return the SHA-256 of the first certificate."""
    return hashlib.sha256(first_certificate(chain)).hexdigest()


def own_identity(folder: Path) -> Identity:
    """Return our certificate, which is made on first use. Replicas share it through the folder."""
    identity = Identity(folder / "opcua-certificate.der", folder / "opcua-key.pem")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not identity.certificate.exists():
            key = generate_private_key()
            names = [x509.UniformResourceIdentifier(APPLICATION_URI), x509.DNSName(socket.gethostname())]
            uses = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
            made = generate_self_signed_app_certificate(key, "trafolens", {}, names, uses, _DAYS)
            replace_file(identity.key, dump_private_key_as_pem(key), mode=0o600)
            replace_file(identity.certificate, made.public_bytes(Encoding.DER))
    return identity
