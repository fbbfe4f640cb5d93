"""Dates that a table spells in plain numbers and labels, whether in a file or in memory."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTH_NUMBER = {
    spelling: number
    for number, name in enumerate(MONTHS, 1)
    for spelling in (name, name[:3], name[:4])
}
INITIALS = "jfmamjjasond" * 2  # twice, for the seasons that span New Year
# The first and the middle month of DJF, JJAS, Q1 and the like. Past 12, a month is next year's.
SEASONS = {
    INITIALS[first : first + length]: (first + 1, first + 1 + length // 2)
    for first in range(12)
    for length in range(2, 7)
} | {f"q{quarter}": (3 * quarter - 2, 3 * quarter - 1) for quarter in range(1, 5)}
PARTS = {"year": "year", "yr": "year", "yyyy": "year", "month": "month", "mon": "month"}
PARTS |= {"mo": "month", "day": "day", "dy": "day", "hour": "hour", "hr": "hour"}
PARTS |= {"minute": "minute", "season": "season", "seas": "season", "quarter": "season"}
_LIMITS = {"year": (1000, 9999), "month": (1, 12), "day": (1, 31), "hour": (0, 24)}
_LIMITS |= {"minute": (0, 59)}
# The names of buoys and observatories, in which letter case tells months from minutes.
_STAMPS = {"YY": "year", "YYYY": "year", "MM": "month", "DD": "day", "hh": "hour", "mm": "minute"}
_PLAIN_DATE_NAMES = ("date", "yyyymmdd", "yyyymm")
_DATE_NAME = re.compile(r"(\w+[_ ])?(date|datum|fecha)|time|(year.?)?month|day|period|yyyymm(dd)?")
_DECIMAL_YEAR = re.compile(r"(dec(imal)?|frac(tional)?)[\W_]*(date|year|yr|time)", re.IGNORECASE)


def is_decimal_year(name: str) -> bool:
    return bool(_DECIMAL_YEAR.fullmatch(name))


def may_name_dates(name: str) -> bool:
    return bool(_DATE_NAME.fullmatch(name.casefold()))


def are_seasons(labels: Iterable[object]) -> bool:
    return all(str(label).casefold() in SEASONS for label in labels)


def part_names(columns: Mapping[str, Any]) -> dict[str, str]:
    """The columns that together give a date: a year, and a season or a month and what follows."""
    found = {PARTS[name.casefold()]: name for name in columns if name.casefold() in PARTS}
    if "MM" in columns and ("YY" in columns or "YYYY" in columns):
        found = {_STAMPS[name]: name for name in columns if name in _STAMPS} | found
    # dy is a day beside MO, as NASA and NOAA write them. Elsewhere it is an error in y.
    if found.get("day", "").casefold() == "dy" and found.get("month", "").casefold() != "mo":
        del found["day"]
    if {"year", "month"} <= found.keys():
        count = next((i for i, part in enumerate(_LIMITS) if part not in found), len(_LIMITS))
        return {part: found[part] for part in list(_LIMITS)[:count]}
    if {"year", "season"} <= found.keys() and are_seasons(columns[found["season"]].unique()):
        return {part: found[part] for part in ("year", "season")}
    return {}


def from_parts(parts: Mapping[str, NDArray[Any]]) -> NDArray[np.datetime64]:
    """Dates from arrays keyed as `part_names` keys them, with NaT where a row makes none."""
    if "season" in parts:
        return _from_seasons(_numbers(parts["year"]), parts["season"])
    valid = np.ones(len(parts["year"]), bool)
    whole = {}
    for part, (low, high) in _LIMITS.items():
        values = _numbers(parts[part]) if part in parts else np.float64(low)
        inside = (values >= low) & (values <= high) & (values == np.floor(values))
        whole[part] = np.where(inside, values, low).astype(np.int64)
        valid &= inside
    months = (12 * (whole["year"] - 1970) + whole["month"] - 1).astype("M8[M]")
    days = months + (whole["day"] - 1).astype("m8[D]")
    valid &= days.astype("M8[M]") == months
    dates = days.astype("M8[us]") + (60 * whole["hour"] + whole["minute"]).astype("m8[m]")
    return np.where(valid, dates, np.datetime64("NaT", "us"))


def from_digits(values: NDArray[np.float64], name: str) -> NDArray[np.datetime64] | None:
    """20200131, 202001 and 2020.01 as dates, if their name says so and all but NaN can be."""
    if not may_name_dates(name) or not (known := ~np.isnan(values)).any():
        return None
    # Under a name such as time they could be seconds, so the years have to be likely ones.
    first, last = (1000, 3000) if name.casefold() in _PLAIN_DATE_NAMES else (1700, 2200)
    least, most = values[known].min(), values[known].max()
    if first < least and most < last:
        # Decimal years differ in not having just twelve fractions.
        values = (values * 100).round(6)
        if len(np.unique(values[known] % 100)) != 12 or most - least < 1:
            return None
    elif not (first * 100 < least and most < last * 1e4):
        return None
    digits = values if least > 1e7 else values * 100 + 1
    dates = from_parts({"year": digits // 1e4, "month": digits // 100 % 100, "day": digits % 100})
    valid = (digits < last * 1e4) & ~np.isnat(dates) & (values % 1 == 0)
    return dates if np.all(valid | ~known) else None


def _from_seasons(years: NDArray[np.float64], labels: NDArray[Any]) -> NDArray[np.datetime64]:
    """The middle of each season.

    One that spans New Year has the year of its middle month, as in NOAA's indices, unless the
    order of the rows shows that it has the year of its first month or its last.
    """
    names = [str(label).casefold() for label in labels]
    first, middle = np.array([SEASONS[name] for name in names]).T
    last = first + [len(name) - 1 for name in names]
    choices = [(month - 1) // 12 for month in (middle, first, last)]
    readings = [12 * (years - turned) + middle - 1 for turned in choices]
    ordered = (m for m in readings if np.all(np.diff(m) >= 0) or np.all(np.diff(m) <= 0))
    months = min(ordered, key=np.ptp, default=readings[0])
    return from_parts({"year": months // 12, "month": months % 12 + 1, "day": np.array(15)})


def _numbers(values: NDArray[Any]) -> NDArray[np.float64]:
    """Numbers from numbers, digits or the names of months, with NaN for other text."""
    if values.dtype.kind in "fiu":
        return values.astype(np.float64)
    distinct, places = np.unique(np.char.lower(values.astype(str)), return_inverse=True)
    figures = re.compile(r"\d+(\.0*)?")
    numbers = [float(v) if figures.fullmatch(v) else MONTH_NUMBER.get(v, np.nan) for v in distinct]
    return np.array(numbers, np.float64)[places]
