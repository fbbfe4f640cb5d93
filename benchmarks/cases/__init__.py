"""The work that is timed. Each module that `speed.py` lists adds its cases to `CASES`."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from predictand.engine.threads import workers

rng = np.random.default_rng(0)
CASES = {}


class Case(NamedTuple):
    ours: Callable
    peers: dict[str, tuple[Callable, float | None]]  # each with the ratio to reach, if any
    input_bytes: int = 0


def case(name):
    return partial(CASES.__setitem__, name)


@lru_cache(maxsize=2)
def field(shape=(1000, 180, 360), dtype="f4", gaps=0.01, copy=0):
    """Monthly values near 288, with 30% land and scattered gaps."""
    values = rng.standard_normal(shape, dtype) + 288
    values[:, rng.random(shape[1:]) < 0.3] = np.nan
    values[rng.random(shape, "f4") < gaps] = np.nan
    time = pd.date_range("1940", periods=shape[0], freq="MS")
    coords = {"time": time, "lat": np.arange(shape[1]), "lon": np.arange(shape[2])}
    return xr.DataArray(values, coords, ("time", "lat", "lon"), name="sst")


def index(like):
    return xr.DataArray(rng.normal(size=like.sizes["time"]), {"time": like.time}, name="index")


def table(rows, columns):
    x = rng.normal(size=(rows, columns))
    return x.sum(axis=1) + rng.normal(size=rows), x


def lstsq_loop(y, x):
    design = np.column_stack([np.ones(len(x)), x])
    for series in y.reshape(len(y), -1).T:
        present = ~np.isnan(series)
        if present.any():
            np.linalg.lstsq(design[present], series[present])


def memory_limit(values):
    """An entry of `Case.peers` that only reads the values, on every core."""
    parts = np.array_split(np.asarray(values).ravel("K").view("u4"), workers())

    def read():
        with ThreadPoolExecutor() as pool:
            return list(pool.map(np.max, parts))

    return {"limit: reading the memory once": (read, None)}


def blas_limit(values):
    """An entry of `Case.peers` that only forms the smaller Gram matrix, in float64."""
    tall = np.asarray(values if len(values) > values.shape[1] else values.T, "f8")
    return {"limit: BLAS's float64 cross-products": (lambda: tall.T @ tall, None)}
