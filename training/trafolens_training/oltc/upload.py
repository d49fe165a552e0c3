"""A site's upload: recordings, their labels and their tap positions."""

import hashlib
import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile, ZipInfo

from trafolens.errors import InputError, LimitError
from trafolens.files.archive import open_zip
from trafolens.files.table import read_table
from trafolens.oltc import limits
from trafolens.oltc.labels import read_labels
from trafolens.oltc.states import Label
from trafolens.oltc.steps import Step, parse_steps
from trafolens_training.oltc import matlab

_AUDIO = {".wav", ".wave", ".rf64", ".bwf", ".w64", ".aif", ".aiff", ".caf", ".flac", ".ogg", ".oga", ".opus"}
_AUDIO |= {".mp3", ".m4a", ".mp4", ".aac", ".mov", ".webm", ".mka"}
_TABLES = {".csv", ".tsv", ".xlsx", ".xls", ".ods"}
_POSITION_COLUMNS = {
    "file": ["recording", "filename"],
    "from": ["from position", "before"],
    "to": ["to position", "after"],
    "previous": ["previous position"],
}


@dataclass(frozen=True)
class Source:
    """One recording of an upload, unpacked to `path`.

    Attributes:
        labels: None without a label file; empty for a recording of background alone.
        steps: One for each of its operations, if tap positions were given.
    """

    name: str
    path: Path
    labels: list[Label] | None
    steps: list[Step] | None = None

    def digest(self) -> bytes:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """Open the recording, so that any complaint about it names it."""
        try:
            with self.path.open("rb") as file:
                yield file
        except InputError as error:
            raise type(error)(f"{self.name}: {error.message}", "dataset") from error


def _from_matlab(path: Path, name: str, target: Path) -> Source:
    sound, labels = matlab.read_matlab(path, name)
    target.write_bytes(sound.getbuffer())
    return Source(name, target, labels)


def _small_file(archive: ZipFile, member: ZipInfo) -> bytes:
    if member.file_size > limits.LABEL_FILE_BYTES:
        raise LimitError(f"{member.filename} is over {limits.LABEL_FILE_BYTES >> 20} MiB.", "dataset")
    return archive.read(member)


def _with_positions(sources: list[Source], content: bytes, table_name: str) -> list[Source]:
    """Attach the steps of a table that has a row for each operation, in order within a recording."""
    steps: dict[str, list[Step]] = defaultdict(list)
    place = table_name
    try:
        table = read_table(content, _POSITION_COLUMNS)
        table.require("file", "from", "to")
        for number, *cells in zip(table.row_numbers, *map(table.text, _POSITION_COLUMNS), strict=True):
            place, (file, origin, target, previous) = f"{table_name}, row {number}", cells
            ending = "/" + (file or "").replace("\\", "/").casefold()
            paths = {source.name: PurePosixPath("/", source.name.casefold()) for source in sources}
            named = [
                n
                for n, p in paths.items()
                if str(p).endswith(ending) or str(p.with_suffix("")).endswith(ending)
            ]
            if len(named) != 1:
                raise InputError(f"{len(named)} recordings are named {file!r}. Give its path in the zip.")
            before = steps[named[0]][-1] if steps[named[0]] else None
            [step] = parse_steps(",".join([origin or "", target or ""]), previous) or []
            if step.reversal is None and before and before.target == step.origin:
                step = replace(step, reversal=step.raises != before.raises)
            steps[named[0]].append(step)
    except (InputError, ValueError) as error:
        message = error.message if isinstance(error, InputError) else "Give one position in each cell."
        raise InputError(f"{place}: {message}", "dataset") from error
    return [replace(source, steps=steps.get(source.name)) for source in sources]


def _from_zip(archive: ZipFile, folder: Path) -> list[Source]:
    members = {
        PurePosixPath(member.filename.replace("\\", "/").casefold()): member for member in archive.infolist()
    }
    # macOS packs a hidden twin of every file.
    paths = sorted(path for path in members if not path.name.startswith(".") and not members[path].is_dir())
    recordings = [path for path in paths if path.suffix in _AUDIO | {".mat"}]
    texts = {path for path in paths if path.suffix == ".txt"}
    sources: list[Source] = []
    for path in recordings:
        name, target = members[path].filename, folder / str(len(sources))
        with archive.open(members[path]) as packed, target.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        if path.suffix == ".mat":
            sources.append(_from_matlab(target, name, target))
            continue
        names = (f"{path.stem}.txt", f"{path.name}.txt")
        # Labels may lie in a folder of their own, where that folder has no recording of their name.
        beside = [text for text in sorted(texts) if text.name in names and text.parent == path.parent]
        alone = sum(other.stem == path.stem for other in recordings) == 1
        found = beside or [text for text in sorted(texts) if text.name in names and alone]
        labels: list[Label] | None = (
            [] if re.search(r"(^|/)(background|noise)[^/]*(/|$)", f"{path.parent.name}/{path.name}") else None
        )
        if found:
            labels = read_labels(_small_file(archive, members[found[0]]), members[found[0]].filename)
            texts.remove(found[0])
        sources.append(Source(name, target, labels))
    for text in sorted(texts):
        # Training must not quietly go on without labels that someone took the trouble to make.
        if re.search(rb"(?m)^[\d.,]+\t[\d.,]+\t", _small_file(archive, members[text]).replace(b"\0", b"")):
            raise InputError(
                f"The labels {members[text].filename} have no recording of that name.", "dataset"
            )
    for path in paths:
        if path.stem == "positions" and path.suffix in _TABLES:
            sources = _with_positions(sources, _small_file(archive, members[path]), members[path].filename)
    return sources


def unpack_upload(upload: Path, folder: Path) -> list[Source]:
    """Unpack a zip or a MATLAB file into an empty folder."""
    with upload.open("rb") as file:
        if file.read(len(matlab.MAGIC)) == matlab.MAGIC:
            return [_from_matlab(upload, "The MATLAB file", folder / "0")]
        try:
            with open_zip(file) as archive:
                sources = _from_zip(archive, folder)
        except (BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise InputError(f"The zip file is damaged ({error}). Pack it again.", "dataset") from error
    if not sources:
        raise InputError("The zip holds no recordings. Add WAV, FLAC, Ogg, MP3 or m4a files.", "dataset")
    # A copy of a recording would pass for a second operation that agrees perfectly with the first.
    distinct: dict[bytes, Source] = {}
    for source in sorted(sources, key=lambda source: source.labels is None):
        distinct.setdefault(source.digest(), source)
    return list(distinct.values())
