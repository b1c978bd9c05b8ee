"""Reading a file into named columns of cells. What the cells mean is decided later."""

import re
import sys
from collections.abc import Set
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.io.common import get_handle

from modelsel._data import limits
from modelsel._files.formats.delimited import read_delimited
from modelsel._files.formats.dialect import Dialect
from modelsel._files.formats.header import Wanted
from modelsel._files.formats.margins import without_margins
from modelsel._files.formats.table import Table, is_empty, left_out, trimmed
from modelsel._files.spelling.numbers import is_number
from modelsel._interfaces.errors import InputError, listed

_UNTRIMMED = re.compile(r"[^!-~]")


class NoRows(InputError):
    """A table has a header and no rows, which is no mistake among the parts of a folder."""


def read_table(source: str, dialect: Dialect, wanted: Wanted, levels: Set[str] | None = None) -> Table:
    """Read text, Parquet or xlsx, by the file's suffix. "-" is standard input.

    The header is the first row that names the `wanted` columns. `levels` are those of a model that is to predict.
    """
    suffixes = Path(source.lower()).suffixes or [""]
    if suffixes[-1] in (".xls", ".ods"):
        raise InputError(f"Cannot read {source}: save it as xlsx or CSV.")
    if suffixes[-1] in (".parquet", ".xlsx"):
        return _tidy(_binary(source, suffixes[-1].lstrip("."), dialect, wanted), levels)
    usual_sep = "\t" if {".tsv", ".tab"}.intersection(suffixes[-2:]) else ","
    return _tidy(read_delimited(_read_bytes(source), dialect, wanted, usual_sep), levels)


def _read_bytes(source: str) -> bytes:
    """Unpack by the file's suffix, and stop at the limit however much more there is."""
    stream = sys.stdin.buffer if source == "-" else Path(source).absolute()  # so that it is never a URL
    try:
        with get_handle(stream, "rb", compression="infer", is_text=False) as opened:
            data: bytes = opened.handle.read(limits.MOST_BYTES + 1)
    except ImportError as error:
        raise InputError(
            f"Cannot read {source}: unpack it first, or install the package 'zstandard'."
        ) from error
    except Exception as error:  # each kind of archive has exceptions of its own
        reason = getattr(error, "strerror", None) or f"it cannot be unpacked ({str(error).rstrip('.')})"
        raise InputError(f"Cannot read {source}: {reason}.") from error
    limits.check_file(len(data))
    return data


def _binary(source: str, kind: str, dialect: Dialect, wanted: Wanted) -> Table:
    data = _read_bytes(source)
    try:
        if kind == "parquet":
            from modelsel._files.formats.parquet import read_parquet

            return read_parquet(data, dialect)
        from modelsel._files.formats.workbook import read_workbook

        return read_workbook(data, dialect, wanted)
    except ImportError as error:
        raise InputError(f"Reading .{kind} files needs an extra: install 'modelsel[{kind}]'.") from error
    except InputError:
        raise
    except Exception as error:  # a damaged file can fail anywhere in the library that reads it
        reason = str(error).strip().rstrip(".")
        raise InputError(f"Cannot read {source}: it is damaged, or is no {kind} file ({reason}).") from error


def _tidy(table: Table, levels: Set[str] | None) -> Table:
    """Trim the cells, name every column, and drop the rows and columns that are plainly no data."""
    header = table.cells.columns.to_numpy(dtype=object)
    names = pd.Index([name or f"column {i + 1}" for i, name in enumerate(header)], dtype=object)
    cells, notes = _trim(table.cells.set_axis(names, axis=1))
    empty = is_empty(cells).to_numpy(dtype=bool)
    blank, repeated = empty.all(axis=1), _repeats(cells, header)
    notes += left_out(cells.index[blank], "empty row")
    notes += left_out(cells.index[repeated], "repeated header row")
    cells = cells.loc[~(blank | repeated), (header != "") | ~empty.all(axis=0)]
    for name in cells.columns[cells.columns.duplicated()]:
        raise InputError(f"The table has two columns named {name!r}. Rename or remove one.")
    if cells.empty:
        raise NoRows("The table has a header, but no rows under it.")
    cells, margins = without_margins(cells, levels)
    unnamed = tuple(names[header == ""].intersection(cells.columns))
    return attrs.evolve(table, cells=cells, unnamed=unnamed, notes=(*table.notes, *notes, *margins))


def _trim(cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return the trimmed cells, and a note on the columns in which that makes two texts one."""
    is_text = (cells.dtypes == "object").to_numpy()
    texts, names = cells.loc[:, is_text].to_numpy(dtype=object, copy=True), cells.columns[is_text]
    merged = [repr(name) for name, column in zip(names, texts.T, strict=True) if _trim_column(column)]
    result = pd.DataFrame(texts, index=cells.index, columns=names, dtype=object, copy=False)
    if not is_text.all():
        order = np.argsort(np.argsort(~is_text, kind="stable"))
        result = pd.concat([result, cells.loc[:, ~is_text]], axis=1).iloc[:, order]
    return result, [f"Merged texts that differ only in outer spaces, in {listed(merged)}."] if merged else []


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
    """Find the rows that repeat the header, as where two files were joined."""
    repeats = np.array((cells.iloc[:, -1:].astype(object).to_numpy() == header[-1:]).any(axis=1))
    repeats[repeats] = (cells[repeats].astype(object).to_numpy() == header).all(axis=1)
    return repeats
