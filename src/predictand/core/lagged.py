"""The correlation of two series at many lags, over the samples that the two share at each."""

import numpy as np

from predictand.core.arrays import Array, zero_gaps
from predictand.core.pairwise import from_sums
from predictand.core.triangles import Runner

# A stretch of both series this long stays in cache for all the lags.
_STRETCH = 4096


def lagged_correlations(a: Array, b: Array, run: Runner) -> tuple[Array, Array, Array]:
    """r, n, and whether r kept its accuracy, for `b` against each window of `a`. Gaps are NaN."""
    (in_a, a, aa), (in_b, b, bb) = _powers(a), _powers(b)
    pairs = (in_a, in_b), (a, b), (a, in_b), (aa, in_b), (in_a, b), (in_a, bb)
    n, ab, *sums = run(lambda pair: _sliding_products(*pair), pairs)
    r, safe = from_sums(n, ab, (sums[0], sums[1]), (sums[2], sums[3]))
    return r, n.astype(int), safe


def _powers(series: Array) -> tuple[Array, Array, Array]:
    """The 0th, 1st and 2nd, about one of its values, with zeros at the gaps."""
    present = series == series
    values = series - np.float64(series[present.argmax()])
    zero_gaps([values], present)
    return present.astype(np.float64), values, values * values


def _sliding_products(a: Array, b: Array) -> Array:
    extra = len(a) - len(b)
    starts = range(0, len(b), _STRETCH)
    parts = [np.correlate(a[i : i + _STRETCH + extra], b[i : i + _STRETCH]) for i in starts]
    return np.sum(parts, axis=0)
