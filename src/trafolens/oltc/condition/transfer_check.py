"""The check on the diverter's transfer time."""

from statistics import median_low

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from trafolens.oltc.condition.comparison import Comparison
from trafolens.oltc.condition.fingerprint import LEAST_OPERATIONS, Reference, diverter_db, transfer_ms
from trafolens.oltc.sound import transfer
from trafolens.oltc.sound.features import Floats, decibels
from trafolens.oltc.sound.signature import Signature

# A few healthy operations on one day understate what temperature and load do. Smaller changes never count.
_TRANSFER_SHARE, _TRANSFER_MS = 0.15, 10.0
_POSSIBLE, _LIKELY, _SURE = 0.05, 0.5, 0.8
_LEAST_HEADROOM_DB = 4.0
_STRETCHES = np.geomspace(0.9, 2.2, 90)
# Of the healthy impacts' weight: what a rhythm must find again, and more than any other.
_FITS, _BETTER = 0.85, 0.3


def _jumps_db(envelope_db: ArrayLike) -> Floats:
    power = ndimage.uniform_filter1d(10 ** (np.asarray(envelope_db, dtype=float) / 10), 3).clip(1e-9)
    before = np.roll(ndimage.uniform_filter1d(power, 8, origin=3), 3).clip(1e-9)
    return decibels(np.roll(power, -1) / before).clip(0, 10)


def _stretch(signature: Signature, reference: Reference, usual_ms: float) -> float | None:
    """Return by how much the healthy diverter's rhythm is drawn out, if one factor clearly fits.

    A slow diverter delays each impact in proportion. A bounce or a noise adds one, and leaves the rest.
    """
    if not reference.diverter_db:
        return None
    usual_db, first = _jumps_db(reference.diverter_db), round(transfer.BEFORE_MS / transfer.STEP_MS)
    steps = np.arange(5, min(usual_ms + 3, transfer.AFTER_MS), transfer.STEP_MS) / transfer.STEP_MS
    weights = np.maximum(usual_db[first + steps.astype(int)] - 1.5, 0) ** 2

    def found(jumps_db: Floats, stretches: ArrayLike) -> Floats:
        places = first + np.multiply.outer(stretches, steps).round().astype(int)
        return np.asarray(ndimage.maximum_filter1d(jumps_db, 5).take(places, mode="clip") @ weights)

    fits = found(_jumps_db(diverter_db(signature)), _STRETCHES) / (found(usual_db, 1.0) + 1e-9)
    same, slower = np.max(fits * (_STRETCHES < 1.1)), fits * (_STRETCHES > 1.2)
    if max(same, slower.max()) < _FITS or abs(same - slower.max()) < _BETTER:
        return None
    return 1.0 if same > slower.max() else float(_STRETCHES[slower.argmax()])


def _chance_of_later(signature: Signature, time_ms: float) -> float:
    return sum(one.chance for one in signature.readings or () if one.time_ms > time_ms)


def _is_surely_later(signature: Signature, reference: Reference, usual_ms: float, least_ms: float) -> bool:
    """Tell whether a late last impact is beyond doubt. A bounce or noise can pass for it."""
    if signature.readings is not None:
        later = _chance_of_later(signature, usual_ms + least_ms)
        return later > _SURE and signature.headroom_db > _LEAST_HEADROOM_DB
    depth_db = reference.depth_db
    stricter_ms = [
        transfer.transfer_ms(signature.impacts, depth_db - less) or 0 for less in (2, 4, 6) if less < depth_db
    ]
    last_db = [impact.level_db for impact in signature.impacts if impact.level_db >= -depth_db][-1]
    is_usual = any(abs(time_ms - usual_ms) < 0.4 * least_ms for time_ms in stricter_ms)
    return not is_usual and last_db >= _LEAST_HEADROOM_DB - signature.headroom_db


def check_transfer(result: Comparison, signature: Signature) -> None:
    """Compare the diverter's transfer time, on a unit whose healthy impacts can be told apart."""
    healthy_ms = result.reference.transfers_ms
    if len(healthy_ms) < LEAST_OPERATIONS:
        return
    value_ms = transfer_ms(signature, result.reference)
    if value_ms is None:
        result.doubts.append("the diverter's impacts are too unclear to time")
        return
    usual_ms = median_low(healthy_ms)
    least_ms = min(_TRANSFER_SHARE * usual_ms, _TRANSFER_MS)
    # A rattle that counts as the last impact now and then gives a second healthy value, not a wide spread.
    most_ms = [time_ms for time_ms in healthy_ms if abs(time_ms - usual_ms) <= least_ms]
    if any(abs(value_ms - time_ms) < 0.6 * least_ms for time_ms in set(healthy_ms) - set(most_ms)):
        return
    alike_ms = most_ms if len(most_ms) >= LEAST_OPERATIONS else healthy_ms
    finding = result.check("diverter transfer", "ms", value_ms, alike_ms, least_ms)
    later = _chance_of_later(signature, usual_ms + least_ms)
    stretch = _stretch(signature, result.reference, usual_ms) if later > _POSSIBLE else None
    is_drawn_out = stretch is not None and stretch > 1
    if finding:
        is_later = is_drawn_out or _is_surely_later(signature, result.reference, usual_ms, least_ms)
        result.report(
            finding, value_ms > usual_ms and is_later and stretch != 1, "but its last impact is unclear"
        )
    elif is_drawn_out:
        result.findings.append(f"the diverter's impacts lie {stretch:.1f} times as far apart as usual")
    elif later > _LIKELY and stretch != 1:
        result.doubts.append("the diverter's last impact may be late, but is unclear")
