"""What is wrong with a recording as such."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trafolens.oltc.results import RecordingInfo, RecordingProblem
from trafolens.oltc.sound.features import CENTRES_HZ, EDGES_HZ, decibels
from trafolens.oltc.sound.windows import Window
from trafolens.readers.audio import Recording

# Of full scale: the last few steps of a 16-bit recorder.
SILENCE = 2e-4
LEAST_BANDWIDTH_HZ = 6000
_MOST_SPANS = 5
_AT_THE_END_S = 0.3


def bandwidth_hz(loudest: NDArray[np.floating]) -> float:
    """Return the centre of the highest band that comes within 55 dB of the strongest one above the hum."""
    density_db = decibels(loudest / (EDGES_HZ[2:] - EDGES_HZ[:-2]))
    return float(CENTRES_HZ[density_db >= density_db[CENTRES_HZ > 800].max() - 55][-1])


def describe(
    recording: Recording,
    last: Window,
    loudest: NDArray[np.floating],
    silent: bool,
    unexplained_s: Sequence[tuple[float, float]],
    dropouts_s: Sequence[tuple[float, float]],
) -> RecordingInfo:
    """Describe a recording that has been read to its last window.

    Args:
        loudest: Each band's peak power.
        unexplained_s: When a machine ran that was no operation.
        dropouts_s: When the sound gave way to digital silence and came back.
    """
    top_hz = 0 if silent else round(min(bandwidth_hz(loudest), recording.rate_hz / 2))
    problems = []
    if silent:
        message = "The recording is silent. Check the microphone, its power and the channel."
        problems.append(RecordingProblem(code="silence", message=message))
    elif top_hz < LEAST_BANDWIDTH_HZ:
        message = (
            f"The bandwidth is low: there is no sound above {top_hz:,} Hz, so impacts may be missed. "
            "Record at 32 kHz or more."
        )
        problems.append(RecordingProblem(code="low_bandwidth", message=message))
    if last.clipped_s and not silent:
        message = f"There is clipping, first near {last.clipped_s[0][0]:.0f} s. Lower the recorder's gain."
        problems.append(RecordingProblem(code="clipping", message=message))
    if last.damaged_s:
        message = f"The file is damaged or cut short, first near {last.damaged_s[0][0]:.0f} s. Copy it again."
        problems.append(RecordingProblem(code="damaged", message=message))
    elif dropouts_s and not silent:
        message = (
            f"The sound drops out, first at {dropouts_s[0][0]:.1f} s. "
            "Check the microphone's link, and switch off any noise gate."
        )
        problems.append(RecordingProblem(code="damaged", message=message))
    if unexplained_s and not silent:
        spans = ", ".join(f"{start_s:.1f} to {end_s:.1f} s" for start_s, end_s in unexplained_s[:_MOST_SPANS])
        more = f" and {len(unexplained_s) - _MOST_SPANS} more times" * (len(unexplained_s) > _MOST_SPANS)
        cut = "The recording ends while it runs. " * (unexplained_s[-1][1] > last.end_s - _AT_THE_END_S)
        message = (
            f"A motor seems to run from {spans}{more}, but its sound fits no operation. "
            f"{cut}Listen to it, and check the tap position."
        )
        problems.append(RecordingProblem(code="unexplained_sound", message=message))
    return RecordingInfo(
        duration_s=round(last.end_s, 3),
        sample_rate_hz=recording.rate_hz,
        channels=recording.channels,
        bandwidth_hz=top_hz,
        problems=problems,
    )
