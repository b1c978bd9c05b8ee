"""xlsx files: the sheet that holds the table, as its user sees it."""

import io
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import coordinate_to_tuple, range_boundaries

from modelsel._data import limits
from modelsel._files.formats.dialect import Dialect
from modelsel._files.formats.header import ROWS_SEARCHED, Wanted, find_header
from modelsel._files.formats.table import UNCOMPUTED, Table
from modelsel._files.spelling.numbers import StoredNumber

# openpyxl tells neither of these when it streams a sheet.
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(
    rb'<c r="(?P<cell>[A-Z]+\d+)"(?P<type>[^>]*)>\s*<f\b[^>]*>(?:[^<]*</f>)?\s*(?:<v>(?P<value>[^<]*))?'
)


def read_workbook(data: bytes, dialect: Dialect, wanted: Wanted) -> Table:
    """Read the first visible sheet that names the wanted columns."""
    skip_rows = dialect.skip_rows
    with ZipFile(io.BytesIO(data)) as archive:  # a small file may unpack to a huge one
        limits.check_file(sum(member.file_size for member in archive.infolist()))
    with warnings.catch_warnings(action="ignore"):  # about styles and other things that are not cells
        book = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        book.read()
        sheets = book.wb.worksheets
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
        sheet = max(visible, key=lambda sheet: _n_wanted(sheet, skip_rows, wanted))
        rows = list(_rows(sheet))
    path = next(link.target for each, link in book.parser.find_sheets() if each.name == sheet.title)
    markup = book.archive.read(path)
    uncomputed = _uncomputed(
        markup, b'fullCalcOnLoad="1"' in book.archive.read(book.parser.workbook_part_name)
    )
    height, width = map(max, zip((len(rows), max(map(len, rows), default=0)), *uncomputed, strict=True))
    limits.check_cells(height - skip_rows - 1, width)
    values = np.full((height, width), "", dtype=object)
    for position, row in enumerate(rows):
        values[position, : len(row)] = np.array(row, dtype=object)
    for row_number, column_number in uncomputed:
        values[row_number - 1, column_number - 1] = UNCOMPUTED
    n_merged = _fill_merged(values, markup)

    cells = pd.DataFrame(values, index=range(1, height + 1), dtype=object).iloc[skip_rows:]
    header = find_header(cells.head(ROWS_SEARCHED).to_numpy().tolist(), wanted)
    header.require(wanted)
    notes = [f"Read the sheet {sheet.title!r}."] if len(sheets) > 1 else []
    notes += ["Gave each of the merged cells the value that they show."] if n_merged else []
    cells = cells.iloc[header.position + 1 :].set_axis(header.names, axis=1)
    return Table(cells, dialect, [*notes, *header.notes(skip_rows)])


def _n_wanted(sheet: Any, skip_rows: int, wanted: Wanted) -> tuple[int, bool]:
    header = find_header(list(islice(_rows(sheet), skip_rows, skip_rows + ROWS_SEARCHED)), wanted)
    return header.n_wanted, header.n_named > 1  # a sheet of notes may name the target in a cell of its own


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    n_empty = 0
    for count, values in enumerate(sheet.iter_rows(values_only=True)):
        row = list(map(_as_text, values))
        while row and not row[-1]:
            row.pop()
        limits.check_cells(count - ROWS_SEARCHED, len(row))
        if row:  # the empty rows at the end are only formatted
            yield from [[]] * n_empty
            yield row
        n_empty = 0 if row else n_empty + 1


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else StoredNumber(value)
    return "" if value in (None, "#N/A") else str(value)


def _uncomputed(markup: bytes, asks_to_compute: bool) -> list[tuple[int, int]]:
    """Find the formulas that a program wrote, which have no value or all have the value 0."""
    formulas = list(_FORMULA.finditer(markup))
    are_placeholders = asks_to_compute and all(each["value"] == b"0" for each in formulas)
    return [
        coordinate_to_tuple(each["cell"].decode())
        for each in formulas
        if are_placeholders or not (each["value"] or b't="str"' in each["type"])
    ]


def _fill_merged(values: NDArray[np.object_], markup: bytes) -> int:
    """Copy each merged range's value to all its cells, and count those ranges."""
    count = 0
    for reference in _MERGED.findall(markup):
        left, top, right, bottom = range_boundaries(reference.decode())
        block = values[top - 1 : bottom, left - 1 : right]
        # A title or a remark has its row to itself, and stays one cell.
        if block.size and np.count_nonzero(values[top - 1]) > 1:
            block[:] = block[:1, :1]
            count += 1
    return count
