"""Variance that changes with the season.

A spectrum averages over the year. If a predictor is largest in the season when the noise is, its
coefficient varies more than the spectra say, by the mean product of their relative variances.
"""

import numpy as np

from predictand.core.arrays import Array, reciprocal
from predictand.core.problem import Problem

_SEASONS = 12


def seasons_of(problem: Problem) -> Array:
    """(n,) the strata, which are in calendar order, pooled into runs. Empty if there are none."""
    if problem.strata is None:
        return np.zeros(0, np.int64)
    count = problem.stratum_count
    return problem.strata.astype(np.int64) * min(count, _SEASONS) // count


def squares_by_season(series: Array, seasons: Array) -> Array:
    """The sums of squares (series, c, seasons) of series (series, n, c)."""
    if not len(seasons):
        return np.zeros((len(series), series.shape[2], 0))
    return np.square(series).mT @ np.eye(seasons.max() + 1)[seasons]


def coincidence(counts: Array, noise: Array, influence: Array) -> Array:
    """The factor (t, c) on each term's variance, from sums of squares (·, k or c, seasons).

    It is never below 1, so that chance differences between seasons cannot sharpen a test.
    """
    joint = (influence * noise * reciprocal(counts)).sum(axis=-1) * counts.sum(axis=-1)
    return np.maximum(joint * reciprocal(influence.sum(axis=-1) * noise.sum(axis=-1)), 1)
