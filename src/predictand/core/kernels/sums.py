"""Sums over a tile whose cells share their predictors.

Samples come eight at a time, so that each sum is loaded and stored once for eight products, and
the gaps among them pack into one byte. Loops over cells are innermost and vectorise. Indices
are unsigned, which spares the test for negative ones.
"""

from typing import Any

import numpy as np

from predictand.core.arrays import Array
from predictand.core.kernels.jit import inline, kernel


@inline
def _eight(values: Array) -> tuple[Any, ...]:
    """Copy an octet into registers, where the compiler can see that no store changes it."""
    return values[0], values[1], values[2], values[3], values[4], values[5], values[6], values[7]


@inline
def is_present(value: float, lowest: float, highest: float) -> bool:
    return ((value >= lowest) & (value <= highest)) | (abs(value) == np.inf)


@kernel
def sum_response(
    flat: Array,
    starts: Array,
    weights: Array,
    x: Array,
    strata: Array,
    valid: tuple[float, float],
    origin: Array,
) -> tuple[Array, Array, Array, Array]:
    """Σwy by stratum (g, c), Σwxy (p, c), Σwy² (c,) and the bits (octets, c) of the samples used.

    A sample's row of the tile begins at `flat[starts[octet, i]]`. `x` is (p, octets, 8). y is
    taken less `origin`, and a NaN there is replaced by the cell's first value.
    """
    cells = np.uint64(len(origin))
    lowest, highest = valid
    y_sum, yy = np.zeros((strata[-1] + 1, len(origin))), np.zeros(len(origin))
    xy, weighted = np.zeros((len(x), len(origin))), np.empty((8, len(origin)))
    bits = np.empty((len(starts), len(origin)), np.uint8)
    for octet in range(len(starts)):
        at, w, x0 = _eight(starts[octet]), _eight(weights[octet]), _eight(x[0, octet])
        total, xy0, seen = y_sum[strata[octet]], xy[0], bits[octet]
        for c in range(cells):
            zero, s, s0, squares, byte = origin[c], total[c], xy0[c], yy[c], 0
            for i in range(8):
                value = np.float64(flat[at[i] + c])
                present = is_present(value, lowest, highest)
                zero = value if present & (zero != zero) else zero
                y = value - zero if present else 0.0
                wy = w[i] * y
                s += wy
                s0 += wy * x0[i]
                squares += wy * y
                byte |= (1 << i) if present else 0
            origin[c], total[c], xy0[c], yy[c], seen[c] = zero, s, s0, squares, byte
        if len(x) == 1:
            continue
        # Further predictors share one weighted copy of the rows, made while they are in cache.
        for i in range(8):
            start, weight, row = starts[octet, i], weights[octet, i], weighted[i]
            for c in range(cells):
                value, zero = np.float64(flat[start + c]), origin[c]
                row[c] = weight * (value - zero if is_present(value, lowest, highest) else 0.0)
        for j in range(1, len(x)):
            xj, xyj = _eight(x[j, octet]), xy[j]
            for c in range(cells):
                s = xyj[c]
                for i in range(8):
                    s += xj[i] * weighted[i, c]
                xyj[c] = s
    return y_sum, xy, yy, bits


@kernel
def sum_present(bits: Array, series: Array, strata: Array) -> Array:
    """Sum each of `series` (f, octets, 8) over every cell's samples, by stratum: (g, f, k).

    f is a multiple of 4.
    """
    sums = np.zeros((strata[-1] + 1, len(series), bits.shape[1]))
    for octet in range(len(bits)):
        seen, total = bits[octet], sums[strata[octet]]
        for j in range(0, len(series), 4):
            f1, f2 = _eight(series[j, octet]), _eight(series[j + 1, octet])
            f3, f4 = _eight(series[j + 2, octet]), _eight(series[j + 3, octet])
            t1, t2, t3, t4 = total[j], total[j + 1], total[j + 2], total[j + 3]
            for c in range(np.uint64(len(seen))):
                s1, s2, s3, s4 = t1[c], t2[c], t3[c], t4[c]
                for i in range(8):
                    used = 1.0 if seen[c] & (1 << i) else 0.0
                    s1 += used * f1[i]
                    s2 += used * f2[i]
                    s3 += used * f3[i]
                    s4 += used * f4[i]
                t1[c], t2[c], t3[c], t4[c] = s1, s2, s3, s4
    return sums
