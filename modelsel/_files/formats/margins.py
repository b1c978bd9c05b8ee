"""Rows that belong to a table without being its data: units, totals and remarks."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from modelsel._files.formats.grid import UNCOMPUTED, left_out
from modelsel._files.spelling.dates import is_date
from modelsel._files.spelling.numbers import MISSING, StoredNumber, is_number, value_of
from modelsel._interfaces.arrays import Bools, Floats, Ints

_TOTAL = (
    r"(?:sub-?)?totals?|totaal|totale|sum|suma|somme|(?:zwischen|gesamt)?summe|(?:ins)?gesamt|合计|合計|итого"
    r"|(?:gesamt|teil|zwischen)?ergebnis"
)
_STEMS = ("tota", "sum", "somme", "gesamt", "ergebnis", "合计", "合計", "итого")  # each word above has one
_STATISTIC = re.compile(r"(?:count|anzahl|median|(?:min|max)(?:imum)?|std|std?\.? ?dev)[.:]?", re.IGNORECASE)
_MEAN = r"average|avg|mean|mittelwert|durchschnitt|moyenne"
SUMMARY = re.compile(rf"(?:.{{1,40}} )?(?:{_TOTAL})\b.{{0,30}}|(?:{_MEAN}) ?[.:]?", re.IGNORECASE)
REMARK = re.compile(r"[*©†]|# |```|[^\W\d][^:]{0,30}: ")
_NO_UNIT = re.compile(r"|[-\u2013\u2014]+|[(\[].*[)\]]|units?:?|text|string|name|category", re.IGNORECASE)

_ROWS_SAMPLED = 30
_COLUMNS_SAMPLED = 100
_COLUMNS_OF_LABELS = 3
_FEWEST_SUMMED = 5  # with fewer rows, one may equal the others' sum by chance
_MOST_FOOTERS = 20
_MOST_UNDER_TOTALS = 10


@np.errstate(over="ignore", invalid="ignore")  # absurdly large values are refused later, by name
def without_margins(cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The rows of data, and a note on the others."""
    rows = cells.iloc[:, :_COLUMNS_SAMPLED]
    rows = rows.loc[:, [dtype.kind in "Of" for dtype in rows.dtypes]]
    if rows.empty:
        return cells, []
    subtotals = _subtotals(rows)
    rows, notes = rows.drop(subtotals), left_out(subtotals, "row", "of subtotals")
    if len(footer := _footer(rows)):
        rows, notes = rows.drop(footer), notes + left_out(footer, "row", "of totals and other footers")
    while len(rows) > 1 and len(notes) < _MOST_FOOTERS and (margin := _outer_margin(rows)):
        row, content = margin
        notes.append(f"Left out row {row}, which holds {content}.")
        rows = rows.iloc[1:] if row == rows.index[0] else rows.iloc[:-1]
    return (cells.loc[rows.index] if notes else cells), notes + _doubts(rows)


def _footer(rows: pd.DataFrame) -> pd.Index:
    """A true total near the end, with the rows around it that only it shows to be no data, such as Count."""
    for end in range(max(_FEWEST_SUMMED, len(rows) - 1 - _MOST_UNDER_TOTALS), len(rows)):
        row, start = _texts(rows, end), end
        names = [
            name
            for name, cell in row.iloc[:_COLUMNS_OF_LABELS].items()
            if not cell or SUMMARY.fullmatch(cell)
        ]
        names = [name for name in names if row[name] or not _holds_values(rows[name])]
        if not names:
            continue
        labels = rows[names[0]]
        while start > _FEWEST_SUMMED and _STATISTIC.fullmatch(str(labels.iloc[start - 1])):
            start -= 1
        if start < len(rows) - 1 and _is_total(row, rows.iloc[:start]):  # a last row alone is judged later
            # Rows that were added under the totals repeat the labels above.
            is_data = labels.iloc[start:].isin(labels.iloc[:start]) & (labels.iloc[start:] != row[names[0]])
            return is_data.index[~is_data]
    return rows.index[:0]


def _doubts(rows: pd.DataFrame) -> list[str]:
    last = _texts(rows, -1)
    return [
        f"Warning: Row {last.name} says {cell!r} but does not sum the others, so it is kept as data."
        for name, cell in last.items()
        if len(rows) > _FEWEST_SUMMED and re.fullmatch(f"(?:grand )?(?:{_TOTAL}):?", cell.casefold())
        if _is_new(cell, rows[name].iloc[:-1])
    ]


def _outer_margin(rows: pd.DataFrame) -> tuple[int, str] | None:
    first, last = _texts(rows, 0), _texts(rows, -1)
    if _holds_units(first, rows.iloc[1:]):
        return first.name, "units"
    if _is_remark(last, rows.iloc[:-1]):
        return last.name, "a remark"
    for row, others in ((last, rows.iloc[:-1]), (first, rows.iloc[1:])):
        if _sums_up(row, others):
            return row.name, "the totals or means of the others"
    return None


def _texts(rows: pd.DataFrame, position: int) -> pd.Series:
    row = rows.iloc[position]
    texts = [cell if isinstance(cell, str) else "" if np.isnan(cell) else StoredNumber(cell) for cell in row]
    return pd.Series(texts, index=row.index, name=row.name, dtype=object)


def _is_value(text: str) -> bool:
    return is_number(text) or is_date(text)


def _holds_values(cells: pd.Series) -> bool:
    if cells.dtype != object:
        return True
    filled = [text for text in cells.head(_ROWS_SAMPLED) if text.casefold() not in MISSING]
    return sum(map(_is_value, filled)) > 0.8 * len(filled)


def _is_new(cell: str, column: pd.Series) -> bool:
    return not (column.to_numpy() == cell).any()


def _holds_units(row: pd.Series, others: pd.DataFrame) -> bool:
    """Words where the other rows have numbers, and nothing that they could have."""
    if any(map(_is_value, row)):
        return False
    words = row[[cell.casefold() not in MISSING for cell in row]]
    are_units = np.array([_holds_values(others[name]) for name in words.index], dtype=bool)
    labels = {name: cell for name, cell in words[~are_units].items() if not _NO_UNIT.fullmatch(cell)}
    is_data = not all(_is_new(cell, others[name]) for name, cell in labels.items())
    return not is_data and are_units.sum() > bool(labels)


def _is_remark(row: pd.Series, others: pd.DataFrame) -> bool:
    """A single text in the first column."""
    text = row.iloc[0]
    if len(row) == 1 or any(row.iloc[1:]) or _is_value(text) or text.casefold() in MISSING:
        return False
    column, is_apart = others.iloc[:, 0], row.name > others.index[-1] + 1
    return _is_new(text, column) and bool(REMARK.match(text) or is_apart or _holds_values(column))


def _sums_up(row: pd.Series, others: pd.DataFrame) -> bool:
    labels = [name for name, cell in row.items() if SUMMARY.fullmatch(cell) and _is_new(cell, others[name])]
    if set(row.drop(labels)) - {""} == {UNCOMPUTED} and (labels or "" in set(row)):
        return True
    if any(_holds_values(others[name]) for name in labels):
        return True
    if len(others) < (2 if labels else _FEWEST_SUMMED):
        return False
    names = [name for name, cell in row.items() if is_number(cell)]
    row, others = row[names], others[names]
    # Either mark will do, since a sum that is right under one of them is no accident.
    return any(_adds_up(row, others, mark, bool(labels)) for mark in ".,")


def _adds_up(row: pd.Series, others: pd.DataFrame, decimal: str, is_labelled: bool) -> bool:
    claimed = _numbers(row, decimal)
    if not is_labelled and not _has_a_total(claimed, others, decimal):
        return False
    values = _numbers(others, decimal)
    columns = pd.DataFrame(values)
    is_sum, is_large = _agree(claimed, np.nansum(values, axis=0)), _stands_out(claimed, values)
    is_mean = np.abs(claimed - columns.mean().to_numpy()) < 0.05 * columns.std().to_numpy()
    is_total = is_sum & is_large
    if not is_labelled:
        is_varied = columns.nunique().to_numpy() >= 2 * _FEWEST_SUMMED
        return bool((is_total & is_varied).any() or (is_total.sum() > 1 and (is_sum | is_mean).all()))
    if len(others) < _FEWEST_SUMMED:
        return bool(2 * is_sum.sum() > len(row))
    return bool(is_total.any() or 2 * (is_sum | is_mean | is_large).sum() >= max(len(row), 1))


def _is_total(row: pd.Series, others: pd.DataFrame) -> bool:
    """Without a word that says so, one sum among a few distinct values may be chance."""
    if not any(map(SUMMARY.fullmatch, row)):
        return _sums_up(row, others)
    return any(_has_a_total(_numbers(row, mark), others, mark) for mark in ".,")


def _has_a_total(claimed: Floats, others: pd.DataFrame, decimal: str) -> bool:
    """A sample rules out nearly every column, without reading it whole."""
    is_suspect = _stands_out(claimed, _numbers(others.iloc[:: 1 + len(others) // _ROWS_SAMPLED], decimal))
    if not is_suspect.any():
        return False
    sums = np.nansum(_numbers(others.loc[:, is_suspect], decimal), axis=0)
    return bool(_agree(claimed[is_suspect], sums).any())


def _subtotals(rows: pd.DataFrame) -> pd.Index:
    """The rows that are labelled as totals, or else those without a label, if they all add up."""
    is_labelled = np.zeros(len(rows), dtype=bool)
    blanks = []
    for _, column in rows.iloc[:, :_COLUMNS_OF_LABELS].items():
        if column.dtype == object:
            is_labelled |= column.isin(list(_labels_of_totals(column))).to_numpy()
            blanks += [] if _holds_values(column) else [column.to_numpy() == ""]
    for is_end in (is_labelled, *blanks):
        ends = np.flatnonzero(is_end)
        starts = np.append(0, ends + 1)[:-1]
        starts, ends = starts[ends > starts], ends[ends > starts]  # a grand total follows a subtotal
        if len(ends) < 2 or (ends - starts).max() < 2:
            continue
        longest = (ends - starts)[:_FEWEST_SUMMED].argmax()
        row, group = rows.iloc[ends[longest]], rows.iloc[starts[longest] : ends[longest]]
        for mark in ".,":
            # An empty label is mostly a missing value, so such a row must also stand out.
            is_likely = is_end is is_labelled or _has_a_total(_numbers(row, mark), group, mark)
            if (
                is_likely
                and _are_sums(rows, starts[:2], ends[:2], mark)
                and _are_sums(rows, starts, ends, mark)
            ):
                return rows.index[ends]
    return rows.index[:0]


def _labels_of_totals(column: pd.Series) -> Iterator[str]:
    lowered = "\n".join(column.to_numpy()).casefold()
    if any(word in lowered for word in _STEMS):  # far quicker than matching every cell
        for label in filter(SUMMARY.fullmatch, column.unique()):
            # A single mean stands under the whole table, and ends no group.
            if any(word in label.casefold() for word in _STEMS) or (column == label).sum() > 1:
                yield label


def _are_sums(rows: pd.DataFrame, starts: Ints, ends: Ints, decimal: str) -> bool:
    """Whether in some column each row of `ends` holds the sum since its start."""
    values = np.nan_to_num(_numbers(rows.iloc[: ends[-1] + 1], decimal))
    running = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
    return bool(_agree(values[ends], running[ends] - running[starts]).all(axis=0).any())


def _numbers(cells: pd.DataFrame | pd.Series, decimal: str) -> Floats:
    codes, distinct = pd.factorize(cells.to_numpy(dtype=object).ravel(), use_na_sentinel=False)
    values: Floats = np.array([value_of(cell, decimal) for cell in distinct], dtype=np.float64)[codes]
    return values.reshape(cells.shape)


def _stands_out(claimed: Floats, values: Floats) -> Bools:
    return np.asarray(np.abs(claimed) > 2 * np.fmax.reduce(np.abs(values)))


def _agree(claimed: Floats, sums: Floats) -> Bools:
    return np.asarray(np.isclose(claimed, sums, rtol=1e-3, atol=0) & (claimed != 0))
