"""Simulated units, files and uploads for the tap-changer tests."""

import io
import zipfile
from dataclasses import replace
from functools import cache

import av
import numpy as np
import soundfile

from trafolens.oltc.condition.fingerprint import FILE_NAME, learn_fingerprint
from trafolens.oltc.demo import in_substation
from trafolens.oltc.model.kind import KIND
from trafolens.oltc.simulation.mechanism import random_unit, simulate_operation
from trafolens.oltc.sound.features import RATE_HZ
from trafolens.oltc.sound.listening import signatures_in
from trafolens.readers.audio import encode_wav
from trafolens.registry.bundle import read_bundle
from trafolens.registry.folder import BUNDLED_DIR


@cache
def bundled():
    return KIND.load(read_bundle(BUNDLED_DIR / "oltc"))


def with_reference(recordings):
    """Return the bundled model with a fingerprint of these recordings, as a job without labels makes it."""
    hearing = replace(bundled().hearing, stall_network=None)
    healthy = [(one, None) for samples in recordings for one in signatures_in(hearing, samples)]
    bundle = read_bundle(BUNDLED_DIR / "oltc")
    stored = learn_fingerprint(healthy).model_dump_json().encode()
    return KIND.load(replace(bundle, files={**bundle.files, FILE_NAME: stored}))


@cache
def unit(seed=0):
    return random_unit(np.random.default_rng(seed))


@cache
def operation(number=0, fault=None, step=None, seed=0, snr_db=22):
    """Return the samples of a simulated operation beside a humming transformer, and the truth about it."""
    rng = np.random.default_rng([seed, number])
    truth = simulate_operation(unit(seed), rng, step, fault)
    samples = in_substation(truth, rng, snr_db)
    return samples * np.float32(0.5 / np.abs(samples).max()), truth


def wav(samples):
    return encode_wav(samples.astype(np.float32), RATE_HZ)


def saved(samples, rate_hz=RATE_HZ, kind="WAV", subtype=None, endian=None):
    """Write frames by channels with libsndfile, which shares no code with our decoder."""
    file = io.BytesIO()
    soundfile.write(file, samples, rate_hz, subtype, endian, format=kind)
    return file.getvalue()


def m4a(*tracks):
    """Write AAC as phones do, with the index at the end."""
    file = io.BytesIO()
    with av.open(file, "w", format="ipod") as container:
        streams = [container.add_stream("aac", rate=RATE_HZ, layout="mono") for _ in tracks]
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
            frame.rate, frame.pts = RATE_HZ, 0
            container.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def classify(content, **options):
    return bundled().classify(io.BytesIO(content), **options)


def label_text(labels):
    return "".join(f"{label.start_s:.4f}\t{label.end_s:.4f}\t{label.state}\n" for label in labels)


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def site_files(numbers, labelled=True, fault=None):
    files = {f"op{number}.wav": wav(operation(number, fault)[0]) for number in numbers}
    labels = {f"op{number}.txt": label_text(operation(number, fault)[1].labels) for number in numbers}
    return files | labels if labelled else files
