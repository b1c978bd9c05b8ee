"""The rows of a text file. A row of the wrong length or a stray quote would put cells in the wrong place."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import attrs
import numpy as np
import pandas as pd

from modelsel._data import limits
from modelsel._files.formats.margins import REMARK, SUMMARY
from modelsel._files.formats.table import left_out
from modelsel._files.spelling.numbers import is_number
from modelsel._interfaces.errors import InputError, counted

_CELLS_AT_A_TIME = 50_000


@attrs.define
class Records:
    """Reads rows of `width` cells. With `has_padding`, spaces may stand before an opening quote."""

    sep: str
    width: int
    has_padding: bool
    _kept: list[int] = attrs.field(init=False, factory=list)
    _blank: list[int] = attrs.field(init=False, factory=list)
    _remarks: list[int] = attrs.field(init=False, factory=list)

    def read(self, lines: Iterable[str], n_skipped: int, n_above: int) -> pd.DataFrame:
        """Return the cells below the first `n_above` rows. `n_skipped` lines of the file came before `lines`."""
        rows = self._rows(lines, n_skipped, n_above)
        blocks = [np.empty(0, dtype=object)]
        while cells := list(chain.from_iterable(islice(rows, 1 + _CELLS_AT_A_TIME // self.width))):
            limits.check_cells(len(self._kept), self.width)
            codes, distinct = pd.factorize(np.array(cells, dtype=object))
            blocks.append(distinct[codes])  # equal cells now share their memory
        return pd.DataFrame(np.concatenate(blocks).reshape(-1, self.width), index=self._kept, dtype=object)

    def notes(self) -> list[str]:
        return [*left_out(self._blank, "empty row"), *left_out(self._remarks, "row", "of remarks")]

    def _rows(self, lines: Iterable[str], n_skipped: int, n_above: int) -> Iterator[list[str]]:
        # The added line comes back as an empty row, unless a quote is still open.
        reader = csv.reader(chain(lines, "\n"), delimiter=self.sep, skipinitialspace=self.has_padding)
        list(islice(reader, n_above))
        first = last = n_skipped + reader.line_num
        footer: InputError | None = None  # what is wrong with it, if the table goes on below
        swallowing: list[InputError] = []
        n_prose = 0
        cells: list[str] = []
        for row, cells in enumerate(reader, n_skipped + n_above + 1):
            first, last = last + 1, n_skipped + reader.line_num
            if len(cells) == self.width and any(cells):
                if footer:
                    raise footer
                if first < last and self._has_swallowed_rows(cells):
                    swallowing.append(_stray_quote(first, f"is closed only in line {last}"))
                elif first < last:
                    n_prose += 1
                self._kept.append(row)
                yield cells
            elif not any(map(str.strip, cells)):
                self._blank.append(row)
            elif first < last and (len(cells) > 1 or self.sep in cells[0]):
                raise _stray_quote(first, "is not closed in that line")
            elif cells[0].startswith("# "):
                self._remarks.append(row)
            elif footer or _is_remark(cells):
                footer = footer or self._wrong_length(first, cells)
                self._remarks.append(row)
            else:
                raise self._wrong_length(first, cells)
        if cells:
            raise _stray_quote(first, "is never closed")
        if len(swallowing) > n_prose:  # among many cells of several lines, a few look like rows by chance
            raise swallowing[0]
        del self._blank[-1:]

    def _has_swallowed_rows(self, cells: list[str]) -> bool:
        """Whether the lines of this row would be rows of the table, were it not for the quotes."""
        spanning = next((i for i, cell in enumerate(cells) if "\n" in cell or "\r" in cell), 0)
        plain = [cell if i == spanning else cell.replace(self.sep, "") for i, cell in enumerate(cells)]
        lines = [line.split(self.sep) for line in self.sep.join(plain).splitlines() if line.strip()]
        whole = [line for line in lines if len(line) == self.width]
        if len(whole) < max(2, 0.8 * len(lines)):
            return False
        return len(whole) > 4 or all(
            is_number(above) == is_number(below)
            for i, (above, below) in enumerate(zip(whole[0], whole[-1], strict=True))
            if i != spanning and above and below
        )

    def _wrong_length(self, line: int, cells: list[str]) -> InputError:
        remedy = (
            "Remove the extra separator, or put quotes around the cell that holds it."
            if len(cells) > self.width
            else "Add the missing cells, even if they are empty, or delete the line."
        )
        return InputError(
            f"The table has {counted(self.width, 'column')}, but line {line} has "
            f"{counted(len(cells), 'cell')}. {remedy}"
        )


def _is_remark(cells: list[str]) -> bool:
    is_one_text = len(cells) == 1 and not re.fullmatch(r"[\W\d]*\d[\W\d]*", cells[0])
    return is_one_text or bool(REMARK.match(cells[0]) or SUMMARY.fullmatch(cells[0].strip()))


def _stray_quote(line: int, fate: str) -> InputError:
    return InputError(
        f"A quote in line {line} {fate}, so that the following lines would become part of one cell. "
        'Remove it, or write it twice inside a quoted cell, as in "5"" pipe".'
    )
