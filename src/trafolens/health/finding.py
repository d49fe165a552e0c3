"""A finding: what one source of evidence says of a unit. Index, ranking and alerts all derive from these."""

import math
from datetime import UTC, date, datetime, time
from typing import Literal

from pydantic import Field

from trafolens.dga.standards.verdict import Severity
from trafolens.health.cnaim.formulas import END_OF_EXPECTED_LIFE_SCORE, NEW_SCORE
from trafolens.schema import Schema

FindingKind = Literal[
    "health", "gas_status", "gas_rising", "cooling", "tap_changer", "sample_overdue", "feed_quiet",
    "equipment_gas", "oil", "temperature", "load", "signal_quiet", "signal_stuck", "electrical",
]  # fmt: skip

CRITICAL_SCORE = 6.5
LEAST_WARNING_SCORE = 3.5
_SCORE_A_DECADE = 2.5


class Finding(Schema):
    """One thing that the evidence shows. A warning or a critical one has an alert of the same kind."""

    kind: FindingKind = "health"
    subsystem: str | None = Field(default=None, description="Null for one about missing data.")
    source: str = Field(default="", description="The compartment, signal or part.")
    severity: Severity = "routine"
    score: float = Field(default=NEW_SCORE, description="The least index. It goes on past 10, for ranking.")
    gravity: float = Field(default=0, description="An alert is raised again when this has grown by 1.")
    at: datetime | None = Field(description="When its evidence was taken.")
    message: str
    limit: str | None = Field(default=None, description="The limit that was used, and where it comes from.")
    action: str = ""
    due_at: datetime | None = None


def score_of(danger: float, least: float = LEAST_WARNING_SCORE) -> float:
    """Put a multiple of what is critical on the index's scale, where 1 starts band HI4."""
    score = CRITICAL_SCORE + _SCORE_A_DECADE * math.log10(max(danger, 1e-9))
    return max(math.floor(100 * score) / 100, least)


def above_age(score: float) -> float:
    """Lift a warning of an active fault over what age alone or missing data score, and keep the order."""
    return max(score, round(END_OF_EXPECTED_LIFE_SCORE + (score - LEAST_WARNING_SCORE) / 10, 2))


def midnight(day: date) -> datetime:
    """Return the start of a day in UTC."""
    return datetime.combine(day, time(), UTC)
