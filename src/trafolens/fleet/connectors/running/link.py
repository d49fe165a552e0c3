"""A source or an output while it runs: what its protocol is given, and what it reports."""

import logging
import os
import re
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from trafolens.fleet.connectors.setup.settings import Connection

logger = logging.getLogger(__name__)

TIMEOUT_S = 10
# A directory service locks an account after a few wrong passwords.
AFTER_REFUSAL_S = 300


class LinkError(Exception):
    """The connection has failed. The message is shown to the administrator, so it holds no secret."""

    def __init__(self, message: str, wait_s: float | None = None) -> None:
        super().__init__(message)
        self.wait_s = wait_s


def refused_login(settings: Connection) -> LinkError:
    """Word a wrong name or password, or the lack of one."""
    if not settings.username:
        return LinkError("The server needs a user name and a password.")
    return LinkError(
        "The server refused the user name or the password. It is tried again in 5 minutes, or when saved.",
        AFTER_REFUSAL_S,
    )


def now_ms() -> int:
    """Count milliseconds since 1970."""
    return time.time_ns() // 1_000_000


@dataclass
class Link:
    """One run of a link, from its start until its settings change or another process takes it.

    Attributes:
        folder: Holds passwords and our certificate. It is in no backup.
        status: The columns `state`, `error`, `error_at` and `notes` as they are to be stored. It is
            replaced and never changed, since another thread reads it.
        is_broken: Some of its values were lost, so it has to start again from what is stored.
    """

    name: str
    token: str
    revision: str
    folder: Path
    status: dict[str, Any]
    stop: threading.Event = field(default_factory=threading.Event)
    is_broken: bool = False

    def connected(self) -> None:
        """Say that the other end answers."""
        if self.status["state"] != "connected":
            logger.info("%s is connected", self.name)
            self.status = self.status | {"state": "connected"}

    def complain(self, message: str, state: str | None = None) -> None:
        """Say what is wrong. Without a `state`, the connection goes on."""
        message = "".join(filter(str.isprintable, message[:1000]))
        if message != self.status["error"] or state not in (None, self.status["state"]):
            logger.warning("%s: %s", self.name, message)
        error = {"error": message, "error_at": datetime.now(UTC)}
        self.status = self.status | error | ({"state": state} if state else {})

    def note(self, **notes: object) -> None:
        """Keep facts about the other end, also for later runs."""
        self.status = self.status | {"notes": self.status["notes"] | notes}

    def password(self) -> str:
        """Read the password anew. The name gives its place, so no setting can point at another secret."""
        name = self.name.lstrip("_") if self.name.startswith("_") else f"source_{self.name}"
        variable = f"TRAFOLENS_{re.sub('[^A-Z0-9]', '_', name.upper())}_PASSWORD"
        path = (self.folder / f"{name}.password").resolve()
        try:
            return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except FileNotFoundError:
            if variable in os.environ:
                return os.environ[variable]
        except OSError as error:
            raise LinkError(f"The password in “{path}” cannot be read: {error.strerror}.") from None
        except UnicodeError:
            # That error holds the file's bytes.
            raise LinkError(f"The password in “{path}” cannot be read. Save it as UTF-8.") from None
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, exist_ok=True)
        raise LinkError(f"It has no password. Put it in the file “{path}”, or in “{variable}”.")

    def tls(self, settings: Connection) -> ssl.SSLContext:
        """Return a context that verifies the server's certificate and name."""
        return ssl.create_default_context(cadata=settings.ca_certificate or None)
