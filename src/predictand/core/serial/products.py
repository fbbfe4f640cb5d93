"""The lag products of a visit's series, each cell on a grid of its own.

A cell's grid runs from its first sample to its last, in the longest step that all its samples
lie on, with long gaps cut to just beyond the last lag. So it is the same whether missing samples
were dropped or marked, and whatever the other cells hold.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from predictand.core.arrays import Array
from predictand.core.serial.bands import BLOCK, LAGS, level_count
from predictand.core.visit import Mixture, Visit


class Products(NamedTuple):
    """Σ u(t)·u(t + l) of block sums u, each (series, k or c, levels, lags)."""

    lengths: Array  # (k or c,) of the grids
    presence: Array  # of the series that is 1 at a sample and 0 at a gap
    noise: Array  # in any units
    design: Array


def visit_products(visit: Visit, design: Mixture, positions: Array, compiled: bool) -> Products:
    levels = level_count(1 + int(np.minimum(np.diff(positions), LAGS + 1).sum()))
    problem = visit.problem
    plain = not problem.has_own_design and problem.weights is None
    if compiled and plain and problem.response.values.dtype in (np.float32, np.float64):
        return _in_place(visit, design, positions, levels)

    present = visit.present
    slots = grid_slots(present, positions)
    accumulate = lag_products
    if compiled:
        from predictand.core.kernels.lags import series_products

        accumulate = series_products
    groups = present[None].astype(np.float64), visit.noise[None], visit.series(design)
    return Products(slots.max(axis=0) + 1, *(accumulate(u, slots, levels) for u in groups))


def grid_slots(present: Array, positions: Array) -> Array:
    """(n, k) each sample's place on its cell's grid, or −1 if it is missing."""
    latest = np.maximum.accumulate(np.where(present, positions[:, None] - positions[0], -1))
    advance = np.zeros(present.shape, np.int64)
    advance[1:] = np.diff(latest, axis=0) * (latest[:-1] >= 0)
    if not (advance == 1).any(axis=0).all():
        advance //= np.maximum(np.gcd.reduce(advance), 1)
    return np.where(present, np.minimum(advance, LAGS + 1).cumsum(axis=0), -1)


def lag_products(series: Array, slots: Array, levels: int) -> Array:
    """The products (series, c, levels, lags) of series (series, n, c) that are zero at gaps."""
    count, _, cells = series.shape
    # The last slot, which missing samples go to, is beyond every grid.
    grid = np.zeros((count, cells, slots.max() + 2))
    grid[:, np.arange(cells), slots] = series
    products = np.empty((count, cells, levels, LAGS + 1))
    for level in range(levels):
        length = -(-grid.shape[-1] // BLOCK) * BLOCK
        padded = np.zeros((count, cells, length + LAGS))
        padded[..., : grid.shape[-1]] = grid
        shifted = sliding_window_view(padded, length, axis=-1)
        products[:, :, level] = np.vecdot(shifted, shifted[:, :, :1])
        grid = padded[..., :length].reshape(count, cells, -1, BLOCK) @ np.ones(BLOCK)
    return products


def _in_place(visit: Visit, design: Mixture, positions: Array, levels: int) -> Products:
    """Straight from the field: no series is ever formed for more than one cell."""
    from predictand.core.kernels.lags import mixture_products

    problem, field = visit.problem, visit.problem.response
    samples, (cells,) = problem.samples, problem.grid
    rows = np.arange(samples) if field.rows is None else field.rows
    columns = np.arange(cells) if field.cells is None else field.cells
    strata = np.zeros(samples, np.int64) if problem.strata is None else problem.strata
    source = field.values, rows, field.valid, positions, visit.shared.T.copy(), strata

    k = design.coef.shape[-1]
    ones = Mixture(np.zeros((1, problem.columns, k)), np.ones((1, problem.stratum_count, k)))
    of_design, of_noise = Mixture.join(ones, design), visit.noise_mixture
    if k == cells:
        both = Mixture.join(of_noise, of_design)
        lengths, products = mixture_products(*source, columns, visit.origin, 1, *both, levels)
        return Products(lengths, products[1:2], products[:1], products[2:])
    lengths, shared = mixture_products(*source, columns[:1], visit.origin, 0, *of_design, levels)
    _, noise = mixture_products(*source, columns, visit.origin, 1, *of_noise, levels)
    return Products(lengths, shared[:1], noise, shared[1:])
