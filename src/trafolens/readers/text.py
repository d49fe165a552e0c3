"""From bytes to text."""

import shutil
import subprocess
import sys
from contextlib import suppress
from typing import BinaryIO

from bs4.dammit import UnicodeDammit

from trafolens.errors import InputError, UnavailableError
from trafolens.limits import MIB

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


def as_utf8(file: BinaryIO, size_bytes: int, encoding: str | None = None) -> bytes:
    """Return a file's text in UTF-8. A long one is decoded by a process of its own."""
    if size_bytes <= _MOST_BYTES_HERE:
        return decoded(file.read(), encoding).encode(errors="replace")
    # This refuses an unknown name before it becomes an argument.
    decoded(bytes(4), encoding)
    command = [sys.executable, "-P", "-m", __name__, *([encoding] if encoding else [])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as decoder:
        assert decoder.stdin
        assert decoder.stdout
        with suppress(BrokenPipeError), decoder.stdin:
            shutil.copyfileobj(file, decoder.stdin, MIB)
        utf8 = decoder.stdout.read()
    if decoder.returncode == _NOT_IN_ENCODING:
        raise _not_in(encoding)
    if decoder.returncode:
        raise UnavailableError("The file could not be read. Memory may be short: try again, or split it.")
    return utf8


if __name__ == "__main__":
    try:
        text = decoded(sys.stdin.buffer.read(), *sys.argv[1:])
    except InputError:
        sys.exit(_NOT_IN_ENCODING)
    for start in range(0, len(text), MIB):
        sys.stdout.buffer.write(text[start : start + MIB].encode(errors="replace"))
