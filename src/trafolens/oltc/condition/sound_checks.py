"""Checks on how an operation sounds, whatever recorder heard it."""

import numpy as np
from scipy import ndimage

from trafolens.oltc.condition import novelty
from trafolens.oltc.condition.comparison import LEAST_SNR_DB, Comparison
from trafolens.oltc.condition.fingerprint import HIGHEST_HZ, LEAST_RUNNING_FRAMES, Reference
from trafolens.oltc.sound.features import BANDS, CENTRES_HZ, Floats, decibels, paired
from trafolens.oltc.sound.signature import Signature
from trafolens.oltc.states import State, in_words

_RUNNING_EXCESS_DB, _EVENT_EXCESS_DB = 1.8, 3.0
_LOUDNESS_DB = 8.0


def recorder_response(signature: Signature, reference: Reference) -> Floats:
    """Return the gain per band from the reference's recorder to this one: what all the parts agree on."""
    parts = [part for part in reference.sounds if part in signature.sounds]
    heard, noise = (
        np.array([getattr(signature.sounds[p], name) for p in parts]) for name in ("power", "noise")
    )
    usual = np.array([reference.sounds[part].typical.power for part in parts])
    usual_noise = np.array([reference.sounds[part].typical.noise for part in parts])
    # The ratio is trusted where the reference was clear, and this recording is.
    ratios_db, clear = decibels(heard) - decibels(usual), (usual > usual_noise) & (heard > noise)
    overall_db = float(np.median(ratios_db[clear] if clear.any() else ratios_db))
    # A band that should be clear and is not has been cut off, and its low ratio counts too.
    clear |= (usual > usual_noise) & (usual * 10 ** (overall_db / 10) > 10 * noise)
    counts = clear.sum(axis=0)
    ordered_db = np.sort(np.where(clear, ratios_db, np.inf), axis=0)
    bands = np.flatnonzero(counts >= 3)
    if not len(bands):
        return np.full(BANDS, 10 ** (overall_db / 10), dtype=np.float32)
    medians_db = (ordered_db[counts[bands] // 2, bands] + ordered_db[(counts[bands] - 1) // 2, bands]) / 2
    response_db = ndimage.median_filter(np.interp(range(BANDS), bands, medians_db), 3, mode="nearest")
    return np.asarray(10 ** (response_db.clip(overall_db - 80) / 10), dtype=np.float32)


def shared_bands(signature: Signature, reference: Reference) -> slice:
    """Return the bands that both recordings carry, in whole pairs."""
    top_hz = min(0.85 * signature.bandwidth_hz, 0.85 * reference.bandwidth_hz, HIGHEST_HZ)
    return slice(max(int(np.searchsorted(CENTRES_HZ, top_hz)) // 2 * 2, 6))


def check_loudness(result: Comparison, signature: Signature, response: Floats, clear: list[State]) -> None:
    """Compare each event's loudness, as it stands beside the other parts of the operation."""
    odd_db: dict[State, float] = {}
    for state in clear:
        heard, usual = signature.sounds[state], result.reference.sounds[state]
        expected = usual.typical.power
        clearness = expected / np.maximum(usual.typical.noise, heard.noise / response)
        bands = np.argsort(clearness[shared_bands(signature, result.reference)])[-BANDS // 3 :]
        powers = np.vstack([heard.power / response, usual.examples])[:, bands]
        level_db, *healthy_db = decibels((powers / expected[bands]).mean(axis=1)).clip(-60).tolist()
        if result.check(f"{in_words(state)} loudness", "dB", level_db, healthy_db, _LOUDNESS_DB):
            odd_db[state] = level_db
    for state, level_db in odd_db.items():
        text = f"{in_words(state)} {abs(level_db):.0f} dB {'louder' if level_db > 0 else 'softer'} than usual"
        # Noise adds to a faint event. Where several events change, it or the recorder is the cause.
        is_alone = len(odd_db) == 1 and not result.unclear and signature.snr_db >= LEAST_SNR_DB
        is_sure = is_alone and (state == "diverter_switch" or level_db < 0)
        result.report(text, is_sure, "which may be noise or the recorder", is_added=level_db > 0)


def _novelty(signature: Signature, reference: Reference, response: Floats, part: State) -> float:
    heard, usual = signature.sounds[part], reference.sounds[part]
    # Chirps and gusts come and go, so the loudest background around the operation counts too.
    noise = np.maximum(heard.noise, signature.sounds["idle"].noise)
    # Under this floor, all sounds are made to look alike.
    floor = np.maximum(usual.typical.noise, 3 * noise / response)
    usual_db, heard_db = np.array(usual.roughness_db, dtype=np.float32), np.zeros(0, dtype=np.float32)
    if part == "idle":
        rough_db = novelty.roughness_db(np.array(reference.predictor, dtype=np.float32), signature.running)
        is_clear = paired(np.minimum(heard.power / response, usual.typical.power)) > 5 * paired(floor)
        heard_db = np.where(is_clear, rough_db, usual_db.min(axis=0))
    bands = shared_bands(signature, reference)
    excess_db = novelty.excess_db(
        novelty.describe((usual.examples + floor)[:, bands], usual_db[:, : bands.stop // 2]),
        novelty.describe((heard.power / response + floor)[bands], heard_db[: bands.stop // 2]),
    )
    return excess_db / max(_RUNNING_EXCESS_DB if part == "idle" else _EVENT_EXCESS_DB, 2 * usual.excess_db)


def check_novelty(result: Comparison, signature: Signature, response: Floats, clear: list[State]) -> None:
    """Score the running drive and each clear event; the operation's novelty is the highest."""
    runs = "idle" in result.reference.sounds and len(signature.running) >= LEAST_RUNNING_FRAMES
    parts: list[State] = ["idle", *clear] if runs else clear
    scores = {part: _novelty(signature, result.reference, response, part) for part in parts}
    result.novelty = round(max(scores.values()), 2) if scores else None
    for part, score in scores.items():
        if score > 1:
            words = "running drive" if part == "idle" else in_words(part)
            # One call of a bird can cover a faint event, but not the diverter or the whole run.
            is_sure = part in ("idle", "diverter_switch") and signature.snr_db >= LEAST_SNR_DB
            is_sure &= part != "idle" or result.call_s is None or score > 2
            result.report(
                f"the {words} sounds unlike any healthy one (novelty {score:.1f})", is_sure, is_added=True
            )
