"""A run of lines in UTF-8 text, which may be too large to copy."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import islice

_BYTES_AHEAD = 2**16


@dataclass(frozen=True)
class Lines:
    """Whatever ends a line in the text, it is a line feed in the `bytes` and when iterating."""

    text: bytes
    start: int
    end: int

    @classmethod
    def of(cls, text: bytes) -> Lines:
        return cls(text, 0, len(text))

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def stored(self) -> bytes:
        return self.text[self.start : self.end]

    def __bytes__(self) -> bytes:
        text = self.stored
        return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text

    def __iter__(self) -> Iterator[str]:
        for piece in self.pieces(_BYTES_AHEAD):
            yield from map(bytes.decode, BytesIO(bytes(piece)))

    def holds(self, sign: bytes) -> bool:
        return self.text.find(sign, self.start, self.end) >= 0

    def pieces(self, size: int) -> Iterator[Lines]:
        """Runs of whole lines. All but the last have more than `size` bytes."""
        start = self.start
        while start < self.end:
            end = self.text.find(b"\n", start + size, self.end) + 1 or self.end
            yield Lines(self.text, start, end)
            start = end

    def after(self, count: int) -> Lines:
        pieces = self.pieces(_BYTES_AHEAD)
        lines = (line for piece in pieces for line in piece.stored.splitlines(keepends=True))
        return replace(self, start=self.start + sum(map(len, islice(lines, count))))

    def split_last(self) -> tuple[Lines, str]:
        """What comes before the last carriage return or line feed, and what follows it."""
        cut = self.text.rfind(b"\n", self.start, self.end)
        cut = max(cut, self.text.rfind(b"\r", max(cut, self.start), self.end))
        last = replace(self, start=max(cut + 1, self.start))
        return replace(self, end=max(cut, self.start)), last.stored.decode()
