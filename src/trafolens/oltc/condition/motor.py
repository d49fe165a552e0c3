"""The motor at an operation's end beside its own sound earlier in the run, which needs no reference."""

import numpy as np

from trafolens.oltc.sound.drive import middle
from trafolens.oltc.sound.features import CENTRES_HZ, Floats, decibels, frame_at, paired
from trafolens.oltc.sound.signature import Signature

_LEAST_FRAMES = 20
_LAST_S, _CONTACTOR_S = 0.45, 0.1
_SPEEDS = np.arange(0.5, 1.21, 0.025)
_GAINS = 10 ** np.arange(-0.3, 0.7, 0.1)
# An induction motor that has lost a fifth of its speed is near its breakdown torque.
_LABOURING_SPEED, _USUAL_SPEED = 0.8, 0.9
# The slower motor has to explain the sound this much better, since a hiss sounds alike at any speed.
_BETTER_DB = 0.6
_AUDIBLE_DB, _ALIKE_DB = 4.0, 2.0


def _before(signature: Signature) -> Floats | None:
    """Return the background before the motor's start, if both were recorded."""
    lead = signature.power[: max(frame_at(signature.start_s - signature.power_start_s) - 5, 0)]
    return middle(lead) if "motor_start" in signature.events and len(lead) >= _LEAST_FRAMES else None


def laboured_speed(signature: Signature) -> float | None:
    """Return the share of its speed that the motor had left at its contactor, if it clearly slowed."""
    diverter, stop = signature.events.get("diverter_switch"), signature.events.get("motor_stop")
    if diverter is None or stop is None or (noise := _before(signature)) is None:
        return None
    times_s, from_s = signature.running_s, max(diverter.start_s, stop.start_s - _LAST_S)
    early = signature.running[times_s < diverter.start_s]
    late = signature.running[(times_s > from_s) & (times_s < stop.start_s - _CONTACTOR_S)]
    if min(len(early), len(late)) < _LEAST_FRAMES:
        return None
    widths_hz, speeds = np.gradient(CENTRES_HZ), _SPEEDS[:, None]
    density = np.maximum(middle(early) - noise, 0) / widths_hz
    slowed = np.interp(CENTRES_HZ / speeds, CENTRES_HZ, density) * widths_hz / speeds
    misses_db = decibels(noise + _GAINS[:, None, None] * slowed) - decibels(middle(late))
    errors_db = np.sqrt(np.square(misses_db).mean(axis=2)).min(axis=0)
    speed = float(_SPEEDS[errors_db.argmin()])
    is_clear = errors_db.min() < errors_db[_SPEEDS >= _USUAL_SPEED].min() - _BETTER_DB
    return speed if is_clear and speed < _LABOURING_SPEED else None


def still_runs(signature: Signature) -> bool:
    """Tell whether the last sound at hand is the running motor, so that what passed for a stop was none."""
    last_s = max(event.end_s for event in signature.events.values())
    after = signature.power[frame_at(last_s - signature.power_start_s) :][-50:]
    noise = _before(signature)
    if noise is None or len(after) < _LEAST_FRAMES // 2 or len(signature.running) < _LEAST_FRAMES:
        return False
    motor_db = decibels(paired(middle(signature.running)))
    bands = motor_db > decibels(paired(noise)) + _AUDIBLE_DB
    differences_db = (decibels(paired(middle(after))) - motor_db)[bands]
    return len(differences_db) >= 3 and float(np.abs(differences_db).mean()) < _ALIKE_DB
