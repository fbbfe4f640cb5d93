"""Each variable of a tile as a series of its own: less other columns, or as ranks."""

from dataclasses import replace

import numpy as np

from predictand.core.arrays import Array
from predictand.core.problem import Field, Problem
from predictand.core.ranks import ranks
from predictand.engine.fit import fit


def remainder(tile: Problem, variable: int, columns: Array) -> Array:
    """(n, c) a variable less its fit on the means and on a mask of columns; NaN at any gap.

    Variables are numbered as the columns, with the response last.
    """
    tile = tile.with_fields(
        lambda field: replace(field, values=field.read(), rows=None, cells=None)
    )
    shared, own = np.split(columns, [tile.shared.shape[1]])
    precision = (*tile.precision, *(field.precision for field in (*tile.own, tile.response)))
    values = np.where(tile.present(), values_of(tile, variable), np.nan)
    bare = replace(
        tile,
        response=Field(values, precision=precision[variable]),
        shared=tile.shared[:, shared],
        own=tuple(field for field, kept in zip(tile.own, own, strict=True) if kept),
        terms=tile.terms[:0],
        precision=tile.precision[shared],
        names=(*np.array(tile.names[:-1])[columns], tile.names[variable]),
        intercept=False,
        tails=None,
    )
    residuals = fit(bare, residuals=True).residuals
    assert residuals is not None
    return residuals


def in_ranks(tile: Problem, removed: int) -> Problem:
    """The same fit on ranks, taken once the means and the first `removed` columns are out."""
    present, variables = tile.present(), range(removed, tile.columns + 1)
    first = np.arange(tile.columns) < removed
    raw = tile.strata is None and not removed
    series = (values_of(tile, v) if raw else remainder(tile, v, first) for v in variables)
    *own, response = (Field(ranks(values, present)) for values in series)
    return Problem(
        response=response,
        shared=tile.shared[:, :0],
        own=tuple(own),
        terms=tile.terms - removed,
        precision=tile.precision[:0],
        names=tile.names[removed:],
        spent=removed + tile.stratum_count - 1,
    )


def values_of(tile: Problem, variable: int) -> Array:
    """(n, 1) for a shared column, and (n, c) for the rest."""
    variable %= tile.columns + 1
    shared = tile.shared.shape[1]
    if variable < shared:
        return tile.shared[:, [variable]]
    return (*tile.own, tile.response)[variable - shared].read()
