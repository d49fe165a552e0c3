"""Recordings in any usual format, decoded piece by piece by FFmpeg's libraries."""

import io
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from trafolens import limits
from trafolens.errors import InputError, LimitError

LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 4_000, 2_000_000
# Beyond this, one channel must be chosen.
CHANNELS_TOGETHER = 8
# Over all channels, as stored: six hours of stereo at 96 kHz.
SAMPLES = 2**32
BIG_ENDIAN_BYTES = 128 * limits.MIB

_OPTIONS = {
    # Playlists and concat scripts would make FFmpeg open other files and addresses.
    "format_whitelist": "wav,w64,aiff,caf,flac,ogg,mp3,aac,mov,matroska",
    "protocol_whitelist": "none",
    # Larger WAV packets, for fewer turns through Python.
    "max_size": "32768",
    # Searching a 16-bit WAV for hidden surround streams would take twice as long as all the rest.
    "max_probe_packets": "1",
}
# PyAV 18 fails on a tag that is not UTF-8 unless told otherwise. PyAV 19 takes any, and has no such option.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
_BLOCK_SAMPLES = 2**16
_PLAIN_FORMATS, _MOST_NOTE_BYTES = ("wav", "w64", "aiff", "caf"), 2**17
_LARGEST = 1e15
_UNREADABLE = "This is not a readable recording. Send WAV, RF64, FLAC, Ogg, MP3 or m4a."


@dataclass(frozen=True)
class Block:
    """A second or so of a recording, as channels by samples.

    Attributes:
        damaged: Samples are lost or not numbers here, so times across it cannot be trusted.
    """

    samples: NDArray[np.float32]
    clipped: bool = False
    damaged: bool = False


def _has_stale_length(file: BinaryIO, size: int) -> bool:
    """Tell whether a WAV's samples go on past its stated length, as when a recorder lost power.

    FFmpeg can ignore the length, but would then play the notes at the end of a sound file as a bang.
    """
    head = file.read(36)
    if len(head) < 36 or head[:4] not in (b"RIFF", b"RF64", b"BW64"):
        return False
    offset, after_samples = 12, False
    for _ in range(100):
        if offset + 8 > size:
            break
        file.seek(offset)
        name, length = struct.unpack("<4sI", file.read(8))
        if after_samples:
            is_chunk = name.isascii() and name.decode().isprintable() and offset + 8 + length <= size
            # A tagger's ID3 block, or a few bytes of padding, is not sound either.
            return not is_chunk and not name.startswith(b"ID3") and size - offset > 1024
        if after_samples := name == b"data":
            length = int.from_bytes(head[28:36], "little") if head[12:16] == b"ds64" else length
        offset += 8 + length + length % 2
    return False


def _little_endian(file: BinaryIO) -> BinaryIO:
    """Rewrite a big-endian WAV (RIFX), of which FFmpeg reads only some."""
    from scipy.io import wavfile

    if file.seek(0, io.SEEK_END) > BIG_ENDIAN_BYTES:
        raise LimitError(f"A big-endian WAV may have {BIG_ENDIAN_BYTES >> 20} MiB. Save it as FLAC.", "file")
    file.seek(0)
    try:
        with warnings.catch_warnings(action="ignore"):
            rate_hz, samples = wavfile.read(io.BytesIO(file.read()))
        wavfile.write(rewritten := io.BytesIO(), rate_hz, samples.astype(samples.dtype.newbyteorder("<")))
    except Exception as error:
        # A damaged header fails there with every kind of error.
        raise InputError(_UNREADABLE, "file") from error
    return rewritten


def _is_clipped(channel: NDArray[np.float32], lossy: bool) -> bool:
    """Tell whether samples pile up at an extreme, whatever gain was applied afterwards."""
    low, high = float(channel.min()), float(channel.max())
    if lossy:
        # A codec rounds the flat tops off, and overshoots.
        return max(high, -low) > 1 and int(np.count_nonzero(np.abs(channel) > 0.99)) >= 8
    width = (high - low) / 2
    piled = np.count_nonzero(channel >= high - 0.002 * width) + np.count_nonzero(
        channel <= low + 0.002 * width
    )
    if piled < 12:
        return False
    near = np.count_nonzero(np.abs(channel - (low + width)) > 0.95 * width) - piled
    # With nothing near the extremes, these are the few steps of a very faint recording.
    return bool(0 < near < piled)


def _track(container: InputContainer, channel: int | None) -> tuple[av.AudioStream, int | None]:
    """Return the sound track and the channel within it. Channels are counted on through all tracks."""
    tracks = [track for track in container.streams.audio if track.codec_context is not None]
    if not (channels := sum(track.channels for track in tracks)):
        raise InputError(_UNREADABLE, "file")
    if channel is None and len(tracks) == 1:
        return tracks[0], None
    for track in tracks:
        if channel is not None and 1 <= channel <= track.channels:
            return track, channel
        channel = channel and channel - track.channels
    apart = f", in {len(tracks)} separate tracks" * (len(tracks) > 1)
    raise InputError(f"The recording's channels are 1 to {channels}{apart}. Choose one.", "channel")


class Recording:
    """An open recording. It is decoded as it is read, once."""

    def __init__(
        self, container: InputContainer, channel: int | None, size: int, progress: Callable[[], float]
    ) -> None:
        self._container, self._size = container, size
        self._stream, channel = _track(container, channel)
        self.rate_hz, self.channels = self._stream.rate, self._stream.channels
        self.share_read = progress
        self._chosen = slice(None) if channel is None else slice(channel - 1, channel)
        self._lost = False
        if not LOWEST_RATE_HZ <= self.rate_hz <= HIGHEST_RATE_HZ:
            allowed = f"{LOWEST_RATE_HZ:,} to {HIGHEST_RATE_HZ:,} Hz"
            raise InputError(f"Its sample rate is {self.rate_hz:,} Hz. Record at {allowed}.", "file")
        if channel is None and self.channels > CHANNELS_TOGETHER:
            raise LimitError(f"The recording has {self.channels} channels. Choose one.", "channel")
        self._check_length((container.duration or 0) / av.time_base)

    def _check_length(self, duration_s: float) -> None:
        longest_s = min(limits.AUDIO_SECONDS, SAMPLES // (self.rate_hz * max(self.channels, 1)))
        if duration_s > longest_s:
            raise LimitError(f"A recording like this may last {longest_s:,} s. Split it.", "file")

    def _decoded(self) -> Iterator[av.AudioFrame]:
        """Yield every frame that can be decoded, and note any loss."""
        due_s, unread = None, self._size
        try:
            for packet in self._container.demux(self._stream):
                unread -= packet.size
                try:
                    frames = self._stream.decode(packet)
                except av.InvalidDataError:
                    self._lost = True
                    continue
                for frame in frames:
                    if frame.time is not None:
                        # Ogg's own time stamps stray by up to one packet.
                        self._lost |= due_s is not None and abs(frame.time - due_s) > 0.05
                        due_s = frame.time
                    # Of a packet's several frames, only the first may have a time.
                    due_s = None if due_s is None else due_s + frame.samples / self.rate_hz
                    frame.pts = None
                    yield frame
        except av.FFmpegError:
            self._lost = True
        # A header may state too short a length, or a second file may have been appended.
        is_plain = self._container.format.name in _PLAIN_FORMATS and len(self._container.streams) == 1
        self._lost |= is_plain and unread > max(self._size // 4, _MOST_NOTE_BYTES)

    def _stored(self) -> Iterator[NDArray[np.float32]]:
        size = _BLOCK_SAMPLES * max(self.rate_hz // 48_000, 1) if self.channels <= 2 else _BLOCK_SAMPLES
        # Most sound passes through unconverted: NumPy scales a whole block faster than FFmpeg each frame.
        stored, queue = self._stream.format, av.AudioFifo()
        interleaver = (
            av.AudioResampler(format=stored.packed, frame_size=size, threads=1)
            if stored.is_planar and self.channels > 1
            else av.AudioResampler(format=stored, threads=1)
        )
        for frame in _ended(self._decoded()):
            for part in interleaver.resample(frame):
                if (part.rate, part.layout.nb_channels) != (self.rate_hz, self.channels):
                    raise ValueError("its sample rate or channel count changes")
                part.pts = None
                queue.write(part)
            while queue.samples and (block := queue.read(size, partial=frame is None)):
                yield _of_full_scale(block.to_ndarray().reshape(-1, self.channels).T[self._chosen])

    def blocks(self, rate_hz: int) -> Iterator[Block]:
        """Yield the sound at `rate_hz`, without its offset."""
        lossy = not self._stream.codec_context.codec.lossless and "pcm" not in self._stream.codec_context.name
        # Half the usual filter still keeps ultrasound out of the bands in use.
        tuning = {"filter_size": "16"} if self.rate_hz >= 2 * rate_hz else None
        count, offsets, resamplers = 0, np.zeros((1, 1), dtype=np.float32), []
        try:
            for samples in self._stored():
                # Also false for NaN. No unit of measure gives such numbers; a broken float does.
                if not -_LARGEST < samples.min() <= samples.max() < _LARGEST:
                    samples, self._lost = np.where(np.abs(samples) < _LARGEST, samples, offsets), True
                if not count:
                    offsets = samples.mean(axis=1, keepdims=True, dtype=float).astype(np.float32)
                    resamplers = [av.AudioResampler(rate=rate_hz, options=tuning, threads=1) for _ in samples]
                count += samples.shape[1]
                self._check_length(count / self.rate_hz)
                clipped = any(_is_clipped(channel, lossy) for channel in samples)
                samples -= offsets
                if rate_hz != self.rate_hz:
                    samples = _resampled(resamplers, [_mono_frame(row, self.rate_hz) for row in samples])
                yield Block(samples, clipped, self._lost)
                self._lost = False
            if not count:
                raise InputError("The recording holds no samples that can be read.", "file")
            yield Block(_resampled(resamplers, [None] * len(resamplers)), damaged=self._lost)
        except (av.FFmpegError, ValueError) as error:
            raise InputError("Its format changes or breaks part-way. Export it again.", "file") from error


def _of_full_scale(samples: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore", invalid="ignore"):
        floats = samples.astype(np.float32, order="C")
    if samples.dtype.kind != "f":
        floats *= 2.0 ** (1 - 8 * samples.itemsize)
    return floats - 1 if samples.dtype.kind == "u" else floats


def _ended(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame | None]:
    yield from frames
    yield None


def _mono_frame(samples: NDArray[np.float32], rate_hz: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.rate = rate_hz
    return frame


def _resampled(
    resamplers: list[av.AudioResampler], frames: list[av.AudioFrame | None]
) -> NDArray[np.float32]:
    rows = [
        np.concatenate(
            [np.zeros(0), *(part.to_ndarray()[0] for part in resampler.resample(frame))], dtype="f4"
        )
        for resampler, frame in zip(resamplers, frames, strict=True)
    ]
    return np.stack(rows)


class _Source:
    """A file as FFmpeg needs it: a seek to nowhere fails softly, and no name hints at a format."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self.read, self.tell, self._file, self._size = file.read, file.tell, file, size

    def seek(self, offset: int, whence: int) -> int:
        target = offset + {io.SEEK_CUR: self.tell(), io.SEEK_END: self._size}.get(whence, 0)
        return self._file.seek(min(target, self._size)) if target >= 0 else -1


@contextmanager
def open_recording(file: BinaryIO, channel: int | None = None) -> Iterator[Recording]:
    """Open a seekable file; an m4a keeps its index at the end.

    Args:
        channel: The one to keep, counted from 1. Default: all.
    """
    file.seek(0)
    if (signature := file.read(4)) == b"RIFX":
        file = _little_endian(file)
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    options = _OPTIONS | {"ignore_length": str(int(_has_stale_length(file, size)))}
    if signature == b"RIFF":
        # Its header says all that is needed, so FFmpeg need not decode ahead.
        options["analyzeduration"] = "1"
    file.seek(0)
    try:
        container = av.open(_Source(file, size), "r", container_options=options, **_ANY_TAGS)
    except (av.FFmpegError, ValueError) as error:
        raise InputError(_UNREADABLE, "file") from error
    with container:
        yield Recording(container, channel, size, lambda: file.tell() / size)


def read_audio(file: BinaryIO, rate_hz: int) -> NDArray[np.float32]:
    """Decode a short recording's first channel into memory."""
    with open_recording(file, channel=1) as recording:
        return np.concatenate([block.samples[0] for block in recording.blocks(rate_hz)])


def encode_wav(samples: NDArray[np.float32], rate_hz: int) -> bytes:
    """Return one channel as a WAV file of floats."""
    file = io.BytesIO()
    with av.open(file, "w", format="wav") as container:
        stream = container.add_stream("pcm_f32le", rate=rate_hz, layout="mono")
        assert isinstance(stream, av.AudioStream)
        container.mux(stream.encode(_mono_frame(samples, rate_hz)))
    return file.getvalue()
