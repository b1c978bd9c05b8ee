"""Reading a file into named columns of cells. What the cells mean is decided later."""

import re
from collections import defaultdict
from collections.abc import Set
from functools import cached_property
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modelsel._files.formats.delimited import read_delimited
from modelsel._files.formats.dialect import Dialect
from modelsel._files.formats.grid import UNCOMPUTED, Grid, left_out, trimmed
from modelsel._files.formats.header import Wanted, name_key, no_such_column
from modelsel._files.formats.margins import without_margins
from modelsel._files.formats.source import read_bytes
from modelsel._files.spelling.numbers import is_number
from modelsel._interfaces.errors import InputError, listed

_UNTRIMMED = re.compile(r"[^!-~]")


class NoRows(InputError):
    """Among the parts of a folder, such a table is no mistake."""


@attrs.frozen(eq=False, slots=False, kw_only=True)
class Table:
    """Cells under a header. A column holds trimmed text, or Parquet's floats, timestamps or durations.

    Attributes:
        cells: Their index counts the file's rows from 1.
        sep: The character between cells, if the file has one.
        is_sep_unusual: Whether neither the user nor the file's suffix named that character.
        unnamed: The columns that have no name in the header.
        notes: What was assumed or left out.
        categories: The columns that the file itself marks as such.
    """

    cells: pd.DataFrame
    dialect: Dialect
    sep: str | None
    is_sep_unusual: bool
    unnamed: tuple[str, ...]
    notes: tuple[str, ...]
    categories: frozenset[str]

    def find(self, name: str, role: str) -> str:
        """The column that the user means by `name`, whatever its letter case."""
        if (name := trimmed(name)) in self.cells.columns:
            return name
        if len(alike := self._spellings[name_key(name)]) == 1:
            return alike[0]
        raise no_such_column(name, role, list(self.cells.columns))

    @cached_property
    def _spellings(self) -> defaultdict[str, list[str]]:
        spellings = defaultdict(list)
        for name in self.cells.columns:
            spellings[name_key(name)].append(name)
        return spellings


def read_table(source: str, dialect: Dialect, wanted: Wanted, levels: Set[str] | None = None) -> Table:
    """Read text, Parquet or xlsx, by the file's suffix. "-" is standard input.

    The header is the first row that names the `wanted` columns. `levels` are those of a model that is to predict.
    """
    suffixes = Path(source.lower()).suffixes or [""]
    if suffixes[-1] in (".xls", ".ods"):
        raise InputError(f"Cannot read {source}: save it as xlsx or CSV.")
    usual_sep = "\t" if {".tsv", ".tab"}.intersection(suffixes[-2:]) else ","
    if suffixes[-1] in (".parquet", ".xlsx"):
        grid = _binary(source, suffixes[-1].lstrip("."), dialect, wanted)
    else:
        grid = read_delimited(read_bytes(source), dialect, wanted, usual_sep)
    return _tidy(grid, dialect, levels, is_sep_unusual=grid.sep not in (None, dialect.sep, usual_sep))


def _binary(source: str, kind: str, dialect: Dialect, wanted: Wanted) -> Grid:
    data = read_bytes(source)
    try:
        if kind == "parquet":
            from modelsel._files.formats.parquet import read_parquet

            return read_parquet(data)
        from modelsel._files.formats.workbook import read_workbook

        return read_workbook(data, dialect.skip_rows, wanted)
    except ImportError as error:
        raise InputError(f"Reading .{kind} files needs an extra: install 'modelsel[{kind}]'.") from error
    except InputError:
        raise
    except Exception as error:  # a damaged file can fail anywhere in the library that reads it
        reason = str(error).strip().rstrip(".")
        raise InputError(f"Cannot read {source}: it is damaged, or is no {kind} file ({reason}).") from error


def _tidy(grid: Grid, dialect: Dialect, levels: Set[str] | None, is_sep_unusual: bool) -> Table:
    """Name the columns, and drop the rows and columns that are plainly no data."""
    names = pd.Index([name or f"column {i + 1}" for i, name in enumerate(grid.header)], dtype=object)
    cells, notes = _trim(grid.cells.set_axis(names, axis=1))
    header, empty = np.array(grid.header, dtype=object), is_empty(cells).to_numpy(dtype=bool)
    blank, repeated = empty.all(axis=1), _repeats(cells, header)
    notes += left_out(cells.index[blank], "empty row") + left_out(
        cells.index[repeated], "repeated header row"
    )
    cells = cells.loc[~(blank | repeated), (header != "") | ~empty.all(axis=0)]
    for name in cells.columns[cells.columns.duplicated()]:
        raise InputError(f"The table has two columns named {name!r}. Rename or remove one.")
    if cells.empty:
        raise NoRows("The table has a header, but no rows under it.")
    cells, margins = without_margins(cells, levels)
    return Table(
        cells=cells,
        dialect=dialect,
        sep=grid.sep,
        is_sep_unusual=is_sep_unusual,
        unnamed=tuple(names[header == ""].intersection(cells.columns)),
        notes=(*grid.notes, *notes, *margins),
        categories=grid.categories,
    )


def _trim(cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The trimmed cells, and a note on the columns in which that makes two texts one."""
    is_text = (cells.dtypes == "object").to_numpy()
    texts = cells.loc[:, is_text].to_numpy(dtype=object, copy=True)
    merged = [
        name for name, column in zip(cells.columns[is_text], texts.T, strict=True) if _trim_column(column)
    ]
    result = pd.DataFrame(texts, index=cells.index, columns=cells.columns[is_text], dtype=object, copy=False)
    if not is_text.all():
        order = np.argsort(np.argsort(~is_text, kind="stable"))
        result = pd.concat([result, cells.loc[:, ~is_text]], axis=1).iloc[:, order]
    note = f"Merged texts that differ only in outer spaces, in {listed(list(map(repr, merged)))}."
    return result, [note] if merged else []


def _trim_column(column: NDArray[np.object_]) -> bool:
    """Trim in place, and tell whether that made two texts one."""
    if not _UNTRIMMED.search("".join(column)):
        return False
    codes, texts = pd.factorize(column)
    changed = {text: tidy for text in texts if (tidy := trimmed(text)) != text}
    column[:] = np.array([changed.get(text, text) for text in texts], dtype=object)[codes]
    twins = set(texts).intersection(map(str.strip, changed)).difference(changed)
    return any(text and not is_number(text) for text in twins)


def _repeats(cells: pd.DataFrame, header: NDArray[np.object_]) -> NDArray[np.bool_]:
    """The rows that repeat the header, as where two files were joined."""
    repeats = np.array((cells.iloc[:, -1:].astype(object).to_numpy() == header[-1:]).any(axis=1))
    repeats[repeats] = (cells[repeats].astype(object).to_numpy() == header).all(axis=1)
    return repeats


def is_empty(cells: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    return cells.isna() | (cells == "")


def require_computed(cells: pd.Series) -> None:
    if cells.dtype == object and (rows := cells.index[cells.to_numpy() == UNCOMPUTED]).size:
        raise InputError(
            f"Column {cells.name!r} has formulas that were saved without their values, the first in row "
            f"{rows[0]}. Open the file in a spreadsheet program and save it again."
        )
