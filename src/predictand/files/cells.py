"""Numbers as people write them, and the columns in which they mix with words."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from predictand.errors import InputError, listing
from predictand.files.missing import Missing

_THOUSANDS = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{group} ]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?"
        r"|[-+]?inf(inity)?",
        re.IGNORECASE,
    )
    for mark, group in _THOUSANDS.items()
}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def tidy(cell: str) -> str:
    """Text without padding, and with each accent stored one way."""
    return unicodedata.normalize("NFC", cell).strip()


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The mark that most cells call for. Between semicolons, 1,234 counts as a decimal comma."""
    votes = dict.fromkeys(_NUMBER, 0)
    for cell in map(_plain, cells):
        for mark in votes:
            if mark in cell and _NUMBER[mark].fullmatch(cell):
                votes[mark] += (mark, separator) == (",", ";") or not _EITHER_WAY.fullmatch(cell)
    return "," if votes[","] > votes["."] else "."


def parse_text(
    column: pd.Series, decimal: str, certain: bool, missing: Missing, notes: list[str]
) -> pd.Series:
    """Make floats of a column that pandas left as text, unless it holds labels.

    Stray words stay beside the floats in an object column, which an analysis refuses by name.
    `certain` says that the decimal mark was given, so the other mark can only group thousands.
    """
    codes, distinct = pd.factorize(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
    cells = [tidy(cell) if isinstance(cell, str) else cell for cell in distinct.tolist()]
    values = [_number(cell, decimal) if isinstance(cell, str) else cell for cell in cells]
    word = np.array([isinstance(value, str) for value in values], dtype=bool)
    marked = np.array([isinstance(v, str) and missing.means(v) for v in values], dtype=bool)
    stray = word & ~marked
    # Judged by cells and by distinct values, since "<0.1" may fill most of a measured column.
    if counts[stray].sum() > counts[~word].sum() and stray.sum() > (~word).sum():
        if not word.all():
            notes.append(f"Read {column.name!r} as labels, although some of them are numbers.")
        labels = set(map(str, cells))
        if len({label.casefold().rstrip(".") for label in labels}) < len(labels):
            notes.append(f"Some labels in {column.name!r} differ only by case or a full stop.")
        values, stray = cells, np.zeros_like(stray)
        marked = np.array([cell in ("", *missing.words) for cell in cells], dtype=bool)
    elif not certain:
        _refuse_ambiguous(column.name, [cells[i] for i in np.flatnonzero(~word)], decimal)
    for i in np.flatnonzero(marked):
        notes.append(
            f"Treated {cells[i]!r} in {column.name!r} ({counts[i]} of {len(column)}) as missing."
        )
        values[i] = np.nan
    if stray.any():
        notes.append(
            f"{column.name!r} has words among its numbers, so it cannot be analysed: "
            f"{listing(cells[i] for i in np.flatnonzero(stray))}. "
            "Correct them, or name them with missing=."
        )
    parsed = np.array([*values, np.nan], dtype=object)[codes]
    return pd.Series(parsed, column.index, name=column.name, dtype=object).infer_objects()


def _plain(cell: str) -> str:
    """With ordinary spaces and minus signs in place of the typographic ones."""
    return cell.replace("−", "-").replace("\u00a0", " ").replace("\u202f", " ")


def _number(cell: str, decimal: str) -> float | str:
    plain = _plain(cell)
    if not _NUMBER[decimal].fullmatch(plain):
        return cell
    return float(plain.replace(_THOUSANDS[decimal], "").replace(" ", "").replace(decimal, "."))


def _refuse_ambiguous(name: object, cells: list[object], decimal: str) -> None:
    """1,234 is a thousand only where another cell, such as 1,234.5, shows what the comma does."""
    grouped = [cell for cell in cells if isinstance(cell, str) and _THOUSANDS[decimal] in cell]
    if grouped and all(_EITHER_WAY.fullmatch(_plain(cell)) for cell in grouped):
        raise InputError(
            f"{grouped[0]} in {name!r} could be a decimal or thousands. "
            "Name the decimal mark with decimal='.' or decimal=','."
        )
