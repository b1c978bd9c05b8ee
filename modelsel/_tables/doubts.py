"""What may be a mistake in a table's columns."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from modelsel._tables.columns import Category, Column, Date, LeftOut
from modelsel._tables.dates import DATE, days_of
from modelsel._tables.encoding import listed
from modelsel._tables.kinds import stray_text
from modelsel._tables.levels import outline
from modelsel._tables.spelling.dates import is_date

_MOST_CODES = 10
_ROWS_SAMPLED = 2000
_LONG_GAP = 30 * 365  # days
_SHARE_OF_THE_SPAN = 0.8


def doubts_on(frame: pd.DataFrame, columns: Iterable[Column]) -> Iterator[str]:
    for column in columns:
        if isinstance(column, Date):
            yield from _on_far_dates(column, frame[column.name])
        if isinstance(column, Category | LeftOut) and frame[column.name].dtype != "category":
            yield from _on_unread_dates(column, frame[column.name])
        if isinstance(column, Category):
            levels = [level for level in column.levels if level is not None]
            if (word := stray_text(pd.Series(levels, dtype=object))) is not None:
                yield (
                    f"Column {column.name!r} is read as {len(levels):,} categories, because it has text such as "
                    f"{word!r} among its numbers. If they are amounts, replace that text by NaN."
                )
            if pairs := near_misses(levels):
                yield f"Column {column.name!r} has levels that look alike but are kept apart: {listed(pairs)}."


def near_misses(levels: list[str]) -> list[str]:
    """Pairs of levels, in words. Among codes with digits, such as 1.10 and 11.0, the punctuation is meant."""
    first: dict[str, str] = {}
    pairs = []
    for level in levels:
        if not re.search(r"\d", level) and (earlier := first.setdefault(outline(level), level)) != level:
            pairs.append(f"{earlier!r} and {level!r}")
    return pairs


def _on_unread_dates(column: Category | LeftOut, values: pd.Series) -> Iterator[str]:
    texts = list(dict.fromkeys(map(str, values[:: 1 + len(values) // _ROWS_SAMPLED].dropna())))
    fate = "left out" if isinstance(column, LeftOut) else "read as categories"
    others = [text for text in texts if not re.fullmatch(DATE, text)]
    if others and len(texts) > max(_MOST_CODES, 5 * len(others)):
        yield (
            f"Column {column.name!r} is {fate}, because it has text such as {others[0]!r} among its dates. "
            "Replace that text by NaN."
        )
    elif len(texts) > _MOST_CODES and all(is_date(text) and not text.isdigit() for text in texts[:100]):
        yield (
            f"Column {column.name!r} seems to hold dates, such as {texts[0]!r}, but is {fate}. Convert it first, "
            "for example with pandas.to_datetime."
        )


def _on_far_dates(column: Date, values: pd.Series) -> Iterator[str]:
    """A code for "never", such as 9999-12-31, would flatten the trend of all other dates."""
    span = column.days.high - column.days.low
    if span > _LONG_GAP:
        days = days_of(values, column.zone, column.is_time_of_day)
        distinct = np.unique(days[~np.isnan(days)])
        gaps = np.diff(distinct)
        if len(distinct) > _MOST_CODES and gaps.max() > max(_LONG_GAP, _SHARE_OF_THE_SPAN * span):
            far = distinct[0 if gaps.argmax() < len(gaps) / 2 else -1]
            yield (
                f"Column {column.name!r} has {column.spelt(far)} in row {values.index[np.argmax(days == far)]}, far "
                "from its other dates. If that stands for no date, leave such cells empty."
            )
