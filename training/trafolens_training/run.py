"""What a recipe is given and what it returns.

A recipe is the function `train(run: Run) -> Trained` in `trafolens_training.KIND.recipe`. The recipe of a
bundled model is `train_bundled(data_dir, progress) -> Trained` beside it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from trafolens.errors import MissingExtraError
from trafolens.registry.bundle import Bundle
from trafolens.registry.gate import Comparison
from trafolens.registry.kinds import JobParams

# Takes the share done, from 0 to 1, and the stage. It raises when the job must stop, so call it every
# second or so.
Progress = Callable[[float, str], None]
ParamsT = TypeVar("ParamsT", bound=JobParams)


@dataclass(frozen=True)
class Run(Generic[ParamsT]):
    """One training run.

    Attributes:
        dataset: The uploaded file, if the kind takes one.
        active: The version to be compared with, if this name has a sound one.
    """

    params: ParamsT
    dataset: Path | None
    active: Bundle | None
    progress: Progress

    @property
    def dataset_file(self) -> Path:
        """The uploaded file, for a kind whose jobs are only accepted with one."""
        if self.dataset is None:
            raise ValueError("This recipe needs a data set.")
        return self.dataset


@dataclass(frozen=True)
class Trained:
    """A recipe's result.

    Attributes:
        files: `model.onnx` and whatever else the predictor needs. No pickles.
        metrics: JSON values, measured on data that training did not see.
        case_hashes: Every case that the model has learned from or was tuned on.
        failed_checks: A sentence for each reason why it must not become active by itself.
        comparison: Against `Run.active`, on cases that neither has seen.
    """

    files: Mapping[str, bytes]
    metrics: Mapping[str, Any]
    data_credit: str
    case_hashes: Sequence[str] = ()
    failed_checks: Sequence[str] = ()
    comparison: Comparison | None = None


def import_training(module: str) -> ModuleType:
    """Import a module of this package that needs the `train` extra, or name the command that installs it."""
    try:
        # This fit needs no torch, whose import takes longer than the fit does.
        if not module.startswith("hysteresis."):
            import torch

            # A sum's order depends on the thread count, and one seed must give one model on any machine size.
            torch.set_num_threads(1)
        return import_module(f"trafolens_training.{module}")
    except ModuleNotFoundError as error:
        raise MissingExtraError(error.name) from error
