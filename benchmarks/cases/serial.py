"""Default errors on long dated series, and on fields that are harder than the usual one."""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
import xarray as xr
import xskillscore as xs

import predictand as pt
from cases import Case, case, field, index, rng

SHAPE = (444, 121, 240)
HOURS, DAYS = 400_000, 100_000


def series(rows, step):
    return pd.Series(rng.normal(size=rows), pd.date_range("1740", periods=rows, freq=step))


def against_hac(ours, y, design):
    """`design` makes the predictors from the dates."""

    def peer():
        model = sm.OLS(y, sm.add_constant(design(y.index)), missing="drop")
        return model.fit(cov_type="HAC", cov_kwds={"maxlags": 25}).pvalues

    return Case(lambda: ours().pvalue, {"statsmodels `OLS`, HAC": (peer, 2)})


def line(dates):
    return np.arange(len(dates))


def line_and_cycle(dates):
    angles = 2 * np.pi * np.outer(dates.day_of_year / 365.25, [1, 2, 3, 4])
    hours = pd.get_dummies(dates.hour, drop_first=True)
    return np.column_stack([line(dates), np.cos(angles), np.sin(angles), hours])


def trend(rows, step, gaps, seasonal):
    y = series(rows, step).mask(rng.random(rows) < gaps)
    ours = partial(pt.trend, y, seasonal=seasonal)
    return against_hac(ours, y, line_and_cycle if seasonal else line)


for label, options in {
    "400,000 hours with 5% gaps": (HOURS, "h", 0.05, False),
    "400,000 hours and their cycle": (HOURS, "h", 0, True),
    "100,000 days": (DAYS, "D", 0, False),
    "100,000 days and their cycle": (DAYS, "D", 0, True),
}.items():
    case(f"`trend`, default errors, {label}")(partial(trend, *options))


@case("`correlate`, default errors, two series of 400,000 hours")
def _():
    a, b = series(HOURS, "h"), series(HOURS, "h")
    return against_hac(partial(pt.correlate, a, b), b, lambda dates: a)


def correlation(a, b):
    peer = partial(xs.pearson_r_eff_p_value, a, b, "time", skipna=True)
    peers = {"xskillscore `pearson_r_eff_p_value`": (peer, 2)}
    return Case(lambda: pt.correlate(a, b), peers, b.nbytes)


@case("Field 444×121×240 with a field, default errors")
def _():
    return correlation(field(SHAPE), field(SHAPE, copy=1))


@case("Field 444×121×240 with seasonal ice, default errors")
def _():
    y = field(SHAPE)
    frozen = xr.DataArray(rng.integers(-20, 7, SHAPE[1:]), dims=("lat", "lon"))
    return correlation(index(y), y.where(y.time.dt.month > frozen))
