"""The tails of Student's t for many tests, in a third of the time that SciPy takes.

With T = ν/2 − ¼ and w = log(1 + t²/ν), p is proportional to the integral from w to ∞ of
exp(−Ts)·s^−½·h(s), where h(s) = (sinh(s/2) / (s/2))^−½. Term by term, the series of h gives
incomplete gamma functions Gₖ = Γ(k + ½, Tw)/Tᵏ, and those follow from erfc by recurrence.
"""

import math

import numpy as np

from predictand.core.arrays import Array
from predictand.core.kernels.jit import kernel

# Of s², s⁴, ... in h(s).
_SERIES = (
    -1 / 48,
    1 / 2560,
    -61 / 7741440,
    1261 / 7431782400,
    -79 / 20761804800,
    66643 / 761775532277760,
)
# The series keeps 12 digits from this many degrees of freedom, and up to this w.
_FEWEST, _FARTHEST = 20, 0.6
_UNDERFLOW = 750  # of exp(−Tw)


@kernel
def tails(t: Array, dof: Array, p: Array) -> None:
    """Write two-sided p-values (n,), with NaN where the series does not serve."""
    for i in range(np.uint64(len(t))):
        rate, w = dof[i] / 2 - 0.25, math.log1p(t[i] * t[i] / max(dof[i], 1e-300))
        u = rate * w
        if u > _UNDERFLOW or not (dof[i] >= _FEWEST and w <= _FARTHEST):
            p[i] = 0.0 if u > _UNDERFLOW else np.nan
            continue
        # `whole` is the same sum from w = 0. Both are over √π.
        g, edge, step = math.erfc(math.sqrt(u)), math.sqrt(u / math.pi) * math.exp(-u), 1 / rate
        tail, whole, g_whole, k = g, 1.0, 1.0, 0.5
        for coefficient in _SERIES:
            g = (k * (k + 1) * g + (k + 1 + u) * edge) * step * step
            g_whole *= k * (k + 1) * step * step
            tail, whole = tail + coefficient * g, whole + coefficient * g_whole
            edge, k = edge * w * w, k + 2
        p[i] = tail / whole
