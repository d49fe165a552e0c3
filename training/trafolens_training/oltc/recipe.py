"""The OLTC recipe: a dilated CNN over log-Mel frames, trained with noise mixed in."""

import io
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torchaudio import functional, transforms

from trafolens.errors import InputError
from trafolens.files.archive import open_zip
from trafolens.files.audio import read_audio
from trafolens.oltc.features import BANDS, FRAME_S, RATE_HZ, log_mel
from trafolens.oltc.kind import OltcParams
from trafolens.oltc.simulator import simulate_operation
from trafolens.oltc.states import STATES, Event
from trafolens.schema import parse_json
from trafolens_training.export import export_onnx
from trafolens_training.run import Progress, Run, Trained

Sound = NDArray[np.float32]
Recording = tuple[Sound, list[Event]]
_CLIP_SAMPLES = 9 * RATE_HZ


class StateNetwork(nn.Module):
    """Residual dilated convolutions, which see ten seconds around each frame."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.entry = nn.Conv1d(BANDS, width, 3, padding=1)
        self.blocks = nn.ModuleList(nn.Conv1d(width, width, 3, padding=2**n, dilation=2**n) for n in range(8))
        self.exit = nn.Conv1d(width, len(STATES), 1)

    def logits(self, spectrogram: torch.Tensor) -> torch.Tensor:
        hidden = self.entry(spectrogram).relu()
        for block in self.blocks:
            hidden = hidden + block(hidden).relu()
        return torch.as_tensor(self.exit(hidden))

    def forward(self, spectrogram: torch.Tensor) -> torch.Tensor:
        return self.logits(spectrogram).softmax(1)


def _example(
    recording: Recording, noises: Sequence[Sound], rng: np.random.Generator
) -> tuple[Sound, NDArray[np.int64]]:
    sound, events = np.resize(recording[0], _CLIP_SAMPLES), recording[1]
    sound[len(recording[0]) :] = 0
    noise = noises[int(rng.integers(len(noises)))]
    noise = np.resize(np.roll(noise, rng.integers(len(noise))), _CLIP_SAMPLES)
    mixed = functional.add_noise(torch.tensor(sound), torch.tensor(noise), torch.tensor(rng.uniform(0, 40)))
    spectrogram = log_mel(mixed.numpy())
    labels = np.zeros(spectrogram.shape[1], dtype=np.int64)
    for event in events:
        labels[round(event.start_s / FRAME_S) : round(event.end_s / FRAME_S)] = STATES.index(event.state)
    return spectrogram, labels


def _fit(
    recordings: list[Recording], noises: Sequence[Sound], params: OltcParams, progress: Progress
) -> Trained:
    rng, (held_out, *seen) = np.random.default_rng(params.seed), recordings
    torch.manual_seed(params.seed)
    examples = [_example(seen[index % len(seen)], noises, rng) for index in range(max(len(seen), 64))]
    inputs, labels = (torch.from_numpy(np.stack(part)) for part in zip(*examples, strict=True))
    network, masking = StateNetwork(), transforms.FrequencyMasking(12)
    optimiser = torch.optim.AdamW(network.parameters(), lr=2e-3)
    for step in range(params.steps):
        progress(0.9 * step / params.steps, "training")
        batch = torch.randint(len(inputs), (8,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(network.logits(masking(inputs[batch])), labels[batch]).backward()
        optimiser.step()
    spectrogram, truth = _example(held_out, noises, rng)
    right = network(torch.from_numpy(spectrogram)[None])[0].argmax(0).numpy() == truth
    recall = float(right[truth > 0].mean())
    return Trained(
        files={
            "model.onnx": export_onnx(network, {"log_mel": inputs[:2]}, ["probabilities"], free_axes=(0, 2))
        },
        metrics={"held_out_event_frame_recall": recall},
        data_credit="The uploaded recordings.",
        failed_checks=[] if recall >= 0.5 else [f"It finds {recall:.0%} of the held-out event frames."],
    )


def _read_labels(text: str) -> list[Event]:
    rows = [line.split("\t") for line in text.splitlines() if line.strip()]
    fields = [
        {"start_s": float(start), "end_s": float(end), "state": state.strip()} for start, end, state in rows
    ]
    return [parse_json(Event, event | {"confidence": 1.0}, "dataset") for event in fields]


def train(run: Run[OltcParams]) -> Trained:
    """Train on a zip of recordings, each with Audacity labels of the same stem."""
    recordings = []
    with run.dataset_file.open("rb") as file, open_zip(file) as archive:
        for name in sorted(archive.namelist()):
            labels = str(PurePosixPath(name).with_suffix(".txt"))
            if labels != name and labels in archive.namelist():
                sound = read_audio(io.BytesIO(archive.read(name)), RATE_HZ)
                recordings.append((sound, _read_labels(archive.read(labels).decode("utf-8-sig"))))
    if len(recordings) < 2:
        raise InputError(
            "It needs two or more recordings, each with a label file of the same stem.", "dataset"
        )
    hiss = np.random.default_rng(run.params.seed).standard_normal(_CLIP_SAMPLES, dtype=np.float32)
    return _fit(recordings, [hiss], run.params, run.progress)


def train_bundled(data_dir: Path, progress: Progress) -> Trained:
    """Train the bundled model on simulated units, mixed with real noise."""
    rng, noises = np.random.default_rng(0), []
    for path in sorted((data_dir / "oltc" / "noise").glob("*.flac")):
        if not path.name.startswith("impulse"):
            noises.append(read_audio(io.BytesIO(path.read_bytes()), RATE_HZ))
    trained = _fit([simulate_operation(rng) for _ in range(300)], noises, OltcParams(steps=1500), progress)
    credit = "Simulated tap changers, and public noise recordings that the model card credits."
    return Trained(trained.files, trained.metrics, credit, failed_checks=trained.failed_checks)
