"""Operations that stall, run on or are cut short, and sounds that are added to a healthy one."""

import io
import json
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import soundfile
from scipy import signal

from tests.oltc import edits
from tests.oltc.material import bundled, operation, saved, wav, with_reference
from trafolens.oltc.model.kind import KIND
from trafolens.oltc.report.picture import draw_operation
from trafolens.oltc.simulation import sounds
from trafolens.oltc.steps import parse_steps
from trafolens.registry.bundle import read_bundle
from trafolens.registry.folder import BUNDLED_DIR


@cache
def site():
    return with_reference([operation(number)[0] for number in range(100, 105)])


def healthy():
    samples, truth = operation(1)
    return samples, truth.labels


def stalled(stage, way):
    samples, labels = healthy()
    stall_s = (2 * labels[stage].end_s + labels[stage + 1].start_s) / 3
    return edits.stalled(samples, labels, stall_s, way, np.random.default_rng(0)), stall_s


def heard(model, samples, positions=None):
    return model.classify(io.BytesIO(wav(samples)), parse_steps(positions))


@pytest.mark.parametrize("way", edits.STALLS)
@pytest.mark.parametrize("stage", range(3))
def test_a_stall_is_abnormal_and_names_the_last_stage(stage, way):
    [found] = heard(site(), stalled(stage, way)[0]).operations
    assert (found.condition.verdict, found.ending) == ("abnormal", "stalled")
    assert found.stopped_after == healthy()[1][stage].state
    assert "diverter_switch" in found.missing
    assert "between taps" in found.condition.findings[0]


@pytest.mark.parametrize("stage", range(4))
def test_a_stall_is_timed_and_the_same_moment_cut_off_is_none(stage):
    samples, stall_s = stalled(stage, "stops")
    [found] = heard(site(), samples).operations
    assert (found.ending, found.stopped_at_s) == ("stalled", pytest.approx(stall_s, abs=0.25))
    cut = healthy()[0][: edits.at(stall_s)]
    for recording in (cut, np.pad(cut, (0, edits.at(6)))):
        [found] = heard(site(), recording).operations
        assert (found.condition.verdict, found.ending) == ("unknown", "cut_short")


@pytest.mark.parametrize("way", ["stops", "runs down", "labours"])
@pytest.mark.parametrize("stage", range(4))
def test_without_a_reference_a_stall_is_abnormal_and_says_how_sure_that_is(stage, way):
    [found] = heard(bundled(), stalled(stage, way)[0]).operations
    assert (found.condition.verdict, found.ending) == ("abnormal", "stalled")
    assert found.stopped_after == healthy()[1][stage].state
    assert found.condition.findings[0].endswith("could sound the same")


@pytest.mark.parametrize("stage", range(4))
def test_without_a_reference_a_stall_is_timed_in_a_long_recording_and_a_cut_is_none(stage):
    samples, stall_s = stalled(stage, "stops")
    quiet = edits.background(*healthy(), edits.at(20))
    [found] = heard(bundled(), np.concatenate([quiet, samples, quiet])).operations
    assert (found.start_s, found.stopped_at_s) == pytest.approx((21.2, 20 + stall_s), abs=0.25)
    cut = healthy()[0][: edits.at(stall_s)]
    for recording in (cut, np.pad(cut, (0, edits.at(6))), np.concatenate([cut, 0 * quiet[:99_000], quiet])):
        assert all(one.condition.verdict == "unknown" for one in heard(bundled(), recording).operations)


def stopped_by_its_contactor(running):
    """Return the healthy operation with this sound between its diverter switch and its motor stop."""
    samples, labels = healthy()
    before, after = samples[: edits.at(labels[3].end_s + 0.15)], samples[edits.at(labels[4].start_s - 0.01) :]
    return np.concatenate([before, running, after])


def steady(seconds):
    samples, labels = healthy()
    part = samples[edits.at(labels[0].end_s + 0.3) : edits.at(labels[1].start_s - 0.05)]
    return np.resize(np.concatenate([part, part[::-1]]), edits.at(seconds))


def test_without_a_reference_an_early_stop_after_the_diverter_is_no_all_clear():
    [found] = heard(bundled(), stopped_by_its_contactor(steady(0.05))).operations
    assert found.condition.verdict == "unknown"
    assert "a stall is not ruled out" in found.condition.findings[-1]


@pytest.mark.parametrize(("speed", "verdict"), [(0.65, "abnormal"), (0.95, "unknown")])
def test_without_a_reference_a_motor_that_slows_before_its_contactor_has_stalled(speed, verdict):
    running = signal.resample_poly(steady(0.6 * speed), 100, round(100 * speed))
    running += edits.background(*healthy(), len(running))
    [found] = heard(bundled(), stopped_by_its_contactor(running)).operations
    assert found.condition.verdict == verdict
    said = re.findall(r"slowed to about (\d+) %", found.condition.findings[0])
    assert [int(percent) for percent in said] == [pytest.approx(65, abs=5)] * (verdict == "abnormal")


@pytest.mark.parametrize(("seconds", "ending"), [(1, "cut_short"), (8, "unclear")])
def test_without_a_reference_a_motor_that_still_runs_has_not_finished(seconds, ending):
    samples, labels = healthy()
    until = edits.at(labels[5].end_s + seconds)
    running = np.concatenate([samples[: edits.at(labels[4].start_s)], steady(10)])[:until]
    sounds.add_at(
        running, samples[edits.at(labels[4].start_s) : edits.at(labels[5].end_s)], labels[4].start_s
    )
    assert [found.ending for found in heard(bundled(), running).operations] == [ending]


@pytest.mark.parametrize("stage", range(3))
def test_without_a_reference_a_cut_run_does_not_pass_in_silence(stage):
    answer = heard(bundled(), healthy()[0][: edits.at(stalled(stage, "stops")[1])])
    notes = [problem.message for problem in answer.recording.problems]
    notes += [found.ending for found in answer.operations]
    assert any("The recording ends while it runs" in note or note == "cut_short" for note in notes)


def test_a_diverter_above_a_narrow_recordings_band_is_no_stall(public_data):
    samples, rate_hz = soundfile.read(public_data / "oltc/composite/unit3/train/op02.flac")
    content = saved(signal.resample_poly(samples, 8000, rate_hz), 8000)
    [found] = bundled().classify(io.BytesIO(content)).operations
    assert (found.condition.verdict, found.ending) == ("unknown", "unclear")
    assert "above the recording's bandwidth" in found.condition.findings[-1]


@pytest.mark.parametrize("model", [site, bundled])
@pytest.mark.parametrize(("first", "last"), [(3, 3), (4, 5)])
def test_a_dropout_over_an_event_is_damage_and_no_stall(model, first, last):
    samples, labels = healthy()
    samples, from_s = samples.copy(), labels[first].start_s - 0.15
    samples[edits.at(from_s) : edits.at(labels[last].end_s + 0.15)] = 0
    answer = heard(model(), samples)
    assert [found.condition.verdict for found in answer.operations] == ["unknown"]
    [problem] = answer.recording.problems
    assert (problem.code, f"first at {from_s:.1f} s" in problem.message) == ("damaged", True)


@pytest.mark.parametrize("model", [site, bundled])
@pytest.mark.parametrize("padding_s", [(4, 0), (0, 4), (150, 30)])
def test_digital_silence_around_a_recording_only_shifts_its_times(model, padding_s):
    samples = stalled(2, "stops")[0]
    [plain] = heard(model(), samples).operations
    answer = heard(model(), np.pad(samples, [edits.at(seconds) for seconds in padding_s]))
    [found] = answer.operations
    assert (found.ending, found.stopped_at_s - padding_s[0]) == ("stalled", pytest.approx(plain.stopped_at_s))
    assert answer.recording.problems == []
    assert answer.segments[-1].end_s == pytest.approx(answer.recording.duration_s, abs=0.01)


@pytest.mark.parametrize("after_s", [0.02, 0.1, 0.2])
@pytest.mark.parametrize("silence_s", [0, 4])
def test_a_cut_just_after_the_diverter_is_neither_a_stall_nor_arcing(after_s, silence_s):
    samples, labels = healthy()
    cut = np.pad(samples[: edits.at(labels[3].end_s + after_s)], (0, edits.at(silence_s)))
    [found] = heard(site(), cut).operations
    assert (found.condition.verdict, found.ending) == ("unknown", "cut_short")


def test_a_recording_that_begins_during_the_run_does_not_judge_the_selector():
    samples, labels = healthy()
    [found] = heard(site(), samples[edits.at(labels[1].start_s - 0.4) :]).operations
    assert found.condition.verdict == "unknown"
    assert not any("selector" in measure.name for measure in found.condition.measures)


def test_a_background_that_comes_and_goes_is_no_stall():
    quiet = edits.background(*healthy(), edits.at(20))
    loud = 10 * edits.rms(quiet) * sounds.coloured_noise(np.random.default_rng(0), len(quiet), -2)
    assert heard(bundled(), np.concatenate([quiet, quiet + loud, quiet])).operations == []


def test_a_site_model_without_the_later_files_and_fields_reports_a_stall():
    bundle, stored = read_bundle(BUNDLED_DIR / "oltc"), site().fingerprint.model_dump()
    del stored["references"][0]["diverter_map_db"]
    files = {"model.onnx": bundle.files["model.onnx"], "fingerprint.json": json.dumps(stored).encode()}
    [found] = heard(KIND.load(replace(bundle, files=files)), stalled(1, "clunks")[0]).operations
    assert found.ending == "stalled"


def test_a_stall_stays_abnormal_whatever_the_positions_say():
    answer = heard(site(), stalled(1, "stops")[0], "7,8,9")
    assert [found.condition.verdict for found in answer.operations] == ["abnormal"]
    assert [problem.code for problem in answer.recording.problems] == ["positions"]


@pytest.mark.parametrize("model", [site, bundled])
@pytest.mark.parametrize(("taps", "positions"), [(2, None), (3, "7,8"), (2, "7,8,9")])
def test_a_run_on_is_one_abnormal_operation(model, taps, positions):
    [found] = heard(model(), edits.run_on(*healthy(), taps), positions).operations
    assert (found.condition.verdict, found.ending) == ("abnormal", "ran_on")
    assert [event.state for event in found.events].count("diverter_switch") == taps


def test_a_drive_may_run_through_a_through_position_and_make_steps_in_quick_succession():
    samples, labels = healthy()
    through = heard(site(), edits.run_on(samples, labels, 2), "8,9a,9b").operations
    assert [found.condition.verdict for found in through] == ["unknown", "unknown"]
    twice = np.concatenate([samples[: edits.at(labels[5].end_s + 0.2)], samples[edits.at(1.0) :]])
    assert [found.ending for found in heard(site(), twice).operations] == ["finished", "finished"]


def test_another_machine_gets_a_note_and_is_no_operation_of_the_unit():
    rng = np.random.default_rng(4)
    track = edits.background(*healthy(), edits.at(7))
    level = 10 * edits.rms(track)
    sounds.add_at(track, level * sounds.motor_loop(rng, 50), 2)
    sounds.add_at(track, 20 * level * sounds.strike(rng), 2)
    answer = heard(site(), track)
    [problem] = answer.recording.problems
    assert (answer.operations, problem.code) == ([], "unexplained_sound")
    assert "from 2.0 to 4." in problem.message


@pytest.mark.parametrize(
    ("add", "words"),
    [
        (edits.with_squeal, "squeal near"),
        (edits.with_grinding, "grinding"),
        (edits.with_arcing, "like arcing"),
    ],
)
def test_a_sound_in_part_of_the_run_is_named(add, words):
    [found] = heard(site(), add(*healthy(), np.random.default_rng(1))).operations
    assert found.condition.verdict == "abnormal"
    assert any(words in finding for finding in found.condition.findings), found.condition.findings


def test_a_squeal_is_told_from_birdsong_and_birdsong_is_no_fault():
    (samples, labels), time_s = healthy(), sounds.seconds(edits.at(0.45))
    call = np.sin(2 * np.pi * 2500 * time_s) * np.hanning(len(time_s)) * edits.motor_rms(samples, labels)
    birds = samples.copy()
    for start_s in (0.3, labels[0].end_s + 0.6, labels[5].end_s + 0.6):
        sounds.add_at(birds, call, start_s)
    assert [found.condition.findings for found in heard(site(), birds).operations] == [[]]
    [found] = heard(site(), edits.with_squeal(birds, labels, np.random.default_rng(1))).operations
    assert (found.condition.verdict, found.condition.findings[0][:11]) == ("abnormal", "squeal near")


def test_a_moved_microphone_or_a_slightly_slower_run_is_no_fault():
    samples = healthy()[0]
    for changed in (edits.slower(samples), edits.microphone_moved(samples, np.random.default_rng(0))):
        assert [found.condition.verdict for found in heard(site(), changed).operations] == ["normal"]


def test_a_stall_with_one_event_can_be_drawn():
    assert draw_operation(site(), io.BytesIO(wav(stalled(0, "stops")[0]))).startswith(b"\x89PNG")
