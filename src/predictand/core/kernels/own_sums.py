"""Sums over a tile whose cells each have their own predictors or weights.

An octet of samples is laid out as √w·[1, X, y] for a strip of cells, and every pair of those
series is multiplied while they are in cache. Loops over cells are innermost, as in `sums`.
"""

import numpy as np

from predictand.core.arrays import Array
from predictand.core.kernels.jit import inline, kernel
from predictand.core.kernels.sums import is_present

# Few enough cells to stay in the L1 cache, and not a power of two, whose rows would collide there.
_STRIP = 160


@inline
def _add_products(a: Array, b: Array, total: Array) -> None:
    for c in range(np.uint64(len(total))):
        s = total[c]
        for i in range(8):
            s += a[np.uint64(i * _STRIP) + c] * b[np.uint64(i * _STRIP) + c]
        total[c] = s


@kernel
def sum_own(
    flats: tuple[Array, ...],
    starts: Array,
    valid: Array,
    roots: Array,
    x: Array,
    strata: Array,
    origins: Array,
) -> tuple[Array, Array, Array]:
    """The counts (c,), Σw·[1, X, y] by stratum (g, 1 + q, c), and Σw·[X, y]² (q, q, c), lower half.

    Field f has a sample's row at `flats[f][starts[f, octet, i]]`. The own predictors and the
    response come first, and are taken less `origins`, where a NaN gives way to the first value. A
    further field is of weights. `roots` (octets, 8) is √w as the cells share it, like `x`.
    """
    shared, (own, cells) = len(x), origins.shape
    q = shared + own
    count, totals = np.zeros(cells), np.zeros((strata[-1] + 1, 1 + q, cells))
    products, z = np.zeros((q, q, cells)), np.empty((1 + q, 8 * _STRIP))
    for first in range(0, cells, _STRIP):
        last = min(first + _STRIP, cells)
        width, seen = np.uint64(last - first), count[first:last]
        for octet in range(len(roots)):
            for i in range(8):
                root, scale = z[0, i * _STRIP :], roots[octet, i]
                for c in range(width):
                    root[c] = scale
                for f in range(len(flats)):
                    row = flats[f][starts[f, octet, i] + first :]
                    lowest, highest = valid[f, 0], valid[f, 1]
                    for c in range(width):
                        root[c] = root[c] if is_present(np.float64(row[c]), lowest, highest) else 0
                    for c in range(width if f == own else np.uint64(0)):
                        root[c] = np.sqrt(np.float64(row[c])) if root[c] > 0 else 0.0
                for c in range(width):
                    seen[c] += 1.0 if root[c] > 0 else 0.0
                for j in range(shared):
                    out, value = z[1 + j, i * _STRIP :], x[j, octet, i]
                    for c in range(width):
                        out[c] = root[c] * value
                for f in range(own):
                    row, origin = flats[f][starts[f, octet, i] + first :], origins[f, first:last]
                    out = z[1 + shared + f, i * _STRIP :]
                    for c in range(width):
                        value, zero, used = np.float64(row[c]), origin[c], root[c] > 0
                        origin[c] = zero = value if used & (zero != zero) else zero
                        out[c] = root[c] * (value - zero) if used else 0.0
            for j in range(1 + q):
                _add_products(z[0], z[j], totals[strata[octet], j, first:last])
                for k in range(j):
                    _add_products(z[j], z[1 + k], products[j - 1, k, first:last])
    return count, totals, products
