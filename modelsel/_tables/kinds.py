"""Telling what each column of a table holds. Python and the command line both decide it here."""

import re
from contextlib import suppress
from numbers import Number as AnyNumber

import attrs
import numpy as np
import pandas as pd
from pandas.api import types

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._tables import dates
from modelsel._tables.columns import Column, LeftOut
from modelsel._tables.levels import factorized, learn_category
from modelsel._tables.numbers import learn_numbers, seconds

_FEWEST_ROWS_TO_LEAVE_OUT = 10
_DISTINCT_IN_AN_IDENTIFIER = 0.9  # of the rows
_DISTINCT_IN_TEXT = 0.5
_WORDS_IN_TEXT = 4
_MOST_CODES = 10
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|index|unnamed: \d+)|.*[a-z]I[dD]")


def learn_columns(frame: pd.DataFrame, weights: Floats, centred: bool) -> list[Column]:
    """Plain numbers are learnt together, since a table may have very many of them."""
    plain = np.array([isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    plain &= [not _IDENTIFIER_NAME.fullmatch(name) for name in frame.columns]
    learnt = iter(learn_numbers(frame.loc[:, plain], weights, centred))
    return [
        next(learnt) if is_plain else _learn_column(frame.iloc[:, i], weights, centred)
        for i, is_plain in enumerate(plain)
    ]


def stray_text(levels: pd.Series) -> str | None:
    """A word such as "?" among what are otherwise many numbers."""
    if pd.to_numeric(levels[:: 1 + len(levels) // 100], errors="coerce").isna().all():
        return None  # a sample spares parsing all of a large category
    texts = levels[pd.to_numeric(levels, errors="coerce").isna()]
    return str(texts.iloc[0]) if len(texts) and len(levels) > max(10, 5 * len(texts)) else None


def _learn_column(values: pd.Series, weights: Floats, centred: bool) -> Column:
    filled = values[(weights > 0) & values.notna().to_numpy()]
    if isinstance(values.dtype, pd.CategoricalDtype):
        is_identifier = len(filled) >= _FEWEST_ROWS_TO_LEAVE_OUT and filled.is_unique
        return LeftOut(values.name, "identifier") if is_identifier else learn_category(values, weights)
    kind = types.infer_dtype(filled) if len(filled) else "empty"
    if values.dtype.kind == "m" or kind.startswith("timedelta"):
        (duration,) = learn_numbers(seconds(values).to_frame(), weights, centred)
        return attrs.evolve(duration, is_duration=True)
    if values.dtype.kind == "M" or kind.startswith(("date", "time", "period")):
        return dates.learn_date(values, weights, centred)
    if kind == "complex":
        raise InputError(f"Column {values.name!r} holds complex values. Give each part a column of its own.")
    distinct = pd.Series(factorized(filled)[1], dtype=object)
    if kind != "string" and all(isinstance(value, AnyNumber | np.bool_) for value in distinct):
        if _numbers_the_rows(filled, distinct):
            return LeftOut(values.name, "identifier")
        return learn_numbers(values.to_frame(), weights, centred)[0]
    return _learn_text(values, distinct.map(str), len(filled), weights, centred)


def _learn_text(values: pd.Series, texts: pd.Series, n_filled: int, weights: Floats, centred: bool) -> Column:
    """`texts` are the distinct values."""
    if any(re.fullmatch(f"{dates.DATE}|{dates.TIME}", text.strip()) for text in texts[:2]):
        with suppress(InputError):  # then it only looks like dates, as the season 2019-20 does
            return dates.learn_date(values, weights, centred)
    if _are_amounts(texts):
        return learn_numbers(values.to_frame(), weights, centred)[0]
    if n_filled >= _FEWEST_ROWS_TO_LEAVE_OUT and len(texts) > _DISTINCT_IN_TEXT * n_filled:
        if texts[:1000].str.split().str.len().mean() >= _WORDS_IN_TEXT:
            return LeftOut(values.name, "text")
        if len(texts) > _DISTINCT_IN_AN_IDENTIFIER * n_filled and stray_text(texts) is None:
            return LeftOut(values.name, "identifier")
    return learn_category(values, weights)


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
