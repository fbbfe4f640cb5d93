"""The same few calls through each interface, layout and option."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xarray as xr
import xskillscore as xs
from scipy import optimize, stats
from sklearn.linear_model import LinearRegression, Ridge

import predictand as pt
from cases import Case, case, field, index, lstsq_loop, rng, table

SHAPE = (444, 121, 240)
LARGE, SMALL = 400_000, 200
regress = partial(pt.regress, errors="independent")
correlate = partial(pt.correlate, errors="independent")


def variants(name, build, choices):
    """A case for each choice, whose key fills the gap in the name."""
    for label, choice in choices.items():
        case(name.format(label))(partial(build, choice))


def frame_of(y, x):
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def target(rows):
    return 2 if rows >= LARGE else 1


def ols(y, x, **options):
    return sm.OLS(y, sm.add_constant(x)).fit(**options)


def time_last(y):
    y = y.transpose(..., "time")
    return y.copy(data=np.ascontiguousarray(y))


LAYOUTS = {
    "no gaps": lambda: field(SHAPE).fillna(288),
    "float64, 60% gaps": lambda: field(SHAPE, "f8", 0.6),
    "time last, float32": lambda: time_last(field(SHAPE)),
    "every other cell of a larger one": lambda: field((444, 242, 480))[:, ::2, ::2],
}


def on_layout(make):
    y = make()
    x = index(y)
    peers = {"xskillscore `linslope`": (lambda: xs.linslope(x, y, "time", skipna=True), 2)}
    return Case(lambda: regress(y, on=x), peers, y.nbytes)


def field_errors(options):
    y, x = field(SHAPE), index(field(SHAPE))
    peers = {"a loop of `lstsq`, with no errors": (lambda: lstsq_loop(y.values, x.values), 2)}
    return Case(lambda: pt.regress(y, on=x, **options), peers, y.nbytes)


def field_on_fields(likeness):
    y, a = (field((444, 40, 60), "f8", copy=copy) for copy in range(2))
    x = xr.Dataset({"a": a, "b": a + likeness * rng.normal(size=a.shape)})

    def loop():
        series = np.stack([np.ones(y.shape), x.a, x.b, y]).reshape(4, len(y), -1).T
        for cell in series:
            if len(known := cell[~np.isnan(cell).any(axis=1)]):
                np.linalg.lstsq(known[:, :3], known[:, 3])

    return Case(lambda: regress(y, on=x), {"a loop of `lstsq`": (loop, 2)})


variants("Field 444×121×240, {}", on_layout, LAYOUTS)
variants(
    "Field 444×121×240, `{}`",
    field_errors,
    {errors: {"errors": errors} for errors in ("serial", "ar1", "hc3", "hac")}
    | {
        "groups=": {"groups": np.arange(444) // 12},
        "weights=": {"weights": np.linspace(1, 2, 444), "errors": "independent"},
    },
)
variants("Field on two fields, {}", field_on_fields, {"distinct": 1, "nearly the same": 1e-5})

DOORS = {
    "NumPy float32": lambda y, x: partial(regress, y.astype("f4"), on=x.astype("f4")),
    "NumPy strided": lambda y, x: partial(regress, y, on=np.repeat(x, 2, axis=1)[:, ::2]),
    "pandas": lambda y, x: partial(regress, pd.Series(y), on=pd.DataFrame(x)),
    "Polars": lambda y, x: partial(regress, pl.Series("y", y), on=pl.DataFrame(x)),
    "formula on pandas": lambda y, x: partial(regress, "y ~ .", frame_of(y, x)),
    "formula on Polars": lambda y, x: partial(regress, "y ~ .", pl.from_pandas(frame_of(y, x))),
    "xarray": lambda y, x: partial(
        regress,
        xr.DataArray(y, dims="time"),
        on=xr.Dataset(frame_of(y, x).iloc[:, :-1]).rename(dim_0="time").drop_vars("time"),
    ),
}


def large_table(door):
    y, x = table(LARGE, 12)
    peer = partial(Ridge(0, solver="cholesky").fit, pd.DataFrame(x), y)
    return Case(door(y, x), {'scikit-learn `Ridge(0, solver="cholesky")`': (peer, 2)}, x.nbytes)


def table_errors(choice):
    ours, theirs = choice
    y, x = table(LARGE, 12)
    peers = {"statsmodels `OLS`": (lambda: ols(y, x, **theirs).pvalues, 2)}
    return Case(lambda: pt.regress(y, on=x, **ours), peers, x.nbytes)


GROUPS = np.arange(LARGE) % 5000
HAC = {"cov_type": "HAC", "cov_kwds": {"maxlags": 25}}
variants("Table 400,000×12, {}", large_table, DOORS)
variants(
    "Table 400,000×12, `{}`",
    table_errors,
    {
        "hac": ({"errors": "hac"}, HAC),
        "serial": ({"errors": "serial"}, HAC),
        "groups=": ({"groups": GROUPS}, {"cov_type": "cluster", "cov_kwds": {"groups": GROUPS}}),
    },
)


@case("Table 400,000×12, weights and 2% gaps")
def _():
    (y, x), w = table(LARGE, 12), rng.uniform(1, 2, LARGE)
    x[rng.random(x.shape) < 0.02] = np.nan

    def peer():
        return sm.WLS(y, sm.add_constant(x), w, missing="drop").fit().pvalues

    return Case(lambda: regress(y, on=x, weights=w), {"statsmodels `WLS`": (peer, 2)}, x.nbytes)


@case("Formula with 100 categories, 100,000 rows")
def _():
    frame = frame_of(*table(10**5, 2)).assign(site=rng.choice([f"s{i}" for i in range(100)], 10**5))
    peers = {"statsmodels `ols`": (lambda: smf.ols("y ~ x0 + x1 + site", frame).fit().pvalues, 2)}
    return Case(lambda: regress("y ~ x0 + x1 + site", frame), peers)


def responses(wrap):
    y, x = wrap(rng.normal(size=(2000, 5000))), wrap(rng.normal(size=(2000, 6)))
    peers = {"scikit-learn `LinearRegression`": (lambda: LinearRegression().fit(x, y), 2)}
    return Case(lambda: regress(y, on=x), peers)


variants("5,000 responses on 2,000×6, {}", responses, {"NumPy": np.asarray, "pandas": pd.DataFrame})


def curve(rows):
    x = rng.uniform(1, 10, rows)
    y = 2 * x**1.5 * np.exp(0.1 * rng.normal(size=rows))
    peer = partial(optimize.curve_fit, lambda x, a, b: a * x**b, x, y)
    return Case(
        lambda: pt.fit_curve(y, on=x, model="power").stderr,
        {"SciPy `curve_fit`": (peer, target(rows))},
    )


def spearman(rows):
    a, b = rng.normal(size=(2, rows))
    peers = {"SciPy `spearmanr`": (lambda: stats.spearmanr(a, b), target(rows))}
    return Case(lambda: correlate(a, b, method="spearman").pvalue, peers)


def dated(rows):
    y = pd.Series(rng.normal(size=rows), pd.date_range("1980", periods=rows, freq="h"))
    peer = lambda: ols(y, np.arange(rows), **HAC).pvalues  # noqa: E731
    return Case(
        lambda: pt.trend(y, seasonal=False).pvalue, {"statsmodels `OLS`, HAC": (peer, target(rows))}
    )


SIZES = {f"{rows:,}": rows for rows in (SMALL, LARGE)}
variants("`fit_curve`, {} points", curve, SIZES)
variants("Spearman, two series of {}", spearman, SIZES)
variants("`trend`, default errors, series of {}", dated, SIZES)


@case("`correlation_test`")
def _():
    peers = {"SciPy `t.sf`": (lambda: 2 * stats.t.sf(0.3 * (98 / (1 - 0.3**2)) ** 0.5, 98), None)}
    return Case(lambda: pt.correlation_test(0.3, 100).pvalue, peers)
