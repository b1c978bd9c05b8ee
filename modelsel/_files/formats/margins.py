"""Rows that belong to a table without being its data: units, remarks and totals.

A word such as "Total" proves nothing. A row goes only if its numbers are the sums, or the statistic that it names.
"""

import re
from collections.abc import Set

import attrs
import numpy as np
import pandas as pd

from modelsel._files.formats.table import UNCOMPUTED, left_out
from modelsel._files.spelling.dates import is_date
from modelsel._files.spelling.numbers import MISSING, StoredNumber, is_number, value_of
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.quoting import Quoting

_TOTAL = re.compile(
    r"(?:.{1,40} )?(?:(?:sub-?)?totals?|totaal|totale|sum|suma|somme|(?:zwischen|gesamt)?summe|(?:ins)?gesamt"
    r"|合计|合計|итого|(?:gesamt|teil|zwischen)?ergebnis)\b.{0,30}",
    re.IGNORECASE,
)
_STEMS = ("tota", "sum", "somme", "gesamt", "ergebnis", "合计", "合計", "итого")  # each word above has one
_STATISTICS = {
    "mean": "average|avg|mean|mittelwert|durchschnitt|moyenne",
    "count": "count|anzahl",
    "median": "median",
    "min": "min(?:imum)?",
    "max": "max(?:imum)?",
    "std": r"std|std?\.? ?dev",
}
SUMMARY = re.compile(rf"{_TOTAL.pattern}|(?:{'|'.join(_STATISTICS.values())}) ?[.:]?", re.IGNORECASE)
REMARK = re.compile(r"[*©†]|# |```|[^\W\d][^:]{0,30}: ")
_NO_UNIT = re.compile(r"|[-\u2013\u2014]+|[(\[].*[)\]]|units?:?|text|string|name|category", re.IGNORECASE)

# These bound the work on a large table.
_ROWS_SAMPLED = 30
_COLUMNS_SAMPLED = 100
_COLUMNS_OF_LABELS = 3
_MOST_MARGINS = 10
_FEWEST_TERMS = 10  # one cell may equal the sum of fewer distinct values by chance


@np.errstate(over="ignore", invalid="ignore")  # absurdly large values are refused later, by name
def without_margins(cells: pd.DataFrame, levels: Set[str] | None) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows of data, and notes on the others. `levels` are those of a model that is to predict."""
    rows = cells.iloc[:, :_COLUMNS_SAMPLED]
    rows = rows.loc[:, [dtype.kind in "Of" for dtype in rows.dtypes]]
    if rows.empty:
        return cells, []
    table, notes = _Margins(rows, levels or frozenset(), needs_label=levels is not None), []
    for find in (table.units, table.remarks, table.subtotals, table.totals):
        found: list[int] = []
        for _ in range(_MOST_MARGINS):
            if len(table.rows) < 2 or not (more := find()):
                break
            table.rows, found = table.rows.drop(more), found + more
        notes += left_out(found, "row", f"of {find.__name__}")
    under = table.rows.index[table.rows.index > min(found, default=np.inf)]  # the totals were found last
    if 0 < len(under) < len(table.rows):
        notes.append(f"Warning: The rows from row {under[0]} on stand under a total, and are kept as data.")
    return (cells.loc[table.rows.index] if notes else cells), notes + table.doubts()


@attrs.define
class _Margins:
    """Finds each kind of margin among `rows`, and returns its numbers in the file.

    A lost prediction shifts all later ones. So when predicting, a total `needs_label`, which is none of `levels`.
    """

    rows: pd.DataFrame
    levels: Set[str]
    needs_label: bool

    def units(self) -> list[int]:
        """Find a first row with words where the others have numbers, and with nothing that they could have."""
        row = self._texts(0)
        if any(map(_is_value, row)):
            return []
        words = row[[cell.casefold() not in MISSING for cell in row]]
        are_units = np.array([_holds_values(self.rows[name].iloc[1:]) for name in words.index], dtype=bool)
        labels = {name: cell for name, cell in words[~are_units].items() if not _NO_UNIT.fullmatch(cell)}
        is_data = not all(self._is_new(cell, name) for name, cell in labels.items())
        return [row.name] if not is_data and are_units.sum() > bool(labels) else []

    def remarks(self) -> list[int]:
        """Find a last row with a single text, in the first column."""
        row = self._texts(-1)
        text, column = row.iloc[0], self.rows.iloc[:-1, 0]
        if len(row) == 1 or any(row.iloc[1:]) or _is_value(text) or text.casefold() in MISSING:
            return []
        is_marked = REMARK.match(text) or row.name > column.index[-1] + 1 or _holds_values(column)
        return [row.name] if is_marked and self._is_new(text, column.name) else []

    def subtotals(self) -> list[int]:
        """Find the rows that are labelled as totals, or else have no label, if each sums the group above it."""
        labels = self._label_columns()
        blanks = [each.to_numpy() == "" for each in labels if not (self.needs_label or _holds_values(each))]
        for is_end in (labelled := self._are_labelled(), *blanks):
            ends = np.flatnonzero(is_end)
            starts = np.append(0, ends + 1)[:-1]
            starts, ends = starts[ends > starts], ends[ends > starts]  # a grand total follows a subtotal
            if len(ends) > 1 and any(
                _are_sums(self.rows, starts, ends, mark, is_end is labelled) for mark in ".,"
            ):
                return list(self.rows.index[ends])
        return []

    def totals(self) -> list[int]:
        """Find the first row that sums or summarizes those above it, or a first row that does so for the rest."""
        for position in self._suspects():
            if self._restates(position, self.rows.iloc[:position] if position else self.rows.iloc[1:]):
                return [self.rows.index[position]]
        return []

    def doubts(self) -> list[str]:
        """Warn of the last row that is labelled as a total and is still there."""
        doubts: list[str] = [
            Quoting(
                f"Warning: Row {row.name} says {cell!r} but does not sum the others, so it is kept as data.",
                "Warning: A row is labelled as a total but does not sum the others, so it is kept as data.",
            )
            for row in map(self._texts, self._suspects())
            for name, cell in row.iloc[:_COLUMNS_OF_LABELS].items()
            if self._is_label(cell) and self._is_new(cell, name)
        ]
        return doubts[-1:]

    def _suspects(self) -> list[int]:
        """Return the positions where a total may stand: near either end, or where a label says so."""
        labelled = np.flatnonzero(self._are_labelled())[-_MOST_MARGINS:]
        return sorted({0, *labelled, *range(len(self.rows))[-_MOST_MARGINS:]})

    def _restates(self, position: int, others: pd.DataFrame) -> bool:
        row = self._texts(position)
        labels = [name for name, cell in row.items() if self._is_label(cell)]
        is_named = any(self._is_new(row[name], name) for name in labels)
        is_set_apart = labels or position in (0, len(self.rows) - 1) or not row.iloc[0]
        if len(others) < 2 or not (labels if self.needs_label else is_set_apart):
            return False
        if set(row.drop(labels)) - {""} == {UNCOMPUTED} and (labels or "" in set(row)):
            return True
        numbers = row[list(map(is_number, row))]
        others = others[numbers.index]
        # Either mark will do, since a sum that is right under one of them is no accident.
        return any(
            _has_sums(_numbers(numbers, mark), others, mark, bool(labels))
            or (is_named and _are_statistics(_numbers(numbers, mark), others, mark, row[labels[0]]))
            for mark in ".,"
        )

    def _label_columns(self) -> list[pd.Series]:
        return [each for _, each in self.rows.iloc[:, :_COLUMNS_OF_LABELS].items() if each.dtype == object]

    def _are_labelled(self) -> Bools:
        is_labelled = np.zeros(len(self.rows), dtype=bool)
        for column in self._label_columns():
            lowered = "\n".join(column.to_numpy()).casefold()
            if any(stem in lowered for stem in _STEMS):  # far quicker than matching every cell
                is_labelled |= column.isin(
                    set(filter(_TOTAL.fullmatch, column.unique())) - self.levels
                ).to_numpy()
        return is_labelled

    def _is_label(self, cell: str) -> bool:
        return bool(SUMMARY.fullmatch(cell)) and cell not in self.levels

    def _is_new(self, cell: str, name: str) -> bool:
        """Whether a cell's text is neither in another row of its column nor one of the model's levels."""
        return cell not in self.levels and bool((self.rows[name].to_numpy() == cell).sum() <= 1)

    def _texts(self, position: int) -> pd.Series:
        row = self.rows.iloc[position]
        texts = [
            cell if isinstance(cell, str) else "" if np.isnan(cell) else StoredNumber(cell) for cell in row
        ]
        return pd.Series(texts, index=row.index, name=row.name, dtype=object)


def _is_value(text: str) -> bool:
    return is_number(text) or is_date(text)


def _holds_values(cells: pd.Series) -> bool:
    if cells.dtype != object:
        return True
    filled = [text for text in cells.head(_ROWS_SAMPLED) if text.casefold() not in MISSING]
    return sum(map(_is_value, filled)) > 0.8 * len(filled)


def _has_sums(claimed: Floats, others: pd.DataFrame, decimal: str, is_labelled: bool) -> bool:
    """Whether a cell is its column's sum, too large for a term, and backed by a label, another sum or many terms."""
    # A sample rules out nearly every column, without reading it whole.
    is_suspect = _stands_out(claimed, _numbers(others.iloc[:: 1 + len(others) // _ROWS_SAMPLED], decimal))
    claimed, values = claimed[is_suspect], _numbers(others.loc[:, is_suspect], decimal)
    is_total = _agree(claimed, np.nansum(values, axis=0)) & _stands_out(claimed, values)
    return bool(is_labelled + is_total.sum() > 1 or len(np.unique(values[:, is_total])) >= _FEWEST_TERMS)


def _are_statistics(claimed: Floats, others: pd.DataFrame, decimal: str, label: str) -> bool:
    """Whether all of a row's numbers are what its label says. A row of totals may hold some means."""
    if not claimed.any():
        return False
    values = pd.DataFrame(_numbers(others, decimal))
    names = [name for name, words in _STATISTICS.items() if re.match(words, label, re.I)]
    names = ["sum", "mean"] if _TOTAL.fullmatch(label) else names
    if (
        values.nunique().max() < _FEWEST_TERMS
    ):  # among few values, someone called Max may well have the largest
        names = [name for name in names if name in ("sum", "count")]
    return bool(names) and bool(_agree(claimed, values.agg(names).to_numpy(float)).any(axis=0).all())


def _are_sums(rows: pd.DataFrame, starts: Ints, ends: Ints, decimal: str, is_labelled: bool) -> bool:
    """Whether in some column each row of `ends` holds the sum since its start."""
    for count in (2, len(ends)):  # the first groups rule out nearly every table
        values = np.nan_to_num(_numbers(rows.iloc[: ends[count - 1] + 1], decimal))
        running = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
        claimed, sums = values[ends[:count]], running[ends[:count]] - running[starts[:count]]
        if not (is_summed := (_agree(claimed, sums) & (claimed != 0)).all(axis=0)).any():
            return False
    # A labelled row may only repeat its neighbour, and an empty label is mostly a missing value.
    is_telling = (
        claimed != values[ends - 1] if is_labelled else _stands_out(claimed, np.delete(values, ends, 0))
    )
    return bool(is_telling[:, is_summed].any())


def _numbers(cells: pd.DataFrame | pd.Series, decimal: str) -> Floats:
    codes, distinct = pd.factorize(cells.to_numpy(dtype=object).ravel(), use_na_sentinel=False)
    values: Floats = np.array([value_of(cell, decimal) for cell in distinct], dtype=np.float64)[codes]
    return values.reshape(cells.shape)


def _stands_out(claimed: Floats, values: Floats) -> Bools:
    return np.asarray(np.abs(claimed) > 2 * np.fmax.reduce(np.abs(values)))


def _agree(claimed: Floats, exact: Floats) -> Bools:
    """Compare up to rounding: of the terms, or of the result to cents or tenths."""
    is_rounded = (claimed == exact.round(2)) | (claimed == exact.round(1))
    return np.asarray(is_rounded | np.isclose(claimed, exact, rtol=1e-3, atol=0))
