"""A self-supervised novelty score for spectra.

From healthy sound alone it learns to predict each band's level from the other bands', as a Gaussian model.
A sound is novel when those predictions fail. Loudness plays no part.
"""

import numpy as np
from scipy import linalg

from trafolens.oltc.features import BANDS, Floats

# What any healthy sound may do beyond what a few examples show: ripple by 1 dB from band to band, and
# bend by 2 dB over several bands.
_DISTANCES = np.subtract.outer(np.arange(BANDS), np.arange(BANDS))
_PRIOR_DB2 = np.eye(BANDS) + 2.0**2 * np.exp(-0.5 * (_DISTANCES / 4) ** 2)


def surprise(healthy_db: Floats, heard_db: Floats) -> float:
    """Return the root mean square of the prediction errors, each in its own standard deviations.

    Args:
        healthy_db: Band levels of healthy sounds, one sound a row.
        heard_db: Band levels of the sound to be scored.
    """
    shapes_db = healthy_db - healthy_db.mean(axis=1, keepdims=True)
    usual_db = shapes_db.mean(axis=0)
    variations_db = (shapes_db - usual_db).astype(float)
    covariance = _PRIOR_DB2 + variations_db.T @ variations_db / max(len(healthy_db) - 1, 1)
    # Each row of the factor predicts one band from those below it.
    factor = np.linalg.cholesky(covariance)
    errors = linalg.solve_triangular(factor, heard_db - heard_db.mean() - usual_db, lower=True)
    return float(np.sqrt(np.mean(errors**2)))


def healthy_surprise(healthy_db: Floats) -> float:
    """Return the largest surprise that a healthy sound causes when it is left out."""
    return max(surprise(np.delete(healthy_db, row, axis=0), sound) for row, sound in enumerate(healthy_db))
