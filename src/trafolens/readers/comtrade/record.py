"""COMTRADE records (IEEE C37.111): a .cfg with its .dat, a zip of both, or a .cff.

The `comtrade` package parses them. It allocates whatever a header declares and pads a short data file with
zeros, which would look like an opening, so sizes are checked here first.
"""

import base64
import io
import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile

import comtrade  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

from trafolens.errors import InputError, LimitError
from trafolens.limits import MIB, unpacked_bytes, unpacked_values
from trafolens.readers.archive import open_zip
from trafolens.readers.text import decoded
from trafolens.schema import count_of

RECORD_BYTES = 128 * MIB
RECORD_SAMPLES = 1_000_000
RECORD_VALUES = 30_000_000
RECORD_CHANNELS = 5_000
_CONFIGURATION_BYTES = 2 * MIB
# The package looks each sample's rate up in a list.
_SAMPLES_TIMES_RATES = 50_000_000

_SECTION = re.compile(
    rb"(?i)(?<![^\r\n])(?:\xef\xbb\xbf)?-{2,3} ?file type:? {1,4}(CFG|INF|HDR|DAT)\b"
    rb"[^\r\n]{0,40}(?:\r{0,2}\n|\r)"
)
_ANALOG_BYTES = {"BINARY": 2, "BINARY32": 4, "FLOAT32": 4}
_PARSE_ERRORS = (comtrade.ComtradeError, ValueError, TypeError, IndexError, OverflowError)


@dataclass(frozen=True)
class Channel:
    """One analog channel, in its own unit; NaN is a missing sample. Its samples are `skew_s` late.

    Attributes:
        to_primary: The instrument transformer's ratio if the values are stated to be secondary, else 1.
    """

    number: int
    name: str
    phase: str
    unit: str
    values: NDArray[np.float64]
    skew_s: float = 0
    to_primary: float = 1


@dataclass(frozen=True)
class Record:
    """A record's analog channels. Its times rise strictly; a `frequency_hz` of 0 means not stated."""

    frequency_hz: float
    time_s: NDArray[np.float64]
    channels: list[Channel]


def read_record(content: bytes) -> Record:
    """Read a .cff, or a zip that holds one record."""
    _check_size(len(content))
    if content.startswith(b"PK"):
        return _read_zip(content)
    return _read_combined(content)


def read_encoded_record(text: str) -> Record:
    """Read a .cff or a zip that came in JSON, as base64."""
    try:
        content = base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise InputError("Send the record's content in base64, not its name.", "file") from None
    return read_record(content)


def read_record_file(path: Path) -> Record:
    """Read a .cff or a zip, or a .cfg or .dat with its partner from the same folder."""
    if path.suffix.lower() not in (".cfg", ".dat"):
        return read_record(_content(path))
    stem = path.stem.lower()
    beside = {other.suffix.lower(): other for other in path.parent.iterdir() if other.stem.lower() == stem}
    beside[path.suffix.lower()] = path
    for suffix in (".cfg", ".dat"):
        if suffix not in beside:
            raise InputError(f"{path.stem}{suffix} is missing. Put it beside {path.name}.", "file")
    return read_pair(_content(beside[".cfg"]), _content(beside[".dat"]))


def read_pair(configuration: bytes, samples: bytes, packed_bytes: int = 0) -> Record:
    """Read the contents of a .cfg and its .dat, which may have come in a zip of `packed_bytes`."""
    text = _configuration_text(configuration)
    record = comtrade.Comtrade(ignore_warnings=True, use_numpy_arrays=True, use_double_precision=True)
    try:
        record.cfg.read(text)
        count = record.cfg.sample_rates[-1][1]
    except _PARSE_ERRORS as error:
        raise _damaged("configuration (.cfg)", error) from error
    is_text = record.ft.upper() == "ASCII"
    if is_text:
        samples = _tidy_lines(samples)
    _check_count(record.cfg, count, samples, packed_bytes or len(samples))
    is_first_edition = record.cfg.rev_year == comtrade.REV_1991
    if is_text:
        samples = _with_known_gaps(samples, record.cfg, is_first_edition)
    try:
        with np.errstate(all="ignore"):
            record.read(text, io.TextIOWrapper(io.BytesIO(samples), "ascii") if is_text else samples)
    except _PARSE_ERRORS as error:
        raise _damaged("data (.dat)", error) from error
    if not (np.isfinite(record.time).all() and (np.diff(record.time) > 0).all()):
        raise InputError("The samples' times do not rise. Export the record again.", "file")
    channels = []
    for number, (c, values) in enumerate(zip(record.cfg.analog_channels, record.analog, strict=True), 1):
        # That edition marks a gap as -1, which is also the noise of a dead channel, and far more often so.
        gap = c.b - c.a if is_first_edition and record.ft.upper() == "BINARY" else np.nan
        known = np.where(np.isfinite(values), values, gap)
        is_secondary = str(c.pors).strip().upper() == "S" and 0 < c.primary < 1e9 and 1e-9 < c.secondary < 1e9
        to_primary = c.primary / c.secondary if is_secondary else 1
        channels.append(Channel(number, c.name, c.ph, c.uu, known, c.skew * 1e-6, to_primary))
    return Record(record.frequency, record.time, channels)


def _content(path: Path) -> bytes:
    _check_size(path.stat().st_size)
    return path.read_bytes()


def _check_size(size_bytes: int) -> None:
    if size_bytes > RECORD_BYTES:
        raise LimitError(f"A record may have {RECORD_BYTES // MIB} MiB. Export a shorter part.", "file")


def _damaged(part: str, cause: object) -> InputError:
    return InputError(f"The record's {part} is damaged: {str(cause)[:120]}. Export it again.", "file")


def _read_zip(content: bytes) -> Record:
    archive = open_zip(io.BytesIO(content), min(RECORD_BYTES, unpacked_bytes(len(content))))
    # macOS adds a hidden twin of every file.
    members = {PurePosixPath(m.filename.lower()): m for m in archive.infolist()}
    heads = [path for path in members if path.suffix in (".cfg", ".cff") and not path.name.startswith("._")]
    if len(heads) != 1:
        raise InputError(f"The zip holds {len(heads)} records (.cfg or .cff). Send one.", "file")
    head, partner = heads[0], heads[0].with_suffix(".dat")
    if head.suffix == ".cfg" and partner not in members:
        raise InputError(f"The zip lacks {partner.name[:80]}. Pack the .cfg and its .dat together.", "file")
    try:
        parts = [
            archive.read(members[path]) for path in ([head] if head.suffix == ".cff" else [head, partner])
        ]
    except (BadZipFile, zlib.error, NotImplementedError, EOFError, OSError, ValueError) as error:
        raise _damaged("zip", error) from error
    return (
        _read_combined(parts[0], len(content))
        if len(parts) == 1
        else read_pair(parts[0], parts[1], len(content))
    )


def _read_combined(content: bytes, packed_bytes: int = 0) -> Record:
    configuration = start = None
    for marker in _SECTION.finditer(content):
        if start is not None and configuration is None:
            configuration = content[start : marker.start()]
        if marker[1].upper() == b"CFG":
            start = marker.end()
        elif marker[1].upper() == b"DAT" and configuration is not None:
            return read_pair(configuration, content[marker.end() :], packed_bytes)
    raise InputError(
        "This is not a whole COMTRADE record. Send a .cff, or a zip of a .cfg and its .dat.", "file"
    )


def _configuration_text(configuration: bytes) -> str:
    if len(configuration) > _CONFIGURATION_BYTES:
        raise LimitError(f"A record's configuration may have {_CONFIGURATION_BYTES // MIB} MiB.", "file")
    text = decoded(configuration)
    lines = re.split(r"\r*\n|\r", text.replace("\x1a", "").strip())
    counts = re.fullmatch(r"\d+,(\d{1,9})A,(\d{1,9})D,*", "".join("".join(lines[1:2]).split()), re.IGNORECASE)
    if counts is None:
        raise _damaged("configuration (.cfg)", "line 2 does not count the channels, as in 8,4A,4D")
    if int(counts[1]) + int(counts[2]) > RECORD_CHANNELS:
        raise LimitError(
            f"A record may have {RECORD_CHANNELS:,} channels. Export the voltages alone.", "file"
        )
    return "\n".join(_with_plain_dates(lines, 2 + int(counts[1]) + int(counts[2])))


def _with_plain_dates(lines: list[str], after_channels: int) -> list[str]:
    """Replace the two dates: only their precision matters, and the package refuses many real ones."""
    rates = "".join(lines[after_channels + 1 : after_channels + 2]).strip(" ,")
    if not re.fullmatch(r"\d{1,6}", rates):
        return lines
    first = after_channels + 2 + max(int(rates), 1)
    dates = [
        f"01/01/2000,00:00:00.{'0' * (9 if re.search(r'[.][0-9]{7}', line) else 6)}"
        for line in lines[first : first + 2]
    ]
    return [*lines[:first], *dates, *lines[first + 2 :]]


def _pieces(samples: bytes, overlap: int = 0) -> Iterator[bytes]:
    """Cut a long text, since one pass over all of it would hold up other requests."""
    return (samples[start : start + MIB + overlap] for start in range(0, len(samples), MIB))


def _holds(samples: bytes, mark: bytes) -> bool:
    return any(mark in piece for piece in _pieces(samples, len(mark)))


def _tidy_lines(samples: bytes) -> bytes:
    """Drop blank lines, padding and the old end-of-file mark, on which the package stumbles."""
    pieces, returns = _pieces(samples.removeprefix(b"\xef\xbb\xbf")), bytes.maketrans(b"\r", b"\n")
    tidy = b"".join(piece.replace(b"\r\n", b"\n").translate(returns, b" \t\x1a") for piece in pieces)
    # Splitting a large file into lines would take many times its size.
    while _holds(tidy, b"\n\n"):
        tidy = tidy.replace(b"\n\n", b"\n")
    return tidy.strip()


def _with_known_gaps(samples: bytes, cfg: comtrade.Cfg, is_first_edition: bool) -> bytes:
    """Mark every missing value as the package expects: empty in the 1991 edition, and 99999 in later ones."""
    marks = (b"999999",) if is_first_edition else (b",,", b",\n")
    if not (samples.endswith(b",") or any(_holds(samples, mark) for mark in marks)):
        return samples
    if is_first_edition:
        return re.sub(
            rb"(?m)^([^,\n]*,[^,\n]*)(,.*999999.*)",
            lambda line: line[1] + re.sub(rb",999999\b", b",", line[2]),
            samples,
        )
    ends_in_a_value = samples.count(b",") == (samples.count(b"\n") + 1) * (
        1 + cfg.analog_count + cfg.status_count
    )
    if ends_in_a_value:
        samples = (samples + b"\n").replace(b",\n", b",99999\n").rstrip()
    # Twice, since neighbouring gaps share a comma. A line's own time may be left empty.
    marked = samples.replace(b",,", b",99999,").replace(b",,", b",99999,")
    return (
        re.sub(rb"(?m)^([^,\n]*),99999,", rb"\1,,", marked)
        if re.search(rb"(?m)^[^,\n]*,,", samples)
        else marked
    )


def _check_count(cfg: comtrade.Cfg, count: int, samples: bytes, packed_bytes: int) -> None:
    if cfg.ft.upper() == "ASCII":
        present = count_of(b"\n", samples) + bool(samples)
        cells = count_of(b",", samples) + present
        expected = present * (2 + cfg.analog_count + cfg.status_count)
        if not expected <= cells <= expected + present:
            raise _damaged("data (.dat)", "its lines do not have a value for each channel")
        if cells > 2 * RECORD_VALUES:
            raise LimitError(f"A record may have {RECORD_VALUES:,} values. Export a shorter part.", "file")
    elif size := _ANALOG_BYTES.get(cfg.ft.upper()):
        present = len(samples) // (8 + size * cfg.analog_count + 2 * math.ceil(cfg.status_count / 16))
    else:
        raise _damaged("configuration (.cfg)", f"the data format “{cfg.ft[:20]}” is not known")
    if not 1 <= count <= present:
        raise InputError(
            f"The record is cut short: it declares {count:,} samples and holds {present:,}. Export it again.",
            "file",
        )
    most = min(
        RECORD_SAMPLES,
        min(RECORD_VALUES, 2 * unpacked_values(packed_bytes)) // (1 + cfg.analog_count + cfg.status_count),
        _SAMPLES_TIMES_RATES // len(cfg.sample_rates),
    )
    if count > most:
        raise LimitError(f"A record like this may have {most:,} samples. Export a shorter part.", "file")
