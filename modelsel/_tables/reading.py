"""Reading a file into named columns of cells. What the cells mean is decided later."""

import sys
import unicodedata
import warnings
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import attrs
import numpy as np
import pandas as pd

from modelsel._interfaces.errors import InputError, suggestion
from modelsel._tables import limits

_SEPARATORS = {";": "';'", "\t": "tab", "|": "'|'", ",": "','"}


@attrs.frozen(kw_only=True)
class Dialect:
    """How a file was written."""

    sep: str | None = None
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0

    def __attrs_post_init__(self) -> None:
        if self.sep not in (None, "tab", r"\t") and len(self.sep or "") != 1:
            raise InputError(f"--sep must be one character or 'tab', not {self.sep!r}.")
        for option, mark in (("--decimal", self.decimal), ("--thousands", self.thousands)):
            if mark is not None and (len(mark) != 1 or mark.isalnum()):
                raise InputError(f"{option} must be one punctuation mark, not {mark!r}.")
        if self.decimal == self.thousands:
            raise InputError("--decimal and --thousands must differ.")


@attrs.frozen
class Table:
    """Cells under a header. A column holds stripped text, or floats where the file itself stores numbers.

    The index counts the file's rows from 1. `notes` say what was left out.
    """

    cells: pd.DataFrame
    dialect: Dialect
    unnamed: tuple[str, ...]
    notes: tuple[str, ...]
    categories: frozenset[str] = frozenset()  # the columns that the file itself marks as such

    def find(self, name: str, role: str) -> str:
        """The column that the user means by `name`, whatever its letter case."""
        if (name := trimmed(name)) in self.cells.columns:
            return name
        names = list(self.cells.columns)
        alike = [known for known in names if known.casefold() == name.casefold()]
        if len(alike) == 1:
            return str(alike[0])
        raise InputError(f"The table has no column {name!r} ({role}). {self._why_missing(name, names)}")

    def _why_missing(self, name: str, names: list[str]) -> str:
        top = self.cells.head(30).astype(str).map(str.casefold)
        below = top.index[(top == name.casefold()).any(axis=1)]
        if len(below):
            return (
                f"Its header seems to be in row {below[0]}, under a title: pass --skip-rows {below[0] - 1}."
            )
        for mark, option in _SEPARATORS.items():
            if names[0].count(mark) >= len(names):
                return f"Its columns seem to have another separator: pass --sep {option}."
        return suggestion(name, names)


def read_table(source: str, dialect: Dialect) -> Table:
    """Read CSV, TSV, Parquet or xlsx, by the file's suffix. "-" is standard input."""
    path, categories = Path(source), frozenset[str]()
    if path.suffix.lower() in (".xls", ".ods"):
        raise InputError(f"Cannot read {source}: save it as xlsx or CSV.")
    try:
        if source != "-":
            limits.check_file(path.stat().st_size)
        if path.suffix.lower() == ".parquet":
            header, cells, categories = _parquet(path)
        else:
            grid = _sheet(path, dialect) if path.suffix.lower() == ".xlsx" else _text(source, dialect)
            limits.check_cells(len(grid) - 1, grid.shape[1])
            grid.index += 1 + dialect.skip_rows
            header, cells = _split_header(grid.map(trimmed).astype(object))
    except ImportError as error:
        extra = path.suffix.lower().lstrip(".")
        raise InputError(
            f"Reading {path.suffix} files needs an extra: install 'modelsel[{extra}]'."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from error
    except InputError:
        raise
    except (ValueError, LookupError, EOFError, SyntaxError, BadZipFile) as error:
        raise InputError(f"Cannot read {source}: {_explained(error, dialect)}") from error
    return attrs.evolve(_tidy(header, cells, dialect), categories=categories)


def _text(source: str, dialect: Dialect) -> pd.DataFrame:
    is_tsv = dialect.sep is None and Path(source).suffix.lower() in (".tsv", ".tab")
    # As text, since pandas would rename a repeated name, and read the category "NA" as missing.
    return pd.read_csv(
        sys.stdin.buffer if source == "-" else Path(source).absolute(),
        sep="\t" if is_tsv or dialect.sep in ("tab", r"\t") else dialect.sep or ",",
        encoding=dialect.encoding,
        skiprows=dialect.skip_rows,
        nrows=limits.MOST_ROWS + 2,
        skipinitialspace=True,
        skip_blank_lines=False,  # so that rows keep their numbers
        header=None,
        dtype=object,
        na_filter=False,
    )


def _sheet(path: Path, dialect: Dialect) -> pd.DataFrame:
    def as_text(cell: object) -> str:
        if isinstance(cell, float):  # pandas gives NaN for a formula that failed
            return "#ERROR" if np.isnan(cell) else repr(cell).replace(".", dialect.decimal)
        return str(cell)

    with ZipFile(path) as archive:  # a small file may unpack to a huge one
        limits.check_file(sum(member.file_size for member in archive.infolist()))
    with warnings.catch_warnings(action="ignore"):  # about styles and other things that are not cells
        grid = pd.read_excel(
            path, engine="openpyxl", header=None, dtype=object, na_filter=False, skiprows=dialect.skip_rows
        )
    return grid.map(as_text)


def _parquet(path: Path) -> tuple[list[str], pd.DataFrame, frozenset[str]]:
    from pyarrow.parquet import read_metadata

    size = read_metadata(path)
    limits.check_cells(size.num_rows, size.num_columns)
    frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
    frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame])
    columns = [
        column.astype(np.float64)
        if column.dtype.kind == "f"  # whole numbers go as text: a long code has more digits than a float
        else column.astype(object).map(str).map(trimmed).astype(object).where(column.notna(), "")
        for _, column in frame.items()
    ]
    cells = pd.concat(columns, axis=1) if columns else frame
    names = [trimmed(str(name)) for name in frame.columns]
    categories = frozenset(
        name for name, dtype in zip(names, frame.dtypes, strict=True) if dtype == "category"
    )
    return names, cells.set_axis(range(1, len(cells) + 1)), categories


def _split_header(grid: pd.DataFrame) -> tuple[list[str], pd.DataFrame]:
    filled = np.flatnonzero((grid != "").any(axis=1))
    if not filled.size:
        raise pd.errors.EmptyDataError
    return list(grid.iloc[filled[0]]), grid.iloc[filled[0] + 1 :]


def _explained(error: Exception, dialect: Dialect) -> str:
    if isinstance(error, UnicodeError):
        return (
            f"it is not {dialect.encoding} text. Save it as UTF-8, or name its encoding, as in --encoding cp1252 "
            "(from Excel on Windows) or --encoding utf-16."
        )
    if isinstance(error, pd.errors.EmptyDataError):
        return "it is empty, or begins with empty lines. For those, pass --skip-rows."
    reason = str(error).strip().removeprefix("Error tokenizing data. C error: ")
    if isinstance(error, pd.errors.ParserError) and reason.startswith("Expected"):
        return (
            f"a row has more cells than the first ({reason}). If a title stands above the header, pass "
            "--skip-rows; if the separator is another, such as semicolons or tabs, pass --sep. Otherwise remove "
            "the extra separator from that line, or put quotes around the cell that holds it."
        )
    return f"a quote is never closed ({reason})." if reason.startswith("EOF inside") else f"{reason}."


def _tidy(header: Sequence[str], cells: pd.DataFrame, dialect: Dialect) -> Table:
    """Name the columns, and drop the rows and columns that are plainly no data."""
    names = pd.Index([name or f"column {i + 1}" for i, name in enumerate(header)])
    cells = cells.set_axis(names, axis=1)
    empty, repeated = is_empty(cells), (cells == np.array(header, dtype=object)).all(axis=1)
    blank = empty.all(axis=1)
    notes = [
        f"Left out {counted(rows.sum(), kind)}, the first in row {rows.idxmax()}."
        for rows, kind in ((blank, "empty row"), (repeated, "repeated header row"))
        if rows.any()
    ]
    has_name = np.array(header) != ""
    cells = cells.loc[~(blank | repeated), has_name | ~empty.all().to_numpy()]
    for name in cells.columns[cells.columns.duplicated()]:
        raise InputError(f"The table has two columns named {name!r}. Rename or remove one.")
    if cells.empty:
        raise InputError("The table has a header, but no rows under it.")
    return Table(cells, dialect, tuple(names[~has_name].intersection(cells.columns)), tuple(notes))


def trimmed(text: str) -> str:
    """An accent may be stored with its letter or after it, and both must be one level."""
    return unicodedata.normalize("NFC", text.strip())


def is_empty(cells: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    return cells.isna() | (cells == "")


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
