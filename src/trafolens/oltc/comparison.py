"""One operation against one reference: what differs, and what could not be checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy import ndimage, special

from trafolens.oltc import novelty, transfer
from trafolens.oltc.answer import Measure
from trafolens.oltc.features import BANDS, Floats, decibels
from trafolens.oltc.fingerprint import LEAST_OPERATIONS, Reference, floored_db
from trafolens.oltc.signature import Signature
from trafolens.oltc.states import State, in_words

# The chance that a healthy value falls outside its tolerance, were it normally distributed.
_FALSE_ALARM = 0.004
# A few healthy operations on one day understate what temperature and load do. Smaller changes never count.
_RUN_SHARE = 0.04
_INTERVAL_SHARE, _INTERVAL_S = 0.06, 0.12
_TRANSFER_SHARE, _TRANSFER_MS = 0.15, 10.0
_LEAST_SURPRISE, _SURPRISE_MARGIN = 1.8, 1.6
# An event is judged only if it should stand this far out of the noise, in its best quarter of the bands.
_CLEARANCE_DB = 6.0
_SURE = 0.5


@dataclass
class Comparison:
    """Findings are sure differences. Doubts are checks that the recording did not allow."""

    reference: Reference
    findings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    novelty: float | None = None

    def check(
        self, name: str, unit: Literal["s", "ms"], value: float, healthy: Sequence[float], least: float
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
        elif event and (event.confidence >= _SURE if audible else event.confidence > 0.8):
            clear.append(state)
        elif not audible:
            result.doubts.append(f"too noisy to hear the {words}")
        elif event or None in reference.onsets_s[state]:
            result.doubts.append(f"the {words} is unclear")
        elif any(abs(stray.time_s - due_s) < 0.15 for stray in signature.strays):
            result.doubts.append(f"an impact came when the {words} was due, but did not sound like it")
        else:
            result.findings.append(f"{words} is missing, due at {due_s:.2f} s")
    return clear


def _check_timing(result: Comparison, signature: Signature, clear: list[State]) -> None:
    def check(name: str, earlier: State, later: State, share: float, least_s: float) -> str | None:
        healthy_s = result.reference.intervals_s(earlier, later)
        if len(healthy_s) < LEAST_OPERATIONS:
            return None
        value_s = signature.events[later].start_s - signature.events[earlier].start_s
        return result.check(name, "s", value_s, healthy_s, max(share * float(np.median(healthy_s)), least_s))

    found = [
        check(f"{in_words(earlier)} to {in_words(later)}", earlier, later, _INTERVAL_SHARE, _INTERVAL_S)
        for earlier, later in pairwise(clear)
    ]
    if "motor_start" in clear and "motor_stop" in clear:
        found.insert(0, check("run time", "motor_start", "motor_stop", _RUN_SHARE, _INTERVAL_S))
    result.findings += filter(None, found)


def _check_transfer(result: Comparison, signature: Signature) -> None:
    healthy_ms, depth_db = result.reference.transfers_ms, result.reference.depth_db
    if len(healthy_ms) < LEAST_OPERATIONS:
        return
    value_ms = transfer.transfer_ms(signature.impacts, depth_db)
    if value_ms is None or signature.clipped:
        result.doubts.append("the diverter's impacts are too unclear to time")
        return
    usual_ms = float(np.median(healthy_ms))
    least_ms = min(_TRANSFER_SHARE * usual_ms, _TRANSFER_MS)
    if finding := result.check("diverter transfer", "ms", value_ms, healthy_ms, least_ms):
        # One impact a little louder or softer than usual can change which one counts as the last.
        others_ms = [transfer.transfer_ms(signature.impacts, depth_db + shift) for shift in (-3, 3)]
        if any(other and abs(other - usual_ms) < 0.4 * least_ms for other in others_ms):
            result.doubts.append(f"{finding}, but its last impact is unclear")
        else:
            result.findings.append(finding)


def _check_extra_impacts(result: Comparison, signature: Signature) -> None:
    reference = result.reference
    weakest_db = min(signature.strengths_db.values())
    extras = [(stray.time_s, stray.strength_db) for stray in signature.strays if stray.confidence >= _SURE]
    extras += [
        (event.start_s, signature.strengths_db[state])
        for state, event in signature.events.items()
        if state not in reference.onsets_s and event.confidence > 0.8
    ]
    for time_s, strength_db in sorted(extras):
        if strength_db < max(0.5 * weakest_db, 1.5 * reference.stray_db, 1.5):
            continue
        if strength_db > 1.5 * signature.outside_db:
            result.findings.append(f"extra impact at {time_s:.2f} s")
        else:
            result.doubts.append(f"extra impact at {time_s:.2f} s, but the background has impacts as strong")


def _check_sounds(result: Comparison, signature: Signature, response: Floats, clear: list[State]) -> None:
    scores: dict[State, float] = {}
    parts: list[State] = ["idle", *clear]
    for part in parts:
        heard, usual = signature.sounds[part], result.reference.sounds[part]
        floor = np.maximum(usual.typical.noise, 3 * heard.noise / response)
        surprise = novelty.surprise(
            floored_db(usual.examples, floor), floored_db(heard.power / response, floor)
        )
        scores[part] = surprise / max(_LEAST_SURPRISE, _SURPRISE_MARGIN * usual.surprise)
    result.novelty = round(max(scores.values()), 2)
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
        _check_sounds(result, signature, response, clear)
    return result
