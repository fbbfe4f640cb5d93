"""What every subcommand does before and after its analysis."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from predictand.cli.options import FieldTesting, Reading, Writing
from predictand.errors import InputError, printable, require

_PICTURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps", ".tif", ".tiff")
_NOT_NETCDF = (*_PICTURES, ".csv", ".txt", ".json", ".xlsx", ".html")


def check_outputs(writing: Writing, inputs: Sequence[Path] = ()) -> None:
    """Refuse now what could not be written after the work is done."""
    from predictand.files.write import check_output

    if writing.output:
        check_output(writing.output, inputs)
        if writing.output.suffix.lower() in _NOT_NETCDF:
            raise InputError(f"-o writes NetCDF, so name it {writing.output.with_suffix('.nc')}.")
        require("netCDF4", "netcdf")
    if writing.plot:
        check_output(writing.plot, inputs)
        if writing.plot.suffix.lower() not in _PICTURES:
            raise InputError(f"{writing.plot} is not a picture's name. End it in .png or .pdf.")
        require("matplotlib", "plot").use("agg")


def load(files: Sequence[Path], reading: Reading, writing: Writing) -> list[Any]:
    from predictand.files.read import read
    from predictand.inputs.sources import is_xarray

    check_outputs(writing, files)
    inputs = [read(path, **asdict(reading)) for path in files]
    for path, data in zip(files, inputs, strict=True):
        for remark in () if is_xarray(data) else data.attrs.get("notes", ()):
            note(f"{path.name}: {remark}")
    return inputs


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def deliver(result: Any, writing: Writing, testing: FieldTesting | None = None) -> None:
    from predictand.files.write import replacing, write_netcdf

    tests = _field_tests(result, testing) if testing and testing.field_test else {}
    numbers = {name: test.to_dict() for name, test in tests.items()}
    if writing.json:
        print(json.dumps(result.to_dict() | ({"field_test": numbers} if tests else {})))
    else:
        print(result, *tests.values(), sep="\n\n")
    if writing.output:
        attrs = {"field_test": json.dumps(numbers)} if tests else {}
        write_netcdf(result.to_dataset().assign_attrs(attrs), writing.output)
        note(f"Wrote {writing.output}")
    if writing.plot:
        figure = result.plot().figure
        with replacing(writing.plot) as temporary:
            figure.savefig(temporary, dpi=150)
        require("matplotlib.pyplot", "plot").close(figure)
        note(f"Wrote {writing.plot}")


def _field_tests(result: Any, testing: FieldTesting) -> dict[str, Any]:
    """One for each term or lag, or for the one map."""
    maps: dict[str, dict[str, Any]] = {
        **{term: {"term": term} for term in getattr(result, "terms", ()) if term != "Intercept"},
        **{str(lag): {"lag": lag} for lag in getattr(result, "lags", None) or ()},
    }
    options = {"surrogates": testing.surrogates, "seed": testing.seed}
    return {
        name: result.field_test(testing.alpha, **which, **options)
        for name, which in (maps or {"map": {}}).items()
    }
