"""Writing to the terminal. Names from a user's file stay text: no markup and no control characters."""

import sys
import unicodedata
from collections.abc import Iterable, Sequence


def printable(text: object) -> str:
    return "".join(
        repr(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cf", "Cs") else character
        for character in str(text)
    )


def say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")


def remark(*lines: str) -> None:
    """Say something on standard error, which leaves standard output to the result."""
    for line in lines:
        print(printable(line), file=sys.stderr)


def say_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say(*("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def number(value: float, digits: int) -> str:
    """As people write it: 125,000 and not 1.25e+05."""
    rounded = float(f"{value:.{digits}g}") + 0.0
    return f"{rounded:,.15g}" if 1e-4 <= abs(rounded) < 1e9 else f"{rounded:.{digits}g}"
