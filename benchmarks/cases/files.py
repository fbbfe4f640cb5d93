"""Reading files. predictand also finds the layout, the dates and the missing codes."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import xarray as xr
from pyarrow import csv

import predictand as pt
from cases import Case, case, field, rng

FOLDER = tempfile.TemporaryDirectory()


def numbers(rows, columns):
    return pd.DataFrame(rng.normal(size=(rows, columns)).round(5)).add_prefix("x")


def by_polars(path):
    return pl.read_csv(path).to_pandas()


def by_arrow(path):
    marks = csv.ConvertOptions(null_values=["", "***"])
    return csv.read_csv(path, convert_options=marks).to_pandas()


def on_text(frame, fastest=("Polars `read_csv`", by_polars), **options):
    path = Path(FOLDER.name, "table.csv")
    frame.to_csv(path, index=False)
    name, read = fastest
    peers = {
        "pandas `read_csv`": (lambda: pd.read_csv(path, **options), 2),
        name: (lambda: read(path), 2),
    }
    return Case(lambda: pt.read(path), peers)


def on_netcdf(**encoding):
    path = Path(FOLDER.name, "field.nc")
    field((500, 180, 360)).to_netcdf(path, encoding={"sst": encoding})
    peers = {"`xr.load_dataset`": (lambda: xr.load_dataset(path), 2)}
    if not encoding:
        peers["limit: copying the file into memory"] = (lambda: np.fromfile(path, "u1"), None)
    return Case(lambda: pt.read(path), peers)


@case("Read CSV, 1,000,000×10")
def _():
    return on_text(numbers(10**6, 10))


@case("Read CSV, 2,000×2,000")
def _():
    return on_text(numbers(2000, 2000))


@case("Read CSV, 500,000 rows of times, labels and `***`")
def _():
    frame = numbers(500_000, 4)
    frame["x0"] = frame["x0"].astype(object).mask(rng.random(len(frame)) < 0.01, "***")
    frame["x3"] = frame["x3"].mask(rng.random(len(frame)) < 0.01)
    frame.insert(0, "time", pd.date_range("2000", periods=len(frame), freq="10min"))
    frame.insert(1, "site", rng.choice(["north", "south"], len(frame)))
    return on_text(frame, ("pyarrow `read_csv`", by_arrow), parse_dates=["time"], na_values="***")


@case("Read xlsx, 20,000×10")
def _():
    path = Path(FOLDER.name, "table.xlsx")
    numbers(20_000, 10).to_excel(path, index=False)
    return Case(lambda: pt.read(path), {"pandas `read_excel`": (lambda: pd.read_excel(path), 2)})


@case("Read NetCDF, 500×180×360")
def _():
    return on_netcdf()


@case("Read NetCDF, the same with a fill value")
def _():
    return on_netcdf(_FillValue=1e20)


@case("Read NetCDF, the same packed as int16")
def _():
    scaling = {"scale_factor": np.float32(0.01), "add_offset": np.float32(288)}
    return on_netcdf(dtype="i2", _FillValue=-32768, **scaling)


@case("Read NetCDF, the same compressed")
def _():
    return on_netcdf(_FillValue=1e20, zlib=True, complevel=1, chunksizes=(1, 180, 360))
