"""Fine-tuning the bundled network on one unit's labelled operations."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from trafolens.errors import InputError, LimitError
from trafolens.oltc import limits
from trafolens.oltc.model.kind import OltcParams
from trafolens.oltc.report.labels import group_operations
from trafolens.oltc.sound.decoding import decode
from trafolens.oltc.sound.denoise import network_input
from trafolens.oltc.sound.features import RATE_HZ, Floats, mel_power
from trafolens.oltc.sound.listening import StateModel, probabilities
from trafolens.oltc.sound.windows import Window, windows
from trafolens.oltc.states import Label
from trafolens.readers.audio import open_recording
from trafolens.registry.bundle import Bundle, case_hash, read_bundle
from trafolens.registry.folder import BUNDLED_DIR
from trafolens.registry.gate import Comparison
from trafolens.runtime import Network
from trafolens_training.oltc.checking import as_model, score_clips
from trafolens_training.oltc.fitting import Material, draw_batch, fit
from trafolens_training.oltc.network import load_network, network_files
from trafolens_training.oltc.scenes import Clip, Noises, labelled_clip, synthesised_noises
from trafolens_training.oltc.upload import Source
from trafolens_training.run import Progress

_LEARNING_RATE = 1.5e-3
_MARGIN_S = 2.0
# Slightly other speeds also put the events on other frame borders.
_SPEEDS = (1.0, 0.99, 1.01, 0.97, 1.03)
# Of one recording, in windows of up to a few minutes. Further files are read up to four times this.
_BACKGROUND_WINDOWS = 12
_LEAST_F1 = 0.8
_COMPARED_OPERATIONS = 2
_NOISY_REPEATS = 20


@dataclass(frozen=True)
class Labelled:
    """One labelled operation at several speeds, its own first."""

    case: str
    clips: list[Clip]


@dataclass(frozen=True)
class Tuned:
    """A network's files, and how it did on operations that were held out."""

    files: dict[str, bytes]
    metrics: dict[str, Any]
    failed_checks: list[str]
    comparison: Comparison | None


def operation_case(digest: bytes, number: int) -> str:
    """Identify a recording's operation."""
    return case_hash(digest + str(number).encode())


def labelled_operations(source: Source) -> list[list[Label]]:
    """Return a recording's labels by operation."""
    return group_operations(source.labels or [], limits.OPERATION_SECONDS)


def _cut(window: Window, groups: Sequence[Sequence[Label]], number: int) -> list[Clip]:
    """Cut out an operation with a margin of background, short of its neighbours."""
    labels = groups[number]
    earliest_s = groups[number - 1][-1].end_s + 0.2 if number else 0
    latest_s = groups[number + 1][0].start_s - 0.05 if number + 1 < len(groups) else np.inf
    start_s = min(max(labels[0].start_s - _MARGIN_S, earliest_s, window.start_s), labels[0].start_s)
    end_s = max(min(labels[-1].end_s + _MARGIN_S, latest_s), labels[-1].end_s)
    first, end = (round((time_s - window.start_s) * RATE_HZ) for time_s in (start_s, end_s))
    samples = _levelled(window.samples[:, first:end])
    shifted = [Label(label.state, label.start_s - start_s, label.end_s - start_s) for label in labels]
    clips = [labelled_clip(samples, shifted, speed) for speed in _SPEEDS] if samples.any() else []
    if len(labels) < 3 or not clips or not all(clip.states.any() for clip in clips):
        raise InputError(f"The operation at {labels[0].start_s:.1f} s needs three labelled sounds or more.")
    return clips


def _levelled(samples: Floats) -> Floats:
    return np.asarray(samples / (np.abs(samples).max(initial=0) + 1e-30))


def _read_labelled(source: Source, pulse: Callable[[], object]) -> list[Labelled]:
    """Return each labelled operation. The rest is not used, since it may hold unlabelled ones."""
    groups, digest, operations = labelled_operations(source), source.digest(), []
    with source.opened() as file, open_recording(file) as recording:
        for window in windows(recording.blocks(RATE_HZ)):
            pulse()
            for number, labels in enumerate(groups):
                is_own = window.own_s[0] <= labels[0].start_s < window.own_s[1]
                if is_own and labels[-1].end_s <= window.end_s + 0.1:
                    operations.append(Labelled(operation_case(digest, number), _cut(window, groups, number)))
        if len(operations) < len(groups):
            end_s = groups[-1][-1].end_s
            raise InputError(f"It lasts {window.end_s:.1f} s, but a label ends at {end_s:.1f} s.")
    return operations


def _read_backgrounds(source: Source, model: StateModel, pulse: Callable[[], object]) -> list[Floats]:
    """Return the sound of a recording that holds no operation, by its folder or else by the model."""
    powers = []
    with source.opened() as file, open_recording(file) as recording:
        for window in islice(windows(recording.blocks(RATE_HZ)), _BACKGROUND_WINDOWS):
            pulse()
            power = mel_power(_levelled(window.samples))
            if source.labels is None and decode(probabilities(model, network_input(power))):
                return []
            powers += [power] if len(power) > 100 and power.any() else []
    return powers


def _split(operations: list[Labelled], seen: Collection[str]) -> tuple[list[Labelled], list[Labelled]]:
    """Hold out a fifth, at least one, and if possible those that the active version has not seen."""
    if len(operations) < 2:
        raise InputError("One operation is labelled. Label two or more; six give a good model.", "dataset")
    ordered = sorted(operations, key=lambda operation: (operation.case in seen, operation.case))
    count = max(len(operations) // 5, 1)
    return ordered[count:], ordered[:count]


def tune(sources: Sequence[Source], params: OltcParams, active: Bundle | None, progress: Progress) -> Tuned:
    """Fine-tune on simulated noise and on the upload's own background."""
    labelled = [source for source in sources if source.labels]
    if sum(len(labelled_operations(source)) for source in labelled) > limits.TRAINING_OPERATIONS:
        raise LimitError(f"It holds over {limits.TRAINING_OPERATIONS} operations. Send fewer.", "dataset")
    operations = []
    for source in labelled:
        operations += _read_labelled(source, lambda: progress(0.02, "reading recordings"))
    seen = set(active.manifest.case_hashes if active else ())
    training, held_out = _split(operations, seen)

    rng = np.random.default_rng(params.seed)
    shipped = read_bundle(BUNDLED_DIR / "oltc").files
    network = load_network(shipped["weights.npy"]).eval()
    noises = synthesised_noises(
        rng, min(16, params.steps // 20 + 1), lambda: progress(0.05, "simulating noise")
    )
    material = Material([clip for operation in training for clip in operation.clips], noises)
    # The unit must be known before its unlabelled recordings can be told from background.
    first_steps = params.steps // 4
    fit(
        network, material, first_steps, _LEARNING_RATE, rng, lambda done: progress(0.1 + done / 5, "training")
    )
    own: dict[str, list[Floats]] = {}
    for source in sources:
        if not source.labels and sum(map(len, own.values())) < 4 * _BACKGROUND_WINDOWS:
            powers = _read_backgrounds(source, as_model(network), lambda: progress(0.3, "reading background"))
            own |= {source.name: powers} if powers else {}
    site_noises = [power for powers in own.values() for power in powers]
    site_noises *= max(len(noises.backgrounds) // (3 * len(site_noises) + 1), 1)
    material = replace(material, noises=Noises([*noises.backgrounds, *site_noises], noises.bangs))
    steps = params.steps - first_steps
    fit(network, material, steps, _LEARNING_RATE, rng, lambda share: progress(0.3 + 0.55 * share, "training"))

    progress(0.85, "exporting")
    files = network_files(network, draw_batch(material, rng)[0], shipped["model.onnx"])
    tuned = _check(files, held_out, synthesised_noises(rng, 2), active)
    counts = {"operations_trained_on": len(training), "background_recordings": list(own)}
    return replace(tuned, metrics=counts | tuned.metrics)


def _check(files: dict[str, bytes], held_out: list[Labelled], noises: Noises, active: Bundle | None) -> Tuned:
    model, clips = Network(files["model.onnx"]), [operation.clips[0] for operation in held_out]
    repeats = max(_NOISY_REPEATS // len(clips), 1)
    quiet = score_clips(model, clips, noises, None)
    metrics = {
        "operations_held_out": len(clips),
        "event_f1": round(quiet.event_f1, 4),
        "event_f1_in_simulated_noise_10_db": round(
            score_clips(model, clips * repeats, noises, 10).event_f1, 4
        ),
        "frame_accuracy": round(quiet.frame_accuracy, 4),
        "recall": quiet.recall,
    }
    failure = (
        f"Its event F1 on the held-out operations is {quiet.event_f1:.2f}. Check the labels, or add more."
    )
    comparison = None
    if active:
        new = [
            operation.clips[0] for operation in held_out if operation.case not in active.manifest.case_hashes
        ]
        candidate, rival = (
            score_clips(network, new * repeats, noises, 10).event_f1
            for network in (model, Network(active.files["model.onnx"]))
        )
        comparison = Comparison("Event F1 in noise", candidate, rival, True, len(new), _COMPARED_OPERATIONS)
    return Tuned(files, metrics, [failure] if quiet.event_f1 < _LEAST_F1 else [], comparison)
