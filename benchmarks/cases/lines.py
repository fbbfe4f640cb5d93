"""Lines with errors in both variables, harmonics, field tests and subspaces."""

from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd

import predictand as pt
from cases import Case, case, field, index, memory_limit, rng


def points(n, spread=10.0):
    rng = np.random.default_rng(0)
    truth = spread * rng.normal(size=n)
    sx, sy = rng.uniform(0.3, 1.5, (2, n))
    x, y = truth + sx * rng.normal(size=n), 2 + 1.5 * truth + sy * rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": y, "sx": sx, "sy": sy})


def closed_form(x, y, ratio=1, gaps=False):
    """Deming's slope along the first axis, and its standard error."""
    n, dot = len(y), np.dot if y.ndim == 1 else partial(np.einsum, "n...,n...->...")
    if gaps:
        present = ~(np.isnan(x) | np.isnan(y))
        n, x, y = present.sum(0), np.where(present, x, 0), np.where(present, y, 0)
        x, y = ((v - (v.sum(0) / n).astype(v.dtype)) * present for v in (x, y))
    else:
        x, y = x - x.mean(0), y - y.mean(0)
    xx, xy, yy = dot(x, x), dot(x, y), dot(y, y)
    slope = (yy - ratio * xx + np.sqrt((yy - ratio * xx) ** 2 + 4 * ratio * xy**2)) / (2 * xy)
    return slope, np.abs(slope) * np.sqrt((xx * yy / xy**2 - 1) / (n - 2))


def york_iteration(x, y, sx, sy):
    """Along the first axis. It finds the nearest stationary line, which need not be the best."""
    slope, last, var_x, var_y = closed_form(x, y)[0], 0, sx * sx, sy * sy
    while np.any(np.abs(slope - last) > 1e-10 * np.abs(slope)):
        w = 1 / (var_y + slope**2 * var_x)
        u, v = (values - (w * values).sum(0) / w.sum(0) for values in (x, y))
        place = w * (u * var_y + slope * v * var_x)
        pull = w * place
        slope, last = (pull * v).sum(0) / (pull * u).sum(0), slope
    return slope, (w * (place - pull.sum(0) / w.sum(0)) ** 2).sum(0) ** -0.5


def york(n, target, interface="numpy", spread=10.0):
    frame = points(n, spread)
    x, y, sx, sy = (frame[name].to_numpy() for name in frame)
    ours = {
        "numpy": lambda: pt.fit_line(y, on=x, sx=sx, sy=sy),
        "pandas": lambda: pt.fit_line(frame.y, on=frame.x, sx=frame.sx, sy=frame.sy),
        "formula": lambda: pt.fit_line("y ~ x", frame, sx="sx", sy="sy"),
    }[interface]
    peers = {"NumPy, York's iteration": (partial(york_iteration, x, y, sx, sy), min(target, 2))}
    if find_spec("odrpack"):
        from odrpack import odr_fit

        # It is given the least-squares line to start from, free of charge, and exact derivatives.
        # With differences, its last step stalls on some draws and takes up to nine times as long.
        given = {
            "weight_x": sx**-2,
            "weight_y": sy**-2,
            "jac_beta": lambda x, beta: np.array([x, np.ones_like(x)]),
            "jac_x": lambda x, beta: np.full_like(x, beta[0]),
        }
        start = np.polyfit(x, y, 1)
        fit = partial(odr_fit, lambda x, beta: beta[0] * x + beta[1], x, y, start, **given)
        peers["odrpack"] = fit, target
    return Case(lambda: ours().slope_stderr, peers)


case("York, 100,000 points")(partial(york, 100_000, 5))
case("York, 100,000 points in pandas")(partial(york, 100_000, 5, "pandas"))
case("York, 100,000 points by formula")(partial(york, 100_000, 5, "formula"))
case("York, 30,000 points with r = 0.6")(partial(york, 30_000, 5, spread=1.0))
case("York, 20 points")(partial(york, 20, 1))


@case("Orthogonal lines, field on field")
def _():
    y, x = field((500, 90, 180)), field((500, 90, 180), copy=1)

    def loop():
        for pair in np.stack([x.values, y.values]).reshape(2, len(y), -1).T:
            if len(known := pair[~np.isnan(pair).any(axis=1)].astype(float)):
                np.linalg.svd(known - known.mean(axis=0), full_matrices=False)

    peers = {
        "a loop of `svd`": (loop, 2),
        "NumPy, the closed form": (partial(closed_form, x.values, y.values, gaps=True), 2),
    }
    return Case(lambda: pt.fit_line(y, on=x, errors="independent"), peers, y.nbytes)


@case("Deming lines, field on one index")
def _():
    y = field((500, 90, 180))
    x = index(y)
    peer = partial(closed_form, x.values[:, None, None], y.values, ratio=2, gaps=True)
    ours = partial(pt.fit_line, y, on=x, ratio=2, errors="independent")
    return Case(ours, {"NumPy, the closed form": (peer, 2)}, y.nbytes)


@case("Orthogonal line, 1,000,000 points")
def _():
    x = 50 + rng.normal(size=10**6)
    y = x + rng.normal(size=len(x))

    def svd():
        return np.linalg.svd(np.column_stack([x - x.mean(), y - y.mean()]), full_matrices=False)

    peers = {"NumPy `svd`": (svd, 2), "NumPy, the closed form": (partial(closed_form, x, y), 2)}
    return Case(lambda: pt.fit_line(y, on=x), peers | memory_limit(np.array([x, y])))


@case("York, 5,000 fits of 300 points")
def _():
    x, y, sx, sy = (v.to_numpy().reshape(300, -1) for _, v in points(300 * 5000, 3).items())

    peers = {"NumPy, York's iteration": (partial(york_iteration, x, y, sx, sy), 2)}
    return Case(lambda: pt.fit_line(y, on=x, sx=sx, sy=sy).slope_stderr, peers)


@case("Harmonics, 500,000 irregular times")
def _():
    time = np.sort(rng.uniform(0, 100, 500_000))
    y = np.sin(time) + rng.normal(size=len(time))

    def peer():
        waves = [f(2 * np.pi * k / 6 * time) for k in (1, 2, 3) for f in (np.cos, np.sin)]
        return np.linalg.lstsq(np.column_stack([np.ones(len(y)), *waves]), y)

    ours = partial(pt.harmonics, y, time=time, period=6.0, n=3, errors="independent")
    return Case(ours, {"NumPy `cos`, `sin` and `lstsq`": (peer, 2)})


def field_test(shape, gaps):
    y = field(shape) if gaps else field(shape).copy(data=288 + rng.standard_normal(shape, "f4"))
    x, n = index(y), len(y)
    mean, std = (np.nanmean, np.nanstd) if gaps else (np.mean, np.std)

    def peer():
        phases = np.exp(2j * np.pi * rng.random((999, n // 2 + 1)))
        surrogates = np.fft.irfft(np.fft.rfft((x - x.mean()) / x.std()) * phases, n)
        values = y.values.reshape(n, -1)
        unit = (values - mean(values, axis=0)) / std(values, axis=0)
        r = surrogates @ (np.nan_to_num(unit) if gaps else unit) / n
        return (np.abs(r) > 2 / n**0.5).mean(axis=1)

    ours = pt.correlate(x, y, errors="independent").field_test
    series, draws = np.ones((int(y.notnull().any("time").sum()), n), "f4"), np.ones((n, 999), "f4")
    product = partial(np.matmul, series, draws, out=np.empty((len(series), 999), "f4"))
    peers = {
        "one NumPy matrix product": (peer, 2),
        "limit: that product in float32": (product, None),
    }
    return Case(ours, peers, y.nbytes)


case("Field test, 40×180×360")(partial(field_test, (40, 180, 360), gaps=True))
case("Field test, 444×90×180, no gaps")(partial(field_test, (444, 90, 180), gaps=False))
case("Field test, 3,000×40×50, no gaps")(partial(field_test, (3000, 40, 50), gaps=False))


@case("Subspaces, 2,000×300 of rank 200")
def _():
    from scipy import linalg

    a = rng.normal(size=(2000, 200)) @ rng.normal(size=(200, 300))

    def ours():
        found = pt.subspaces(a)
        return found.column_space, found.row_space, found.null_space, found.pinv

    def peer():
        return linalg.orth(a), linalg.orth(a.T), linalg.null_space(a), linalg.pinv(a)

    def one_svd():
        left, singular, right = np.linalg.svd(a, full_matrices=False)
        rank = np.count_nonzero(singular > 1e-12 * singular[0])
        left, rows = left[:, :rank], right[:rank].T
        return left, rows, right[rank:].T, rows / singular[:rank] @ left.T

    peers = {"SciPy `orth`, `null_space` and `pinv`": (peer, 2), "one NumPy `svd`": (one_svd, 2)}
    return Case(ours, peers)
