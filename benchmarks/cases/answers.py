"""What is asked of a finished fit: predictions, and a printed summary with its checks.

A fit keeps its residuals, and what its first prediction learns by reading the data again. To time
a first call, each run takes a copy of a fit that has done neither.
"""

from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xarray as xr
from scipy import stats
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_predict

import predictand as pt
from cases import Case, case, field, index, memory_limit, rng, table
from predictand.engine.threads import workers

SHAPE = (444, 121, 240)
LARGE, SMALL = 400_000, 200
regress = partial(pt.regress, errors="independent")


def target(rows):
    return 2 if rows >= LARGE else 1


def same(fit):
    return fit


def ols(y, x):
    return sm.OLS(y, sm.add_constant(x)).fit()


def writing_limit(size):
    """An entry of `Case.peers` that only fills a new float64 array, on every core."""

    def write():
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda part: part.fill(1), np.array_split(np.empty(size), workers())))

    return {"limit: writing the output once": (write, None)}


def printing(shape):
    y, x = table(*shape)
    ratio = 1 if len(y) == SMALL else 2
    peers = {"statsmodels `summary`": (lambda: str(ols(y, x).summary()), ratio)}
    return Case(lambda: str(regress(y, on=x)), peers)


for n, p in [(SMALL, 3), (LARGE, 12), (5000, 300)]:
    case(f"Fit and print with checks, {n:,}×{p}")(partial(printing, (n, p)))


@case("Field 444×121×240, fit and print with checks")
def _():
    y, x = field(SHAPE), index(field(SHAPE))
    peers = {"`xr.corr`": (lambda: str(xr.corr(x, y, "time")), 2)}
    return Case(lambda: str(pt.regress(y, on=x)), peers)


def table_limits(rows, wrap=np.asarray, each_time=copy):
    (y, x), (_, new) = table(1000, 12), table(rows, 12)
    ours, theirs, given = regress(y, on=wrap(x)), ols(y, x), wrap(new)

    def peer():
        return theirs.get_prediction(sm.add_constant(new)).conf_int(obs=True)

    def limits():
        found = each_time(ours).predict(given)
        return found.lower, found.upper

    return Case(limits, {"statsmodels `get_prediction`": (peer, target(rows))})


for rows in (SMALL, LARGE):
    case(f"`predict`, {rows:,} rows")(partial(table_limits, rows))
case("`predict` again, 200 rows")(partial(table_limits, SMALL, each_time=same))
for name, wrap in {"pandas": pd.DataFrame, "Polars": pl.DataFrame}.items():
    case(f"`predict`, 400,000 rows of {name}")(partial(table_limits, LARGE, wrap))


@case("`predict`, 400,000 rows, formula with 10 categories")
def _():
    def frame(rows):
        y, x = table(rows, 3)
        sites = rng.choice([f"s{i}" for i in range(10)], rows)
        return pd.DataFrame(x).add_prefix("x").assign(y=y, site=sites)

    old, new, formula = frame(1000), frame(LARGE), "y ~ x0 + x1 + x2 + site"
    ours, theirs = regress(formula, old), smf.ols(formula, old).fit()

    def limits():
        found = copy(ours).predict(new)
        return found.lower, found.upper

    peer = lambda: theirs.get_prediction(new).conf_int(obs=True)  # noqa: E731
    return Case(limits, {"statsmodels `get_prediction`": (peer, 2)})


@case("`predict`, 400,000 rows, the mean alone")
def _():
    (y, x), (_, new) = table(1000, 12), table(LARGE, 12)
    ours, theirs, learnt = regress(y, on=x), ols(y, x), LinearRegression().fit(x, y)
    peers = {
        "statsmodels `predict`": (lambda: theirs.predict(sm.add_constant(new)), 2),
        "scikit-learn `predict`": (lambda: learnt.predict(new), 2),
    } | memory_limit(new)
    return Case(lambda: copy(ours).predict(new).mean, peers)


def field_mean(each_time):
    y, x = field(SHAPE), index(field(SHAPE))
    fit = regress(y, on=x)
    intercept, slope = fit.coef
    peers = {"xarray": (lambda: intercept + slope * x, 2)} | writing_limit(y.size)
    return Case(lambda: each_time(fit).predict(x).mean, peers, y.nbytes)


case("Field 444×121×240, `predict`, the mean")(partial(field_mean, copy))
case("Field 444×121×240, `predict` again, the mean")(partial(field_mean, same))


def field_limit(gaps, errors):
    """The peer is given each cell's sums, and knows only independent errors."""
    y = field(SHAPE, gaps=gaps)
    x = index(y)
    fit = pt.regress(y, on=x, errors=errors)
    seen = x.where(y.notnull()) if gaps else x
    n, centre = seen.count("time"), seen.mean("time")
    squares = n * seen.var("time")
    (intercept, slope), scale = fit.coef, fit.residual_sd * stats.t.ppf(0.975, n - 2)

    def peer():
        return intercept + slope * x + scale * np.sqrt(1 + 1 / n + (x - centre) ** 2 / squares)

    peers = {"xarray, independent errors": (peer, 2)} | writing_limit(y.size)
    return Case(lambda: fit.predict(x).upper, peers, y.nbytes)


FIELDS = {"": (0.01, "independent"), ", no gaps": (0, "independent"), ", `serial`": (0.01, "auto")}
for label, choice in FIELDS.items():
    case(f"Field 444×121×240, `predict` again, a limit{label}")(partial(field_limit, *choice))


@case("Field 444×121×240, `predict` again, a limit, 5 predictors")
def _():
    y = field(SHAPE)
    x = xr.Dataset({name: index(y) for name in "abcde"})
    fit = regress(y, on=x)
    design = x.assign(Intercept=xr.ones_like(x.a))[fit.terms].to_dataarray("term")
    pairs = design * design.rename(term="other")
    products = xr.dot(y.notnull() * 1.0, pairs, dim="time", optimize=True)
    inverse = products.copy(data=np.linalg.pinv(products))
    coef, scale = fit.coef, fit.residual_sd * stats.t.ppf(0.975, fit.n - 6)

    def peer():
        leverage = xr.dot(pairs, inverse, optimize=True)
        return xr.dot(design, coef, optimize=True) + scale * np.sqrt(1 + leverage)

    peers = {"xarray `dot`, through BLAS": (peer, 2)} | writing_limit(y.size)
    return Case(lambda: fit.predict(x).upper, peers, y.nbytes)


@case("Field 444×121×240, fit and then `predict` a limit")
def _():
    """The first prediction also reads the field again, for how far each cell's samples reach."""
    y, x = field(SHAPE), index(field(SHAPE))

    def peer():
        seen = x.where(y.notnull())
        n, centre, level = seen.count("time"), seen.mean("time"), y.mean("time")
        dx, dy = seen - centre, y - level
        xx, xy, yy = ((a * b).sum("time") for a, b in [(dx, dx), (dx, dy), (dy, dy)])
        scale = np.sqrt((yy - xy**2 / xx) / (n - 2)) * stats.t.ppf(0.975, n - 2)
        new = x - centre
        return level + xy / xx * new + scale * np.sqrt(1 + 1 / n + new**2 / xx)

    return Case(lambda: regress(y, on=x).predict(x).upper, {"xarray": (peer, 2)}, y.nbytes)


@case("Field 444×121×240, `conf_int`")
def _():
    fit = regress(field(SHAPE), on=index(field(SHAPE)))

    def peer():
        margin = fit.stderr * stats.t.ppf(0.975, fit.dof)
        return xr.concat([fit.coef - margin, fit.coef + margin], "bound")

    return Case(fit.conf_int, {"xarray and SciPy": (peer, 2)})


@case("Field 444×121×240, `residuals`")
def _():
    y, x = field(SHAPE), index(field(SHAPE))
    fit = regress(y, on=x)
    intercept, slope = fit.coef
    peers = {"xarray": (lambda: y - (intercept + slope * x), 2)} | writing_limit(y.size)
    return Case(lambda: copy(fit).residuals, peers, y.nbytes)


@case("Cross-validation, 500,000×8, 5 folds")
def _():
    y, x = table(500_000, 8)
    peer = partial(cross_val_predict, Ridge(0), x, y, cv=5)
    peers = {"scikit-learn `cross_val_predict`": (peer, 2)}
    return Case(lambda: regress(y, on=x).cross_validate(5).rmse, peers)
