"""Verdicts on a simulated unit, heard by the bundled network."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import signal

from tests.oltc.material import bundled, operation, saved
from trafolens.errors import InputError
from trafolens.oltc.condition.fingerprint import Fingerprint, learn_fingerprint
from trafolens.oltc.condition.verdict import describe_operation
from trafolens.oltc.simulation import background
from trafolens.oltc.sound.features import RATE_HZ
from trafolens.oltc.sound.listening import signatures_in
from trafolens.oltc.sound.timing import Reading
from trafolens.oltc.steps import parse_steps
from trafolens.readers.audio import read_audio


def step(previous, origin, target):
    return parse_steps(f"{origin},{target}", str(previous))[0]


UP_EVEN, UP_ODD, DOWN_EVEN = step(2, 3, 4), step(3, 4, 5), step(6, 5, 4)
REVERSAL, CHANGE_OVER = step(4, 3, 4), step(7, 8, "9a")


def heard(samples):
    [signature] = signatures_in(bundled().hearing, samples)
    return signature


@cache
def fingerprint(*steps):
    healthy = [(heard(operation(number, step=one)[0]), one) for one in steps for number in range(100, 105)]
    return Fingerprint.model_validate_json(learn_fingerprint(healthy).model_dump_json())


def condition(samples, known=(None,), given=None):
    return describe_operation(heard(samples), fingerprint(*known), given).condition


@pytest.mark.parametrize("number", range(5))
def test_a_healthy_operation_is_normal_at_any_gain(number):
    found = condition(operation(number)[0] * 10.0**-number)
    assert (found.verdict, found.findings) == ("normal", [])
    assert found.novelty < 1


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("slow_diverter", "diverter transfer"),
        ("slow_run", "run time"),
        ("late_diverter", "selector stop to diverter switch"),
        ("no_diverter", "diverter switch is missing"),
        ("no_braking", "braking is missing"),
        ("late_braking", "motor stop to braking"),
        ("extra_impact", "extra impact at"),
        ("squeal", "squeal near"),
        ("arcing", "a hiss like arcing"),
    ],
)
def test_each_fault_is_found_and_named(fault, words):
    found = condition(operation(1, fault)[0])
    assert found.verdict == "abnormal"
    assert any(words in finding for finding in found.findings), found.findings


@pytest.mark.parametrize(("fault", "verdict"), [("slow_diverter", "abnormal"), (None, "normal")])
def test_the_diverters_rhythm_decides_where_the_timer_wavers(fault, verdict):
    usual_ms = operation(2)[1].transfer_ms
    signature = replace(
        heard(operation(2, fault)[0]), readings=[Reading(usual_ms, 0.4), Reading(2 * usual_ms, 0.6)]
    )
    assert describe_operation(signature, fingerprint(None)).condition.verdict == verdict


def test_the_times_reported_are_the_simulated_ones():
    samples, truth = operation(2, "slow_diverter")
    found = describe_operation(heard(samples), fingerprint(None))
    onsets_s = [label.start_s for label in truth.labels]
    assert found.diverter_transfer_ms == pytest.approx(truth.transfer_ms, abs=1.5)
    assert found.run_time_s == pytest.approx(onsets_s[4] - onsets_s[0], abs=0.02)
    assert [interval.duration_s for interval in found.intervals] == pytest.approx(np.diff(onsets_s), abs=0.02)


def test_without_a_reference_the_verdict_is_unknown_and_a_missing_event_still_shows():
    found = describe_operation(heard(operation(1, "no_braking")[0]))
    assert (found.condition.verdict, found.missing) == ("unknown", ["braking"])


@pytest.mark.parametrize("snr_db", [5, 0, -4, -8, -12])
def test_noise_never_makes_a_healthy_operation_abnormal(snr_db):
    samples, truth = operation(3)
    noise = np.random.default_rng(0).standard_normal(len(samples), dtype=np.float32)
    signatures = signatures_in(bundled().hearing, background.with_noise(samples, truth.labels, noise, snr_db))
    verdicts = {
        describe_operation(signature, fingerprint(None)).condition.verdict for signature in signatures
    }
    assert verdicts <= ({"unknown"} if snr_db <= -8 else {"normal", "unknown"})


def test_loud_hum_hides_no_extra_impact():
    samples, truth = operation(1, "extra_impact")
    hum = background.core_hum(np.random.default_rng(0), len(samples))
    found = condition(background.with_noise(samples, truth.labels, hum, -10))
    assert (found.verdict, found.findings[0][:12]) == ("abnormal", "extra impact")


def test_a_recording_that_stops_early_or_clips_is_unknown():
    samples, truth = operation(3)
    early = condition(samples[: int((truth.labels[5].start_s - 0.02) * RATE_HZ)])
    assert (early.verdict, early.findings) == (
        "unknown",
        ["the recording is cut off where the braking is due"],
    )
    assert condition(np.clip(samples, -0.1, 0.1)).verdict == "unknown"


@pytest.mark.parametrize(
    ("rate_hz", "kind", "verdict"),
    [(44_100, "MP3", "normal"), (32_000, "OGG", "normal"), (8000, "WAV", "unknown")],
)
def test_another_recorder_makes_no_fault(rate_hz, kind, verdict):
    content = saved(signal.resample_poly(operation(2)[0], rate_hz, RATE_HZ), rate_hz, kind)
    assert condition(read_audio(io.BytesIO(content), RATE_HZ)).verdict == verdict


@pytest.mark.parametrize("kind", [UP_EVEN, UP_ODD, DOWN_EVEN, REVERSAL, CHANGE_OVER])
def test_each_kind_of_step_has_its_own_reference(kind):
    every = (UP_EVEN, UP_ODD, DOWN_EVEN, REVERSAL, CHANGE_OVER)
    assert condition(operation(1, step=kind)[0], every, kind).verdict == "normal"
    assert condition(operation(1, step=kind)[0], every).verdict == "normal"
    assert condition(operation(1, "slow_run", kind)[0], every, kind).verdict == "abnormal"


@pytest.mark.parametrize("kind", [UP_ODD, DOWN_EVEN, REVERSAL, CHANGE_OVER])
def test_a_kind_without_a_reference_is_unknown(kind):
    found = condition(operation(1, step=kind)[0], (UP_EVEN,), kind)
    assert found.verdict == "unknown"
    assert "no healthy reference for this kind of step" in found.findings[0]


def test_a_silent_selector_is_a_fault_only_if_the_step_was_no_reversal():
    samples = operation(1, step=REVERSAL)[0]
    assert condition(samples).verdict == "unknown"
    assert condition(samples, given=UP_EVEN).verdict == "abnormal"


@pytest.mark.parametrize(
    ("positions", "previous", "kinds"),
    [
        ("7,8,7,6", None, [("raise to even", None), ("lower to odd", True), ("lower to even", False)]),
        ("9a, 9B", "8", [("change-over 9a to 9b", False)]),
        ("2L,1L,N", "1L", [("raise to odd", True), ("change-over -1 to 0", False)]),
        ("11,12", None, [("change-over 11 to 12", None)]),
    ],
)
def test_tap_positions_give_the_kind_of_step(positions, previous, kinds):
    assert [(one.kind([12]), one.reversal) for one in parse_steps(positions, previous)] == kinds


@pytest.mark.parametrize("positions", ["7", "7,7", "7,9", "7,x", "", "7,,8"])
def test_impossible_positions_are_refused(positions):
    with pytest.raises(InputError) as raised:
        parse_steps(positions)
    assert raised.value.field == "positions"
