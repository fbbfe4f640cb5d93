"""Fields that are better read as stored, since xarray would copy them to decode them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from predictand.core.arrays import slices
from predictand.engine import threads

if TYPE_CHECKING:
    import xarray as xr

FILLS = ("_FillValue", "missing_value")
# A slab stays in cache from one pass to the next.
_SLAB_VALUES = 2**19
_SHORT_INTEGERS = 2**16


def has_fills(array: xr.DataArray) -> bool:
    """Whether a field is stored as plain floats, with a fill value that is not NaN."""
    encoding = array.encoding
    fills = [np.asarray(encoding[key]) for key in FILLS if key in encoding]
    kinds = {fill.dtype.kind for fill in fills} | {np.dtype(encoding["dtype"]).kind}
    plain = kinds == {"f"} and not encoding.keys() & {"scale_factor", "add_offset"}
    return array.ndim > 1 and plain and not all(np.isnan(fill).all() for fill in fills)


def is_packed(array: xr.DataArray) -> bool:
    """Whether many floats are stored as integers of one or two bytes."""
    stored = np.dtype(array.encoding["dtype"])
    short = stored.kind in "iu" and stored.itemsize <= 2
    return short and array.dtype.kind == "f" and array.size > _SHORT_INTEGERS


def unpack(variable: xr.Variable) -> None:
    """Have xarray decode each possible integer once, and look the values up."""
    import xarray as xr

    unsigned = np.dtype(f"u{variable.dtype.itemsize}")
    possible = np.arange(256**unsigned.itemsize, dtype=unsigned).view(variable.dtype)
    table = xr.Dataset({"table": ("integer", possible, variable.attrs)})
    decoded = xr.decode_cf(table, decode_times=False, decode_timedelta=False).variables["table"]
    if variable.chunks is None:
        variable.values = _looked_up(variable.values, decoded.values)
    else:
        how = {"dtype": decoded.dtype, "meta": np.empty(0, decoded.dtype)}
        variable.data = variable.data.map_blocks(_looked_up, decoded.values, **how)
    variable.attrs = decoded.attrs
    variable.encoding |= decoded.encoding


def slabs(values: NDArray[Any]) -> list[NDArray[Any]]:
    """Flat parts, which are views if the array is contiguous."""
    flat = values.reshape(-1)
    return [flat[part] for part in slices(flat.size, _SLAB_VALUES)]


def _looked_up(integers: NDArray[Any], table: NDArray[Any]) -> NDArray[Any]:
    values = np.empty(integers.shape, table.dtype)
    pairs = list(zip(slabs(integers.view(f"u{integers.itemsize}")), slabs(values), strict=True))
    # No index is out of range. Any other mode would have NumPy buffer the output.
    threads.run(lambda pair: table.take(pair[0], out=pair[1], mode="clip"), pairs)
    return values
