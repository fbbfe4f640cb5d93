"""What every subcommand does before and after its analysis."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from predictand.analyses.result import Result
from predictand.cli.options import Reading, Writing
from predictand.errors import InputError, require
from predictand.files.read import read
from predictand.files.write import check_output, replacing, write_netcdf
from predictand.inputs.sources import is_xarray
from predictand.report.summary import printable

_PICTURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps", ".tif", ".tiff")


def load(files: Sequence[Path], reading: Reading, writing: Writing) -> list[Any]:
    """Read the inputs, once it is clear that the outputs can be written."""
    if writing.output:
        check_output(writing.output, files)
        if writing.output.suffix.lower() in (*_PICTURES, ".csv", ".txt", ".json", ".xlsx", ".html"):
            raise InputError(f"-o writes NetCDF, so name it {writing.output.with_suffix('.nc')}.")
        require("netCDF4", "netcdf")
    if writing.plot:
        check_output(writing.plot, files)
        if writing.plot.suffix.lower() not in _PICTURES:
            raise InputError(
                f"{writing.plot} is not the name of a picture. End it in .png or .pdf."
            )
        require("matplotlib", "plot").use("agg")
    inputs = [read(path, **asdict(reading)) for path in files]
    for path, data in zip(files, inputs, strict=True):
        for remark in () if is_xarray(data) else data.attrs.get("notes", ()):
            note(f"{path.name}: {remark}")
    return inputs


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def deliver(result: Result, writing: Writing) -> None:
    if writing.json:
        print(json.dumps(result.to_dict(), allow_nan=False))
    else:
        print(result)
    if writing.output:
        write_netcdf(result.to_dataset(), writing.output)
        note(f"Wrote {writing.output}")
    if writing.plot:
        figure: Any = result.plot().figure
        with replacing(writing.plot) as temporary:
            figure.savefig(temporary, dpi=150)
        require("matplotlib.pyplot", "plot").close(figure)
        note(f"Wrote {writing.plot}")
