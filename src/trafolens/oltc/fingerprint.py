"""A unit's healthy fingerprint: a reference for each kind of step. It is stored as `fingerprint.json`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from trafolens.oltc import novelty, transfer
from trafolens.oltc.features import FRAME_S, Floats, decibels, frame_at
from trafolens.oltc.signature import Signature, Sound
from trafolens.oltc.states import SELECTOR_STATES, SEQUENCE, State
from trafolens.oltc.steps import Step, full_kind
from trafolens.schema import Schema

FILE_NAME = "fingerprint.json"
LEAST_OPERATIONS = 3
ANY_STEP = "any step"
ENVELOPE_LEAD_S = 0.5
# More examples of a sound add size, and no knowledge.
_MOST_SOUNDS = 40
# Bands this far below a sound's strongest hold little but echo and coding noise.
_SOUND_RANGE = 1e-4

Healthy = tuple[Signature, Step | None]


class UsualSound(Schema):
    """One part's healthy spectra, the noise that they were heard in, and their own largest surprise."""

    examples_db: list[list[float]]
    noise_db: list[float]
    surprise: float

    @cached_property
    def examples(self) -> Floats:
        return np.asarray(10 ** (np.array(self.examples_db) / 10), dtype=np.float32)

    @cached_property
    def typical(self) -> Sound:
        noise = np.asarray(10 ** (np.array(self.noise_db) / 10), dtype=np.float32)
        return Sound(np.median(self.examples, axis=0), noise)


class Reference(Schema):
    """The healthy operations of one kind of step.

    Attributes:
        onsets_s: For each event, its onset in each operation, from the first event's; null where unheard.
        stray_db: The strongest other impact of any healthy operation, or 0.
        envelope_db: The typical operation's envelope, for pictures.
        diverter_db: Its diverter's fine envelope.
    """

    kind: str
    reversal: bool
    onsets_s: dict[State, list[float | None]]
    depth_db: float
    transfers_ms: list[float]
    strengths_db: dict[State, float]
    stray_db: float
    sounds: dict[State, UsualSound]
    envelope_db: list[float]
    diverter_db: list[float]

    @property
    def name(self) -> str:
        return full_kind(self.kind, self.reversal)

    @property
    def operations(self) -> int:
        return len(next(iter(self.onsets_s.values())))

    def intervals_s(self, earlier: State, later: State) -> list[float]:
        """Return the time between two events in each operation that had both."""
        pairs = zip(self.onsets_s[earlier], self.onsets_s[later], strict=True)
        return [end_s - start_s for start_s, end_s in pairs if start_s is not None and end_s is not None]


class Fingerprint(Schema):
    """What a unit sounds like when it is healthy."""

    change_over: list[int]
    references: list[Reference]

    @property
    def knows_steps(self) -> bool:
        return any(reference.kind != ANY_STEP for reference in self.references)

    def references_for(self, step: Step | None) -> list[Reference]:
        """Return the references that an operation of this step may be compared with."""
        if step is None:
            return self.references
        pooled = not self.knows_steps and not step.changes_over(self.change_over)
        kind = ANY_STEP if pooled else step.kind(self.change_over)
        return [ref for ref in self.references if ref.kind == kind and step.reversal in (None, ref.reversal)]


def lacks_selector(states: Collection[State]) -> bool:
    """Tell whether an operation sounds like a reversal, in which the selector stays where it is."""
    return not any(state in states for state in SELECTOR_STATES)


def floored_db(power: Floats, floor: Floats) -> Floats:
    """Return levels in which whatever lies under the floor looks alike."""
    return decibels(power + floor + _SOUND_RANGE * power.max(axis=-1, keepdims=True))


def envelope_db(signature: Signature) -> Floats:
    """Return the mean band level every 10 ms from just before the operation, in dB below its peak."""
    first = round((signature.start_s - ENVELOPE_LEAD_S - signature.power_start_s) / FRAME_S)
    end = frame_at(signature.end_s + ENVELOPE_LEAD_S - signature.power_start_s)
    power = signature.power.take(np.arange(first, end), axis=0, mode="clip")
    levels_db = decibels(power + 1e-7 * power.max()).mean(axis=1)
    return np.asarray(levels_db - levels_db.max())


def diverter_db(signature: Signature) -> Floats:
    """Return the diverter's fine envelope in dB below its peak; empty if it was not heard."""
    if signature.diverter_envelope is None:
        return np.zeros(0, dtype=np.float32)
    levels_db = decibels(signature.diverter_envelope.sum(axis=1))
    return np.asarray(levels_db - levels_db.max())


def _rounded(values: Floats) -> list[float]:
    return list(values.astype(float).round(1).tolist())


def _usual_sound(signatures: Sequence[Signature], part: State) -> UsualSound:
    heard = [one for one in signatures if part in one.sounds][-_MOST_SOUNDS:]
    # Each recording may have its own gain.
    gains = np.array([[sum(sound.power.sum() for sound in one.sounds.values()) + 1e-30] for one in heard])
    examples = (np.array([one.sounds[part].power for one in heard]) / gains).astype(np.float32)
    noise = (np.array([one.sounds[part].noise for one in heard]) / gains).max(axis=0).astype(np.float32)
    return UsualSound(
        examples_db=[_rounded(decibels(example + 1e-3 * noise)) for example in examples],
        noise_db=_rounded(decibels(noise)),
        surprise=round(novelty.healthy_surprise(floored_db(examples, noise)), 3),
    )


def _reference(kind: str, reversal: bool, signatures: Sequence[Signature]) -> Reference:
    counts = Counter(state for one in signatures for state in one.events)
    least = max(LEAST_OPERATIONS, 0.6 * len(signatures))
    states = [state for state in SEQUENCE if counts[state] >= least]
    impacts = [one.impacts for one in signatures if one.impacts]
    depth_db = transfer.steadiest_depth_db(impacts) if impacts else transfer.USUAL_DEPTH_DB
    typical = sorted(signatures, key=lambda one: one.end_s - one.start_s)[len(signatures) // 2]
    parts: list[State] = ["idle", *states]
    return Reference(
        kind=kind,
        reversal=reversal,
        onsets_s={
            state: [
                round(one.events[state].start_s - one.start_s, 3) if state in one.events else None
                for one in signatures
            ]
            for state in states
        },
        depth_db=depth_db,
        transfers_ms=[time_ms for some in impacts if (time_ms := transfer.transfer_ms(some, depth_db))],
        strengths_db={
            state: float(np.median([one.strengths_db[state] for one in signatures if state in one.events]))
            for state in states
        },
        stray_db=float(
            np.median([max((s.strength_db for s in one.strays), default=0) for one in signatures])
        ),
        sounds={part: _usual_sound(signatures, part) for part in parts},
        envelope_db=_rounded(envelope_db(typical)),
        diverter_db=_rounded(diverter_db(typical)),
    )


def learn_fingerprint(healthy: Sequence[Healthy], change_over: Collection[int] = ()) -> Fingerprint:
    """Make a reference for each kind of step that has enough healthy operations.

    Operations without tap positions, and those of kinds too rare, are pooled as `any step`.
    """
    groups: dict[tuple[str, bool], list[Signature]] = defaultdict(list)
    for signature, step in healthy:
        reversal = (
            lacks_selector(signature.events) if step is None or step.reversal is None else step.reversal
        )
        groups[step.kind(change_over) if step else ANY_STEP, reversal].append(signature)
    for kind, reversal in list(groups):
        if len(groups[kind, reversal]) < LEAST_OPERATIONS and kind.startswith(("raise", "lower")):
            groups[ANY_STEP, reversal] += groups.pop((kind, reversal))
    references = [
        _reference(kind, reversal, signatures)
        for (kind, reversal), signatures in sorted(groups.items())
        if len(signatures) >= LEAST_OPERATIONS
    ]
    complete = [reference for reference in references if len(reference.onsets_s) >= 3]
    return Fingerprint(change_over=sorted(change_over), references=complete)
