"""Running services under uvicorn, with the embedded worker beside them."""

import gc
import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import uvicorn

from trafolens.errors import InputError
from trafolens.keys import read_keys
from trafolens.logs import configure_logging
from trafolens.settings import Settings
from trafolens_services.http.access import is_loopback
from trafolens_services.http.app import create_app
from trafolens_services.http.context import repeating
from trafolens_services.http.protocol import NoUpgradeProtocol
from trafolens_services.http.service import load_services

logger = logging.getLogger(__name__)

# Longer than the idle time of common connection pools, which would otherwise reuse a closing connection.
_KEEP_ALIVE_S = 1260
_GRACE_S = 20


def serve(names: Sequence[str], host: str, port: int, settings: Settings) -> None:
    """Serve until interrupted, then finish the requests in hand."""
    needs_keys = not is_loopback(host)
    if needs_keys and read_keys(settings.keys_file) is None:
        raise InputError(
            "Beyond loopback, API keys are required. Run `trafolens keys create NAME` first.", "host"
        )
    configure_logging()
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another.", "port"
        ) from error
    # What is imported lives for ever, so looking through it for garbage would only slow the start.
    gc.disable()
    config = uvicorn.Config(
        create_app(load_services(names), settings, needs_keys),
        http=NoUpgradeProtocol,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=_GRACE_S,
    )
    # The event loop waits this long for a thread that computes in Python. The wait starts anew whenever that
    # thread lets go for an instant, as NumPy and files do, so a longer one may not end for a second.
    sys.setswitchinterval(0.0001)
    gc.freeze()
    gc.enable()
    # uvicorn raises the signal again once it has stopped; the default action would skip the worker's stop.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    embedded = "modelops" in names and settings.broker_url is None
    logger.info("Starting %s; Swagger UI is at http://%s:%d/docs", ", ".join(names), host, port)
    with _child_worker(settings) if embedded else nullcontext():
        uvicorn.Server(config).run([listener])


@contextmanager
def _child_worker(settings: Settings) -> Iterator[None]:
    """Keep a worker running. It watches its standard input, so it also stops if we are killed."""

    def start() -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "trafolens_services.cli.main", "worker", "--until-stdin-closes"]
        environment = os.environ | {"TRAFOLENS_DATA_DIR": str(settings.data_dir)}
        # Its own session keeps Ctrl-C from reaching it before the server has drained.
        return subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, start_new_session=True)

    worker = start()

    def revive() -> None:
        nonlocal worker
        if worker.poll() is not None:
            logger.error("The worker stopped with status %s; starting another", worker.returncode)
            worker = start()

    try:
        with repeating(revive, 1.0):
            yield
    finally:
        worker.terminate()
        try:
            worker.wait(timeout=5)
        except subprocess.TimeoutExpired:
            worker.kill()
            worker.wait()
