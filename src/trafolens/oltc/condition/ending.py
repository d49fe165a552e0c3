"""How an operation ended: whether it finished, stalled or ran on, or the recording stopped first."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from trafolens.oltc.condition.event_checks import would_be_heard
from trafolens.oltc.condition.fingerprint import Reference
from trafolens.oltc.condition.motor import laboured_speed, still_runs
from trafolens.oltc.condition.sound_checks import recorder_response
from trafolens.oltc.results import Ending, Event
from trafolens.oltc.sound.cycles import SHORTEST_STEP_S, SURE
from trafolens.oltc.sound.signature import MARGIN_S, Signature
from trafolens.oltc.states import SELECTOR_STATES, STOPPING_STATES, State, in_words

_DIVERTER: State = "diverter_switch"
# An event is overdue once the run has taken this much longer than usual.
_OVERDUE_SHARE, _OVERDUE_S = 1.12, 0.15
# The motor stopped early if it ran for less than this share of its usual time after the diverter.
_EARLY_SHARE = 0.65
_OVERRUN_S = 1.0
# What a recording at 16 kHz fills, to the next Mel band. A diverter's sound can lie wholly above it.
_NARROW_HZ = 9500
_SOFT_STOP = "without a reference for the unit, a healthy drive that stops softly could sound the same"


@dataclass(frozen=True)
class End:
    """An operation's ending.

    Attributes:
        finding: What is wrong with it, or what is left in doubt.
        after: The last stage that a stalled drive reached.
        at_s: When its motor stopped, if that was heard.
    """

    ending: Ending
    finding: str = ""
    after: State | None = None
    at_s: float | None = None


def _last_stage(signature: Signature) -> Event:
    stages = [event for state, event in signature.events.items() if state not in STOPPING_STATES]
    return (stages or list(signature.events.values()))[-1]


def _stop_s(signature: Signature) -> float | None:
    """Return when the motor stopped, by its contactor or else by its own sound."""
    if stop := signature.events.get("motor_stop"):
        return stop.start_s
    run = signature.run
    has_ceased = run and run.ceased and run.end_s > _last_stage(signature).start_s
    return run.end_s if run and has_ceased else signature.stalled_at_s


def _would_be_heard(signature: Signature, reference: Reference, state: State, due_s: float) -> bool:
    return would_be_heard(signature, reference, recorder_response(signature, reference), state, due_s)


def _stalled(signature: Signature, consequence: str) -> End:
    last, stop_s = _last_stage(signature), _stop_s(signature)
    text = "the drive stalled"
    if stop_s is not None:
        text += f" at {stop_s:.1f} s, {stop_s - signature.start_s:.1f} s into its run"
    text += f"; the last stage heard was the {in_words(last.state)} at {last.start_s:.2f} s"
    return End("stalled", f"{text}; {consequence}", last.state, None if stop_s is None else round(stop_s, 2))


def _cut_short(signature: Signature) -> End:
    stage = in_words(_last_stage(signature).state)
    return End(
        "cut_short", f"the recording is cut off after the {stage}, so the operation's end is not known"
    )


def _usual_s(reference: Reference, earlier: State, later: State) -> float:
    """Return the usual time between two events, or 0 if the unit lacks either."""
    has_both = earlier in reference.onsets_s and later in reference.onsets_s
    return median(reference.intervals_s(earlier, later) or [0]) if has_both else 0


def _before_the_diverter(signature: Signature, reference: Reference) -> End:
    last, stop_s, stop = _last_stage(signature), _stop_s(signature), signature.events.get("motor_stop")
    left_s = _usual_s(reference, last.state, _DIVERTER)
    if left_s <= 0:
        return End("unclear")
    due_s = last.start_s + left_s
    selected = all(state in signature.events for state in SELECTOR_STATES if state in reference.onsets_s)
    if stop and selected and abs(stop.start_s - due_s - _usual_s(reference, _DIVERTER, "motor_stop")) < 0.2:
        # The drive made its whole run. That the diverter is missing is a finding of its own.
        return End("unclear")
    is_recorded = last.start_s + _OVERDUE_SHARE * left_s + _OVERDUE_S < signature.recorded_s[1]
    is_missing = is_recorded and _would_be_heard(signature, reference, _DIVERTER, due_s)
    if is_missing or (stop_s is not None and stop_s < due_s):
        return _stalled(signature, "the diverter did not switch, so the tap changer may stand between taps")
    return End("unclear") if is_recorded else _cut_short(signature)


def _after_the_diverter(signature: Signature, reference: Reference) -> End:
    events, run = signature.events, signature.run
    diverter_s = events[_DIVERTER].start_s
    due_s = {
        state: diverter_s + _usual_s(reference, _DIVERTER, state)
        for state in STOPPING_STATES
        if state in reference.onsets_s
    }
    consequence = "the diverter switched, but the drive did not reach its end position"
    if "motor_stop" in events:
        stop_s, usual_s = events["motor_stop"].start_s, _usual_s(reference, _DIVERTER, "motor_stop")
        is_early = stop_s - diverter_s < min(_EARLY_SHARE * usual_s, usual_s - _OVERDUE_S)
        # A late diverter also leaves less time after it, but in a run of the usual length.
        run_s = _usual_s(reference, "motor_start", "motor_stop") if "motor_start" in events else 0
        is_short = stop_s - signature.start_s < run_s - _OVERDUE_S
        return _stalled(signature, consequence) if is_early and is_short else End("finished")
    if not due_s or ("braking" in events and events["braking"].start_s > due_s.get("braking", 0) - 0.2):
        return End("finished")
    recorded = [state for state in due_s if due_s[state] + _OVERDUE_S < signature.recorded_s[1]]
    missing = [state for state in recorded if _would_be_heard(signature, reference, state, due_s[state])]
    first_s = min(due_s.values())
    if missing and run and not run.ceased and run.end_s > first_s + _OVERRUN_S:
        return End("ran_on", f"the motor did not stop when due at {first_s:.2f} s, after the diverter switch")
    if len(missing) == len(due_s) or (missing and _stop_s(signature) is not None):
        return _stalled(signature, consequence)
    return End("unclear") if len(recorded) == len(due_s) else _cut_short(signature)


def _at_its_stop(signature: Signature) -> End:
    """Judge a diverter switch and a stop, without knowing when the unit's stop is due."""
    if still_runs(signature):
        if signature.recorded_s[1] - signature.end_s < MARGIN_S:
            return End("cut_short", "the recording is cut off while the motor runs, so its end is not known")
        return End("unclear", "the motor seems to run on after the last event; check the tap position")
    if speed := laboured_speed(signature):
        return _stalled(signature, f"the motor slowed to about {100 * speed:.0f} % first; {_SOFT_STOP}")
    selector = signature.events.get("selector_stop")
    if "geneva_drive" in signature.events and (selector is None or selector.confidence < SURE):
        return End(
            "unclear",
            "no clear selector stop was heard, so what passed for the diverter switch may be the selector of "
            "a drive that stalled; check the tap position",
        )
    return End(
        "finished",
        "a stall is not ruled out: without a reference, a drive that is switched off before its end position "
        "sounds the same",
    )


def _without_a_reference(signature: Signature) -> End:
    events, is_near_the_end = signature.events, signature.recorded_s[1] - signature.end_s < 0.5
    if _DIVERTER in events and not events.keys().isdisjoint(STOPPING_STATES):
        return _at_its_stop(signature)
    is_a_whole_run = (
        events.keys() >= set(STOPPING_STATES)
        and events["motor_stop"].start_s - signature.start_s > SHORTEST_STEP_S
    )
    if is_a_whole_run and signature.bandwidth_hz < _NARROW_HZ:
        return End(
            "unclear",
            "no diverter switch was heard: the drive stalled, or that sound lies above the recording's "
            "bandwidth; check the tap position, and record at 32 kHz or more",
        )
    if _DIVERTER not in events and (signature.stalled_at_s or (signature.run and signature.run.ceased)):
        return _stalled(
            signature,
            "no diverter switch was heard, so the tap changer may stand between taps; "
            "without a reference for the unit, another drive nearby could sound the same",
        )
    if signature.stalled_at_s is not None:
        return _stalled(signature, f"no stop in its end position was heard; {_SOFT_STOP}")
    if is_near_the_end:
        return _cut_short(signature)
    unheard = "stop" if _DIVERTER in events else "diverter switch"
    return End("unclear", f"no {unheard} was heard, so the drive may have stalled; check the tap position")


def how_it_ended(signature: Signature, reference: Reference | None) -> End:
    """Judge one cycle's ending."""
    if signature.runs_on:
        return End("finished")
    if (
        reference is None
        or _DIVERTER not in reference.onsets_s
        or signature.events.keys().isdisjoint(reference.onsets_s)
    ):
        return _without_a_reference(signature)
    judged = _after_the_diverter if _DIVERTER in signature.events else _before_the_diverter
    return judged(signature, reference)


def may_be_a_soft_stop(findings: Sequence[str]) -> bool:
    """Tell whether a stall rests only on the silence after the diverter, which may be usual for the unit."""
    return any(finding.endswith(_SOFT_STOP) for finding in findings)


def ran_on(cycles: Sequence[Signature]) -> End:
    """Describe cycles that followed each other while the motor did not stop."""
    times = ", ".join(f"{cycle.events[_DIVERTER].start_s:.2f}" for cycle in cycles)
    return End(
        "ran_on",
        f"the drive ran on through {len(cycles)} taps without stopping: the diverter switched at {times} s",
    )
