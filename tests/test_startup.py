"""A command that owns its process leaves out imports, and gives the same results."""

import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

from predictand.cli.app import main

SCRIPT = """
import gc
import os
import sys
from predictand.cli.app import main

assert "numpy" not in sys.modules, "OpenBLAS reads its settings as it loads"
assert not main()
assert not [name for name in {unused} if name in sys.modules]
assert gc.get_threshold()[0] > 10_000 and "OPENBLAS_THREAD_TIMEOUT" in os.environ

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

np.testing.assert_allclose(spsolve(2 * sparse.eye(2, format="csc"), np.ones(2)), 0.5)
assert sparse.linalg.spsolve is spsolve
"""
# Older releases of scipy.sparse import their solvers themselves.
SOLVERS = ["scipy.linalg"] * hasattr(sparse, "__getattr__")
UNUSED = {
    "regress 'a ~ b + kind' in.csv": ["numpy.f2py", "numpy.testing", *SOLVERS],
    "regress 'y ~ a' in.nc --errors independent -o fit.nc": ["dask.base"],
    "trend in.nc --var y --errors independent --memory 1kB --workers 2 -o fit.nc": [
        "distributed.client"
    ],
}


@pytest.mark.parametrize("command", UNUSED)
def test_what_is_left_out_changes_no_result(tmp_path, monkeypatch, capsys, rng, command):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(
        {"a": rng.normal(size=40), "b": rng.normal(size=40), "kind": np.resize(list("uvw"), 40)},
        pd.date_range("2000", periods=40, freq="MS", name="time"),
    )
    table.to_csv("in.csv", index=False)
    xr.Dataset({"y": (("time", "x"), rng.normal(size=(40, 3))), "a": table["a"]}).to_netcdf("in.nc")
    words, script = [*shlex.split(command), "--json"], SCRIPT.format(unused=UNUSED[command])
    printed = subprocess.check_output([sys.executable, "-c", script, *words], text=True)
    assert not main(words)
    assert printed == capsys.readouterr().out
