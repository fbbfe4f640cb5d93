"""The first visit through the kernels: the same `Sums`, for large fields on shared predictors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from predictand.core.arrays import Array
from predictand.core.kernels.sums import sum_present, sum_response
from predictand.core.problem import Problem
from predictand.core.sums import Sums, batch_by_gaps


@dataclass(frozen=True)
class Octets:
    """A shared design laid out in eights, by stratum. A short octet is padded with zero weights."""

    samples: Array  # (octets, 8)
    strata: Array  # (octets,)
    weights: Array  # (octets, 8)
    x: Array  # (p, octets, 8)
    singles: Array  # 1, w and wx, to be summed by stratum
    pairs: Array  # w·xᵢ·xⱼ for i ≤ j
    origin: Array  # (p,)

    @classmethod
    def of(cls, problem: Problem, origin: Array) -> Self:
        strata = np.zeros(problem.samples, int) if problem.strata is None else problem.strata
        sizes = np.bincount(strata)
        octets = -(-sizes // 8)
        # Each slot's rank within its stratum; padding repeats the stratum's last sample.
        owner = np.repeat(np.arange(len(sizes)), octets * 8)
        rank = np.arange(len(owner)) - 8 * (np.cumsum(octets) - octets)[owner]
        position = (np.cumsum(sizes) - sizes)[owner] + np.minimum(rank, sizes[owner] - 1)
        samples = np.argsort(strata, kind="stable")[position].reshape(-1, 8)
        real = (rank < sizes[owner]).reshape(-1, 8).astype(np.float64)
        w = real if problem.weights is None else real * problem.weights[samples]
        x = (problem.shared - origin).T[:, samples]
        i, j = np.triu_indices(len(x))
        singles, pairs = np.array([real, w, *(w * x)]), w * x[i] * x[j]
        return cls(
            samples,
            owner[::8].copy(),
            w,
            np.ascontiguousarray(x),
            _pad(singles),
            _pad(pairs),
            origin,
        )

    def summarise(self, tile: Problem) -> Iterator[tuple[Array, Sums]]:
        """The cells of each batch of a tile, and their sums."""
        field, p = tile.response, len(self.origin)
        flat, stride = _flatten(field.values)
        rows = self.samples if field.rows is None else field.rows[self.samples]
        origin = np.full(tile.grid, np.nan if tile.centred else 0.0)
        starts = (rows * stride).astype(np.uint64)
        y, xy, yy, bits = sum_response(
            flat, starts, self.weights, self.x, self.strata, field.valid, origin
        )
        i, j = np.triu_indices(p)
        for cells, present in batch_by_gaps(bits, can_share=True):
            singles = sum_present(present, self.singles, self.strata)
            pairs = sum_present(present, self.pairs, np.zeros_like(self.strata))[0, : len(i)]
            xx = np.empty((p, p, present.shape[1]))
            xx[i, j] = xx[j, i] = pairs
            sums = Sums(
                count=singles[:, 0].sum(axis=0).astype(int),
                weight=singles[:, 1],
                x=singles[:, 2 : 2 + p],
                y=y.take(cells, axis=1),
                xx=xx,
                xy=xy.take(cells, axis=1),
                yy=yy[cells],
                x_origin=self.origin[:, None],
                y_origin=origin[cells],
            )
            yield cells, sums


def _pad(series: Array) -> Array:
    """Add series of zeros, because the kernel takes them four at a time."""
    return np.pad(np.ascontiguousarray(series), [(0, -len(series) % 4), (0, 0), (0, 0)])


def _flatten(tile: Array) -> tuple[Array, int]:
    """The memory under a tile (rows, c) as one contiguous array, and the stride of its rows."""
    if tile.dtype not in (np.float32, np.float64):
        tile = tile.astype(np.float64, order="C")
    stride, ragged = divmod(tile.strides[0], tile.itemsize)
    if tile.strides[1] != tile.itemsize or stride < 0 or ragged or not tile.flags.aligned:
        tile, stride = tile.copy(), tile.shape[1]
    length = (len(tile) - 1) * stride + tile.shape[1]
    return as_strided(tile, (length,), (tile.itemsize,), writeable=False), stride
