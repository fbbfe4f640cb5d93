"""Having pandas parse the rows of a table, a piece on each core."""

import csv
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_datetime64_dtype

from predictand.engine import threads
from predictand.files.layout import TextLayout, split
from predictand.files.lines import Lines
from predictand.files.missing import BLANKS, Missing

# A piece of this size is parsed in cache. Each of its columns has a cost too, under the GIL.
_PIECE_BYTES, _BYTES_A_COLUMN = 2**21, 2**13
_OBJECTS, _FLOATS = np.dtype(object), np.dtype(float)
# pandas rounds correctly by default from 3.1, where it deprecates the option that asked for it.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_CORRECTLY_ROUNDED = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


@dataclass(frozen=True)
class Parser:
    """pandas' own threads need a file that it can read as it is, and guess types piece by piece."""

    layout: TextLayout
    decimal: str
    missing: Missing

    def parse(self, rows: Lines) -> pd.DataFrame:
        """The columns, labelled by position, each with the type that suits all its cells."""
        pieces = list(rows.pieces(self._piece_bytes(rows)))
        # A cut may fall within quotation marks. Any other fault is found again in the whole.
        with suppress(csv.Error, pd.errors.ParserError):
            if frames := [frame for frame in threads.run(self._piece, pieces) if len(frame)]:
                return self._joined(frames, rows)
        return self._read(rows)

    @property
    def _dates(self) -> list[int]:
        """Those left to pandas, which from 3.1 makes no text of them. It knows no `missing`."""
        return self.layout.dates if _PANDAS >= (3, 1) and self.missing.usual else []

    def _piece_bytes(self, rows: Lines) -> int:
        wanted = max(_PIECE_BYTES, _BYTES_A_COLUMN * len(self.layout.names))
        return rows.size // max(round(rows.size / wanted), 1)

    def _piece(self, rows: Lines) -> pd.DataFrame:
        for row in split(rows, self.layout.separator):
            if len(row) > len(self.layout.names):
                raise pd.errors.ParserError("pandas would make an index of the extra cells.")
            if any(map(str.strip, row)):
                break
        # A copy has one block for each type, which makes all that follows quick on wide tables.
        return self._read(rows, dates=self._dates).copy()

    def _joined(self, frames: list[pd.DataFrame], rows: Lines) -> pd.DataFrame:
        """A column is read again as a whole if its pieces differ, or are not the dates expected."""
        kinds = map(_kinds, frames)
        differing = {i for i, column in enumerate(zip(*kinds, strict=True)) if len(set(column)) > 1}
        spoilt = {i for i in self._dates if not all(_are_dates(frame[i]) for frame in frames)}
        again = sorted(differing | spoilt)
        if not again:
            return pd.concat(frames, ignore_index=True)
        agreed = pd.concat([frame.drop(columns=again) for frame in frames], ignore_index=True)
        return agreed.join(self._read(rows, only=again)).sort_index(axis="columns")

    def _read(
        self, rows: Lines, dates: Sequence[int] = (), only: list[int] | None = None
    ) -> pd.DataFrame:
        layout, usual = self.layout, self.missing.usual
        positions = range(len(layout.names))
        # Told what is missing, take NA among labels for a label: it may be Namibia.
        blanks = {i: ["", *BLANKS * (i in layout.numeric)] for i in positions if not usual}
        # Outside quotation marks, the quicker way only adds empty lines.
        text = bytes(rows) if rows.holds(b'"') else rows.stored.replace(b"\r", b"\n")
        return pd.read_csv(
            BytesIO(text),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            names=positions,
            usecols=only,
            decimal=self.decimal,
            skipinitialspace=b" " in text,  # Looking for them costs a sixth more.
            keep_default_na=False,
            na_values=["", *BLANKS] if usual else blanks,
            parse_dates=list(dates) or False,
            date_format="ISO8601",
            low_memory=False,
            **_CORRECTLY_ROUNDED,
        )


def _are_dates(column: pd.Series) -> bool:
    """pandas takes codes such as -9999 and 9999 for years."""
    return is_datetime64_dtype(column) and 0 < column.min().year <= column.max().year < 9999


def _kinds(frame: pd.DataFrame) -> list[object]:
    """Equal for columns that join without loss. Objects may be text, truths or long integers."""
    return [
        infer_dtype(frame[i]) if dtype == _OBJECTS else _FLOATS if dtype.kind == "i" else dtype
        for i, dtype in enumerate(frame.dtypes)
    ]
