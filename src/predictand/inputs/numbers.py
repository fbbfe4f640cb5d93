"""Arguments that are numbers, or arrays of numbers in any flavour."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from predictand.core.arrays import Array
from predictand.errors import InputError, listing
from predictand.inputs.sources import is_xarray

Wrap = Callable[[Array], Any]


def broadcast(**arguments: Any) -> tuple[list[Array], Wrap]:
    """The arguments as float64 arrays of one shape, and the way back to their flavour."""
    given = list(arguments.values())
    labelled = [value for value in given if is_xarray(value) or hasattr(value, "iloc")]
    try:
        if labelled and is_xarray(labelled[0]):
            import xarray as xr

            matched = iter(xr.broadcast(*xr.align(*filter(is_xarray, given), join="exact")))
            given = [next(matched) if is_xarray(value) else value for value in given]
            labelled = list(filter(is_xarray, given))
        elif labelled:
            given = [v.reindex_like(labelled[0]) if hasattr(v, "iloc") else v for v in given]
        arrays = np.broadcast_arrays(
            *(np.ma.array(value, float, copy=True).filled(np.nan) for value in given)
        )
    except (TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"Give numbers of matching shapes for {listing(arguments)}: {reason}"
        ) from None
    return list(arrays), partial(_like, labelled[0] if labelled else None)


def check_correlation(name: str, r: Array) -> None:
    if (outside := np.abs(r) > 1).any():
        raise InputError(f"{name}={r[outside].flat[0]:g} is no correlation. Give one from -1 to 1.")


def check_count(name: str, n: Array, more_than: Array | int) -> None:
    if (few := (n <= more_than) | np.isinf(n)).any():
        least = np.broadcast_to(more_than, n.shape)[few].flat[0]
        raise InputError(f"{name}={n[few].flat[0]:g} cannot be tested. It needs more than {least}.")


def _like(template: Any, values: Array) -> Any:
    values = np.array(values)
    values.flags.writeable = False
    if template is None or template.shape != values.shape:
        return values[()]
    if is_xarray(template):
        return type(template)(values, template.coords, template.dims)
    return type(template)(values, *template.axes, copy=True)
