"""Variance that changes with the season.

A spectrum averages over the year. If a predictor is largest in the season when the noise is, its
coefficient varies more than the spectra say, by the mean product of their relative variances.
"""

import numpy as np

from predictand.core.arrays import Array, reciprocal


def squares_by_season(series: Array, seasons: Array) -> Array:
    """The sums of squares (series, c, seasons) of series (series, n, c)."""
    if not len(seasons):
        return np.zeros((len(series), series.shape[2], 0))
    return np.square(series).mT @ np.eye(seasons.max() + 1)[seasons]


def coincidence(counts: Array, noise: Array, influence: Array, any_phase: bool) -> Array:
    """The factor (t, c) on each term's variance, from sums of squares (·, k or c, seasons).

    It is never below 1, so that chance differences between seasons cannot sharpen a test. With
    `any_phase` it is the largest that shifting one series against the other could give.
    """
    variances = noise * reciprocal(counts)
    shifts = range(counts.shape[-1] if any_phase else 1)
    joint = np.max([(influence * np.roll(variances, k, -1)).sum(axis=-1) for k in shifts or [0]], 0)
    total = influence.sum(axis=-1) * noise.sum(axis=-1)
    return np.maximum(joint * counts.sum(axis=-1) * reciprocal(total), 1)
