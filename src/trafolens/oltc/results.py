"""The answer about a recording. Times count from its first sample."""

from typing import Literal

from pydantic import Field

from trafolens.oltc.states import State
from trafolens.schema import ModelRef, Schema

Verdict = Literal["normal", "abnormal", "unknown"]
ProblemCode = Literal["silence", "clipping", "low_bandwidth", "damaged", "positions", "unexplained_sound"]
Ending = Literal["finished", "stalled", "ran_on", "cut_short", "unclear"]


class Event(Schema):
    """A span of time in one state. `idle` includes the motor's steady running."""

    state: State
    start_s: float
    end_s: float
    confidence: float = Field(
        description="The network's mean probability or, where it heard none, the likeness to the unit's "
        "own event. Not calibrated on real units."
    )


class Interval(Schema):
    """The time from one event's onset to the next one's."""

    from_state: State
    to_state: State
    duration_s: float


class Measure(Schema):
    """One quantity of an operation, beside the unit's healthy values."""

    name: str
    unit: Literal["s", "ms", "dB"]
    value: float
    usual: float
    spread: float = Field(description="The standard deviation among the healthy operations.")
    tolerance: float = Field(description="The largest difference from `usual` that counts as normal.")


class Condition(Schema):
    """How an operation compares with the unit's healthy ones."""

    verdict: Verdict
    findings: list[str] = Field(description="What differs, or why it cannot be judged. Empty when normal.")
    only_added_sound: bool = Field(
        default=False, description="Abnormal only by a sound that may come from outside."
    )
    novelty: float | None = Field(
        default=None, description="How unfamiliar the sound is. Above 1 it fits no healthy pattern."
    )
    reference: str | None = Field(default=None, description="The kind of step that it was compared with.")
    measures: list[Measure] = []


class Operation(Schema):
    """One tap change."""

    start_s: float
    end_s: float
    events: list[Event]
    ending: Ending = Field(
        default="unclear",
        description="`stalled` and `ran_on` are abnormal. `cut_short`: the recording stops before the drive. "
        "Without a reference, `finished` does not rule out an early stop after the diverter.",
    )
    stopped_after: State | None = Field(default=None, description="The last stage of a stalled drive.")
    stopped_at_s: float | None = Field(default=None, description="When its motor stopped, if that was heard.")
    run_time_s: float | None = Field(default=None, description="From motor start to motor stop.")
    intervals: list[Interval] = []
    diverter_transfer_ms: float | None = Field(
        default=None, description="From the diverter's first impact to its last; null if they are unclear."
    )
    missing: list[State] = Field(default=[], description="Events of the full sequence that were not heard.")
    extra_impacts_s: list[float] = Field(default=[], description="Impacts that are none of the events.")
    step: str | None = Field(default=None, description="The kind of step, if tap positions were given.")
    condition: Condition


class RecordingProblem(Schema):
    """Something about the recording that limits the answer."""

    code: ProblemCode
    message: str


class RecordingInfo(Schema):
    """The recording as it was read."""

    duration_s: float
    sample_rate_hz: int
    channels: int
    bandwidth_hz: int = Field(description="The highest frequency that carries sound.")
    problems: list[RecordingProblem]


class Classification(Schema):
    """What a recording holds."""

    segments: list[Event] = Field(description="The state of each 360 ms. Any event in it outranks idle.")
    operations: list[Operation]
    recording: RecordingInfo
    simulated: bool = Field(default=False, description="True if the sound was simulated, not uploaded.")
    model: ModelRef
