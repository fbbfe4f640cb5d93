"""Plain arrays back to the kind of object that came in."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from predictand.core.arrays import Array, Selection
from predictand.errors import require
from predictand.inputs.variables import Axis, Flavour, Grid

Leading = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Layout:
    flavour: Flavour
    grid: Grid
    responses: tuple[str, ...]  # several make a first dimension of cells
    axis: Axis
    rows: Selection  # where the samples used lie on the axis

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.responses),) * (len(self.responses) > 1) + self.grid.shape

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @property
    def labels(self) -> dict[str, Sequence[Any]]:
        """Each dimension of the cells, with its labels or else its numbers."""
        grid = self.grid
        labels: dict[str, Any] = {"response": self.responses} if len(self.responses) > 1 else {}
        dims = grid.dims or [f"dim_{i}" for i in range(len(grid.shape))]
        for dim, size in zip(dims, grid.shape, strict=True):
            labels[dim] = grid.coords[dim].values if dim in grid.coords else range(size)
        return labels

    def wrap(self, values: Array, name: str, leading: Leading, **attrs: Any) -> Any:
        """Values (*leading, cells) in the user's own flavour, read-only."""
        if self.flavour == "xarray":
            return self.to_xarray(values, name, leading, **attrs)
        values = self._unflatten(values)
        if self.flavour == "numpy" or not values.ndim:
            return values[()]
        import pandas as pd

        *rows, columns = [pd.Index(v, name=k) for k, v in {**leading, **self.labels}.items()]
        if not rows:
            return pd.Series(values, columns, name=name, copy=True)
        index = rows[0] if len(rows) == 1 else pd.MultiIndex.from_product(rows)
        return pd.DataFrame(values.reshape(-1, len(columns)), index, columns, copy=True)

    def wrap_samples(self, values: Array, name: str, **attrs: Any) -> Any:
        """Values (samples used, cells) on the response's own axis, NaN where it was not used."""
        axis, full = self.axis, values
        if len(values) < axis.size or not isinstance(self.rows, slice):
            full = np.full((axis.size, self.cells), np.nan)
            full[self.rows] = values
        if self.flavour == "xarray":
            dim = axis.dim if axis.flavour == "xarray" else "sample"
            array = self.to_xarray(full, name, {dim: ()}, **attrs)
            if axis.labels is None:
                return array
            return array.assign_coords({dim: axis.labels.to_flat_index().rename(dim)})
        full = self._unflatten(full)
        if self.flavour == "numpy":
            return np.moveaxis(full, 0, axis.dim if axis.flavour == "numpy" else 0)
        import pandas as pd

        if full.ndim == 1:
            return pd.Series(full, axis.labels, name=name, copy=True)
        return pd.DataFrame(full, axis.labels, pd.Index(self.responses, name="response"), copy=True)

    def to_xarray(self, values: Array, name: str, leading: Leading, **attrs: Any) -> Any:
        xr = require("xarray", "netcdf")
        coords: dict[str, Any] = {
            dim: list(labels) for dim, labels in leading.items() if len(labels)
        }
        coords |= {"response": list(self.responses)} if len(self.responses) > 1 else {}
        coords |= {
            k: v for k, v in self.grid.coords.items() if k not in coords and k not in leading
        }
        attrs = {key: value for key, value in attrs.items() if value is not None}
        return xr.DataArray(self._unflatten(values), coords, [*leading, *self.labels], name, attrs)

    def to_frame(self, columns: Mapping[str, Array], leading: Leading) -> Any:
        """A tidy table with a row for each cell and leading label. Columns broadcast to that."""
        import pandas as pd

        levels = {**leading, **self.labels}
        shape = (*map(len, leading.values()), self.cells)
        index = pd.MultiIndex.from_product(list(levels.values()), names=levels) if levels else None
        if index is not None and index.nlevels == 1:
            index = index.get_level_values(0)
        return pd.DataFrame(
            {k: np.broadcast_to(v, shape).ravel() for k, v in columns.items()}, index
        )

    def _unflatten(self, values: Array) -> Array:
        view = values.reshape(values.shape[:-1] + self.shape)
        view.flags.writeable = False
        return view
