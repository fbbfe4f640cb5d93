"""Writing results without ever harming an input or leaving half a file."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from predictand import cf
from predictand.errors import InputError, require

if TYPE_CHECKING:
    import xarray as xr


def check_output(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse an output that cannot be written or would replace an input. Call it before working."""
    target = Path(os.path.realpath(path))
    if not os.path.isdir(target.parent):  # noqa: PTH112 (Path.is_dir raises where access is denied)
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: its folder is read-only. Choose another.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    if target.exists() and any(source.exists() and target.samefile(source) for source in inputs):
        raise InputError(f"Writing {path} would replace an input. Choose another name.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` only on success."""
    check_output(path)
    target = Path(path).resolve()  # Write through a link, as opening it would.
    temporary = target.with_name(f".{secrets.token_hex(8)}{Path(path).suffix}")
    try:
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Check the folder and its free space."
        ) from error
    finally:
        temporary.unlink(missing_ok=True)


def write_netcdf(dataset: xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Write CF NetCDF, leaving behind what copied coordinates remember of their own files."""
    require("netCDF4", "netcdf")
    dataset = dataset.copy()
    dataset.attrs = {"Conventions": "CF-1.10", **_storable(dataset.attrs)}
    bounds = {variable.attrs.get("bounds") for variable in dataset.coords.values()}
    for name, variable in dataset.variables.items():
        stale = ["actual_range", "coordinates", "_FillValue", "missing_value"]
        stale += [
            key for key in cf.POINTERS if not cf.targets(variable, key) <= set(dataset.variables)
        ]
        variable.attrs = _storable({k: v for k, v in variable.attrs.items() if k not in stale})
        variable.encoding = {"_FillValue": None} if name in {*dataset.coords, *bounds} else {}
        if cf.holds_dates(variable):
            variable.encoding |= {"units": "seconds since 1970-01-01", "dtype": "float64"}
    with replacing(path) as temporary:
        dataset.to_netcdf(temporary, engine="netcdf4")


def _storable(attrs: Mapping[Any, Any]) -> dict[Any, Any]:
    """NetCDF attributes have no None and no booleans."""
    return {k: int(v) if isinstance(v, bool) else v for k, v in attrs.items() if v is not None}
