"""Where the table is in a text file: its separator, its column names and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import multimode
from typing import TypeVar

from predictand.errors import InputError, listing
from predictand.files.cells import tidy
from predictand.files.missing import is_mark

_T = TypeVar("_T")
# A number or a date in figures, in any country's punctuation.
_VALUE = re.compile(r"[-+−]?[.,]?\d[-+.,:/\s\deETZ]*")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # one for each cell of a row; empty where a column has none
    numeric: list[int]  # the columns that hold mostly figures
    header: int  # the index of the line of names
    start: int  # the index of the first line of data


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The cells of each row. A space as separator stands for any run of white space."""
    if separator == " ":
        lines = (line.expandtabs().strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def find_layout(lines: list[str], separator: str | None, header: int | None) -> Layout:
    """Work out the layout from a file's first lines. `header` counts from 1."""
    separator = separator or _separator(lines)
    # Line by line, so that an odd quotation mark in a title swallows nothing.
    rows = [[tidy(cell) for cell in next(split([line], separator))] for line in lines]
    if separator == " ":  # A comment's words would pass for names, and its # for a column.
        rows = [[] if row[:1] == ["#"] else row for row in rows]
    body = _later_half([row for row in rows if any(map(_VALUE.fullmatch, row))])
    if not body:
        raise InputError("there are no rows of numbers. Check that the file is a complete table.")
    width = max(multimode(map(len, body)))
    columns = zip(*(row for row in body if len(row) == width), strict=True)
    numeric = [i for i, cells in enumerate(columns) if _mostly_values(cells)]
    if header is None:
        first, last = _heading(rows, numeric, width)
    elif 1 <= header <= len(rows) and any(rows[header - 1]):
        first = last = header - 1
        if len(numeric) > 1 and header < len(rows) and _all_words(rows[header], numeric):
            last += 1
    else:
        raise InputError(f"header={header} is not a line of names. Lines count from 1.")
    if width > 1 and last + 1 < len(rows) and set(rows[last + 1]) - {""} == {"-"}:
        last += 1  # Units, for columns that have none.
    names = rows[first]
    if repeated := _repeated(names):
        raise InputError(f"more than one column is named {listing(repeated)}. Rename one.")
    # A separator may close the rows and not the header, or the reverse.
    if any(names[width:]) or any(any(row[len(names) :]) for row in body if len(row) == width):
        raise InputError(
            f"line {first + 1} has {len(names)} names, but rows have {width} cells. Give each "
            "column one name, quoting any with spaces, or set header= or separator=."
        )
    return Layout(separator, (names + [""] * width)[:width], numeric, first, last + 1)


def _separator(lines: list[str]) -> str:
    """The first of the usual separators that splits most of the data."""
    body = _later_half([line for line in lines if re.match(r"(?!# ).*\d", line)])
    text = "".join(lines)
    # Commas that stand only between digits, and so in no line of names, are decimal marks.
    decimal_commas = re.search(r"[^\W\d]", text) and not re.search(r"\D,|,\D", text)
    for separator in "\t;| " if decimal_commas else "\t;,| ":
        splits = [len(next(split([line], separator))) > 1 for line in body]
        if 2 * sum(splits) >= len(splits):
            return separator
    return "\t"  # One column: any separator that is absent will do.


def _heading(rows: list[list[str]], numeric: list[int], width: int) -> tuple[int, int]:
    """The line of names, and the last line of words (such as units) beneath it."""
    titles: list[int] = []
    for i, row in enumerate(rows):
        cells = [row[column] for column in numeric if column < len(row)]
        if any(map(_is_word, cells)):
            # Programs that write row labels leave the first name empty.
            if len(cells) == len(numeric) and all(row[column] for column in numeric if column):
                titles.append(i)
        # The data begin here, unless this is a padded detail of the export: `Rows,120,,,`.
        elif len(row) == width and any(map(_VALUE.fullmatch, cells)) and (titles or all(cells)):
            break
    if not titles:
        raise InputError(
            f"no line above the data names all {width} columns. Add one, "
            "or if the names are figures give their line, as in header=1."
        )
    words = [i for i in titles if _all_words(rows[i], numeric)]
    if not words:
        return titles[0], titles[0]
    first = last = words[-1]
    while first - 1 in words and not _repeated(rows[first - 1]):
        first -= 1
    # Above a lone column of numbers, a second word is as likely a stray value as a unit.
    return first, last if len(numeric) > 1 else first


def _is_word(cell: str) -> bool:
    return not (_VALUE.fullmatch(cell) or is_mark(cell))


def _all_words(row: list[str], numeric: list[int]) -> bool:
    cells = [row[column] for column in numeric if column < len(row)]
    return any(map(_is_word, cells)) and not any(map(_VALUE.fullmatch, cells))


def _mostly_values(cells: tuple[str, ...]) -> bool:
    values = sum(bool(_VALUE.fullmatch(cell)) for cell in cells)
    return values >= max(1, sum(map(_is_word, cells)))


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]


def _later_half(items: list[_T]) -> list[_T]:
    """Titles come first, so the data's shape is judged from further down."""
    return items[len(items) // 2 :]
