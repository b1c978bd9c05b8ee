"""Named columns of cells, as the reader of each kind of file returns them."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import attrs
import pandas as pd

from modelsel._files.formats.dialect import Dialect
from modelsel._interfaces.errors import InputError, counted, suggestion

UNCOMPUTED = "#UNCOMPUTED"  # in place of a formula that was saved without its value
NESTED = "#NESTED"  # in every cell of a column of lists or records
_OUTER = " \t\r\n\0\ufeff\u200b"


@attrs.frozen(eq=False, slots=False)
class Table:
    """Cells under a header. A column holds text, or Parquet's floats, timestamps or durations.

    Attributes:
        cells: Their index counts the file's rows from 1.
        notes: What was assumed or left out.
        sep: The character between cells, if the file has one.
        is_sep_unusual: Whether neither the user nor the file's suffix named that character.
        unnamed: The columns that have no name in the header.
        categories: The columns that the file itself marks as such.
        texts: Those whose type in the file is text, and not a number.
    """

    cells: pd.DataFrame
    dialect: Dialect
    notes: Sequence[str] = ()
    sep: str | None = None
    is_sep_unusual: bool = False
    unnamed: tuple[str, ...] = ()
    categories: frozenset[str] = frozenset()
    texts: frozenset[str] = frozenset()

    def find(self, name: str, role: str) -> str:
        """Return the column that the user means by `name`, whatever its letter case."""
        if (name := trimmed(name)) in self.cells.columns:
            return name
        if len(alike := self._spellings[name_key(name)]) == 1:
            return alike[0]
        raise no_such_column(name, role, list(self.cells.columns))

    def has(self, name: str) -> bool:
        return bool(self._spellings[name_key(name)])

    @cached_property
    def _spellings(self) -> defaultdict[str, list[str]]:
        spellings = defaultdict(list)
        for name in self.cells.columns:
            spellings[name_key(name)].append(name)
        return spellings


def trimmed(text: str) -> str:
    """Remove the differences that no one sees: outer spaces, no-break spaces and how accents are stored."""
    return unicodedata.normalize("NFC", text.strip(_OUTER).strip().replace("\xa0", " "))


def name_key(name: str) -> str:
    return " ".join(trimmed(name).casefold().split())


def no_such_column(name: str, role: str, names: Sequence[str]) -> InputError:
    return InputError(f"The table has no column {name!r} ({role}). {suggestion(name, names)}")


def is_empty(cells: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    return cells.isna() | (cells == "")


def left_out(rows: Sequence[int] | pd.Index, kind: str, why: str = "") -> list[str]:
    """Return a note that these rows were left out, if there are any."""
    what = f"{counted(len(rows), kind)} {why}".strip()
    return [f"Left out {what}, the first in row {min(rows)}."] if len(rows) else []
