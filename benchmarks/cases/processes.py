"""Whole processes: starting, the command line, and the first call."""

import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import pandas as pd

from cases import Case, case, field, index, rng

FOLDER = tempfile.TemporaryDirectory()
OLS = (
    "import pandas, statsmodels.formula.api as smf;"
    "print(smf.ols('y ~ a + b', pandas.read_csv('{}')).fit().summary())"
)
OPEN = "import xarray as xr; data = xr.load_dataset('field.nc');"
CORR = OPEN + "xr.corr(data['index'], data.sst, 'time').to_netcdf('r.nc')"
FIRST_CALL = OPEN + "import predictand as pt; pt.regress(data.sst, on=data['index'])"


def python(*arguments, **settings):
    """With compiled modules kept, as they are after an install."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | settings
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=FOLDER.name, env=environment, capture_output=True, check=True)


def script(code):
    return partial(python, "-c", code)


def command(*arguments):
    return partial(python, "-m", "predictand", *arguments)


@cache
def write_field():
    y = field((600, 180, 360))
    y.to_dataset().assign(index=index(y)).to_netcdf(Path(FOLDER.name, "field.nc"))


def starting(ours):
    return Case(ours, {"`import numpy`": (script("import numpy"), 1 / 1.5)})


def on_csv(rows, target):
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).round(5), columns=list("yab"))
    frame.to_csv(Path(FOLDER.name, "t.csv"), index=False)
    peers = {"pandas and statsmodels": (script(OLS.format("t.csv")), target)}
    return Case(command("regress", "y ~ a + b", "t.csv"), peers)


def on_field(ours):
    write_field()
    return Case(ours, {"a script with `xr.corr`, with no errors": (script(CORR), 2)})


def compiling():
    with tempfile.TemporaryDirectory() as empty:
        python("-c", FIRST_CALL, NUMBA_CACHE_DIR=empty)


case("New process, `import predictand`")(partial(starting, script("import predictand")))
case("New process, `predictand --help`")(partial(starting, command("--help")))
case("Command line, small CSV")(partial(on_csv, 100, 1.5))
case("Command line, CSV of 1,000,000 rows")(partial(on_csv, 10**6, 2))
case("Command line, 600×180×360 NetCDF, default errors")(
    partial(on_field, command("regress", "sst ~ index", "field.nc", "-o", "fit.nc"))
)
case("New process, first field call, default errors")(partial(on_field, script(FIRST_CALL)))
case("New process, the same when nothing is compiled yet")(
    lambda: on_field(compiling)._replace(peers={})
)
