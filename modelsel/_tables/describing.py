"""An encoding's effects, told in the user's column names."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from modelsel._interfaces.arrays import Floats
from modelsel._tables.columns import Category
from modelsel._tables.encoding import Encoding, listed


def by_column(slopes: Floats, encoding: Encoding, labels: pd.Index | None) -> pd.DataFrame:
    """A row per number column and per level, with 0 for the columns that the encoding dropped."""
    names: list[object] = []
    used: list[bool] = []
    for label, column in zip(encoding.names if labels is None else labels, encoding.columns, strict=True):
        own = [label]
        if isinstance(column, Category):
            own = [f"{label}={'(missing)' if level is None else level}" for level in column.levels]
        names += own
        used += [column.width > 0] * len(own)
    table = np.zeros((len(names), slopes.shape[1]))
    table[used] = slopes
    return pd.DataFrame(table, index=names)


def notes_on(frame: pd.DataFrame, encoding: Encoding) -> Iterator[str]:
    empty = frame.isna().sum()
    if empty.any():
        counts = listed([f"{name} ({count})" for name, count in empty[empty > 0].items()])
        yield f"missing values were imputed, numbers by their mean and categories by a level of their own: {counts}"
    if constant := [column.name for column in encoding.columns if not column.width]:
        yield f"constant columns were left out: {listed(constant)}"


def doubts_on(encoding: Encoding) -> Iterator[str]:
    for column in encoding.columns:
        if isinstance(column, Category):
            levels = pd.Series(column.levels, dtype=object).dropna()
            texts = levels[pd.to_numeric(levels, errors="coerce").isna()]
            if len(texts) and len(levels) > max(10, 5 * len(texts)):
                yield (
                    f"Column {column.name!r} is read as {len(levels):,} categories, because it has text such as "
                    f"{texts.iloc[0]!r} among its numbers. If they are amounts, replace that text by NaN."
                )
