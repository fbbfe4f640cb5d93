"""Ranks among the samples that each cell uses."""

import numpy as np

from predictand.core.arrays import Array


def ranks(values: Array, present: Array) -> Array:
    """(n, c) ranks from 1, with ties averaged and NaN at gaps.

    `values` is (n, 1) if the cells share it, and is then sorted only once.
    """
    # Series are made contiguous, and NaN is kept from the sort, whose fast path refuses it.
    series = np.nan_to_num(values.T.copy(), copy=False, nan=np.inf, posinf=np.inf, neginf=-np.inf)
    order = series.argsort(axis=1)
    used = _along(np.ascontiguousarray(present.T), order)
    ranked = used.cumsum(axis=1, dtype=np.float64)
    ordered = np.take_along_axis(series, order, axis=1)
    tied = (ordered[:, 1:] == ordered[:, :-1]) & np.isfinite(ordered[:, 1:])
    if tied.any():
        # A run of ties shares the mean of the first and last rank in it.
        edge = np.zeros((len(tied), 1), bool)
        before = np.where(np.hstack([edge, tied]), 0, ranked - used)
        through = np.where(np.hstack([tied, edge]), np.inf, ranked)[:, ::-1]
        first = np.maximum.accumulate(before, axis=1) + 1
        ranked = (first + np.minimum.accumulate(through, axis=1)[:, ::-1]) / 2
    result = np.empty(ranked.shape)
    np.put_along_axis(result, order, ranked, axis=1)
    # An infinity stays one, to be refused like any other.
    return np.where(present, np.where(np.isinf(values), np.inf, result.T), np.nan)


def _along(rows: Array, order: Array) -> Array:
    return rows[:, order[0]] if len(order) == 1 else np.take_along_axis(rows, order, axis=1)
