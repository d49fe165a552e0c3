"""Other people's implementations of each protocol, as processes on loopback."""

import hashlib
import json
import os
import socket
import ssl
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.apps import eventually
from tests.support.places import ROOT, program

_HERE = Path(__file__).parent
_MODULES = ROOT / ".tools" / "peers" / "node_modules"


class Peer:
    """A process that answers each line of JSON with one. Its first says that it is ready."""

    def __init__(self, command, log, **environment):
        self.log = log
        with log.open("a") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            self.process = subprocess.Popen(command, env=os.environ | environment, text=True, **pipes)
        self.greeting = self._answer()

    def _answer(self):
        # Libraries print warnings of their own.
        while not (line := self.process.stdout.readline()).startswith("{"):
            assert line, self.log.read_text()
        return json.loads(line)

    def tell(self, **command):
        print(json.dumps(command), file=self.process.stdin, flush=True)
        return self._answer()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()


def node_peer(script, folder, **options):
    if not _MODULES.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the npm packages that .ci/run installs")
    folder.mkdir(exist_ok=True)
    (settings := folder / f"{script}.json").write_text(json.dumps(options | {"folder": str(folder)}))
    command = [program("node"), _HERE / f"{script}.js", settings]
    return Peer(command, folder / f"{script}.log", NODE_PATH=str(_MODULES), XDG_CONFIG_HOME=str(folder))


def modbus_peer(folder, port):
    if not (built := folder / "modbus_server").exists():
        subprocess.run([program("gcc"), _HERE / "modbus_server.c", "-lmodbus", "-o", built], check=True)
    return Peer([built, str(port)], folder / "modbus.log")


def fingerprint_of(pem_file):
    end = "-----END CERTIFICATE-----"
    return hashlib.sha256(
        ssl.PEM_cert_to_DER_cert(Path(pem_file).read_text().partition(end)[0] + end)
    ).hexdigest()


def self_signed(folder, name="server"):
    """Return a file with a certificate for 127.0.0.1 and its key, and the certificate's text."""
    key, certificate, both = (folder / f"{name}.{ending}" for ending in ("key", "crt", "pem"))
    command = [
        program("openssl"),
        "req",
        "-x509",
        "-nodes",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
    ]
    command += [
        "-subj",
        f"/CN={name}",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-keyout",
        key,
        "-out",
        certificate,
    ]
    subprocess.run(command, check=True, capture_output=True)
    both.write_text(certificate.read_text() + key.read_text())
    return both, certificate.read_text()


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def mosquitto(folder, port, *lines):
    """Run a broker that keeps its sessions in the folder when it is stopped."""
    settings = [
        f"listener {port} 127.0.0.1",
        "persistence true",
        f"persistence_location {folder}/",
        "max_queued_messages 0",
        "user root",
    ]
    (folder / "mosquitto.conf").write_text("\n".join([*settings, *(lines or ["allow_anonymous true"]), ""]))
    with (
        (folder / "mosquitto.log").open("a") as log,
        subprocess.Popen([program("mosquitto"), "-c", folder / "mosquitto.conf"], stderr=log) as broker,
    ):
        try:
            eventually(lambda: _listens(port))
            yield broker
        finally:
            broker.terminate()
