"""The states of a tap change, and the answer about a recording."""

from typing import Literal, get_args

from trafolens.schema import ModelRef, Schema

State = Literal[
    "idle", "motor_start", "geneva_drive", "selector_stop", "diverter_switch", "motor_stop", "braking"
]
STATES: tuple[State, ...] = get_args(State)


class Event(Schema):
    """A span of time in one state. `idle` includes the motor's steady running."""

    state: State
    start_s: float
    end_s: float
    confidence: float


class Condition(Schema):
    """How an operation compares with the unit's healthy ones."""

    verdict: Literal["normal", "abnormal", "unknown"]
    findings: list[str]


class Operation(Schema):
    """One tap change."""

    start_s: float
    end_s: float
    events: list[Event]
    condition: Condition


class Classification(Schema):
    """What a recording holds."""

    segments: list[Event]
    operations: list[Operation]
    model: ModelRef
