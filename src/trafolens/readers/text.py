"""From bytes to text."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from bs4.dammit import UnicodeDammit

from trafolens.errors import InputError, UnavailableError
from trafolens.limits import MIB

Opener = Callable[[], BinaryIO]

# Decoding holds the interpreter, and beyond this for long enough to stall other requests.
_MOST_BYTES_HERE = 32 * MIB
_NOT_IN_ENCODING = 3


def decoded(content: bytes, encoding: str | None = None) -> str:
    """Turn a file into text. Without `encoding`, it is Unicode or Windows-1252."""
    if encoding is None:
        return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    try:
        return content.decode(encoding)
    except (LookupError, ValueError):
        raise _not_in(encoding) from None


def _not_in(encoding: str | None) -> InputError:
    return InputError(f"The file is not in “{encoding}”. Name another, such as gb18030.", "encoding")


@contextmanager
def as_utf8(file: BinaryIO, size_bytes: int, encoding: str | None = None) -> Iterator[Opener]:
    """Give a way to open a file's text in UTF-8, as often as needed. A long text waits on disk."""
    if size_bytes <= _MOST_BYTES_HERE:
        yield partial(BytesIO, decoded(file.read(), encoding).encode(errors="replace"))
        return
    with TemporaryDirectory() as folder, ExitStack() as opened:
        with (path := Path(folder, "text")).open("wb") as utf8:
            _decode_apart(file, utf8, encoding)
        yield lambda: opened.enter_context(path.open("rb"))


def _decode_apart(file: BinaryIO, utf8: BinaryIO, encoding: str | None) -> None:
    # This refuses an unknown name before it becomes an argument.
    decoded(bytes(4), encoding)
    command = [sys.executable, "-P", "-m", __name__, *([encoding] if encoding else [])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=utf8) as decoder:
        assert decoder.stdin
        with suppress(BrokenPipeError), decoder.stdin:
            shutil.copyfileobj(file, decoder.stdin, MIB)
    if decoder.returncode == _NOT_IN_ENCODING:
        raise _not_in(encoding)
    if decoder.returncode:
        raise UnavailableError(
            "The file could not be read. Memory or temporary space may be short: try again, or split it."
        )


if __name__ == "__main__":
    try:
        text = decoded(sys.stdin.buffer.read(), *sys.argv[1:])
    except InputError:
        sys.exit(_NOT_IN_ENCODING)
    for start in range(0, len(text), MIB):
        sys.stdout.buffer.write(text[start : start + MIB].encode(errors="replace"))
