"""What the reader of each kind of file gives back."""

import unicodedata
from collections.abc import Sequence

import attrs
import pandas as pd

from modelsel._interfaces.errors import counted

UNCOMPUTED = "#UNCOMPUTED"  # in place of a formula that was saved without its value
_OUTER = " \t\r\n\0\ufeff\u200b"


@attrs.frozen(eq=False)
class Grid:
    """A header and the cells under it. Their index counts the file's rows from 1.

    Attributes:
        notes: What was assumed or left out.
        sep: The character between cells, if the file has one.
        categories: The columns that the file itself marks as such.
    """

    header: Sequence[str]
    cells: pd.DataFrame
    notes: Sequence[str] = ()
    sep: str | None = None
    categories: frozenset[str] = frozenset()


def trimmed(text: str) -> str:
    """Without the differences that no one sees: outer spaces, no-break spaces and how accents are stored."""
    return unicodedata.normalize("NFC", text.strip(_OUTER).strip().replace("\xa0", " "))


def left_out(rows: Sequence[int] | pd.Index, kind: str, why: str = "") -> list[str]:
    """A note on these rows, if there are any."""
    what = f"{counted(len(rows), kind)} {why}".strip()
    return [f"Left out {what}, the first in row {min(rows)}."] if len(rows) else []
