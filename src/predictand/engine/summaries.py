"""The first visit to a tile, by the kernels or by BLAS."""

import operator
from collections.abc import Iterator
from functools import partial, reduce

from predictand.core.arrays import Array
from predictand.core.problem import Problem
from predictand.core.sums import Sums, batch_by_gaps, is_narrow, own_origins, sum_blocks, sum_table
from predictand.core.tables import block_rows
from predictand.engine import threads
from predictand.engine.tiles import BLOCK_VALUES

THREADED_VALUES = 2**19
_KERNEL_COLUMNS = 16


class Summariser:
    """For the tiles of one problem. `lone` says that there is just one, so other cores are free."""

    def __init__(self, problem: Problem, origin: Array, compiled: bool, lone: bool = False) -> None:
        self.origin, self.lone, self.octets = origin, lone, None
        if compiled and 0 < problem.columns <= _KERNEL_COLUMNS:
            from predictand.core.octets import Octets

            self.octets = Octets.of(problem, origin)

    def __call__(self, tile: Problem) -> Iterator[tuple[Array, Sums]]:
        """The cells of each batch of a tile, and their sums."""
        return self.octets.summarise(tile) if self.octets else self._by_blas(tile)

    def _by_blas(self, tile: Problem) -> Iterator[tuple[Array, Sums]]:
        origin = self.origin
        for cells, present in batch_by_gaps(tile.present(), can_share=not tile.has_own_design):
            batch = tile.select(cells)
            width = 1 + len(origin) + len(cells)
            tall = self.lone and batch.samples * width >= THREADED_VALUES
            if is_narrow(batch, present):
                summer, rows = sum_table, block_rows(width)
            else:
                summer, rows = sum_blocks, block_rows(width) if tall else BLOCK_VALUES // width
            work = partial(summer, batch, present, origin, own_origins(batch, present))
            blocks = list(batch.blocks(max(rows, 64, 2 * len(origin))))
            shares = min(threads.workers(), len(blocks)) if tall else 1
            parts = threads.run(work, [blocks[share::shares] for share in range(shares)])
            yield cells, reduce(operator.add, parts)
