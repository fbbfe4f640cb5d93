"""What a name stands for: a file, a Zarr folder, standard input, or a pattern of files."""

import glob
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from predictand.errors import InputError

Name = str | os.PathLike[str]
STANDARD_INPUT = Path("-")


def is_input(word: str) -> bool:
    """Whether a word on the command line stands for data, and is not a variable's name."""
    return word == "-" or any(not path.is_dir() or is_zarr(path) for path in _matches(word))


def expand(names: Name | Iterable[Name]) -> list[Path]:
    """The paths that names and patterns stand for. One that matches nothing stays as it is."""
    several = [names] if isinstance(names, str | os.PathLike) else names
    if not isinstance(several, Iterable) or hasattr(several, "read"):
        raise InputError(f"A {type(names).__name__} is not a path. Give the file's name.")
    paths: list[Path] = []
    for name in several:
        if not isinstance(name, str | os.PathLike):
            raise InputError(f"{name!r:.40} is not a path. Give the file's name.")
        paths += _matches(name) or [Path(name)]
    if not paths:
        raise InputError("The list of files is empty. Check the folder and the pattern.")
    return list(dict.fromkeys(paths))


def _matches(name: Name) -> list[Path]:
    """A file that exists is itself, whatever brackets its name holds."""
    text = os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises for unknown users)
    found = [text] if os.path.lexists(text) else glob.glob(text, recursive=True)  # noqa: PTH207
    return sorted(map(Path, found))


def is_zarr(path: Path) -> bool:
    return any(os.path.lexists(path / name) for name in ("zarr.json", ".zgroup", ".zarray"))


def contents(path: Path, most: int = -1) -> bytes:
    """The bytes of a file or a pipe, or the first of them."""
    try:
        if path == STANDARD_INPUT:
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("Nothing is piped to standard input. Name a file in place of -.")
            return sys.stdin.buffer.read(most)
        if path.exists() and not (path.is_file() or path.is_fifo()):
            raise InputError(
                f"{path} is a folder or a device. Name a file, a Zarr store, or a pattern "
                f"such as {str(path / '*.nc')!r}."
            )
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        if re.match(r"\w{2,}:[/\\]", str(path)):
            raise InputError(f"{path.name} is not on this computer. Download it first.") from None
        reason = "no file matches" if re.search(r"[*?]", str(path)) else error.strerror
        raise InputError(f"Cannot read {path}: {reason}. Check the path.") from error
