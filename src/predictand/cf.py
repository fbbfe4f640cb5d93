"""Conventions that files and inputs share: the parts of CF that xarray leaves, and time zones."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Kind = Literal["longitude", "latitude", "downward", ""]

LIMITS = {"longitude": 720, "latitude": 90.001}

_NAMES: dict[Kind, str] = {
    "longitude": r"(nav_|geo|[tux])?(lon|long|lons|longitude)(_(rho|[tuv0]))?|x[tu]_ocean",
    "latitude": r"(nav_|geo|[tux])?(lat|lats|latitude)(_(rho|[tuv0]))?|y[tu]_ocean",
}
_UNITS: dict[Kind, str] = {"longitude": r"degrees?_?e(ast)?", "latitude": r"degrees?_?n(orth)?"}
_PRESSURES = ("pa", "hpa", "mb", "mbar", "millibar", "millibars", "dbar")

CONVENTIONS = "CF-1.11"
# Twice the rounding of a float32, within which its float64 copy is the same number.
FLOAT32_TOLERANCE = 2**-22
# Just under 9.969e36, which NetCDF puts in every float that was never written.
_BELOW_FLOAT_FILL = 9.9e36
# The integers short of NetCDF's default fill. Bytes have none: all 256 values may be data.
_INSIDE_INTEGER_FILL = {
    "int16": (-32766, np.inf),
    "int32": (-2147483646, np.inf),
    "int64": (-9.2e18, np.inf),
    "uint16": (-np.inf, 65534),
    "uint32": (-np.inf, 4294967294),
    "uint64": (-np.inf, 1.8e19),
}
# The attributes that name other variables.
POINTERS = ("bounds", "climatology", "grid_mapping", "cell_measures")


def valid_range(variable: xr.DataArray) -> tuple[float, float]:
    """The closed interval outside which a finite value is missing, in the values' own units.

    Arithmetic keeps `attrs` but drops `encoding`, so a declared range is trusted only while the
    encoding is there. The one carried by `sst + 273.15` would reject every value.
    """
    encoding = variable.encoding
    if "dtype" not in encoding or np.dtype(encoding["dtype"]).kind not in "iuf":
        return -np.inf, _BELOW_FLOAT_FILL
    stored = np.dtype(encoding["dtype"])
    scale = float(encoding.get("scale_factor", 1))
    offset = float(encoding.get("add_offset", 0))
    unsigned = encoding.get("_Unsigned") == "true"

    lows, highs = [-np.inf], [_BELOW_FLOAT_FILL]
    for is_maximum, limit in _declared_limits(variable.attrs).items():
        edge = float(limit)
        # A limit is in packed units, unless it is a float and the file holds integers.
        if stored.kind == "f" or not isinstance(limit, np.floating):
            edge = (edge % 256**stored.itemsize if unsigned else edge) * scale + offset
            is_maximum ^= scale < 0
        # Allow the rounding between a float32 and a float64 copy, or half a packing step.
        rounding = FLOAT32_TOLERANCE * (abs(edge) + abs(offset))
        room = rounding if stored.kind == "f" else abs(scale) / 2
        if is_maximum:
            highs.append(edge + room)
        else:
            lows.append(edge - room)
    if not unsigned and encoding.get("_FillValue", variable.attrs.get("_FillValue")) is None:
        inside = _INSIDE_INTEGER_FILL.get(stored.name, (-np.inf, _BELOW_FLOAT_FILL))
        low, high = sorted(edge * scale + offset for edge in inside)
        lows.append(low - abs(scale) / 2)
        highs.append(high + abs(scale) / 2)
    return max(lows), min(highs)


def _declared_limits(attrs: dict[Any, Any]) -> dict[bool, Any]:
    """The numbers that the file gives as limits, keyed by whether each is the maximum."""
    limits = list(np.ravel(attrs.get("valid_range", ())))
    if len(limits) != 2:
        limits = [np.ravel(attrs.get(name, np.nan))[0] for name in ("valid_min", "valid_max")]
    return {i == 1: x for i, x in enumerate(limits) if isinstance(x, np.number) and np.isfinite(x)}


def centre_time(dataset: xr.Dataset) -> xr.Dataset:
    """Move each date that has bounds to their middle.

    Some models stamp January's mean on 1 February. The bounds say which month it is.
    """
    for name, stamps in list(dataset.coords.items()):
        bounds = dataset.variables.get(" ".join(targets(stamps, "bounds")))
        if bounds is None or not (holds_dates(stamps) and holds_dates(bounds)):
            continue
        if bounds.dims[:-1] != stamps.dims or bounds.shape[-1:] != (2,):
            continue
        start, end = bounds.values.reshape(-1, 2).T
        middle = start + (end - start) / 2
        # Bounds that were never filled in are missing or all alike, and say less than the stamps.
        if (middle != middle).any() or len(np.unique(middle)) < len(np.unique(stamps.values)):
            continue
        centred = stamps.variable.copy(deep=False, data=middle.reshape(stamps.shape))
        # A middle can fall between two whole units of the file's time axis.
        centred.encoding = {**stamps.encoding, "dtype": np.dtype("float64")}
        dataset = dataset.assign_coords({name: centred})
    return dataset


def data_variables(dataset: xr.Dataset) -> list[str]:
    """Names of the variables that hold data: not bounds, grid mappings, cell areas or scalars."""
    variables = dataset.variables.values()
    described = {name for v in variables for key in POINTERS for name in targets(v, key)}
    return [
        str(name)
        for name, variable in dataset.data_vars.items()
        if variable.ndim
        and name not in described
        # Bounds often outlive the attribute that pointed to them.
        and not str(name).endswith(("_bnds", "_bounds"))
    ]


def targets(variable: xr.DataArray | xr.Variable, key: str) -> set[str]:
    """The variables that one of the `POINTERS` names. xarray may have moved it to the encoding."""
    words = str(variable.attrs.get(key, variable.encoding.get(key, ""))).split()
    # A colon follows a role in "area: areacello", but a variable in the grid mapping "crs: x y".
    return {word.rstrip(":") for word in words if key != "cell_measures" or word[-1] != ":"}


def holds_dates(variable: xr.DataArray | xr.Variable) -> bool:
    """Whether the values are datetime64 or cftime dates."""
    if variable.dtype.kind == "O" and variable.size:
        return hasattr(variable.values.flat[0], "calendar")
    return variable.dtype.kind == "M" and variable.size > 0


def without_zone(local: pd.DatetimeIndex, utc: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """One naive reading of zoned times.

    Days and months belong to the local calendar. Finer samples go by UTC, since local hours repeat
    when the clocks go back.
    """
    distinct = local.dropna().unique()
    return local if distinct.normalize().is_unique else utc


def parse_iso(text: pd.Index) -> pd.DatetimeIndex:
    """Naive times from ISO 8601 text, with NaT for the rest."""
    import pandas as pd

    def parse(stamps: pd.Index) -> pd.DatetimeIndex:
        return pd.to_datetime(stamps, format="ISO8601", errors="coerce", utc=True).tz_localize(None)

    zoned = text.str.contains(r":[\d.]+ ?[-+]\d", na=False)
    if not zoned.any():
        return parse(text)
    local = parse(text.str.replace(r"(:[\d.]+) ?[-+][\d:]+$", r"\1", regex=True))
    # pandas 2 would give a time that has no offset that of the time before it.
    return without_zone(local, parse(text).where(zoned, local))


def is_area(name: str, variable: Any) -> bool:
    return "area" in name.casefold() or variable.attrs.get("standard_name") == "cell_area"


def kind_of(name: str, coord: Any) -> Kind:
    """What an xarray coordinate measures, by its CF attributes, or else by its name."""
    if coord is None or coord.dtype.kind not in "fiu":
        return ""
    units, standard, positive = (
        str(coord.attrs.get(key, "")).casefold() for key in ("units", "standard_name", "positive")
    )
    if standard in ("grid_longitude", "grid_latitude"):  # about a rotated pole
        return ""
    for kind in _NAMES:
        named = standard == kind or re.fullmatch(_NAMES[kind], name.casefold())
        if re.fullmatch(_UNITS[kind], units) or (named and re.match("deg|°|$", units)):
            # A 2-D coordinate may hold fill values over land.
            possible = np.abs(coord.values) <= LIMITS[kind]
            return kind if (possible.any() if coord.ndim > 1 else possible.all()) else ""
    return "downward" if positive == "down" or units in _PRESSURES else ""
