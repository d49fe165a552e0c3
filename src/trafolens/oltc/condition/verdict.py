"""From a measured operation to its verdict."""

from collections.abc import Sequence
from itertools import pairwise

from trafolens.oltc.condition import added_sounds, event_checks, sound_checks, transfer_check
from trafolens.oltc.condition.comparison import Comparison
from trafolens.oltc.condition.ending import End, how_it_ended, ran_on
from trafolens.oltc.condition.fingerprint import Fingerprint, Reference, lacks_selector, transfer_ms
from trafolens.oltc.results import Condition, Interval, Operation, Verdict
from trafolens.oltc.sound.quality import LEAST_BANDWIDTH_HZ
from trafolens.oltc.sound.signature import Signature, joined
from trafolens.oltc.states import SEQUENCE
from trafolens.oltc.steps import Step, full_kind

_ORDINARY_KINDS = {f"{way} to {parity}" for way in ("raise", "lower") for parity in ("odd", "even")}
_MILDEST = ("finished", "cut_short", "unclear", "ran_on", "stalled")
# With the background this far below, noise is not why events are unclear.
_QUIET_DB = 20.0
_NO_REFERENCE = "this model has no healthy reference for the unit; train a site model"


def _why_not_by_sound(signature: Signature, reference: Reference) -> str | None:
    narrower_hz, wider_hz = sorted([signature.bandwidth_hz, reference.bandwidth_hz])
    if signature.clipped:
        return "the recording is clipped, which changes its sound"
    if len(signature.events) < 3:
        return "too little of the operation was heard to compare its sound"
    if narrower_hz < min(LEAST_BANDWIDTH_HZ, wider_hz / 1.5):
        return "its bandwidth differs too much from the reference's to compare the sound"
    return None


def compare(signature: Signature, reference: Reference) -> Comparison:
    """Compare an operation with one reference."""
    result = Comparison(reference)
    if len(signature.events.keys() & reference.onsets_s.keys()) < 2:
        result.doubts.append("hardly any of the usual events was heard")
        return result
    response = sound_checks.recorder_response(signature, reference)
    clear = event_checks.check_events(result, signature, response)
    if obstacle := _why_not_by_sound(signature, reference):
        result.doubts.append(obstacle)
    else:
        # This comes first, since a bird's call that it hears explains what the other checks find there.
        added_sounds.check_running(result, signature, response)
    event_checks.check_timing(result, signature, clear)
    event_checks.check_extra_impacts(result, signature)
    if not obstacle:
        # A slow diverter may itself be why the network is unsure of it.
        if "diverter_switch" in clear or (
            "diverter_switch" in signature.events and signature.snr_db > _QUIET_DB
        ):
            transfer_check.check_transfer(result, signature)
        if "diverter_switch" in clear:
            added_sounds.check_arcing(result, signature, response)
        sound_checks.check_loudness(result, signature, response, clear)
        sound_checks.check_novelty(result, signature, response, clear)
    return result


def _distance(result: Comparison) -> tuple[int, int, float]:
    deviation = sum(abs(measure.value - measure.usual) / measure.tolerance for measure in result.measures)
    return len(result.findings), len(result.doubts), deviation + (result.novelty or 0)


def _why_no_verdict(
    signature: Signature, fingerprint: Fingerprint, step: Step | None, result: Comparison
) -> str | None:
    """Return what else than a fault could explain any difference from the reference."""
    if signature.damaged:
        return "the file is damaged here, so its times cannot be trusted"
    if result.unclear >= 2 and signature.snr_db <= _QUIET_DB:
        return "the recording is too noisy to judge"
    if not result.findings:
        return None
    may_reverse = step is None or step.reversal is None
    if may_reverse and lacks_selector(signature.events) and not lacks_selector(result.reference.onsets_s):
        return "this may be a reversal, which has no reference; give the previous tap position"
    kinds = {reference.kind for reference in fingerprint.references}
    if step is None and fingerprint.knows_steps and not kinds >= _ORDINARY_KINDS:
        return "this may be a kind of step that has no reference; give the tap positions"
    return None


def _compared(
    signature: Signature, fingerprint: Fingerprint | None, step: Step | None
) -> tuple[Condition, Reference | None]:
    if fingerprint is None or not fingerprint.references:
        return Condition(verdict="unknown", findings=[_NO_REFERENCE]), None
    references = fingerprint.references_for(step)
    if not references:
        finding = f"there is no healthy reference for this kind of step ({step_name(fingerprint, step)})"
        return Condition(verdict="unknown", findings=[finding]), None
    result = min((compare(signature, reference) for reference in references), key=_distance)
    verdict: Verdict = "abnormal" if result.findings else "unknown" if result.doubts else "normal"
    findings = result.findings + result.doubts
    if reason := _why_no_verdict(signature, fingerprint, step, result):
        verdict, findings = "unknown", [reason, *findings]
    condition = Condition(
        verdict=verdict,
        findings=findings,
        only_added_sound=verdict == "abnormal" and result.added_sounds == len(result.findings),
        novelty=result.novelty,
        reference=result.reference.name,
        measures=result.measures,
    )
    return condition, result.reference


def _ending(signature: Signature, references: Sequence[Reference]) -> tuple[End, Reference | None]:
    """Judge the ending by each reference, and keep the mildest account."""
    # A reversal's reference says nothing about an operation in which the selector moved.
    references = [one for one in references if signature.events.keys() <= one.onsets_s.keys()] or references
    ends = [(how_it_ended(signature, reference), reference) for reference in references]
    return min(
        ends, key=lambda pair: _MILDEST.index(pair[0].ending), default=(how_it_ended(signature, None), None)
    )


def judge(
    signature: Signature, fingerprint: Fingerprint | None, step: Step | None
) -> tuple[Condition, Reference | None, End]:
    """Return the condition, the reference that fits best, and how the operation ended.

    It is `abnormal` on one sure finding, and `normal` only if every check could be made. A stall needs no
    reference of its own kind of step, nor any at all.
    """
    references = (fingerprint.references_for(step) or fingerprint.references) if fingerprint else []
    end, reference = _ending(signature, references)
    if end.ending in ("stalled", "ran_on") and signature.damaged:
        end = End(
            "unclear", "the drive may have stalled or run on, but sound is lost here; check the tap position"
        )
    if end.ending in ("stalled", "ran_on"):
        name = reference.name if reference else None
        return Condition(verdict="abnormal", findings=[end.finding], reference=name), reference, end
    condition, reference = _compared(signature, fingerprint, step)
    if end.ending == "cut_short":
        is_in_doubt = not any("cut off" in finding for finding in condition.findings)
    else:
        is_in_doubt = bool(end.finding) and condition.verdict == "unknown"
    if is_in_doubt:
        verdict = "abnormal" if condition.verdict == "abnormal" else "unknown"
        condition = condition.model_copy(
            update={"verdict": verdict, "findings": [*condition.findings, end.finding]}
        )
    return condition, reference, End("unclear") if signature.damaged else end


def differs(signature: Signature, fingerprint: Fingerprint | None, step: Step | None) -> bool:
    """Tell whether an operation surely differs from every reference that applies, whatever the cause."""
    references = fingerprint.references_for(step) if fingerprint else []
    return bool(references) and all(compare(signature, reference).findings for reference in references)


def step_name(fingerprint: Fingerprint | None, step: Step | None) -> str | None:
    """Name the kind of a step on this unit."""
    change_over = fingerprint.change_over if fingerprint else ()
    return full_kind(step.kind(change_over), step.reversal) if step else None


def describe_operation(
    signature: Signature, fingerprint: Fingerprint | None = None, step: Step | None = None
) -> Operation:
    """Report an operation's events, times and condition."""
    return _operation(signature, *judge(signature, fingerprint, step), step_name(fingerprint, step))


def describe_run_on(cycles: Sequence[Signature], fingerprint: Fingerprint | None) -> Operation:
    """Report cycles through which the motor did not stop as one operation."""
    end, signature = ran_on(cycles), joined(cycles)
    reference = fingerprint.references[0] if fingerprint and fingerprint.references else None
    findings = [
        end.finding,
        "this is healthy only at through positions such as 9a; if so, give the positions",
    ]
    condition = Condition(
        verdict="unknown" if signature.damaged else "abnormal",
        findings=findings,
        reference=reference.name if reference else None,
    )
    return _operation(signature, condition, reference, End("unclear") if signature.damaged else end, None)


def _operation(
    signature: Signature, condition: Condition, reference: Reference | None, end: End, step: str | None
) -> Operation:
    heard = signature.events
    events = sorted([*heard.values(), *signature.out_of_turn], key=lambda event: event.start_s)
    start, stop = heard.get("motor_start"), heard.get("motor_stop")
    return Operation(
        start_s=signature.start_s,
        end_s=signature.end_s,
        events=events,
        ending=end.ending,
        stopped_after=end.after,
        stopped_at_s=end.at_s,
        run_time_s=round(stop.start_s - start.start_s, 3) if start and stop else None,
        intervals=[
            Interval(
                from_state=one.state, to_state=then.state, duration_s=round(then.start_s - one.start_s, 3)
            )
            for one, then in pairwise(events)
        ],
        diverter_transfer_ms=transfer_ms(signature, reference),
        missing=[state for state in SEQUENCE if all(event.state != state for event in events)],
        extra_impacts_s=[
            round(stray.time_s, 3) for stray in signature.strays if stray.confidence >= event_checks.SURE
        ],
        step=step,
        condition=condition,
    )
