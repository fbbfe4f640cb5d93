"""Variables from data frames and series of any library that narwhals knows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from predictand.core.arrays import Array
from predictand.errors import InputError, unknown
from predictand.inputs.timeline import TIME_NAMES, Timeline
from predictand.inputs.variables import Axis, Source, Variable, as_dates, interpret

_CALENDAR = ("year", "month", "day")


def open_frame(data: Any, name: str, dim: Any, needs_time: bool) -> Source:
    columns, index = _columns(data, name)
    size = len(next(iter(columns.values())))
    bare = Axis(size, "pandas", labels=index)
    labels: dict[str, Callable[[Axis], Variable]] = {}
    if index is not None and index.nlevels == 1:
        label = "time" if index.name is None else str(index.name)
        dates = as_dates(index)
        if dates is not None or index.name is not None or (needs_time and _are_years(index)):
            labels[label] = partial(interpret, label, index.to_numpy() if dates is None else dates)
    if needs_time and not labels and (dates := _from_calendar_columns(columns)) is not None:
        labels["time"] = partial(interpret, "time", dates)
    loaders = labels | {key: partial(_variable, key, series) for key, series in columns.items()}

    clock = _clock(columns, index, labels, dim, needs_time) if size else None
    axis = bare if clock is None else replace(bare, timeline=loaders[clock](bare).as_timeline())
    calendar = _CALENDAR if axis.timeline and axis.timeline.dates else ()
    measured = [key for key in columns if key != clock and key.casefold() not in calendar]
    return Source(
        {key: partial(load, axis) for key, load in loaders.items()}, measured or [*columns]
    )


def _columns(data: Any, name: str) -> tuple[dict[str, nw.Series[Any]], Any]:
    if isinstance(data, pd.Index):
        data = pd.Series(data)
    try:
        native = nw.from_native(data, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"Rename the repeated columns. {' '.join(str(error).split())}") from None
    if isinstance(native, nw.LazyFrame):
        native = native.collect()
    if isinstance(native, nw.Series):
        columns = {name if native.name in (None, "") else str(native.name): native}
    else:
        columns = {str(series.name): series for series in native.iter_columns()}
    if not columns:
        raise InputError(f"The table {name!r} has no columns and no rows.")
    return columns, nw.maybe_get_index(native)


def _clock(
    columns: dict[str, nw.Series[Any]],
    index: Any,
    labels: dict[str, Any],
    dim: Any,
    needs_time: bool,
) -> str | None:
    """The name of the column or index that holds the time, if there is one."""
    if isinstance(dim, str) and (dim in columns or dim in labels):
        return dim
    if isinstance(dim, str) and len(columns) > 1 and dim not in TIME_NAMES:
        raise unknown("column", dim, columns)
    if dim not in (None, 0) and not isinstance(dim, str):
        raise InputError(f"dim={dim} does not suit a table, whose samples are its rows.")
    for label in labels:
        if label.casefold() in TIME_NAMES or as_dates(index) is not None:
            return label
    if len(columns) == 1:
        return None
    named = [key for time in TIME_NAMES for key in columns if key.casefold() == time]
    dated = [key for key in dict.fromkeys([*named, *columns]) if _holds_dates(columns[key])]
    spare = [key for key in named if columns[key].dtype.is_numeric()] if needs_time else []
    return next(iter([*dated, *spare]), None)


def _from_calendar_columns(columns: dict[str, nw.Series[Any]]) -> Array | None:
    """Dates from columns of year and month, and perhaps day, unless there are dates already."""
    parts = {key.casefold(): series for key, series in columns.items()}
    if not {"year", "month"} <= parts.keys() or parts.keys() & {"time", "date"}:
        return None
    numbers = {"day": 1} | {key: parts[key].to_numpy() for key in _CALENDAR if key in parts}
    try:
        return pd.to_datetime(pd.DataFrame(numbers)).to_numpy()
    except (ValueError, TypeError):
        raise InputError(
            "The year and month columns do not make dates. Use months 1 to 12."
        ) from None


def _holds_dates(series: nw.Series[Any]) -> bool:
    if series.dtype.is_numeric() or series.dtype in (nw.Boolean, nw.Categorical, nw.Enum):
        return False
    return as_dates(series.head(50).to_numpy()) is not None


def _are_years(index: Any) -> bool:
    if index.dtype.kind not in "iuf" or not index.is_monotonic_increasing or index.empty:
        return False
    return Timeline.of_numbers(index.to_numpy(np.float64), "time").in_years


def _variable(name: str, series: nw.Series[Any], axis: Axis) -> Variable:
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        declared = series.to_pandas().cat
        codes = declared.codes.to_numpy().astype(np.float64)
        codes[codes < 0] = np.nan
        return replace(interpret(name, codes, axis), levels=tuple(declared.categories))
    if dtype.is_numeric() or dtype == nw.Boolean:
        return interpret(
            name, (series if dtype.is_float() else series.cast(nw.Float64)).to_numpy(), axis
        )
    column = series.to_pandas()
    dates = None if dtype == nw.String else as_dates(column)
    return interpret(name, column.to_numpy() if dates is None else dates, axis)
