"""Label files, zips and the authors' MATLAB layout."""

import io
import zipfile
from itertools import groupby

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matio import save_to_mat

from tests.oltc.material import operation, site_files, wav, zipped
from trafolens.errors import InputError, LimitError
from trafolens.oltc import limits
from trafolens.oltc.report.labels import group_operations, read_labels
from trafolens.oltc.sound.features import RATE_HZ
from trafolens.oltc.sound.stalls import OTHER_DRIVE
from trafolens.oltc.states import Label
from trafolens.readers.audio import read_audio
from trafolens_training.oltc.scenes import labelled_clip, played_at, synthesised_noises
from trafolens_training.oltc.stall_scenes import drive_scene, noise_scene
from trafolens_training.oltc.upload import unpack_upload

CLEAN = "0.500000\t0.620000\tmotor_start\n2.400000\t2.610000\tgeneva_drive\n"
LABELS = [Label("motor_start", 0.5, 0.62), Label("geneva_drive", 2.4, 2.61)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        CLEAN.replace(".", ",").encode(),
        CLEAN.replace("\t", ",").encode(),
        CLEAN.replace(".", ",").replace("\t", ";").encode(),
        CLEAN.replace("_", " ").title().encode(),
        CLEAN.replace("\n", "\n\\\t100.0\t8000.0\n").encode(),
        f"start\tend\tlabel\n{CLEAN}0.62\t2.4\tidle\n".encode(),
        f"#start\tend\n{CLEAN}# checked\n".encode(),
        b"2.4\t2.61\t3\n0.5\t0.62\t2",
    ],
)
def test_labels_as_people_save_them(content):
    assert read_labels(content, "a.txt") == LABELS


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("3\t3.1\tdiverter?!x", "line 3: 'diverter.*' is no state"),
        ("3\t3\tbraking", "line 3: The label must end after"),
        ("3\tbraking", "line 3: Write the start and end"),
        ("#VALUE!\t3.1\tbraking", "line 3: Write the start and end"),
        ("2.5\t3\tbraking", "overlap at 2.50 s"),
    ],
)
def test_a_bad_label_is_named(line, words):
    with pytest.raises(InputError, match=f"a.txt.*{words}"):
        read_labels((CLEAN + line).encode(), "a.txt")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.sampled_from(["1", "2.5", ",", "\t", "\n", "braking", "1e999", "-", '"', "\0", "٣", " ", "\\"])
    )
)
def test_any_text_gives_sound_labels_or_a_message(pieces):
    try:
        labels = read_labels("".join(pieces).encode(), "a.txt")
    except InputError:
        return
    assert all(0 <= label.start_s < label.end_s < np.inf for label in labels)


def test_a_first_label_without_its_start_is_no_heading():
    with pytest.raises(InputError, match="line 1: Write the start"):
        read_labels(CLEAN.replace("0.500000", "n/a").encode(), "a.txt")


def test_labels_split_into_operations():
    states = [
        "motor_start",
        "diverter_switch",
        "motor_stop",
        "braking",
        "motor_start",
        "motor_stop",
        "geneva_drive",
    ]
    labels = [Label(state, second, second + 0.1) for second, state in enumerate(states)]
    assert [len(group) for group in group_operations(labels, 20)] == [4, 2, 1]


@pytest.fixture
def unpack(tmp_path):
    def unpacked(content):
        (tmp_path / "upload").write_bytes(content)
        return {source.name: source for source in unpack_upload(tmp_path / "upload", tmp_path)}

    return unpacked


def test_a_zip_as_people_pack_it(unpack):
    sounds = [wav(operation(number)[0][:1000]) for number in range(4)]
    files = {
        "T1\\Op 1.WAV": sounds[0],
        "T1\\op 1.TXT": CLEAN,
        "__MACOSX/T1/._Op 1.WAV": b"junk",
        "T1/copy.wav": sounds[0],
        "audio/b.wav": sounds[1],
        "labels/b.txt": CLEAN,
        "c.wav": sounds[2],
        "background/rain.wav": sounds[3],
        "readme.txt": "Recorded in May.",
        "Positions.csv": "File;From;To;Previous\nop 1;7;8;6\nc.wav;8;9;\nc.wav;9;8;\n",
    }
    sources = unpack(zipped(files))
    expected = {"T1\\Op 1.WAV": LABELS, "audio/b.wav": LABELS, "c.wav": None, "background/rain.wav": []}
    assert {name: source.labels for name, source in sources.items()} == expected
    assert [step.reversal for name in ("T1\\Op 1.WAV", "c.wav") for step in sources[name].steps] == [
        False,
        None,
        True,
    ]


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ({"op9.txt": CLEAN}, "op9.txt have no recording"),
        ({"positions.csv": "file,from,to\nop5.wav,1,2\n"}, "row 2: 0 recordings are named 'op5.wav'"),
        ({"positions.csv": "file,from,to\nop0.wav,1,3\n"}, "row 2: One operation cannot go from 1 to 3"),
        ({"positions.csv": "file,from\nop0.wav,1\n"}, "Add the column to"),
    ],
)
def test_a_mistake_in_the_zip_is_named(unpack, extra, words):
    with pytest.raises(InputError, match=words):
        unpack(zipped(site_files([0]) | extra))


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_mangled_zip_gives_recordings_or_a_message(unpack, method):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr("a.wav", wav(operation()[0][:50]))
        archive.writestr("a.txt", CLEAN)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        content = np.frombuffer(file.getvalue(), np.uint8).copy()
        content[rng.integers(len(content), size=2)] = rng.integers(256)
        try:
            assert unpack(content.tobytes())
        except InputError:
            refused += 1
    assert refused > 100


def matlab_file(folder, version, rows=None):
    """Build a file in the authors' layout; their own is not available."""
    samples, truth = operation()
    names = ["MOTOR_START", "MOTOR", "GENEVA_DRIVE", "DIVERTER", "MOTOR_STOPS", "TRANSITION_INIT"]
    rows = rows or [
        (round(label.start_s * RATE_HZ) + 1, round(label.end_s * RATE_HZ), f"SEG_{name}")
        for label, name in zip(truth.labels, names, strict=True)
    ]
    first, last, texts = zip(*rows, strict=True)
    cell = np.empty((1, 2), dtype=object)
    cell[0, 0] = samples.astype(float)[:, None]
    cell[0, 1] = pd.DataFrame(
        {
            "Limits_1": np.array(first, float),
            "Limits_2": np.array(last, float),
            "Label": pd.Categorical(texts),
        }
    )
    save_to_mat(str(folder / "built.mat"), {"data_segmented": cell}, version=version)
    return (folder / "built.mat").read_bytes()


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_the_authors_layout_is_read(unpack, tmp_path, version):
    samples, truth = operation()
    content = matlab_file(tmp_path, version)
    for upload in (content, zipped({"elin.mat": content})):
        [source] = unpack(upload).values()
        assert [label.state for label in source.labels] == [label.state for label in truth.labels]
        assert [label.start_s for label in source.labels] == pytest.approx(
            [e.start_s for e in truth.labels], abs=1e-4
        )
        assert np.abs(read_audio(io.BytesIO(source.path.read_bytes()), RATE_HZ) - samples).max() < 1e-3


def test_the_authors_two_corrections_are_made(unpack, tmp_path):
    rows = [(4562197, 4572255, "SEG_MOTOR_STOPS"), (4580365, 4590000, "SEG_MOTOR_START")]
    [source] = unpack(matlab_file(tmp_path, "v7", rows)).values()
    assert source.labels == [Label("motor_start", 4562196 / RATE_HZ, 4572255 / RATE_HZ)]


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_a_matlab_file_that_is_cut_or_too_large_is_refused(unpack, tmp_path, monkeypatch, version):
    content = matlab_file(tmp_path, version)
    for length in (20, 130, 600, len(content) // 2):
        with pytest.raises(InputError, match="cannot be read"):
            unpack(content[:length])
    monkeypatch.setattr(limits, "MAT_UNPACKED_BYTES", len(content) + 1)
    with pytest.raises(LimitError):
        unpack(content)


def test_a_matlab_file_opens_no_other_file(unpack, tmp_path):
    matlab_file(tmp_path, "v7.3")
    with h5py.File(tmp_path / "built.mat", "a") as file:
        file["elsewhere"] = h5py.ExternalLink(tmp_path / "other.h5", "/")
    with pytest.raises(InputError, match="links to other files"):
        unpack((tmp_path / "built.mat").read_bytes())


def test_training_scenes_label_a_stall_by_its_stages_and_nothing_else_as_one():
    (samples, truth), rng = operation(), np.random.default_rng(0)
    clip, noises = labelled_clip(samples, truth.labels), synthesised_noises(rng, 1)
    found = set()
    for _ in range(60):
        states = drive_scene(clip, noises, noises.backgrounds[:1], rng)[0].states
        found.add(tuple(int(state) for state, _ in groupby(states) if state))
    assert found >= {(1,), (1, 2), (1, 2, 3), (1, 2, 3, 4), (OTHER_DRIVE,)}
    assert all(stages == (OTHER_DRIVE,) or OTHER_DRIVE not in stages for stages in found)
    assert not noise_scene(noises, rng).states.any()


def test_a_faster_sound_is_shorter_and_higher_on_every_channel():
    tone = np.sin(2 * np.pi * 500 * np.arange(10_000) / 10_000)
    faster = played_at(np.stack([tone, -tone]), 1.25)
    assert faster.shape == (2, 8_000)
    assert np.abs(np.fft.rfft(faster, 10_000)).argmax(axis=1).tolist() == [625, 625]
