"""NetCDF files, with the CF rules that xarray leaves alone applied."""

from __future__ import annotations

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from predictand import cf
from predictand.errors import InputError, require

if TYPE_CHECKING:
    import xarray as xr

_MONTHS_SINCE = re.compile(r"\s*(month|year)s?\s+since\s+(\d.*)", re.IGNORECASE)


def read_netcdf(path: Path, signature: bytes, missing: tuple[float, ...]) -> xr.Dataset:
    """The whole file in memory, with NaN for every missing value and time centred."""
    xarray = require("xarray", "netcdf")
    require("netCDF4", "netcdf")
    with warnings.catch_warnings():
        # These report what xarray did about a file's quirks, and ask nothing of the reader.
        warnings.simplefilter("ignore", xarray.SerializationWarning)
        dataset = _load(path, signature)
        for name in dataset.data_vars:
            if dataset[name].dtype.kind in "iuf":
                _mask(dataset.variables[name], cf.valid_range(dataset[name]), missing)
        try:
            dataset = xarray.decode_cf(_months_to_days(dataset), decode_timedelta=False).load()
        except (ValueError, OverflowError) as error:
            units = {str(v.attrs.get("units")) for v in dataset.variables.values()}
            raise InputError(
                f"The times in {path} cannot be read as {[u for u in units if 'since' in u]}. "
                "Correct their units or calendar, or the times that were never written."
            ) from error
    for name in dataset.data_vars:
        dataset[name].encoding.clear()  # The values are no longer the ones that it describes.
    return cf.centre_time(dataset)


def _load(path: Path, signature: bytes) -> xr.Dataset:
    import xarray as xr

    undecoded: dict[str, Any] = {"decode_times": False, "decode_timedelta": False}
    try:
        # The NetCDF library reads zeros past the end of a cut-off NetCDF-3 file; SciPy refuses.
        if signature in (b"CDF\x01", b"CDF\x02"):
            with path.open("rb") as file:
                return xr.load_dataset(file, engine="scipy", **undecoded)
        with xr.open_dataset(path, engine="netcdf4", **undecoded) as dataset:
            stored = (
                v.size * np.dtype(v.encoding["dtype"]).itemsize for v in dataset.variables.values()
            )
            # SciPy cannot read the 64-bit form, which has to be judged by its size.
            if signature == b"CDF\x05" and not 0 < sum(stored) <= path.stat().st_size:
                raise EOFError
            return dataset.load()
    except (OSError, EOFError, RuntimeError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{path} is cut short, damaged or not NetCDF. Download or copy it again."
        ) from error


def _mask(variable: xr.Variable, valid: tuple[float, float], missing: tuple[float, ...]) -> None:
    values = variable.values
    invalid = values < np.float64(valid[0])
    invalid |= values > np.float64(valid[1])
    for code in missing:
        invalid |= values == code
    if invalid.any():
        values = np.require(values, values.dtype if values.dtype.kind == "f" else float, "W")
        values[invalid] = np.nan
        variable.values = values
    # Once applied, a range could only go stale.
    for key in ("valid_range", "valid_min", "valid_max"):
        variable.attrs.pop(key, None)


def _months_to_days(dataset: xr.Dataset) -> xr.Dataset:
    """Restate "months since" and "years since", with any bounds, in days, which xarray decodes."""
    for name, time in dict(dataset.variables).items():
        if match := _MONTHS_SINCE.fullmatch(str(time.attrs.get("units"))):
            calendar = str(time.attrs.get("calendar", "standard")).lower()
            calendar += "_day" * calendar.isdigit()  # The IRI library writes "360".
            clock = {"units": f"days since {match[2]}", "calendar": calendar}
            per_unit = 12 if match[1].lower() == "year" else 1
            for key in {name, time.attrs.get("bounds")} & set(dataset.variables):
                old = dataset.variables[key]
                days = np.vectorize(_days, otypes=[float])(old.values * float(per_unit), **clock)
                dataset = dataset.assign({key: (old.dims, days, old.attrs | clock)})
    return dataset


def _days(months: float, units: str, calendar: str) -> float:
    """The days that this many calendar months take, from the origin of `units`."""
    cftime = require("cftime", "netcdf")
    origin = cftime.num2date(0, units, calendar)

    def after(count: int) -> float:
        years, month = divmod(origin.month - 1 + count, 12)
        first = origin.replace(year=origin.year + years, month=month + 1, day=1)
        return cftime.date2num(first.replace(day=min(origin.day, first.daysinmonth)), units)

    # Rounded, so that a float32 twelfth of a year is not the last minute of January.
    whole, part = divmod(round(float(months), 3), 1)
    return float(np.interp(part, [0, 1], [after(int(whole)), after(int(whole) + 1)]))
