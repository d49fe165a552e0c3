"""A self-supervised novelty score, learned from healthy sound alone.

A predictor learns to fill in a hidden 50 ms of each band from the sound on either side. A sound is then
described by its spectrum and by how badly the predictor does in each band: rattle and rubbing are hard to
foresee. Its novelty is what it has more of than the nearest healthy example. Loudness plays no part.
"""

from collections.abc import Sequence

import numpy as np

from trafolens.oltc.sound.drive import middle
from trafolens.oltc.sound.features import Floats, decibels, paired

_LAGS = np.array([-5, -4, -3, 3, 4, 5])
# An error of twice the size counts like 9 dB in the spectrum.
_ERROR_WEIGHT = 30


def _context_and_target(power: Floats) -> tuple[Floats, Floats]:
    """Return the levels around each frame as bands by frames by lags, and its own as bands by frames."""
    levels_db = decibels(paired(power)).T
    levels_db -= levels_db.mean(axis=1, keepdims=True)
    frames = np.arange(_LAGS.max(), len(power) - _LAGS.max())
    return levels_db[:, frames[:, None] + _LAGS], levels_db[:, frames]


def learn_predictor(healthy: Sequence[Floats]) -> Floats:
    """Fit each band's weights by ridge regression, on the Mel power of healthy running sounds."""
    pairs = [_context_and_target(power) for power in healthy]
    gram = sum(context.mT @ context for context, _ in pairs) + 100 * np.eye(len(_LAGS))
    moments = sum(context.mT @ target[:, :, None] for context, target in pairs)
    return np.asarray(np.linalg.solve(gram, moments)[:, :, 0], dtype=np.float32)


def roughness_db(predictor: Floats, power: Floats) -> Floats:
    """Return the size of the predictor's error in each band. Medians keep single ticks out of it."""
    context, target = _context_and_target(power)
    errors_db = np.abs(target - (context @ predictor[:, :, None])[:, :, 0])
    return np.asarray(_ERROR_WEIGHT * np.log10(middle(errors_db, axis=1) + 0.1), dtype=np.float32)


def shape_db(spectra: Floats) -> Floats:
    """Return mean powers per band as levels without their loudness. Bands far below the rest count alike."""
    power = paired(spectra)
    levels_db = decibels(power + 1e-4 * power.max(axis=-1, keepdims=True))
    return np.asarray(levels_db - levels_db.mean(axis=-1, keepdims=True))


def excess_db(healthy_db: Floats, heard_db: Floats) -> float:
    """Return the root mean square by which a description exceeds the nearest healthy one, given in rows."""
    return float(np.sqrt(np.mean(np.maximum(heard_db - healthy_db, 0) ** 2, axis=1)).min())


def healthy_excess_db(healthy_db: Floats) -> float:
    """Return the largest excess of a healthy sound over the others."""
    return max(excess_db(np.delete(healthy_db, row, axis=0), own) for row, own in enumerate(healthy_db))


def describe(spectra: Floats, roughness: Floats) -> Floats:
    """Join spectra and their roughness, which is empty for an impact, into descriptions."""
    return np.concatenate([shape_db(spectra), roughness], axis=-1)
