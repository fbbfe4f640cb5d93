"""The area of each cell of a grid."""

from typing import Any

import numpy as np

from predictand.core.arrays import Array
from predictand.errors import InputError
from predictand.inputs.grids import onto
from predictand.inputs.layout import Layout
from predictand.inputs.sources import Reader, is_xarray
from predictand.inputs.variables import Variable

_LATITUDES = ("lat", "latitude", "tlat", "nav_lat", "lats")


def cell_areas(layout: Layout, given: Any) -> tuple[Array, str]:
    """(cells,) relative areas, and how they were found.

    `given` is "auto" for a coordinate of areas or else the cosine of latitude, None for equal
    areas, or the areas themselves.
    """
    grid = layout.grid
    if given is None:
        areas, how = np.ones(grid.shape), "equally"
    elif isinstance(given, str) and given == "auto":
        areas, how = _from_coordinates(layout)
    else:
        areas, how = _on_grid(layout, given), "by the areas given"
    areas = np.nan_to_num(np.broadcast_to(areas, layout.shape).ravel().astype(float), posinf=-1)
    if (areas < 0).any():
        raise InputError("An area is negative or infinite. Correct it, or give area_weights=None.")
    return areas, how


def _from_coordinates(layout: Layout) -> tuple[Array, str]:
    grid = layout.grid
    sizes = dict(zip(grid.dims or (), grid.shape, strict=False))
    coords = {name: c for name, c in grid.coords.items() if c.ndim and c.dtype.kind in "fiu"}
    for name, coord in coords.items():
        named = "area" in name.casefold() and name not in sizes
        if named or coord.attrs.get("standard_name") == "cell_area":
            return coord.set_dims(sizes).values, f"by {name}"
    for name, coord in coords.items():
        if name.casefold() in _LATITUDES or coord.attrs.get("standard_name") == "latitude":
            cosine = np.cos(np.radians(coord.set_dims(sizes).values.astype(float)))
            return np.maximum(cosine, 0), f"by the cosine of {name}"
    return np.ones(grid.shape), "equally"


def _on_grid(layout: Layout, given: Any) -> Array:
    if is_xarray(given) and layout.grid.dims:
        # Areas are a field with one sample, so they are matched to the grid as any field is.
        areas = Reader("sample").one(given.expand_dims("sample"), "area_weights")
        field = Variable("the field", np.empty(0), layout.axis, layout.grid)
        return onto(areas, field).values[0]
    try:
        return np.broadcast_to(np.asarray(given, float), layout.shape)
    except ValueError:
        raise InputError(
            f"area_weights= must be 'auto', None, or numbers of the grid's shape, {layout.shape}."
        ) from None
