"""The DGA recipe: an ensemble of softplus MLPs, and the threshold of its conformal sets."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import orjson
import torch
from torch import nn

from trafolens.dga.features import features
from trafolens.dga.kind import KIND, DgaParams
from trafolens.dga.lab_table import read_lab_table
from trafolens.dga.sample import FAULTS
from trafolens.errors import InputError
from trafolens.registry.bundle import case_hash
from trafolens.registry.gate import Comparison
from trafolens_training.export import export_onnx
from trafolens_training.run import Progress, Run, Trained

_LEAST_CASES = 60


class Ensemble(nn.Module):
    """Five softplus networks, whose probabilities are averaged."""

    def __init__(self) -> None:
        super().__init__()
        self.members = nn.ModuleList(
            nn.Sequential(
                nn.Linear(10, 32), nn.Softplus(), nn.Linear(32, 32), nn.Softplus(), nn.Linear(32, 6)
            )
            for _ in range(5)
        )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.stack([member(inputs).softmax(1) for member in self.members]).mean(0)


def train(run: Run[DgaParams]) -> Trained:
    """Train on four fifths of the distinct fault cases, and calibrate and score on the rest."""
    table = (lab := read_lab_table(run.dataset_file.read_bytes(), {"label": []})).table
    table.require("label")
    cases = {
        tuple(gases): FAULTS.index(label)
        for gases, label in zip(
            lab.samples.gases_ppm[:, :5], table.text("label").str.to_uppercase(), strict=True
        )
        if (gases >= 0).all() and label in FAULTS
    }
    if len(cases) < _LEAST_CASES:
        raise InputError(
            f"It has {len(cases)} distinct fault cases; training needs {_LEAST_CASES}.", "dataset"
        )
    gases_ppm, labels = np.array(list(cases)), np.array(list(cases.values()))
    hashes = np.array([case_hash(row.tobytes()) for row in gases_ppm])
    inputs = torch.from_numpy(features(gases_ppm))
    held_out = np.random.default_rng(run.params.seed).permutation(len(labels)) < len(labels) // 5

    seen = inputs[torch.from_numpy(~held_out)]
    torch.manual_seed(run.params.seed)
    ensemble, targets = Ensemble(), torch.from_numpy(labels[~held_out])
    optimiser = torch.optim.AdamW(ensemble.parameters(), lr=0.02)
    for epoch in range(run.params.epochs):
        run.progress(0.9 * epoch / run.params.epochs, "training")
        optimiser.zero_grad()
        losses = [nn.functional.cross_entropy(member(seen), targets) for member in ensemble.members]
        torch.stack(losses).sum().backward()
        optimiser.step()

    probabilities = ensemble(inputs).detach().numpy()
    right = probabilities.argmax(1) == labels
    least_plausible = np.quantile(probabilities[held_out, labels[held_out]], 0.1, method="lower")
    comparison = None
    if run.active:
        unseen = held_out & ~np.isin(hashes, run.active.manifest.case_hashes)
        active_right = KIND.load(run.active).ensemble.network(inputs.numpy())[0].argmax(1) == labels
        count = int(unseen.sum())
        scores = [float(hits[unseen].sum() / max(count, 1)) for hits in (right, active_right)]
        comparison = Comparison("Accuracy", scores[0], scores[1], True, count, cases_needed=30)
    accuracy = float(right[held_out].mean())
    return Trained(
        files={
            "model.onnx": export_onnx(ensemble, {"features": inputs}, ["probabilities"]),
            "calibration.json": orjson.dumps({"least_plausible": float(least_plausible)}),
        },
        metrics={"cases": len(labels), "held_out_accuracy": accuracy},
        data_credit="The uploaded data set.",
        case_hashes=hashes.tolist(),
        failed_checks=[] if accuracy >= 0.5 else [f"Held-out accuracy is {accuracy:.2f}, under 0.5."],
        comparison=comparison,
    )


def train_bundled(data_dir: Path, progress: Progress) -> Trained:
    """Train the bundled model on the public cases."""
    trained = train(Run(DgaParams(), data_dir / "dga" / "cases.csv", None, progress))
    return replace(trained, data_credit="Public DGA tables; the model card names them and their terms.")
