"""One operation against one reference: what differs, and what could not be checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low
from typing import Literal

import numpy as np
from scipy import ndimage, special

from trafolens.oltc import novelty, transfer
from trafolens.oltc.answer import Measure
from trafolens.oltc.features import BANDS, Floats, decibels, paired
from trafolens.oltc.fingerprint import LEAST_OPERATIONS, LEAST_RUNNING_FRAMES, Reference
from trafolens.oltc.signature import Signature
from trafolens.oltc.states import State, in_words

# The chance that a healthy value falls outside its tolerance, were it normally distributed.
_FALSE_ALARM = 0.004
# A few healthy operations on one day understate what temperature and load do. Smaller changes never count.
_RUN_SHARE = 0.05
_INTERVAL_SHARE, _INTERVAL_S = 0.06, 0.12
_TRANSFER_SHARE, _TRANSFER_MS = 0.15, 10.0
_RUNNING_EXCESS_DB, _EVENT_EXCESS_DB = 1.8, 3.0
_LOUDNESS_DB, _VANISHED_DB = 8.0, 11.0
# An event is judged only if it should stand this far out of the noise, in its best quarter of the bands.
_CLEARANCE_DB = 6.0
_SURE = 0.5


@dataclass
class Comparison:
    """Findings are sure differences. Doubts are checks that the recording did not allow.

    `unclear` counts the usual events that were hidden by noise or heard only faintly.
    """

    reference: Reference
    findings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    novelty: float | None = None
    unclear: int = 0

    def check(
        self, name: str, unit: Literal["s", "ms", "dB"], value: float, healthy: Sequence[float], least: float
    ) -> str | None:
        """Record a measure, and describe it if it lies outside the healthy values' prediction interval."""
        count, usual, spread = len(healthy), float(np.median(healthy)), float(np.std(healthy, ddof=1))
        # Three values would widen the interval past any fault; `least` guards those instead.
        factor = special.stdtrit(max(count - 1, 5), 1 - _FALSE_ALARM / 2) * np.sqrt(1 + 1 / count)
        tolerance = max(float(factor) * spread, least)
        numbers = {"value": value, "usual": usual, "spread": spread, "tolerance": tolerance}
        self.measures.append(Measure(name=name, unit=unit, **{k: round(v, 3) for k, v in numbers.items()}))
        if abs(value - usual) <= tolerance:
            return None
        if unit == "ms":
            return f"{name} {value:.0f} ms, usually {usual:.0f} ± {max(spread, 1):.0f}"
        return f"{name} {value:.2f} s, usually {usual:.2f} ± {max(spread, 0.01):.2f}"


def _response(signature: Signature, reference: Reference) -> Floats:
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


def _due_s(signature: Signature, reference: Reference, state: State) -> float:
    """Return when an event came, or should have come by the nearest event that did."""
    if state in signature.events:
        return signature.events[state].start_s
    offsets_s = {
        other: float(np.median(reference.intervals_s(other, state) or [0]))
        for other in signature.events
        if other in reference.onsets_s
    }
    nearest = min(offsets_s, key=lambda other: abs(offsets_s[other]))
    return signature.events[nearest].start_s + offsets_s[nearest]


def _check_events(result: Comparison, signature: Signature, response: Floats) -> list[State]:
    """Report missing and unusual events, and return those that were heard clearly enough to be timed."""
    reference, clear = result.reference, []
    for state in reference.onsets_s:
        due_s, words = _due_s(signature, reference, state), in_words(state)
        rises_db = decibels(
            1 + response * reference.sounds[state].typical.power / signature.noise_near(due_s)
        )
        usual = reference.sounds[state].typical
        clearance_db, usual_db = (
            np.sort(rises)[-BANDS // 4 :].mean()
            for rises in (rises_db, decibels(1 + usual.power / usual.noise))
        )
        audible = clearance_db > min(_CLEARANCE_DB, 0.7 * usual_db)
        event = signature.events.get(state)
        if event is None and not signature.recorded_s[0] + 0.05 < due_s < signature.recorded_s[1] - 0.15:
            result.doubts.append(f"the recording is cut off where the {words} is due")
        elif event and audible and event.confidence >= _SURE:
            clear.append(state)
        elif not audible:
            result.doubts.append(f"too noisy to hear the {words}")
            result.unclear += 1
        elif event or None in reference.onsets_s[state]:
            result.doubts.append(f"the {words} is unclear")
            result.unclear += 1
        elif any(abs(stray.time_s - due_s) < 0.15 for stray in signature.strays):
            result.doubts.append(f"an impact came when the {words} was due, but did not sound like it")
        else:
            result.findings.append(f"{words} is missing, due at {due_s:.2f} s")
    return clear


def _onset_error_s(signature: Signature, reference: Reference, state: State) -> float:
    """Return how far an onset may be off. Noise can hide an event's first impact, or pass for it."""
    event = signature.events[state]
    return (
        0 if state == "diverter_switch" else abs(event.end_s - event.start_s - reference.durations_s[state])
    )


def _check_timing(result: Comparison, signature: Signature, clear: list[State]) -> None:
    reference = result.reference
    heard = [state for state in reference.onsets_s if state in signature.events]
    spans: list[tuple[str, State, State, float]] = [("run time", "motor_start", "motor_stop", _RUN_SHARE)]
    spans += [
        (f"{in_words(one)} to {in_words(then)}", one, then, _INTERVAL_SHARE) for one, then in pairwise(heard)
    ]
    for name, earlier, later, share in spans:
        healthy_s = reference.intervals_s(earlier, later) if earlier in clear and later in clear else []
        if len(healthy_s) < LEAST_OPERATIONS:
            continue
        value_s = signature.events[later].start_s - signature.events[earlier].start_s
        error_s = sum(_onset_error_s(signature, reference, state) for state in (earlier, later))
        least_s = max(share * float(np.median(healthy_s)), _INTERVAL_S, 0.5 * _INTERVAL_S + error_s)
        if finding := result.check(name, "s", value_s, healthy_s, least_s):
            result.findings.append(finding)


def _check_transfer(result: Comparison, signature: Signature) -> None:
    healthy_ms, depth_db = result.reference.transfers_ms, result.reference.depth_db
    if len(healthy_ms) < LEAST_OPERATIONS:
        return
    value_ms = transfer.transfer_ms(signature.impacts, depth_db)
    if value_ms is None or signature.clipped:
        result.doubts.append("the diverter's impacts are too unclear to time")
        return
    usual_ms = median_low(healthy_ms)
    least_ms = min(_TRANSFER_SHARE * usual_ms, _TRANSFER_MS)
    # A rattle that counts as the last impact now and then gives a second healthy value, not a wide spread.
    most_ms = [time_ms for time_ms in healthy_ms if abs(time_ms - usual_ms) <= least_ms]
    if any(abs(value_ms - time_ms) < 0.6 * least_ms for time_ms in set(healthy_ms) - set(most_ms)):
        return
    alike_ms = most_ms if len(most_ms) >= LEAST_OPERATIONS else healthy_ms
    if finding := result.check("diverter transfer", "ms", value_ms, alike_ms, least_ms):
        # One impact a little louder than usual, or noise, can pass for the last; a softer one can be missed.
        strict_ms = transfer.transfer_ms(signature.impacts, depth_db - 3) or 0
        last_db = [impact.level_db for impact in signature.impacts if impact.level_db >= -depth_db][-1]
        is_usual = abs(strict_ms - usual_ms) < 0.4 * least_ms
        if value_ms < usual_ms or is_usual or last_db < 4 - signature.headroom_db:
            result.doubts.append(f"{finding}, but its last impact is unclear")
        else:
            result.findings.append(finding)


def _check_extra_impacts(result: Comparison, signature: Signature) -> None:
    reference = result.reference
    weakest_db = min(signature.strengths_db.values())
    # The network may put a faint impact down to noise, but not one that is as strong as an event.
    strong_db = max(0.8 * weakest_db, 2 * signature.outside_db, 1.4 * reference.running_db, 3)
    extras = [
        (stray.time_s, stray.strength_db)
        for stray in signature.strays
        if stray.confidence >= _SURE or (stray.confidence > 0.22 and stray.strength_db > strong_db)
    ]
    extras += [
        (event.start_s, signature.strengths_db[state])
        for state, event in signature.events.items()
        if state not in reference.onsets_s and event.confidence > 0.8
    ]
    for time_s, strength_db in sorted(extras):
        if strength_db < max(0.5 * weakest_db, 1.4 * reference.stray_db, 1.5):
            continue
        ticks_db = [
            s.strength_db for s in signature.strays if s.confidence < _SURE and abs(s.time_s - time_s) > 0.3
        ]
        if strength_db > max([1.5 * signature.outside_db, *(1.2 * tick_db for tick_db in ticks_db)]):
            result.findings.append(f"extra impact at {time_s:.2f} s")
        else:
            result.doubts.append(f"extra impact at {time_s:.2f} s, but the background has impacts as strong")


def _check_loudness(result: Comparison, signature: Signature, response: Floats, clear: list[State]) -> None:
    """Compare each event's loudness, as it stands beside the other parts of the operation."""
    odd_db: dict[State, float] = {}
    for state in clear:
        heard, usual = signature.sounds[state], result.reference.sounds[state]
        expected = usual.typical.power
        bands = np.argsort(expected / np.maximum(usual.typical.noise, heard.noise / response))[-BANDS // 3 :]
        powers = np.vstack([heard.power / response, usual.examples])[:, bands]
        level_db, *healthy_db = decibels((powers / expected[bands]).mean(axis=1)).clip(-60).tolist()
        if result.check(f"{in_words(state)} loudness", "dB", level_db, healthy_db, _LOUDNESS_DB):
            odd_db[state] = level_db
    for state, level_db in odd_db.items():
        text = f"{in_words(state)} {abs(level_db):.0f} dB {'louder' if level_db > 0 else 'softer'} than usual"
        # Noise adds to a faint event. Where several events change, it or the recorder is the cause.
        is_alone = len(odd_db) == 1 and not result.unclear
        is_sure = is_alone and (state == "diverter_switch" or level_db < -_VANISHED_DB)
        (result.findings if is_sure else result.doubts).append(text)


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
    excess_db = novelty.excess_db(
        novelty.describe(usual.examples + floor, usual_db),
        novelty.describe(heard.power / response + floor, heard_db),
    )
    return excess_db / max(_RUNNING_EXCESS_DB if part == "idle" else _EVENT_EXCESS_DB, 2 * usual.excess_db)


def _check_sounds(result: Comparison, signature: Signature, response: Floats, clear: list[State]) -> None:
    runs = "idle" in result.reference.sounds and len(signature.running) >= LEAST_RUNNING_FRAMES
    parts: list[State] = ["idle", *clear] if runs else clear
    scores = {part: _novelty(signature, result.reference, response, part) for part in parts}
    result.novelty = round(max(scores.values()), 2) if scores else None
    for part, score in scores.items():
        if score > 1:
            words = "running drive" if part == "idle" else in_words(part)
            result.findings.append(f"the {words} sounds unlike any healthy one (novelty {score:.1f})")


def compare(signature: Signature, reference: Reference) -> Comparison:
    """Compare an operation with one reference."""
    result = Comparison(reference)
    if not signature.events.keys() & reference.onsets_s.keys():
        result.doubts.append("none of the usual events was heard")
        return result
    response = _response(signature, reference)
    clear = _check_events(result, signature, response)
    _check_timing(result, signature, clear)
    if "diverter_switch" in clear:
        _check_transfer(result, signature)
    _check_extra_impacts(result, signature)
    if signature.clipped:
        result.doubts.append("the recording is clipped, which changes its sound")
    else:
        _check_loudness(result, signature, response, clear)
        _check_sounds(result, signature, response, clear)
    return result
