"""Writing to the terminal. Names from a user's file stay text: no markup and no control characters."""

import sys
from collections.abc import Iterable

from modelsel._report.text import printable


def say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")


def remark(*lines: str) -> None:
    """Say something on standard error, which leaves standard output to the result."""
    for line in lines:
        print(printable(line), file=sys.stderr)


def say_table(rows: Iterable[Iterable[object]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say(*("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))
