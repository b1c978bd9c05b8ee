"""An encoding and its effects, told in the user's column names."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from modelsel._interfaces.arrays import Floats
from modelsel._tables.columns import (
    Category,
    Column,
    Date,
    LeftOut,
    Number,
    as_number,
    imputes_gaps,
    level_name,
)
from modelsel._tables.encoding import Encoding, listed
from modelsel._tables.levels import level_codes

_LEFT_OUT = {
    "identifier": "columns that identify the rows were left out: {}",
    "text": "columns of free text were left out: {}. To use their words, encode them first, as TfidfVectorizer does",
}


def by_column(slopes: Floats, encoding: Encoding, labels: pd.Index | None) -> pd.DataFrame:
    """A row per level, and one for each other column: its slope, a date's per day, or 0 if it has none."""
    names: list[object] = []
    sources: list[int] = []
    given = encoding.names if labels is None else labels
    for label, column, block in zip(given, encoding.columns, encoding.blocks, strict=True):
        if isinstance(column, Category):
            names += [f"{label}={'(missing)' if level is None else level}" for level in column.levels]
            sources += range(block.start, block.stop) if column.width else [-1] * len(column.levels)
        else:
            trend = column.days if isinstance(column, Date) else column
            names.append(label)
            sources.append(block.start if isinstance(trend, Number) and trend.scale else -1)
    return pd.DataFrame(np.vstack([slopes, np.zeros(slopes.shape[1])])[sources], index=names)


def coefficient_names(encoding: Encoding) -> dict[int, str]:
    """By their positions, names for the encoded columns other than a date's waves."""
    names: dict[int, str] = {}
    for column, block in zip(encoding.columns, encoding.blocks, strict=True):
        own = []
        if isinstance(column, Category):
            own = [f"{column.name}[{level_name(level)}]" for level in column.levels]
        elif not isinstance(column, LeftOut):
            number = as_number(column)
            own = [column.name] * (number.scale > 0) + [f"missing({column.name})"] * number.has_indicator
        names.update(zip(range(block.start, block.stop), own, strict=False))
    return names


def notes_on(frame: pd.DataFrame, encoding: Encoding, gaps: Sequence[str] = ()) -> Iterator[str]:
    """What was made of the columns. If `frame` lacks rows, `gaps` tells each column's empty cells in all."""
    yield from notes_on_left_out(encoding.columns)
    if dates := [_date(each) for each in encoding.columns if isinstance(each, Date) and each.width]:
        yield f"dates and times: {listed(dates)}"
    yield from notes_on_merged(frame, encoding.columns)
    yield from _gaps(frame, encoding, gaps)


def notes_on_merged(frame: pd.DataFrame, columns: Sequence[Column]) -> Iterator[str]:
    categories = [each for each in columns if isinstance(each, Category)]
    if merged := [pair for each in categories for pair in _merged(each, frame[each.name])]:
        yield f"levels that differ only in case or outer spaces were merged: {listed(merged)}"


def notes_on_left_out(columns: Sequence[Column]) -> Iterator[str]:
    for reason, note in _LEFT_OUT.items():
        if names := [each.name for each in columns if isinstance(each, LeftOut) and each.reason == reason]:
            yield note.format(listed(names))
    if constant := [each.name for each in columns if not each.width and not isinstance(each, LeftOut)]:
        yield f"constant columns were left out: {listed(constant)}"


def _date(column: Date) -> str:
    parts = ["trend"] * bool(column.days.scale) + [f"{cycle.name} cycle" for cycle in column.cycles]
    return (
        f"{column.name} ({', '.join(parts) or 'empty or not'}{f'; in {column.zone}' if column.zone else ''})"
    )


def _merged(column: Category, values: pd.Series) -> Iterator[str]:
    for spelling in level_codes(values)[1]:
        position = column.positions.get(column.key(spelling))
        if position is not None and column.levels[position] != spelling:
            yield f"{spelling!r} with {column.levels[position]!r} in {column.name}"


def _gaps(frame: pd.DataFrame, encoding: Encoding, gaps: Sequence[str]) -> Iterator[str]:
    learnt, imputed = list[str](), list[str]()
    counts = frame.isna().sum().tolist()
    for column, count, told in zip(encoding.columns, counts, gaps or counts, strict=True):
        if count and column.width:
            (imputed if imputes_gaps(column) else learnt).append(f"{column.name} ({told})")
    if learnt:
        yield f"missing values have an effect of their own: {listed(learnt)}"
    if imputed:
        yield f"missing values count as their column's mean: {listed(imputed)}"
