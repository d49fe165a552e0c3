"""The network that hears a stall on a unit that is not known."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import nn

from trafolens.oltc.sound.denoise import network_input
from trafolens.oltc.sound.features import Floats
from trafolens.oltc.sound.listening import StateModel, probabilities
from trafolens.oltc.sound.stalls import INPUTS, OTHER_DRIVE, STEP_FRAMES, stall_input
from trafolens_training.export import export_onnx
from trafolens_training.oltc.fitting import Material
from trafolens_training.oltc.network import StateNetwork
from trafolens_training.oltc.scenes import pick
from trafolens_training.oltc.stall_scenes import drive_scene, noise_scene

ROWS, EPOCHS = 8000, 8
_ROW_STEPS, _BATCH = 1536, 4
# The inputs are kept as bytes, in so many steps to the unit.
_SCALE = 48

Bytes = NDArray[np.uint8]


class StallNetwork(StateNetwork):
    """Gives each 40 ms its class, from 12 s of sound on each side."""

    def __init__(self) -> None:
        super().__init__(40, 56, INPUTS, OTHER_DRIVE + 1, (1, 2, 4, 8, 14, 3))

    def forward(self, views: torch.Tensor) -> torch.Tensor:
        return self.logits(views).softmax(1)


def simulated_rows(
    count: int,
    material: Material,
    motors: Sequence[Floats],
    model: StateModel,
    rng: Generator,
    pulse: Callable[[], object],
) -> tuple[Bytes, Bytes]:
    """Return rows of inputs and their classes. A gap between two scenes stands for a recording's end."""
    inputs = np.zeros((count, INPUTS, _ROW_STEPS), dtype=np.uint8)
    classes = np.zeros((count, _ROW_STEPS), dtype=np.uint8)
    for row in range(count):
        pulse()
        first = 0
        while (room := _ROW_STEPS - first) > 100:
            scene, is_cut = (
                (noise_scene(material.noises, rng), False)
                if room < 250 or rng.random() < 0.15
                else drive_scene(pick(material.clips, rng), material.noises, motors, rng)
            )
            gap = int(rng.integers(15, 40)) * (is_cut or rng.random() < 0.4)
            first += gap
            views = network_input(scene.power)
            own = stall_input(views, probabilities(model, views))[:, : _ROW_STEPS - first]
            steps = slice(first, first + own.shape[1])
            if scene.states[STEP_FRAMES * own.shape[1] - 30 :].any() and steps.stop == _ROW_STEPS:
                break
            inputs[row, :, steps] = (own * _SCALE + 0.5).clip(max=255)
            classes[row, steps] = scene.states[STEP_FRAMES // 2 :: STEP_FRAMES][: own.shape[1]]
            first = steps.stop + gap
    return inputs, classes


def _loss(logits: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
    """Weigh whether a drive stalls above the stage that it has reached."""
    stalls = (classes > 0) & (classes < OTHER_DRIVE)
    odds = logits[:, 1:OTHER_DRIVE].logsumexp(1) - logits[:, ::OTHER_DRIVE].logsumexp(1)
    whether = nn.functional.binary_cross_entropy_with_logits(odds, stalls.float())
    return whether + 0.5 * nn.functional.cross_entropy(logits, classes)


def fit_stalls(inputs: Bytes, classes: Bytes, progress: Callable[[float], None]) -> bytes:
    """Train a new network, and return its graph."""
    network, views, targets = StallNetwork(), torch.from_numpy(inputs), torch.from_numpy(classes)
    batches = [rows for _ in range(EPOCHS) for rows in torch.randperm(len(views)).split(_BATCH)]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, len(batches), pct_start=0.05)
    for step, rows in enumerate(batches):
        progress(step / len(batches))
        optimiser.zero_grad()
        _loss(network.logits(views[rows] / _SCALE), targets[rows].long()).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return export_onnx(network, {"views": views[:1] / _SCALE}, ["classes"], free_axes=(2,), tolerance=1e-3)


def train_stalls(
    material: Material, motors: Sequence[Floats], model: StateModel, progress: Callable[[float], None]
) -> bytes:
    """Return the graph of a network that reads this main network's answers."""
    rows = simulated_rows(ROWS, material, motors, model, np.random.default_rng(2), lambda: progress(0))
    torch.manual_seed(0)
    return fit_stalls(*rows, progress)
