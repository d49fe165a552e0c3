"""Checks on which events came, and when."""

from itertools import pairwise
from statistics import median, median_low

import numpy as np

from trafolens.oltc.condition.comparison import LEAST_SNR_DB, Comparison
from trafolens.oltc.condition.fingerprint import LEAST_OPERATIONS, Reference
from trafolens.oltc.sound.features import BANDS, Floats, decibels, frame_at
from trafolens.oltc.sound.signature import Signature, Stray
from trafolens.oltc.states import SELECTOR_STATES, State, in_words

# A few healthy operations on one day understate what temperature and load do. Smaller changes never count.
_RUN_SHARE = 0.05
_INTERVAL_SHARE, _INTERVAL_S = 0.06, 0.12
# An event is judged only if it should stand this far out of the noise, in its best quarter of the bands.
_CLEARANCE_DB = 6.0
_NEAR_S = 0.15
SURE, _VERY_SURE = 0.5, 0.8
_QUIET_SNR_DB = 20.0


def _due_s(signature: Signature, reference: Reference, state: State) -> float:
    """Return when an event should come, by the nearest other event that did."""
    offsets_s = {
        other: median(reference.intervals_s(other, state) or [0])
        for other in signature.events
        if other in reference.onsets_s and other != state
    }
    nearest = min(offsets_s, key=lambda other: abs(offsets_s[other]))
    return signature.events[nearest].start_s + offsets_s[nearest]


def _clearance_db(power: Floats, noise: Floats) -> float:
    return float(np.sort(decibels(1 + power / noise))[-BANDS // 4 :].mean())


def would_be_heard(
    signature: Signature, reference: Reference, response: Floats, state: State, due_s: float
) -> bool:
    """Tell whether the unit's usual event would stand out of the noise when it is due."""
    usual = reference.sounds[state].typical
    noise = signature.sounds[state].noise if state in signature.events else signature.noise_near(due_s)
    needed_db = min(_CLEARANCE_DB, 0.7 * _clearance_db(usual.power, usual.noise))
    return _clearance_db(response * usual.power, noise) > needed_db


def _has_impact(signature: Signature, usual: Floats, due_s: float) -> bool:
    """Tell whether an impact came when an event was due, even one so faint that the network missed it."""
    if any(abs(stray.time_s - due_s) < _NEAR_S and stray.confidence > 0.3 for stray in signature.strays):
        return True
    noise, first = signature.noise_near(due_s), frame_at(due_s - _NEAR_S - signature.power_start_s)
    # As an event's sound is measured: its energy over a fixed 0.1 s.
    heard = (signature.power[first : first + 50] - noise).sum(axis=0) / 10
    bands = np.argsort(usual / noise)[-BANDS // 4 :]
    return bool(np.median(heard[bands] / (usual[bands] + 1e-30)) > 0.6)


def _begins_late(signature: Signature, reference: Reference) -> bool:
    """Tell whether the recording begins well into the run. The network then mixes up the first events."""
    is_unheard = "motor_start" in reference.onsets_s and "motor_start" not in signature.events
    return is_unheard and _due_s(signature, reference, "motor_start") < signature.recorded_s[0] - 2 * _NEAR_S


def check_events(result: Comparison, signature: Signature, response: Floats) -> list[State]:
    """Report missing events, and return those that were heard clearly enough to be judged."""
    reference, clear = result.reference, []
    for state in reference.onsets_s:
        event, words = signature.events.get(state), in_words(state)
        due_s = _due_s(signature, reference, state)
        is_recorded = signature.recorded_s[0] + 0.05 < due_s < signature.recorded_s[1] - 0.05
        if not is_recorded and not (event and abs(event.start_s - due_s) < _NEAR_S):
            result.doubts.append(f"the recording is cut off where the {words} is due")
        elif state in SELECTOR_STATES and _begins_late(signature, reference):
            result.doubts.append(f"the recording begins during the run, so the {words} may be mistaken")
        elif not would_be_heard(signature, reference, response, state, due_s):
            result.doubts.append(f"too noisy to hear the {words}")
            result.unclear += 1
        elif event and event.confidence >= SURE:
            clear.append(state)
        elif event or None in reference.onsets_s[state]:
            result.doubts.append(f"the {words} is unclear")
            result.unclear += 1
        elif _has_impact(signature, response * reference.sounds[state].typical.power, due_s):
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


def check_timing(result: Comparison, signature: Signature, clear: list[State]) -> None:
    """Compare the run time, and the intervals between neighbouring clear events."""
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
        # The scatter between operations comes on top of what the weather does.
        scatter_s = min(max(healthy_s) - min(healthy_s), 0.02 * median(healthy_s)) / 2
        least_s = max(share * median(healthy_s) + scatter_s, _INTERVAL_S, 0.5 * _INTERVAL_S + error_s)
        if finding := result.check(name, "s", value_s, healthy_s, least_s):
            is_covered = any(
                result.is_in_a_call(signature.events[state].start_s) for state in (earlier, later)
            )
            result.report(finding, not is_covered, "but a call may have been taken for an event")


def _is_the_mechanism(signature: Signature, extra: Stray) -> bool:
    """Tell an impact of the mechanism from one of the background, such as a drop or a clatter."""
    ticks = [
        one for one in signature.strays if one.confidence < SURE and abs(one.time_s - extra.time_s) > 0.3
    ]
    if extra.strength_db <= max([1.5 * signature.outside_db, *(1.2 * tick.strength_db for tick in ticks)]):
        return False
    if signature.snr_db < LEAST_SNR_DB:
        return False
    usual = median_low(signature.impact_energy(event.start_s) for event in signature.events.values())
    is_event_like = len(signature.strays) <= 1 and signature.impact_energy(extra.time_s) > 0.7 * usual
    return extra.confidence > _VERY_SURE or is_event_like or signature.snr_db > _QUIET_SNR_DB


def check_extra_impacts(result: Comparison, signature: Signature) -> None:
    """Report impacts that the healthy unit does not make."""
    reference, weakest_db = result.reference, min(signature.strengths_db.values())
    # The network may put a faint impact down to noise, but not one that is as strong as an event.
    strong_db = max(0.8 * weakest_db, 2 * signature.outside_db, 1.4 * reference.running_db, 3)
    extras = [
        stray
        for stray in signature.strays
        if stray.confidence >= SURE or (stray.confidence > 0.22 and stray.strength_db > strong_db)
    ]
    extras += [
        Stray(event.start_s, event.confidence, signature.strengths_db[state])
        for state, event in signature.events.items()
        if state not in reference.onsets_s and event.confidence > _VERY_SURE
    ]
    for extra in sorted(extras, key=lambda extra: extra.time_s):
        if extra.strength_db >= max(0.5 * weakest_db, 1.4 * reference.stray_db, 1.5):
            is_sure = _is_the_mechanism(signature, extra) and not result.is_in_a_call(extra.time_s)
            result.report(f"extra impact at {extra.time_s:.2f} s", is_sure, is_added=True)
