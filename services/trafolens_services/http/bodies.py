"""Request bodies as control-room clients send them: any content type, perhaps gzipped, within limits."""

import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any, BinaryIO, cast

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from trafolens import limits
from trafolens.errors import InputError, LimitError
from trafolens.schema import looks_like_json
from trafolens_services.http.collector import COLLECTOR

_MANY_OBJECTS_BYTES = 50_000
_BINARY = {"type": "string", "format": "binary"}
_NO_SEPARATOR = bytes(byte for byte in range(256) if byte not in b",;|\t\r\n")


def _too_large(limit_bytes: int, field: str) -> LimitError:
    return LimitError(f"This route takes up to {limit_bytes // limits.MIB:,} MiB, unpacked. Split it.", field)


async def _unpacked(request: Request) -> AsyncIterator[bytes]:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise InputError("Send the body as it is, or with gzip.", "Content-Encoding")
    inflater, packed_bytes, size_bytes, values = zlib.decompressobj(wbits=31), 0, 0, 0
    async for chunk in request.stream():
        if encoding == "identity":
            yield chunk
            continue
        packed_bytes += len(chunk)
        while chunk:
            if inflater.eof:
                inflater = zlib.decompressobj(wbits=31)
            try:
                piece = await run_in_threadpool(inflater.decompress, chunk, 4 * limits.MIB)
            except zlib.error as error:
                raise InputError("The body is not gzip, as this header says.", "Content-Encoding") from error
            size_bytes, values = size_bytes + len(piece), values + len(piece.translate(None, _NO_SEPARATOR))
            if size_bytes > limits.unpacked_bytes(packed_bytes) or values > limits.unpacked_values(
                packed_bytes
            ):
                raise LimitError(
                    "It unpacks to far more than real data does. Send it unpacked, or split it.", "body"
                )
            yield piece
            chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    if encoding == "gzip" and not inflater.eof:
        raise InputError("The gzip data is cut short. Send it again.", "body")


async def _chunks(request: Request, limit_bytes: int) -> AsyncGenerator[bytes]:
    if int(request.headers.get("content-length", 0)) > limit_bytes:
        raise _too_large(limit_bytes, "body")
    size = 0
    async for chunk in _unpacked(request):
        size += len(chunk)
        if size > limit_bytes:
            raise _too_large(limit_bytes, "body")
        yield chunk


@dataclass(frozen=True)
class UploadedFile:
    """A file sent as the raw body or as the multipart field `file`. Large ones wait on disk."""

    file: BinaryIO
    size_bytes: int
    filename: str | None

    def read(self, limit_bytes: int = limits.TABLE_BYTES) -> bytes:
        """Return the whole content."""
        self.require()
        if self.size_bytes > limit_bytes:
            raise _too_large(limit_bytes, "file")
        self.file.seek(0)
        return self.file.read()

    @property
    def is_absent(self) -> bool:
        """Whether no file was sent at all. An attached file that is empty is a mistake, not that."""
        return not self.size_bytes and not self.filename

    def require(self) -> BinaryIO:
        """Return the open file, refusing an empty one."""
        if not self.size_bytes:
            if self.filename:
                raise InputError("The file is empty. Copy or export it again.", "file")
            raise InputError("Send a file, as the body or as the multipart field `file`.", "file")
        return self.file

    def is_json(self) -> bool:
        """Tell JSON from a table by how it starts, since clients' content types cannot be trusted."""
        start = self.file.read(4096)
        self.file.seek(0)
        return looks_like_json(start)


@asynccontextmanager
async def _turn_for(request: Request, size_bytes: int) -> AsyncIterator[None]:
    """Let large bodies take turns once they have arrived, which bounds memory and delays no small one."""
    is_large = size_bytes > limits.LARGE_BODY_BYTES
    async with request.app.state.context.large_bodies if is_large else nullcontext():
        with COLLECTOR.postponed() if size_bytes > _MANY_OBJECTS_BYTES else nullcontext():
            yield


@asynccontextmanager
async def raw_body(request: Request, limit_bytes: int) -> AsyncIterator[UploadedFile]:
    """Receive a whole body, and hold its turn for as long as the block lasts."""
    with SpooledTemporaryFile(max_size=limits.LARGE_BODY_BYTES) as file:
        # A file on disk is written and deleted on a thread, where a slow disk stalls nobody.
        spool = UploadFile(cast(BinaryIO, file))

        def to_disk(chunks: list[bytes]) -> None:
            file.rollover()
            file.writelines(chunks)

        try:
            # A hop to that thread costs more than writing one chunk, so many go together.
            waiting, size_bytes = [], 0
            async for chunk in _chunks(request, limit_bytes):
                waiting.append(chunk)
                if (size_bytes := size_bytes + len(chunk)) - file.tell() > limits.LARGE_BODY_BYTES:
                    await run_in_threadpool(to_disk, waiting)
                    waiting = []
            await spool.write(b"".join(waiting))
            file.seek(0)
            async with _turn_for(request, size_bytes):
                yield UploadedFile(spool.file, size_bytes, None)
        finally:
            await spool.close()


@asynccontextmanager
async def _multipart_file(request: Request, limit_bytes: int) -> AsyncIterator[UploadedFile]:
    parser = MultiPartParser(request.headers, _chunks(request, limit_bytes), max_files=4, max_fields=20)
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise InputError(f"The multipart body cannot be read: {error}", "file") from error
    try:
        parts = form.getlist("file")
        if len(parts) != 1 or not isinstance(part := parts[0], UploadFile):
            raise InputError("Attach one file as the multipart field `file`.", "file")
        async with _turn_for(request, part.size or 0):
            yield UploadedFile(part.file, part.size or 0, part.filename)
    finally:
        await form.close()


async def _receive_file(request: Request) -> AsyncIterator[UploadedFile]:
    is_multipart = request.headers.get("content-type", "").lower().startswith("multipart/form-data")
    limit_bytes = request.scope["route"].limit_bytes or limits.TABLE_BYTES
    async with (_multipart_file if is_multipart else raw_body)(request, limit_bytes) as upload:
        yield upload


Upload = Annotated[UploadedFile, Depends(_receive_file)]


def file_body(
    *, json: tuple[Mapping[str, Any], object] | None = None, csv: str | None = None, required: bool = True
) -> dict[str, Any]:
    """Describe the body of a route that takes an `Upload`, for its `openapi_extra`.

    Args:
        json: The schema and an example, if the route also takes JSON.
        csv: An example, if the route takes tables.
    """
    content: dict[str, Any] = {}
    if json:
        content["application/json"] = {"schema": json[0], "example": json[1]}
    if csv:
        content["text/csv"] = {"schema": {"type": "string"}, "example": csv}
    content["multipart/form-data"] = {"schema": {"type": "object", "properties": {"file": _BINARY}}}
    content["application/octet-stream"] = {"schema": _BINARY}
    if not required:
        content = {"application/octet-stream": content["application/octet-stream"]} | content
    return {"requestBody": {"required": required, "content": content}}
