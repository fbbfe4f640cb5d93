"""Correct digits on NIST's linear least-squares sets, as a Markdown table.

python benchmarks/accuracy.py FOLDER     with NIST's files Norris.dat, Pontius.dat, ...
"""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm

import predictand as pt

FIRST_DATA_LINE = 61


def digits(values, truth):
    """Of the worst value that is not certified to be zero, up to the 15 that NIST gives."""
    if not truth.any():
        return "-"
    error = np.abs(np.asarray(values) / truth - 1).max()
    return f"{np.clip(-np.log10(error + 1e-300), 0, 15):.1f}"


def row(path):
    lines = path.read_text().splitlines()
    certified = re.findall(r"^ +B(\d+) +(\S+) +(\S+)", "\n".join(lines), re.MULTILINE)
    powers, coef, stderr = np.array(certified, float).T
    y, *x = np.loadtxt(lines[FIRST_DATA_LINE - 1 :], unpack=True)
    table = pd.DataFrame({"y": y} | {f"x{i}": column for i, column in enumerate(x)})
    terms = "." if len(x) > 1 else f"poly(x0, {powers[-1]:.0f})"
    fit = pt.regress(f"y ~ {terms}{' - 1' * bool(powers[0])}", table)
    design = sm.add_constant(np.column_stack(x)) if len(x) > 1 else x[0][:, None] ** powers
    peer = sm.OLS(y, design).fit()
    return path.stem, digits(fit.coef, coef), digits(fit.stderr, stderr), digits(peer.params, coef)


if __name__ == "__main__":
    print("| Set | Coefficients | Standard errors | statsmodels' coefficients |\n|---|--:|--:|--:|")
    for path in sorted(Path(sys.argv[1]).glob("*.dat")):
        print("|", " | ".join(row(path)), "|")
