"""A command that owns its process leaves out imports, and gives the same results."""

import subprocess
import sys

import numpy as np
import pandas as pd
import xarray as xr

import predictand as pt

SCRIPT = """
import sys
from predictand.cli.app import main

assert not main()
assert not {"dask.base", "numpy.f2py", "numpy.testing", "scipy.linalg"} & set(sys.modules)

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

np.testing.assert_allclose(spsolve(2 * sparse.eye(2, format="csc"), np.ones(2)), 0.5)
assert sparse.linalg.spsolve is spsolve
"""


def test_what_is_put_off_changes_no_result_and_still_imports(tmp_path):
    rng = np.random.default_rng(0)
    data = xr.Dataset(
        {"y": (("time", "x"), rng.normal(size=(40, 3))), "a": ("time", rng.normal(size=40))},
        {"time": pd.date_range("2000", periods=40, freq="MS")},
    )
    data.to_netcdf(tmp_path / "in.nc")
    words = ["regress", "y ~ a", "in.nc", "--errors", "independent", "-o", "fit.nc"]
    subprocess.run([sys.executable, "-c", SCRIPT, *words], cwd=tmp_path, check=True)
    expected = pt.regress("y ~ a", data, errors="independent")
    np.testing.assert_allclose(pt.load(tmp_path / "fit.nc").pvalue, expected.pvalue, 1e-12)
