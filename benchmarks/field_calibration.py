"""How often `field_test()` rejects spatially correlated fields, as a Markdown table.

python benchmarks/field_calibration.py [FIELDS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

import numpy as np
from scipy import ndimage, signal
from threadpoolctl import threadpool_limits

import predictand as pt

SERIAL = {"errors": "serial"}
CALLS = {
    "`correlate`": lambda y, x, z: pt.correlate(x[:, 0, 0], y, **SERIAL),
    "independent errors": lambda y, x, z: pt.correlate(x[:, 0, 0], y),
    "field with field": lambda y, x, z: pt.correlate(x, y, **SERIAL),
    "`regress`, 2 terms": lambda y, x, z: pt.regress(y, on={"x": x[:, 0, 0], "z": z}, **SERIAL),
    "`trend`": lambda y, x, z: pt.trend(y),
}
# Samples, lag-1 autocorrelation, width of the spatial smoothing in cells, gaps, and signal.
# Gaps of None leave the predictor three months a year.
FIELDS = {
    "White, 120 samples": (120, 0, 2, 0, 0),
    "AR(1) 0.7, 120 samples": (120, 0.7, 2, 0, 0),
    "AR(1) 0.5, 40 samples": (40, 0.5, 2, 0, 0),
    "AR(1) 0.8, 480 samples": (480, 0.8, 2, 0, 0),
    "AR(1) 0.7, small patterns": (120, 0.7, 0.7, 0, 0),
    "AR(1) 0.7, 20% gaps": (120, 0.7, 2, 0.2, 0),
    "AR(1) 0.7, index in summer only": (480, 0.7, 2, None, 0),
    "Power: AR(1) 0.7, signal in half the area": (120, 0.7, 2, 0, 0.7),
}


def rejected(name, call, seed):
    samples, memory, smoothing, gaps, strength = FIELDS[name]
    rng = np.random.default_rng(seed)

    def noise(*grid):
        red = signal.lfilter([1], [1, -memory], rng.normal(size=(samples + 50, *grid)), axis=0)[50:]
        smooth = ndimage.gaussian_filter(red, (0, *[smoothing] * len(grid)), mode="wrap")
        return smooth / smooth.std()

    y, x, z = noise(12, 20), noise(12, 20), noise()
    ramp = np.linspace(-(3**0.5), 3**0.5, samples)[:, None, None]
    cause = {"`trend`": ramp, "field with field": x[:, :6]}.get(call, x[:, :1, :1])
    y[:, :6] += strength * cause
    if gaps is None:
        x[np.arange(samples) % 12 > 2] = np.nan
    else:
        y[rng.random(y.shape) < gaps] = np.nan
    result = CALLS[call](y, x, z)
    term = "x" if hasattr(result, "terms") else None
    return result.field_test(term=term, surrogates=199, seed=seed).significant()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print(f"| % of {count:,} fields |", " | ".join(CALLS), "|")
    print("|---|" + "--:|" * len(CALLS))
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        for name in FIELDS:
            runs = (
                pool.map(rejected, repeat(name), repeat(c), range(count), chunksize=50)
                for c in CALLS
            )
            print(
                f"| {name} |",
                " | ".join(f"{100 * np.mean(list(r)):.1f}" for r in runs),
                "|",
                flush=True,
            )
