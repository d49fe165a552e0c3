"""Recordings as people make them give the same answer, and bad ones a clear error."""

import io
import struct

import numpy as np
import pytest
import soundfile
from scipy import signal

from tests.oltc.material import classify, m4a, operation, saved, wav
from trafolens import limits
from trafolens.errors import InputError, LimitError
from trafolens.oltc.sound.features import RATE_HZ
from trafolens.readers.audio import read_audio


def at_rate(samples, rate_hz):
    return saved(signal.resample_poly(samples, rate_hz, RATE_HZ), rate_hz, subtype="PCM_24")


def with_length(samples, share, kind="WAV"):
    content = bytearray(saved(samples, kind=kind))
    data = content.index(b"data")
    length = int((len(content) - data - 8) * share) // 2 * 2
    if kind == "RF64":
        struct.pack_into("<QQQ", content, 20, data + length, length, length // 2)
    else:
        struct.pack_into("<I", content, 4, data + length)
        struct.pack_into("<I", content, data + 4, length)
    return bytes(content)


FORMS = {
    "8 bits": lambda x: saved(1.9 * x, subtype="PCM_U8"),
    "16 bits": saved,
    "24 bits": lambda x: saved(x, subtype="PCM_24"),
    "32 bits": lambda x: saved(x, subtype="PCM_32"),
    "64-bit floats": lambda x: saved(x, subtype="DOUBLE"),
    "big-endian": lambda x: saved(x, subtype="FLOAT", endian="BIG"),
    "ADPCM": lambda x: saved(x, subtype="IMA_ADPCM"),
    "RF64": lambda x: saved(x, kind="RF64"),
    "FLAC": lambda x: saved(x, kind="FLAC"),
    "Vorbis": lambda x: saved(x, kind="OGG"),
    "Opus": lambda x: saved(x, kind="OGG", subtype="OPUS"),
    "MP3": lambda x: saved(x, kind="MP3"),
    "m4a": m4a,
    "16 kHz": lambda x: at_rate(x, 16_000),
    "44.1 kHz with an offset": lambda x: saved(
        signal.resample_poly(0.02 * x, 147, 160) + 0.4, 44_100, subtype="FLOAT"
    ),
    "192 kHz": lambda x: at_rate(x, 192_000),
    "500 kHz": lambda x: at_rate(x, 500_000),
    "opposite phases": lambda x: saved(np.stack([x, -x], axis=1)),
    "one live channel of eight": lambda x: saved(np.outer(x, np.arange(8) == 5)),
    "tiny floats": lambda x: wav(1e-12 * x),
    "huge floats": lambda x: wav(1e9 * x),
    "length left at 0": lambda x: with_length(x, 0),
    "stale length": lambda x: with_length(x, 0.5),
    "stale RF64 length": lambda x: with_length(x, 0.5, "RF64"),
    "a Latin-1 tag": lambda x: wav(x) + b"LIST\x14\0\0\0INFOINAM\x08\0\0\0" + "Südost\0\0".encode("latin-1"),
    "notes after the samples": lambda x: wav(x) + b"LIST" + struct.pack("<I", 4004) + b"INFO" + b"~" * 4000,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_simulated_times(form):
    samples, truth = operation()
    answer = classify(FORMS[form](samples))
    [found] = answer.operations
    assert [event.state for event in found.events] == [label.state for label in truth.labels]
    assert [event.start_s for event in found.events] == pytest.approx(
        [e.start_s for e in truth.labels], abs=0.04
    )
    assert answer.recording.duration_s == pytest.approx(len(samples) / RATE_HZ, abs=0.05)
    assert answer.recording.problems == []


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (lambda x: saved(0 * x), "silence"),
        (lambda x: saved(0 * x + 0.25), "silence"),
        (lambda x: saved(np.random.default_rng(0).integers(-1, 2, len(x), dtype=np.int16)), "silence"),
        (lambda x: saved(np.clip(10 * x, -1, 1)), "clipping"),
        (lambda x: saved(0.1 * np.clip(10 * x, -1, 1)), "clipping"),
        (lambda x: saved(np.clip(20 * x, -1, 1), kind="MP3"), "clipping"),
        (lambda x: at_rate(x, 8000), "low_bandwidth"),
        (lambda x: saved(signal.resample_poly(signal.resample_poly(x, 1, 6), 6, 1)), "low_bandwidth"),
        (lambda x: wav(np.where(np.arange(len(x)) == 99_000, np.nan, x)), "damaged"),
        (lambda x: (flac := saved(x, kind="FLAC"))[:100_000] + flac[130_000:], "damaged"),
        (lambda x: 2 * saved(x), "damaged"),
    ],
)
def test_what_is_wrong_with_a_recording_is_named(content, code):
    assert [problem.code for problem in classify(content(operation()[0])).recording.problems] == [code]


def test_public_wav_files_decode_as_libsndfile_decodes_them(public_data):
    for path in sorted((public_data / "oltc" / "formats").glob("*.wav")):
        expected, rate_hz = soundfile.read(path, always_2d=True)
        ours = read_audio(io.BytesIO(path.read_bytes()), rate_hz)
        assert ours == pytest.approx(expected[:, 0] - expected[:, 0].mean(), abs=1e-5), path.name
        assert classify(path.read_bytes()).operations == []


@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile {name}\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:9,\n{path}\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_no_other_file(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (other := tmp_path / "other.wav").write_bytes(wav(operation()[0]))
    (playlist := tmp_path / "list.m3u8").write_text(script.format(name=other.name, path=other))
    with playlist.open("rb") as file, pytest.raises(InputError, match="not a readable recording"):
        read_audio(file, RATE_HZ)


def test_a_channel_can_be_chosen_and_must_be_among_many():
    many = saved(np.outer(operation()[0], np.arange(12) == 9))
    assert [len(classify(many, channel=channel).operations) for channel in (1, 10)] == [0, 1]
    with pytest.raises(LimitError, match="12 channels"):
        classify(many)
    with pytest.raises(InputError, match="1 to 12"):
        classify(many, channel=13)


def test_one_of_several_sound_tracks_must_be_chosen():
    samples = operation()[0]
    both = m4a(0 * samples, samples)
    assert [len(classify(both, channel=channel).operations) for channel in (1, 2)] == [0, 1]
    with pytest.raises(InputError, match="1 to 2, in 2 separate tracks"):
        classify(both)


def test_too_long_a_recording_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "AUDIO_SECONDS", 3)
    with pytest.raises(LimitError, match="may last 3 s"):
        classify(saved(operation()[0], kind="FLAC"))


@pytest.mark.parametrize(
    "form", ["16 bits", "64-bit floats", "big-endian", "RF64", "FLAC", "Vorbis", "MP3", "m4a"]
)
def test_a_mangled_file_gives_an_answer_or_a_message(form):
    rng, sound = np.random.default_rng(0), FORMS[form](operation()[0][50_000:70_000])
    outcomes = set()
    for _ in range(60):
        content = np.frombuffer(sound, np.uint8).copy()
        content[rng.integers(0, rng.choice([50, 400, len(sound)]), rng.integers(1, 9))] = rng.integers(256)
        try:
            classify(
                content[: rng.choice([len(sound), rng.integers(len(sound))])].tobytes()
            ).model_dump_json()
            outcomes.add("answer")
        except InputError:
            outcomes.add("message")
    assert "message" in outcomes
