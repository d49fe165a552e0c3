"""Temperatures and load against their limits."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from pydantic import Field

from trafolens.health.finding import CRITICAL_SCORE, Finding, FindingKind
from trafolens.records.limits import Limit, Limits, LoadingQuantity
from trafolens.records.nameplate import Nameplate
from trafolens.schema import Schema
from trafolens.thermal.physics.unit import Size

_STANDARD = "IEC 60076-7:2005"
_TEMPERATURES = {"top_oil_c": Limit(105, 115, _STANDARD), "hot_spot_c": Limit(120, 140, _STANDARD)}
_LARGE_MVA, _DISTRIBUTION_MVA = 100, 2.5
# Each quantity's words, and how much of it makes a point of the index.
_SCALES = {
    "top_oil_c": ("Top oil", "°C", 10),
    "hot_spot_c": ("The hot spot", "°C", 15),
    "load_pu": ("The load", "pu", 0.2),
}
_LEAST_SCORE = 5.0


class LoadingEvidence(Schema):
    """The highest that a signal has held for two readings, in its last day and its last week."""

    quantity: LoadingQuantity
    calculated: bool = Field(default=False, description="By the thermal model, for want of a sensor.")
    at: datetime
    day_peak: float
    week_peak: float
    week_peak_at: datetime


def size_of(unit: Nameplate) -> Size:
    """Class a unit by its rating. Without one it has a large unit's limits, the tightest."""
    rating_mva = unit.rating_mva or (1 if unit.cooling == "distribution ONAN" else _LARGE_MVA + 1)
    return (
        "large" if rating_mva > _LARGE_MVA else "medium" if rating_mva > _DISTRIBUTION_MVA else "distribution"
    )


def loading_limit(quantity: LoadingQuantity, unit: Nameplate, own: Limits) -> Limit:
    """Normal cyclic loading ends at the warning, and long-time emergency loading at the critical limit."""
    if limit := own.get(quantity) or _TEMPERATURES.get(quantity):
        return limit
    # But for the smallest units those two currents are the same, so the short-time one is critical.
    return Limit(1.3, 1.5, _STANDARD) if size_of(unit) == "large" else Limit(1.5, 1.8, _STANDARD)


def loading_findings(peaks: Sequence[LoadingEvidence], unit: Nameplate, own: Limits) -> Iterator[Finding]:
    """Judge the last day. What was critical earlier in the week may have done harm, and stays a warning."""
    for peak in peaks:
        limit = loading_limit(peak.quantity, unit, own)
        name, symbol, per_point = _SCALES[peak.quantity]
        kind: FindingKind = "load" if peak.quantity == "load_pu" else "temperature"
        how = ", as calculated" * peak.calculated
        message = (
            f"{name} reached {peak.day_peak:.3g} {symbol} in the day to {peak.at:%Y-%m-%d %H:%M} UTC{how}."
        )
        common = {
            "kind": kind,
            "subsystem": "loading",
            "source": peak.quantity,
            "at": peak.at,
            "message": message,
        }
        points, is_critical = (peak.day_peak - limit.critical) / per_point, peak.day_peak > limit.critical
        action = (
            "Reduce the load now, check the cooling and take a gas sample."
            if is_critical
            else "Reduce the load, and check the cooling."
        )
        if peak.day_peak <= limit.warning:
            if peak.week_peak <= limit.critical:
                yield Finding.model_validate(common)
                continue
            points, action = (limit.warning - limit.critical) / per_point, "Take a gas sample."
            common["message"] = (
                f"{name} reached {peak.week_peak:.3g} {symbol} on {peak.week_peak_at:%Y-%m-%d}{how}, and "
                "has come down."
            )
        score = (
            CRITICAL_SCORE + points if is_critical else min(max(CRITICAL_SCORE + points, _LEAST_SCORE), 6.4)
        )
        details = {
            "severity": "critical" if is_critical else "warning",
            "score": round(score, 2),
            "gravity": round(points, 2),
            "limit": f"{limit.warning:g} {symbol}, and {limit.critical:g} {symbol} for critical "
            f"({limit.origin})",
            "action": action,
            "due_at": peak.at + timedelta(days=0 if is_critical else 7),
        }
        yield Finding.model_validate(common | details)
