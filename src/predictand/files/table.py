"""Delimited text to a data frame, with notes on how it was understood."""

import csv
from dataclasses import replace
from io import StringIO
from itertools import chain, islice
from typing import TextIO

import pandas as pd

from predictand.errors import InputError
from predictand.files.cells import decimal_mark, parse_text
from predictand.files.dates import index_by_date_parts, parse_date_numbers, parse_dates
from predictand.files.layout import Layout, find_layout, split
from predictand.files.missing import BLANKS, Missing
from predictand.files.monthly import from_year_range, trim_padding, unfold_months

_SAMPLE_LINES = 400
# pandas rounds correctly by default from 3.1, where it deprecates the option that asked for it.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_CORRECTLY_ROUNDED = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")


def read_table(
    text: TextIO,
    stem: str,
    missing: Missing,
    dayfirst: bool | None,
    decimal: str | None,
    separator: str | None,
    header: int | None,
) -> pd.DataFrame:
    """Find the table, have pandas parse it, and settle what pandas leaves open."""
    notes: list[str] = []
    if restated := from_year_range(text):
        text = StringIO(restated[0])
        missing = replace(missing, numbers=restated[1]) if missing.usual else missing
    lines = list(islice(_from_line(text, 0), _SAMPLE_LINES + max(header or 0, 0)))
    if any("\0" in line for line in lines):
        raise InputError("this is not plain text. Save it as CSV, or try encoding='utf-16-le'.")
    try:
        layout = find_layout(lines, separator, header)
        sample = chain.from_iterable(split(lines[layout.start :], layout.separator))
        mark = decimal or decimal_mark(sample, layout.separator)
        frame = _parse(text, layout, mark, missing)
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError("a quotation mark is never closed. Close or remove it.") from error
    if any(line.strip() for line in lines[: layout.header]) or layout.start > layout.header + 1:
        notes.append(
            f"Took the names from line {layout.header + 1} and the data from line "
            f"{layout.start + 1} on. Choose other names with header=."
        )
    if mark == "," and not decimal:
        notes.append("Read commas in numbers as decimal marks.")

    frame = _without_summary_row(frame, notes)
    series = unfold_months(frame, stem, notes)
    columns = {}
    for name, column in (frame if series is None else series).items():
        if gaps := column.isna().sum():
            notes.append(f"{name!r} has empty or NA cells ({gaps} of {len(column)}).")
        if column.dtype.kind == "O":
            column = parse_dates(column, dayfirst, missing, notes)
        if column.dtype.kind == "O":
            column = parse_text(column, mark, decimal is not None, missing, notes)
        if pd.api.types.infer_dtype(column) in ("floating", "integer", "mixed", "mixed-integer"):
            column = missing.mask_codes(column, notes)
        columns[name] = parse_date_numbers(column, notes) if column.dtype.kind in "if" else column
    if all(pd.api.types.infer_dtype(column) == "string" for column in columns.values()):
        raise InputError("no column holds numbers. Check separator=, decimal= and header=.")
    frame = pd.DataFrame(columns, copy=False)
    frame = index_by_date_parts(frame, notes) if series is None else trim_padding(frame)
    frame.attrs["notes"] = notes
    return frame


def _from_line(text: TextIO, start: int) -> TextIO:
    text.seek(0)
    for _ in range(start):
        text.readline()
    return text


def _parse(text: TextIO, layout: Layout, decimal: str, missing: Missing) -> pd.DataFrame:
    width = len(layout.names)
    # Told what is missing, take NA among labels for a label: it may be Namibia.
    blanks = {i: ["", *BLANKS * (missing.usual or i in layout.numeric)] for i in range(width)}
    try:
        frame = pd.read_csv(
            _from_line(text, layout.start),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            names=range(width),
            decimal=decimal,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=blanks,
            low_memory=False,
            **_CORRECTLY_ROUNDED,
        )
    except pd.errors.ParserError:
        _refuse_ragged(text, layout)
        raise
    # pandas makes an index of what is extra in a long first row, and pads a short row with NaN.
    padded = frame[width - 1].hasnans and not _adds_up(text, layout, len(frame))
    _refuse_ragged(text, layout, most=None if padded else _SAMPLE_LINES)
    names = {i: name or f"column_{i + 1}" for i, name in enumerate(layout.names)}
    kept = [i for i, name in enumerate(layout.names) if name or frame[i].notna().any()]
    frame = frame[kept].rename(columns=names)
    if len(kept) > 1:  # In a lone column, a row of NA is a gap and keeps its place.
        frame = frame.dropna(how="all").reset_index(drop=True)
    if frame.empty:
        raise InputError("there are no rows below the names. Check the file, and header=.")
    return frame


def _adds_up(text: TextIO, layout: Layout, rows: int) -> bool:
    """Whether a count of separators shows every row to be whole, which spares splitting them."""
    body = _from_line(text, layout.start).read()
    countable = layout.separator != " " and '"' not in body
    return countable and body.count(layout.separator) == rows * (len(layout.names) - 1)


def _refuse_ragged(text: TextIO, layout: Layout, most: int | None = None) -> None:
    """A cell too many or too few would put its row's values under the wrong names."""
    width = len(layout.names)
    named = max((i for i, name in enumerate(layout.names, 1) if name), default=width)
    rows = split(_from_line(text, layout.start), layout.separator)
    for line, row in enumerate(islice(rows, most), layout.start + 1):
        if len(row) > width or (len(row) < named and any(map(str.strip, row))):
            raise InputError(
                f"rows have {width} cells, but line {line} has {len(row)}. "
                "Correct or remove it, and quote any cell that holds the separator."
            )


def _without_summary_row(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A spreadsheet's closing total is not a sample, and would outweigh all the others."""
    for name, cell in frame.iloc[-1].items():
        summary = isinstance(cell, str) and cell.strip(": ").casefold() in _SUMMARIES
        if summary and len(frame) > 1 and (frame[name] == cell).sum() == 1:
            notes.append(f"Left out the last row, {cell!r}, as a summary of the others.")
            return frame.iloc[:-1]
    return frame
