"""The `trafolens` command."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from trafolens.errors import TrafolensError
from trafolens_services.cli import dga, electrical, fleet, inrush, keys, models, oil, oltc, system, thermal

app = typer.Typer(
    help="Condition monitoring for power transformers.",
    no_args_is_help=True,
    add_completion=False,
    # Rich's own markup would swallow a unit such as [pu].
    rich_markup_mode="markdown",
    pretty_exceptions_enable=False,
)
app.add_typer(system.app)
app.add_typer(fleet.top_level)
app.command()(models.train)
for group in (dga, oil, oltc, inrush, thermal, electrical, fleet, models, keys):
    app.add_typer(group.app, name=group.__name__.rpartition(".")[2], no_args_is_help=True)


def _leave_quickly() -> None:
    """Spare the last garbage collection, a quarter of a command's time, unless it closes a database."""
    if "sqlalchemy" not in sys.modules:
        gc.freeze()


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """A signal's default action would leave temporary files behind, such as half a backup."""
    statuses: list[int] = []

    def leave(number: int, _frame: object) -> None:
        statuses.append(128 + number)
        sys.exit(statuses[0])

    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, leave)
    try:
        yield
    except Exception:
        # A library that was cut short may fail to tidy up, which is not why the command ended.
        if statuses:
            sys.exit(statuses[0])
        raise


def main() -> None:
    """Run a command, and turn an expected failure into one line and a status of 1."""
    # No matrix here is large enough to gain from BLAS's threads, and they spin between calls.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(_leave_quickly)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _unwinding_on_signals():
            app()
    except TrafolensError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'file'}: {error.strerror}")
    except Exception as error:
        from sqlalchemy.exc import OperationalError

        if not isinstance(error, OperationalError):
            raise
        sys.exit(f"Error: The database is down, busy or out of disk space: {error.orig}")


if __name__ == "__main__":
    main()
