"""Squeal and grinding in the running drive, and arcing at the diverter.

Each is sound that the healthy unit lacks, in a few bands or for part of the run. Averages would drown it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from trafolens.oltc.condition.comparison import LEAST_SNR_DB, Comparison
from trafolens.oltc.condition.fingerprint import LEAST_RUNNING_FRAMES, diverter_map, transfer_ms
from trafolens.oltc.condition.sound_checks import shared_bands
from trafolens.oltc.sound.drive import middle
from trafolens.oltc.sound.features import BANDS, CENTRES_HZ, FRAME_S, Floats, decibels, frame_at, paired
from trafolens.oltc.sound.signature import Signature

_BLOCK = 4
# In blocks. A bird's call or an impact's ring is shorter.
_LEAST_BLOCKS, _LONG_BLOCKS = 9, 16
_GRINDING_BANDS, _ARCING_BANDS = 5, 3
_ARCING_FRAMES = 5
_BURST_DB = 8.5
_LEVEL_DB = 1.8
_ECHO = 10**-3.0
# Below this lie the hum and the motor's own tones.
_LOWEST_SQUEAL_HZ, _LOWEST_GRINDING_HZ, _LOWEST_ARCING_HZ = 900, 500, 2000
_SQUEAL_DB, _GRINDING_DB, _ARCING_DB = 6.0, 4.5, 3.0


def _blocks(power: Floats) -> Floats:
    return np.asarray(power[: len(power) // _BLOCK * _BLOCK].reshape(-1, _BLOCK, BANDS).mean(axis=1))


def _held(levels_db: Floats, blocks: int) -> Floats:
    """Return the level that is kept throughout so many blocks from each on."""
    return np.asarray(
        ndimage.minimum_filter1d(levels_db, blocks, axis=0, origin=-(blocks // 2), mode="constant")
    )


def _broad_db(levels_db: Floats, bands: int) -> Floats:
    """Return the level of the highest bands, as far as all of them share it. A bird's call is narrow."""
    highest_db = np.sort(levels_db, axis=1)[:, -bands:]
    return np.asarray(np.minimum(highest_db.mean(axis=1), highest_db[:, 0] + 2))


def _tones_db(levels_db: Floats) -> Floats:
    """Return how far each band stands above those on both sides. A neighbour counts, as squeals waver."""
    padded = levels_db.take(np.arange(-3, BANDS + 3), axis=1, mode="clip")
    below, above = np.minimum(padded[:, :-6], padded[:, 1:-5]), np.minimum(padded[:, 5:-1], padded[:, 6:])
    tones_db = np.minimum(levels_db - np.maximum(below, above), levels_db)
    return np.asarray(ndimage.maximum_filter1d(tones_db, 3, axis=1))


def _around(signature: Signature) -> Floats:
    """Return the blocks of background before and after the operation."""
    first, end = (
        frame_at(time_s - signature.power_start_s) for time_s in (signature.start_s, signature.end_s)
    )
    around = np.concatenate(
        [_blocks(signature.power[: max(first - 5, 0)]), _blocks(signature.power[end + 25 :])]
    )
    return around if len(around) else _blocks(signature.power).min(axis=0, keepdims=True)


def _is_sure(signature: Signature, level_db: float) -> bool:
    """Tell whether a broad sound is the mechanism's. A faint one is only if the background has no bursts."""
    around = paired(_around(signature))[:, CENTRES_HZ[::2] > _LOWEST_SQUEAL_HZ]
    is_steady = decibels(around.max(axis=0) / middle(around)).max() < _BURST_DB
    return signature.snr_db >= LEAST_SNR_DB and bool(is_steady or level_db > _BURST_DB)


def _check_squeal(result: Comparison, signature: Signature, motor: Floats, bands: NDArray[np.bool_]) -> bool:
    """Report a tone that lasts without a break, and tell whether it surely is a squeal."""
    around = _around(signature)
    # A drive that runs a little slower moves its own tones into the next band.
    motor = np.maximum(motor, 0.3 * ndimage.maximum_filter1d(motor, 3))
    usual = motor + middle(around)
    over_db = decibels(_blocks(signature.running) / usual)
    tones_db = _tones_db(over_db) * (bands & (CENTRES_HZ > _LOWEST_SQUEAL_HZ))
    held_db = _held(tones_db, _LEAST_BLOCKS)
    if held_db.max() <= _SQUEAL_DB:
        return False
    others_db = _tones_db(decibels((around + motor) / usual)) * (CENTRES_HZ > _LOWEST_SQUEAL_HZ)
    outside_db = others_db.max(axis=0)
    own_tones_db = np.where(held_db > _SQUEAL_DB, held_db - 0.5 * outside_db, -np.inf)
    block, band = np.unravel_index(own_tones_db.argmax(), held_db.shape)
    tone_db, near = float(held_db[block, band]), slice(max(band - 1, 0), band + 2)
    own_db, time_s = over_db[block : block + _LEAST_BLOCKS, near], signature.running_s[block * _BLOCK]
    pitch_hz = CENTRES_HZ[near][own_db.mean(axis=0).argmax()]
    text = f"squeal near {pitch_hz / 1000:.1f} kHz at {time_s:.1f} s, {tone_db:.0f} dB above the usual drive"
    # A call swells and fades. A squeal keeps its level, or outlasts a call, or comes where no bird sings.
    has_birds, long_db = outside_db.max() > _SQUEAL_DB, _held(tones_db, _LONG_BLOCKS)[:, near].max()
    is_level = own_db.max(axis=1).std() < _LEVEL_DB
    is_squeal = (
        is_level or long_db > _SQUEAL_DB + 3 * has_birds or (tone_db > 2 * _SQUEAL_DB and not has_birds)
    )
    is_sure = is_squeal and tone_db > 1.5 * _held(others_db, _LEAST_BLOCKS)[:, band].max() + 5
    is_sure &= tone_db > outside_db[band] + 3 and (
        signature.snr_db >= LEAST_SNR_DB or long_db > 2 * _SQUEAL_DB
    )
    result.call_s = None if is_sure else time_s
    if is_squeal or not has_birds or tone_db > outside_db.max() + 3:
        result.report(text, is_sure, "which may be a bird or other noise", is_added=True)
    return is_sure


def _check_grinding(
    result: Comparison, signature: Signature, motor: Floats, bands: NDArray[np.bool_]
) -> None:
    wide = (bands & (CENTRES_HZ > _LOWEST_GRINDING_HZ))[::2]
    if wide.sum() < _GRINDING_BANDS:
        return
    # Gusts and passing cars are broad too, so the loudest background counts.
    usual = paired(motor + _around(signature).max(axis=0))
    over_db = decibels(paired(_blocks(signature.running)) / usual)[:, wide]
    held_db = _broad_db(_held(over_db, _LEAST_BLOCKS), _GRINDING_BANDS)
    if (noise_db := float(held_db.max())) > _GRINDING_DB:
        time_s = signature.running_s[int(held_db.argmax()) * _BLOCK]
        text = f"grinding or rubbing at {time_s:.1f} s, {noise_db:.0f} dB above the usual drive"
        lasts = _broad_db(_held(over_db, _LONG_BLOCKS), _GRINDING_BANDS).max() > _GRINDING_DB
        # A call's overtones are broad too.
        if lasts or not result.is_in_a_call(time_s):
            result.report(text, _is_sure(signature, noise_db), is_added=True)


def check_running(result: Comparison, signature: Signature, response: Floats) -> None:
    """Report a squeal or grinding."""
    healthy = result.reference.sounds.get("idle")
    if healthy is None or len(signature.running) < LEAST_RUNNING_FRAMES:
        return
    bands = np.arange(BANDS) < shared_bands(signature, result.reference).stop
    motor = response * healthy.examples.max(axis=0)
    if not _check_squeal(result, signature, motor, bands):
        _check_grinding(result, signature, motor, bands)


def check_arcing(result: Comparison, signature: Signature, response: Floats) -> None:
    """Report a hiss that fills the gaps between the diverter's impacts, or outlasts them."""
    reference, onset_s = result.reference, signature.events["diverter_switch"].start_s
    around = _around(signature)
    top_hz = min(0.9 * signature.bandwidth_hz, 0.9 * reference.bandwidth_hz)
    bands = (CENTRES_HZ[::2] > _LOWEST_ARCING_HZ) & (CENTRES_HZ[1::2] < top_hz)
    later_s = (event.start_s for event in signature.events.values() if event.start_s > onset_s)
    next_s = min(later_s, default=signature.recorded_s[1])
    count = int(min(len(reference.diverter_map), (next_s - onset_s) / FRAME_S - 2))
    if count < _ARCING_FRAMES or bands.sum() < _ARCING_BANDS:
        return
    # A slow diverter's late impacts are no arc.
    late_ms = (transfer_ms(signature, reference) or 0) - min(reference.transfers_ms, default=np.inf)
    delay = int(max(late_ms, 0) / 1000 / FRAME_S)
    usual = ndimage.maximum_filter1d(reference.diverter_map, delay + 1, axis=0, origin=delay // 2)
    noise = paired(np.maximum(signature.sounds["diverter_switch"].noise, around.max(axis=0)))
    heard = diverter_map(signature)[:count]
    # An echo that is new, because the microphone was moved, stays far below the impacts.
    expected = usual[:count] * paired(response) / 2 + noise + _ECHO * heard.max(axis=0)
    over_db = decibels(heard / expected)[:, bands]
    held_db = _broad_db(_held(over_db, _ARCING_FRAMES), _ARCING_BANDS)
    if (arc_db := float(held_db.max())) > _ARCING_DB:
        duration_ms = 1000 * FRAME_S * (_broad_db(over_db, _ARCING_BANDS) > _ARCING_DB).sum()
        text = (
            f"a hiss like arcing for {duration_ms:.0f} ms at the diverter switch, "
            f"{arc_db:.0f} dB above its usual sound"
        )
        result.report(text, _is_sure(signature, arc_db), is_added=True)
