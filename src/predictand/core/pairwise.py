"""The correlation of every pair of a table's columns, over the rows that the two share."""

import numpy as np

from predictand.core.arrays import Array

# A variance that is less than this share of the squares it was taken from has lost 6 digits.
_SAFE_SHARE = 1e-6


def pairwise_correlations(table: Array) -> tuple[Array, Array, Array]:
    """r, n, and whether r kept its accuracy, each (columns, columns). Gaps are NaN."""
    present = table == table
    complete = present.all()
    first = table[present.argmax(axis=0), np.arange(table.shape[1])].astype(np.float64)
    shifted = table - first
    if complete:
        n = np.full((table.shape[1],) * 2, len(table))
        products = shifted.T @ shifted
        sums, squares = shifted.sum(axis=0)[:, None], np.diag(products)[:, None]
    else:
        np.copyto(shifted, 0, where=~present)
        mask = present.astype(np.float64)
        n = (mask.T @ mask).astype(int)
        # Row i, column j: a sum of column i over the rows in which column j is present.
        products, sums, squares = shifted.T @ shifted, shifted.T @ mask, (shifted**2).T @ mask
    variances = squares - sums**2 / n
    spread = np.sqrt(variances)
    r = (products - sums * sums.T / n) / spread / spread.T
    safe = (variances > _SAFE_SHARE * squares) & (squares > 1e-290) & (squares < 1e290)
    return np.clip(r, -1, 1), n, safe & safe.T
