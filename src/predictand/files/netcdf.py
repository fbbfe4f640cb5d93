"""NetCDF files and Zarr stores, with the CF rules that xarray leaves alone applied."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from predictand import cf
from predictand.errors import InputError, require
from predictand.files.invalid import mask
from predictand.files.stores import NETCDF_LOCK, Chunks, open_store, quietly

if TYPE_CHECKING:
    import xarray as xr

_MONTHS_SINCE = re.compile(r"\s*(month|year)s?\s+since\s+(\d.*)", re.IGNORECASE)


def read_gridded(path: Path, missing: tuple[float, ...], chunks: Chunks | None) -> xr.Dataset:
    """A dataset with NaN for every missing value and time centred. `chunks` makes it lazy."""
    xarray = require("xarray", "netcdf")
    notes: list[str] = []
    with quietly():
        with NETCDF_LOCK:
            dataset = opened = open_store(path, chunks)
        for name, array in dataset.data_vars.items():
            note = mask(dataset, str(name), missing) if array.dtype.kind in "iuf" else None
            if note and name in cf.data_variables(dataset):
                notes.append(note)
        try:
            # Microseconds reach the years past 2262 that scenarios run to.
            coder = xarray.coders.CFDatetimeCoder(time_unit="us")
            dataset = xarray.decode_cf(
                _months_to_days(dataset), decode_times=coder, decode_timedelta=False
            )
            _load_labels(dataset)
        except (ValueError, OverflowError) as error:
            units = {str(v.attrs.get("units")) for v in dataset.variables.values()}
            raise InputError(
                f"The times in {path} cannot be read as {[u for u in units if 'since' in u]}. "
                "Correct their units or calendar, or the times that were never written."
            ) from error
    for name in dataset.data_vars:
        dataset[name].encoding.clear()  # The values are no longer the ones that it describes.
    centred = cf.centre_time(dataset)
    if moved := [key for key in dataset.indexes if not centred[key].equals(dataset[key])]:
        notes.append(f"Moved {moved[0]!r} to the middle of its bounds.")
    centred.encoding |= {"format": "Zarr" if path.is_dir() else "NetCDF", "notes": notes}
    centred.set_close(None if chunks is None else partial(_close, opened))
    return centred


def _close(dataset: xr.Dataset) -> None:
    with NETCDF_LOCK:
        dataset.close()


def _load_labels(dataset: xr.Dataset) -> None:
    """Coordinates and bounds are small, and are looked at again and again."""
    lazy = [name for name in cf.data_variables(dataset) if dataset[name].chunks is not None]
    for name in dataset.variables.keys() - lazy:
        dataset.variables[name].load()


def _months_to_days(dataset: xr.Dataset) -> xr.Dataset:
    """Restate "months since" and "years since", with any bounds, in days, which xarray decodes."""
    for name, time in dict(dataset.variables).items():
        if match := _MONTHS_SINCE.fullmatch(str(time.attrs.get("units"))):
            calendar = str(time.attrs.get("calendar", "standard")).lower()
            if calendar.isdigit():
                calendar += "_day"  # The IRI library writes "360".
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
