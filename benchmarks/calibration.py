"""Measure how often tests reject a true null, and rewrite the tables in docs/serial.md.

python benchmarks/calibration.py [table ...]
"""

import re
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import fftconvolve, lfilter

import predictand as pt

PAGE = Path(__file__).parents[1] / "docs" / "serial.md"
SERIES = 4000
LENGTHS = (40, 120, 480)
BURN_IN = 500

Noise = Callable[[np.random.Generator, int], np.ndarray]  # gives (n, SERIES)
Rows = Iterator[list[str]]


def arma(ar=(), ma=(), tails=None) -> Noise:
    def draw(rng, n):
        shape = (SERIES, n + BURN_IN)
        shocks = rng.standard_t(tails, shape) if tails else rng.standard_normal(shape)
        return lfilter([1, *ma], [1, *-np.array(ar)], shocks)[:, BURN_IN:].T.copy()

    return draw


def running_mean(width) -> Noise:
    return arma(ma=[1] * (width - 1))


def reds(*parts) -> Noise:
    """A sum of AR(1) series, each given as (coefficient, share of the variance)."""
    return lambda rng, n: sum(
        arma([root])(rng, n) * np.sqrt(share * (1 - root**2)) for root, share in parts
    )


def long_memory(d) -> Noise:
    def draw(rng, n):
        lags = np.arange(1, 2000)
        weights = np.append(1, np.cumprod((lags - 1 + d) / lags))
        shocks = rng.standard_normal((SERIES, n + len(lags)))
        return fftconvolve(shocks, weights[None], "valid", axes=1).T.copy()

    return draw


def random_walk(rng, n):
    return rng.standard_normal((n, SERIES)).cumsum(axis=0)


STANDARD = {
    "white": arma(),
    "AR(1) 0.5": arma([0.5]),
    "AR(1) 0.8": arma([0.8]),
    "AR(2) 1.3, −0.4": arma([1.3, -0.4]),
    "ARMA 0.85, −0.5": arma([0.85], [-0.5]),
    "5-point mean": running_mean(5),
}
# The hardest of the noises that the prior was tuned on.
HARD = {
    "AR(1) 0.9": arma([0.9]),
    "AR(2) 1.75, −0.8": arma([1.75, -0.8]),
    "ARMA 0.9, −0.6": arma([0.9], [-0.6]),
    "60% AR(1) 0.4, 40% AR(1) 0.92": reds((0.4, 0.6), (0.92, 0.4)),
    "12-point mean": running_mean(12),
    "0.4 at lag 12": arma([0] * 11 + [0.4]),
    "long memory, d = 0.2": long_memory(0.2),
    "long memory, d = 0.3": long_memory(0.3),
    "random walk": random_walk,
}
# These had no part in choosing the models or their prior. Replace any that comes to have one.
UNTUNED = {
    "AR(1) 0.2": arma([0.2]),
    "AR(1) 0.7": arma([0.7]),
    "AR(1) 0.95": arma([0.95]),
    "AR(1) −0.4": arma([-0.4]),
    "AR(2) 0.6, 0.2": arma([0.6, 0.2]),
    "AR(2) 0.9, −0.5": arma([0.9, -0.5]),
    "AR(3) 0.7, −0.2, 0.3": arma([0.7, -0.2, 0.3]),
    "MA(3) 0.8, 0.5, 0.3": arma(ma=[0.8, 0.5, 0.3]),
    "ARMA 0.75, −0.35": arma([0.75], [-0.35]),
    "ARMA 0.95, −0.7": arma([0.95], [-0.7]),
    "ARMA 0.5, 0.6": arma([0.5], [0.6]),
    "8-point mean": running_mean(8),
    "70% AR(1) 0.3, 30% AR(1) 0.88": reds((0.3, 0.7), (0.88, 0.3)),
    "0.5 at lag 1 times 0.3 at lag 6": arma([0.5, 0, 0, 0, 0, 0.3, -0.15]),
    "long memory, d = 0.15": long_memory(0.15),
    "AR(1) 0.55, t₅ shocks": arma([0.55], tails=5),
    "square of AR(1) 0.8": lambda rng, n: arma([0.8])(rng, n) ** 2,
}


def seeded(*case) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(case).encode()))


def field(values, time=None) -> xr.DataArray:
    """Series side by side, monthly unless times are given."""
    time = pd.date_range("1950", periods=len(values), freq="MS") if time is None else time
    return xr.DataArray(values, {"time": time}, ("time", "cell"))


def complete(rng, noise, n):
    return field(noise(rng, n)), field(noise(rng, n))


def scattered_gaps(rng, noise, n):
    x, y = complete(rng, noise, n)
    return x, y.where(rng.random(y.shape).argsort(axis=0) >= n // 5)


def two_holes(rng, noise, n):
    x, y = complete(rng, noise, n)
    step, width = np.arange(n)[:, None], n // 10
    starts = rng.integers(0, n // 2 - width + 1, (2, 1, SERIES)) + np.array([[[0]], [[n // 2]]])
    return x, y.where(~((step >= starts) & (step < starts + width)).any(axis=0))


def with_seasons(rng, noise, n):
    cycle = 5 * np.cos(2 * np.pi * np.arange(n) / 12)[:, None]
    return tuple(series + cycle for series in complete(rng, noise, n))


def uneven(rng, noise, n):
    """A random half of 2n days, each at a random time between 06:00 and 18:00."""
    days = np.sort(rng.choice(2 * n, n, replace=False))
    time = pd.Timestamp("2000") + pd.to_timedelta(days + rng.uniform(0.25, 0.75, n), "D").round("s")
    return tuple(field(noise(rng, 2 * n)[days], time) for _ in "xy")


def red_on(rng, days, root):
    """A daily AR(1) series of unit variance, on some days."""
    values = rng.standard_normal((len(days), SERIES))
    for t, kept in enumerate(root ** np.diff(days), 1):
        values[t] = kept * values[t - 1] + np.sqrt(1 - kept**2) * values[t]
    return values


def on_days(values, days) -> xr.DataArray:
    return field(values, pd.Timestamp("1990") + pd.to_timedelta(days, "D"))


def rejected(pvalue) -> float:
    assert np.isfinite(pvalue).all()
    return 100 * float(np.mean(pvalue < 0.05))


def null_rates(name, noise, n, layout=complete, errors="serial") -> dict[str, float]:
    x, y = layout(seeded(name, n, layout.__name__), noise, n)
    seasonal = layout is with_seasons
    return {
        "trend": rejected(pt.trend(y, seasonal=seasonal, errors=errors).pvalue),
        "correlate": rejected(pt.correlate(x, y, anomalies=seasonal, errors=errors).pvalue),
    }


def by_test(label: str, cases: list[dict[str, float]]) -> Rows:
    for test in cases[0]:
        yield [test, label, *(f"{case[test]:.1f}" for case in cases)]


def standard(layout) -> Rows:
    yield ["Test", "Samples", *STANDARD]
    rows = []
    for n in LENGTHS:
        rows += by_test(str(n), [null_rates(*item, n, layout) for item in STANDARD.items()])
    yield from sorted(rows, key=lambda row: row[0] != "trend")


def by_noise(noises) -> Rows:
    tests = ("trend", "correlate")
    yield ["Noise", *(f"{test}, {n}" for test in tests for n in LENGTHS)]
    for name, noise in noises.items():
        rates = [null_rates(name, noise, n) for n in LENGTHS]
        yield [name, *(f"{rate[test]:.1f}" for test in tests for rate in rates)]


def three_predictors() -> Rows:
    def rates(name, noise, n):
        rng = seeded(name, n, "three")
        x, y = complete(rng, noise, n)
        ramp = xr.DataArray(np.arange(n), {"time": y.time}, "time")
        on = xr.Dataset({"ramp": ramp, "alike": x, "white": field(arma()(rng, n))})
        pvalue = pt.regress(y, on=on, errors="serial").pvalue
        return {str(term): rejected(pvalue.sel(term=term)) for term in on}

    yield ["Predictor", "Samples", *STANDARD]
    for n in LENGTHS:
        yield from by_test(str(n), [rates(*item, n) for item in STANDARD.items()])


def long_records(years=(4, 10, 30)) -> Rows:
    """Trends in daily weather over a weak, slow part."""
    mixes = [(0.8, 0, 0), (0.8, 0.3, 0.997), (0.8, 0.5, 0.997), (0.8, 0.3, 0.99), (0.8, 0.2, 0.999)]
    days = np.arange(365 * max(years))
    yield ["Noise", *(f"{count} years" for count in years)]
    for fast, size, slow in [*mixes, (0.7, 0.4, 0.995)]:
        rng = seeded("long", fast, size, slow)
        y = red_on(rng, days, fast)
        y += size * red_on(rng, days, slow)
        rates = [rejected(pt.trend(y[: 365 * count], errors="serial").pvalue) for count in years]
        name = f"AR(1) {fast}" + f" + {size} × AR(1) {slow}" * bool(size)
        yield [name, *(f"{rate:.1f}" for rate in rates)]


def seasonal_variance() -> Rows:
    sizes = {
        "constant": np.ones(12),
        "1 + 0.5 cos(month)": 1 + 0.5 * np.cos(2 * np.pi * np.arange(12) / 12),
        "1 for three months, then 0.2": np.repeat([1, 0.2], [3, 9]),
    }

    def rates(name, n):
        size = np.resize(sizes[name], n)[:, None]
        x, y = (series * size for series in complete(seeded(name, n), arma([0.3]), n))
        fits = pt.correlate(x, y, anomalies=True), pt.regress(y, on=x, anomalies=True)
        return rejected(fits[0].pvalue), rejected(fits[1].pvalue.isel(term=-1))

    tests = ("correlate", "regress")
    yield ["Standard deviation", *(f"{test}, {n}" for test in tests for n in LENGTHS)]
    for name in sizes:
        yield [name, *(f"{rate:.1f}" for rate in np.ravel([rates(name, n) for n in LENGTHS], "F"))]


def sampling(roots=(0, 0.8, 0.95, 0.98, 0.995)) -> Rows:
    """Daily AR(1) noise that is seen on few days. The other days are on the axis, as NaN."""
    rng, monthly = seeded("sampling"), np.arange(0, 3000, 30)
    schedules = {
        "100 samples, 35 to 60 days apart": np.cumsum(rng.integers(35, 61, 100)),
        "100 samples, 5 to 30 days apart": np.cumsum(rng.integers(5, 31, 100)),
        "200 samples, on a tenth of the days": np.cumsum(rng.geometric(0.1, 200)),
        "100 monthly, then 60 daily": np.r_[monthly, 3000 + np.arange(60)],
        "100 monthly, then 150 daily": np.r_[monthly, 3000 + np.arange(150)],
        "100 monthly, then 730 daily": np.r_[monthly, 3000 + np.arange(730)],
    }

    def rates(days, root):
        x, y = (on_days(red_on(rng, days, root), days) for _ in "xy")
        marked = y.reindex(time=pd.date_range(*y.time.values[[0, -1]]))
        return {
            "trend": rejected(pt.trend(marked, seasonal=False).pvalue),
            "correlate": rejected(pt.correlate(x, marked).pvalue),
        }

    yield ["Test", "Sampling", *(f"AR(1) {root}" if root else "white" for root in roots)]
    rows = []
    for name, days in schedules.items():
        rows += by_test(name, [rates(days, root) for root in roots])
    yield from sorted(rows, key=lambda row: row[0] != "trend")


def other_errors(n=120) -> Rows:
    yield ["Test", "`errors=`", *STANDARD]
    rows = []
    for errors in ("independent", "ar1", "hac", "serial"):
        rows += by_test(errors, [null_rates(*item, n, errors=errors) for item in STANDARD.items()])
    yield from sorted(rows, key=lambda row: row[0] != "trend")


def power(n=120, repeats=5) -> Rows:
    """On white noise, at an effect that the independent test finds three times in four."""
    rng = seeded("power")
    noise, white = rng.standard_normal((2, n, repeats * SERIES))
    tests = {
        "trend": (np.arange(n)[:, None], lambda x, y, **kw: pt.trend(y, seasonal=False, **kw)),
        "correlate": (white, lambda x, y, **kw: pt.correlate(field(x), y, **kw)),
    }
    yield ["Test", "independent", "serial", "Share kept"]
    for test, (x, call) in tests.items():
        centred = x - x.mean(axis=0)
        y = field(noise + 2.66 * centred / np.linalg.norm(centred, axis=0))
        plain, serial = (rejected(call(x, y, errors=e).pvalue) for e in ("independent", "serial"))
        yield [test, *(f"{value:.1f}" for value in (plain, serial, 100 * serial / plain))]


def coverage(rho=0.6) -> Rows:
    def covered(limits):
        lower, upper = np.asarray(limits).reshape(2, -1)
        return 100 * np.mean((lower < rho) & (rho < upper))

    def rates(name, noise, n):
        x, error = complete(seeded(name, n, "coverage"), noise, n)
        y = rho * x + np.sqrt(1 - rho**2) * error
        slope = pt.regress(y, on=x, errors="serial").conf_int().isel(term=1)
        r = pt.correlate(x, y, errors="serial").conf_int()
        return {name: covered(v.transpose(..., "cell")) for name, v in (("slope", slope), ("r", r))}

    yield ["Interval", "Samples", *STANDARD]
    for n in LENGTHS:
        yield from by_test(str(n), [rates(*item, n) for item in STANDARD.items()])


TABLES: dict[str, Callable[[], Rows]] = {
    "complete": lambda: standard(complete),
    "others": other_errors,
    "three": three_predictors,
    "scattered": lambda: standard(scattered_gaps),
    "holes": lambda: standard(two_holes),
    "seasons": lambda: standard(with_seasons),
    "uneven": lambda: standard(uneven),
    "sampling": sampling,
    "variance": seasonal_variance,
    "long": long_records,
    "hard": lambda: by_noise(HARD),
    "untuned": lambda: by_noise(UNTUNED),
    "power": power,
    "coverage": coverage,
}


def markdown(rows: Rows) -> str:
    header, *body = rows
    rule = ["--:" if cell.replace(".", "").isdigit() else "---" for cell in body[0]]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))


def main(names: list[str]) -> None:
    if unknown := set(names) - set(TABLES):
        sys.exit(f"No table is called {unknown.pop()!r}. Choose from: {', '.join(TABLES)}.")
    for name in names or TABLES:
        table = markdown(TABLES[name]())
        print(f"{name}\n{table}", flush=True)
        marked = f"(<!-- {name} -->\n).*?(<!-- end -->)"
        page, found = re.subn(marked, rf"\1\n{table}\n\2", PAGE.read_text("utf-8"), flags=re.S)
        if found != 1:
            sys.exit(f"{PAGE} needs one '<!-- {name} -->' marker, followed by '<!-- end -->'.")
        PAGE.write_text(page, "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
