"""Names and numbers as people read them. A name from a user's file stays text, with no control characters."""

import unicodedata
from collections.abc import Iterable


def printable(text: object) -> str:
    return "".join(
        repr(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cf", "Cs") else character
        for character in str(text)
    )


def aligned(rows: Iterable[Iterable[object]]) -> list[str]:
    """Write a table as indented lines."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def number(value: float, digits: int) -> str:
    """Round a number and write it as people do: 125,000 and not 1.25e+05."""
    rounded = float(f"{value:.{digits}g}") + 0.0
    return f"{rounded:,.15g}" if 1e-4 <= abs(rounded) < 1e9 else f"{rounded:.{digits}g}"
