"""Putting NaN for a field's fill values, codes and values out of range."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from predictand import cf
from predictand.core.problem import Field
from predictand.engine import threads
from predictand.files.packing import FILLS, slabs

if TYPE_CHECKING:
    import xarray as xr

_LIMITS = ("valid_range", "valid_min", "valid_max")
_KERNEL_VALUES = 2**20


def mask(dataset: xr.Dataset, name: str, missing: tuple[float, ...]) -> str | None:
    """Put NaN for what is invalid, and return any note on that."""
    variable, valid = dataset.variables[name], cf.valid_range(dataset[name])
    # Once applied, a range could only go stale.
    declared = [variable.attrs.pop(key) for key in _LIMITS if key in variable.attrs]
    fills = {
        code for key in FILLS for code in np.ravel(variable.attrs.pop(key, ())) if code == code
    }
    dtype = variable.dtype if variable.dtype.kind == "f" else np.dtype(float)
    if variable.chunks is not None:
        codes = {float(code) for code in (*fills, *np.array(missing, dtype))}
        how = {"dtype": dtype, "meta": np.empty(0, dtype)}
        variable.data = variable.data.map_blocks(_masked, dtype, valid, sorted(codes), **how)
        return f"Values of {name!r} outside its valid range are missing." if declared else None
    if dtype != variable.dtype and not _invalid(variable.values, valid, missing).any():
        return None
    variable.values = values = np.require(variable.values, dtype, ["C", "W"])
    count = sum(threads.run(lambda slab: _blank(slab, valid, fills, missing), slabs(values)))
    if not count:
        return None
    return f"Treated invalid values in {name!r} ({count} of {values.size}) as missing."


def _masked(
    chunk: NDArray[Any], dtype: np.dtype, valid: tuple[float, float], codes: list[float]
) -> NDArray[Any]:
    """In place if it can be, since the chunk was read for this task alone."""
    values = np.require(chunk, dtype, ["C", "W"])
    if values.size < _KERNEL_VALUES or dtype not in (np.float32, np.float64):
        _blank(values.reshape(-1), valid, np.array(codes), ())
        return values
    from predictand.core.kernels.masks import blank

    for code in codes or [np.nan]:
        blank(values.reshape(-1), float(valid[0]), float(valid[1]), code)
    return values


def _blank(
    values: NDArray[Any],
    valid: tuple[float, float],
    fills: Iterable[Any],
    missing: tuple[float, ...],
) -> int:
    """Mask floats (n,) in place, and count those that were invalid without being a fill value."""
    for fill in fills:
        np.putmask(values, values == fill, np.nan)
    if not missing and Field(values, valid=valid).is_within_range(values):
        return 0
    invalid = _invalid(values, valid, missing)
    np.putmask(values, invalid, np.nan)
    return int(np.count_nonzero(invalid))


def _invalid(
    values: NDArray[Any], valid: tuple[float, float], missing: Iterable[float]
) -> NDArray[np.bool_]:
    invalid = values > np.float64(valid[1])
    if valid[0] > -np.inf:
        invalid |= values < np.float64(valid[0])
    for code in missing:
        invalid |= values == code
    return invalid
