"""Dates in a table: written in one column, or spread over year, month and day columns."""

import re
from itertools import product

import pandas as pd

from predictand import cf
from predictand.errors import InputError
from predictand.files.missing import Missing

_MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBER = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
PARTS = {"year": "year", "yr": "year", "yyyy": "year", "month": "month", "mon": "month"}
PARTS |= {"mo": "month", "day": "day", "dy": "day", "hour": "hour", "hr": "hour"}

_MONTH = rf"(\d\d?|{'|'.join(MONTH_NUMBER)})"
_DAY = re.compile(
    rf"\d{{4}}[-/.]{_MONTH}[-/.]\d|(\d\d?[-/. ]{_MONTH}|{_MONTH}[-/. ]\d\d?),?[-/. ]\d{{4}}\b", re.I
)
_MONTH_OF_YEAR = re.compile(rf"\d{{4}}[-/]{_MONTH}$|{_MONTH}[-/ ]\d{{4}}$", re.I)
_SHORT_YEAR = re.compile(rf"\d\d?[-/.]{_MONTH}[-/.]\d\d\b", re.I)
# Formats for text whose punctuation has been turned into spaces.
_DAY_FIRST, _MONTH_FIRST = "%d %m %Y", "%m %d %Y"
_DATES = ["%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]
_DATES += ["%Y %m", "%m %Y", "%Y %b", "%b %Y", "%B %Y"]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %I:%M %p", " %I:%M:%S %p")


def parse_dates(
    column: pd.Series, dayfirst: bool | None, missing: Missing, notes: list[str]
) -> pd.Series:
    """The column as datetime64 if its text is dates; otherwise as it is."""
    first = [cell.strip() for cell in column.dropna().head(20) if isinstance(cell, str)]
    first = [cell for cell in first if not missing.means(cell)]
    shaped = [cell for cell in first if _DAY.match(cell) or _MONTH_OF_YEAR.match(cell)]
    if not shaped or 2 * len(shaped) < len(first):
        if first and all(map(_SHORT_YEAR.match, first)):
            notes.append(f"Kept {column.name!r} as text. Dates need four-digit years.")
        return column
    text = column.str.strip()
    iso = re.match(r"\d{4}-\d\d", shaped[0])
    if iso:
        readings = [pd.Series(cf.parse_iso(pd.Index(text)), text.index, name=text.name)]
    else:
        readings = _readings(text, shaped[0], dayfirst)
    dates = max(readings, key=pd.Series.count)
    if unread := [cell for cell in text[dates.isna()].dropna() if not missing.means(cell)]:
        if not _DAY.match(shaped[0]):
            # Such as the winter of 2012-13.
            notes.append(f"Kept {column.name!r} as text, since {unread[0]!r} is not a month.")
            return column
        raise InputError(
            f"{unread[0]!r} in {column.name!r} is not a date in the form of the others. "
            "Correct it, name it with missing=, or check dayfirst=."
        )
    for other in readings:
        if other.count() == dates.count() and not other.equals(dates):
            raise InputError(
                f"{text[dates.notna() & (other != dates)].iloc[0]} in {column.name!r} could have "
                "the day or the month first. Say which with dayfirst=True or dayfirst=False."
            )
    if not (iso and _DAY.match(shaped[0])):
        notes.append(
            f"Read {column.name!r} as dates: {text[dates.idxmax()]} is {dates.max().date()}."
        )
    elif re.search(r":.*[-+]\d", shaped[0]):
        notes.append(f"{column.name!r} has time zones: days stay local, and finer times are UTC.")
    return dates


def _readings(text: pd.Series, example: str, dayfirst: bool | None) -> list[pd.Series]:
    """The column under each format that fits the example."""
    orders = {None: [_DAY_FIRST, _MONTH_FIRST], True: [_DAY_FIRST], False: [_MONTH_FIRST]}
    forms = [date + time for date, time in product(orders[dayfirst] + _DATES, _TIMES)]
    spaced = text.str.replace(r"[-/., ]+", " ", regex=True)
    probe = spaced[text == example].head(1)
    fitting = [form for form in forms if _parse(probe, form).count()]
    return [_parse(spaced, form) for form in fitting or forms[:1]]


def _parse(text: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(text, format=form, errors="coerce", utc=True).dt.tz_localize(None)


def parse_date_numbers(column: pd.Series, notes: list[str]) -> pd.Series:
    """20200131 and 202001 are dates only under a name that says so."""
    name = str(column.name).casefold()
    if name not in ("date", "yyyymmdd", "yyyymm") or not (values := column.dropna()).size:
        return column
    for form, low, high in (("%Y%m%d", 1e7, 3e7), ("%Y%m", 1e5, 3e5)):
        if values.between(low, high).all() and not (values % 1).any():
            dates = _parse(values.astype(int).astype(str), form)
            if dates.notna().all():
                notes.append(f"Read the numbers in {column.name!r} as dates.")
                return dates.reindex(column.index)
    if values.between(1e4, 1e5).all():
        notes.append(f"Kept {column.name!r} as numbers. If they are dates, save them as dates.")
    return column


def index_by_date_parts(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Give a table with year and month columns, and no column of dates, an index named time."""
    names = {PARTS[name.casefold()]: name for name in frame if name.casefold() in PARTS}
    if not {"year", "month"} <= names.keys() or any(t.kind == "M" for t in frame.dtypes):
        return frame
    if "day" not in names:
        names.pop("hour", None)
    parts = frame[list(names.values())].set_axis(list(names), axis="columns")
    if parts["month"].dtype.kind == "O":
        parts = parts.assign(month=parts["month"].astype(str).str.lower().map(MONTH_NUMBER))
    parts = pd.DataFrame({"day": 1, **parts.apply(pd.to_numeric, errors="coerce")})
    whole = (parts % 1 == 0).all(axis=None) and parts["year"].between(1000, 9999).all()
    if whole and parts["month"].between(1, 12).all() and parts["day"].between(1, 31).all():
        dates = pd.to_datetime(parts, errors="coerce")
        if dates.notna().all():
            notes.append(f"Took the time from {' and '.join(map(repr, names.values()))}.")
            return frame.set_axis(pd.DatetimeIndex(dates, name="time"))
    notes.append(f"No time was taken from {list(names.values())}: some rows are not valid dates.")
    return frame
