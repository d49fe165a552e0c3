"""Recordings in any usual format, decoded by FFmpeg's libraries."""

from typing import BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

from trafolens import limits
from trafolens.errors import InputError, LimitError


def read_audio(file: BinaryIO, rate_hz: int) -> NDArray[np.float32]:
    """Decode a recording at `rate_hz`, keeping its loudest channel: a mix could cancel."""
    resampler = av.AudioResampler(format="fltp", rate=rate_hz)
    blocks, count = [], 0
    try:
        with av.open(file, "r") as container:
            for frame in container.decode(audio=0):
                blocks += [block.to_ndarray() for block in resampler.resample(frame)]
                count += frame.samples
                if count > limits.AUDIO_SECONDS * frame.sample_rate:
                    raise LimitError(f"A recording may last {limits.AUDIO_SECONDS} s. Split it.", "file")
            blocks += [block.to_ndarray() for block in resampler.resample(None)]
    except (av.FFmpegError, IndexError, ValueError) as error:
        raise InputError(
            "This is not a readable recording. Send WAV, FLAC, Ogg, MP3 or m4a.", "file"
        ) from error
    if not blocks:
        raise InputError("The recording holds no samples.", "file")
    channels = np.nan_to_num(np.concatenate(blocks, axis=1).astype(np.float32))
    loudest: NDArray[np.float32] = channels[channels.std(axis=1).argmax()]
    return loudest
