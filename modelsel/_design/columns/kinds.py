"""Telling what each column of a table holds. Python and the command line both decide it here."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from numbers import Number as AnyNumber

import numpy as np
import pandas as pd
from pandas.api import types

from modelsel._design.columns.category import Category
from modelsel._design.columns.cells import factorized, stray_text
from modelsel._design.columns.column import Column, LeftOut
from modelsel._design.columns.date import Date
from modelsel._design.columns.moments import DATE, TIME
from modelsel._design.columns.number import Duration, Number, facts_of, numbers
from modelsel._design.columns.plugged import Plugged
from modelsel._files.spelling.codes import are_measured, proof_of_codes
from modelsel._files.spelling.dates import is_date
from modelsel._files.spelling.days import period_in_iso
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.column_kind import ColumnKind
from modelsel._interfaces.errors import InputError, suggestion
from modelsel._interfaces.quoting import Quoting
from modelsel._registry.registry import as_part, registry

Learn = Callable[[pd.Series, Floats, bool], Column]
"""Learns a column from its cells, their weights, and whether the encoding is centred."""

_FEWEST_ROWS_TO_LEAVE_OUT = 10
_DISTINCT_IN_AN_IDENTIFIER = 0.9  # of the rows
_DISTINCT_IN_TEXT = 0.5
_WORDS_IN_TEXT = 4
_MOST_CODES = 10
_ROWS_SAMPLED = 2000
_LARGEST_EXACT = 2**53  # in a float
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|index|unnamed: \d+)|.*[a-z]I[dD]")


def _learn_number(cells: pd.Series, weights: Floats, centred: bool) -> Column:
    return (Duration if cells.dtype.kind == "m" else Number).learn(cells, weights, centred)


def _leave_out(reason: str, cells: pd.Series, weights: Floats, centred: bool) -> Column:
    return LeftOut(cells.name, reason)


BUILT_IN: dict[str, Learn] = {
    "number": _learn_number,
    "category": Category.learn,
    "date": Date.learn,
    "ignore": partial(_leave_out, "unused"),
}


def as_kind(given: object) -> Learn:
    """Look up a value of the setting `columns`."""
    if isinstance(given, str) and given in BUILT_IN:
        return BUILT_IN[given]
    if isinstance(given, type) and not issubclass(given, ColumnKind):
        raise InputError(
            f"columns takes the names of kinds, such as 'category', not the type {given.__name__}."
        )
    known = [*BUILT_IN, *(offer.name for offer in registry.offers("column"))]
    if isinstance(given, str) and given not in known and not registry.failures():
        raise InputError(f"There is no kind of column {given!r}. {suggestion(given, known)}")
    return partial(Plugged.learn, as_part(given, ColumnKind))


def learn_columns(
    frame: pd.DataFrame, weights: Floats, centred: bool, declared: Mapping[str, Learn]
) -> list[Column]:
    """Learn each column by its declared kind, or else by what it holds. Plain numbers are learnt together."""
    plain = np.array([isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    plain &= [name not in declared and not _IDENTIFIER_NAME.fullmatch(name) for name in frame.columns]
    is_wide = np.array([dtype in (np.int64, np.uint64) for dtype in frame.dtypes], bool)
    plain[is_wide] &= (frame.loc[:, is_wide].max() <= _LARGEST_EXACT).to_numpy(bool)
    facts = iter(facts_of(numbers(frame.loc[:, plain]), weights, centred))
    return [
        Number(name, *next(facts)) if is_plain else declared.get(name, guess)(frame[name], weights, centred)
        for name, is_plain in zip(frame.columns, plain, strict=True)
    ]


def guess(cells: pd.Series, weights: Floats, centred: bool) -> Column:
    filled = cells[(weights > 0) & cells.notna().to_numpy()]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        is_identifier = len(filled) >= _FEWEST_ROWS_TO_LEAVE_OUT and filled.is_unique
        return LeftOut(cells.name, "identifier") if is_identifier else Category.learn(cells, weights)
    kind = types.infer_dtype(filled) if len(filled) else "empty"
    if cells.dtype.kind == "m" or kind.startswith("timedelta"):
        return Duration.learn(cells, weights, centred)
    if cells.dtype.kind == "M" or kind.startswith(("date", "time", "period")):
        return Date.learn(cells, weights, centred)
    if kind == "complex":
        raise InputError(f"Column {cells.name!r} holds complex values. Give each part a column of its own.")
    distinct = pd.Series(factorized(filled)[1], dtype=object)
    if (
        kind != "string"
        and not _are_long_codes(filled)
        and all(isinstance(value, AnyNumber | np.bool_) for value in distinct)
    ):
        if _numbers_the_rows(filled, distinct):
            return LeftOut(cells.name, "identifier")
        return Number.learn(cells, weights, centred)
    return _guess_text(cells, distinct.map(str), len(filled), weights, centred)


def doubts_on(frame: pd.DataFrame, guessed: Iterable[Column]) -> Iterator[str]:
    """Point out the columns that may have been guessed wrongly, or that may hold a mistake."""
    for column in guessed:
        if type(column) is not Number:  # a wide table has too many to look up
            if isinstance(column, Category | LeftOut) and frame[column.name].dtype != "category":
                yield from _on_unread_dates(column, frame[column.name])
            yield from column.doubts(frame[column.name])


def _guess_text(cells: pd.Series, texts: pd.Series, n_filled: int, weights: Floats, centred: bool) -> Column:
    """`texts` are the distinct values."""
    if _may_be_dates(texts):
        with suppress(InputError):  # then it only looks like dates, as the season 2019-20 does
            return Date.learn(cells, weights, centred)
    if _are_amounts(texts) and (are_measured(texts, n_filled) or not proof_of_codes(set(texts), n_filled)):
        return Number.learn(cells, weights, centred)
    if n_filled >= _FEWEST_ROWS_TO_LEAVE_OUT and len(texts) > _DISTINCT_IN_TEXT * n_filled:
        if texts[:1000].str.split().str.len().mean() >= _WORDS_IN_TEXT:
            return LeftOut(cells.name, "text")
        if len(texts) > _DISTINCT_IN_AN_IDENTIFIER * n_filled and stray_text(texts) is None:
            return LeftOut(cells.name, "identifier")
    return Category.learn(cells, weights)


def _may_be_dates(texts: pd.Series) -> bool:
    """Tell whether the first texts are ISO dates or times, or all are months or quarters, which 1037-02 is not."""
    if any(
        re.fullmatch(f"{DATE}|{TIME}", text) and not re.fullmatch(r"\d+-\d+", text)
        for text in texts[:2].str.strip()
    ):
        return True
    is_period = (period_in_iso(text) != text for text in map(str.strip, texts) if text)
    return next(is_period, False) and all(is_period)


def _are_long_codes(cells: pd.Series) -> bool:
    """Tell whether integers have digits that a float would lose, and either repeat or differ only in those."""
    if cells.dtype.kind not in "iu" or not (cells.dropna() > _LARGEST_EXACT).any():
        return False
    distinct = cells.dropna().unique().tolist()
    is_rounded = any(float(each) != each for each in distinct)
    return is_rounded and (2 * len(distinct) <= len(cells) or len(set(map(float, distinct))) < len(distinct))


def _are_amounts(texts: pd.Series) -> bool:
    """Whole numbers as text are often codes, and 1.1 beside 1.10 are versions."""
    if len(texts) <= _MOST_CODES or pd.to_numeric(texts[:_MOST_CODES], errors="coerce").hasnans:
        return False
    amounts = pd.to_numeric(texts, errors="coerce")
    return bool(np.isfinite(amounts).all() and (amounts % 1).any() and amounts.is_unique)


def _numbers_the_rows(filled: pd.Series, distinct: pd.Series) -> bool:
    """Distinct whole numbers can be amounts too, so the name must say that they are not."""
    is_unique = len(distinct) == len(filled) >= _FEWEST_ROWS_TO_LEAVE_OUT
    return (
        is_unique and bool(_IDENTIFIER_NAME.fullmatch(filled.name)) and not (distinct.astype(float) % 1).any()
    )


def _on_unread_dates(column: Column, cells: pd.Series) -> Iterator[str]:
    texts = list(dict.fromkeys(map(str, factorized(cells[:: 1 + len(cells) // _ROWS_SAMPLED])[1].tolist())))
    fate = "read as categories" if column.inputs else "left out"
    others = [text for text in texts if not re.fullmatch(DATE, period_in_iso(text))]
    if others and len(texts) > max(_MOST_CODES, 5 * len(others)):
        yield Quoting(
            f"Column {column.name!r} is {fate}, because it has text such as {others[0]!r} among its dates. "
            "Replace that text by NaN.",
            f"Column {column.name!r} is {fate}, because it has text among its dates.",
        )
    elif len(texts) > _MOST_CODES and all(is_date(text) and not text.isdigit() for text in texts[:100]):
        yield Quoting(
            f"Column {column.name!r} seems to hold dates, such as {texts[0]!r}, but is {fate}. Convert it first, "
            "for example with pandas.to_datetime.",
            f"Column {column.name!r} seems to hold dates, but is {fate}.",
        )
