"""Columns of categories."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError
from modelsel._tables.columns import Category, folded


def learn_category(values: pd.Series, weights: Floats) -> Category:
    """Spellings that differ in case or outer spaces become the commonest one, unless the levels were declared."""
    ignores_case = not isinstance(values.dtype, pd.CategoricalDtype)
    codes, levels = level_codes(values)
    masses = np.bincount(codes, weights, len(levels)) / weights.sum()
    in_use = sorted(
        np.flatnonzero(masses).tolist(), key=lambda code: (levels[code] is None, levels[code] or "")
    )
    spellings: dict[str | None, list[int]] = {}
    for code in in_use:
        spellings.setdefault(folded(levels[code]) if ignores_case else levels[code], []).append(code)
    by_code = masses.tolist()
    return Category(
        values.name,
        tuple(levels[max(alike, key=by_code.__getitem__)] for alike in spellings.values()),
        tuple(sum(by_code[code] for code in alike) for alike in spellings.values()),
        ignores_case,
    )


def in_declared_order(column: Category, values: pd.Series) -> Category:
    """With the levels of a pandas category in its order, and those of numbers by size."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        declared = values.cat.categories.tolist()
    else:
        declared = sorted(values.dropna().unique().tolist()) if values.dtype.kind in "iuf" else []
    ranks: dict[str | None, int] = {_as_level(value): rank for rank, value in enumerate(declared)}
    pairs = sorted(
        zip(column.levels, column.shares, strict=True), key=lambda pair: ranks.get(pair[0], len(ranks))
    )
    levels, shares = zip(*pairs, strict=True)
    return attrs.evolve(column, levels=levels, shares=shares)


def level_positions(column: Category, values: pd.Series) -> tuple[Ints, list[str]]:
    """Each row's position among the column's levels, or -1, and the levels that it does not have."""
    codes, levels = level_codes(values)
    positions = np.array([column.positions.get(column.key(level), -1) for level in levels])
    unseen = [
        repr(levels[code]) for code in np.flatnonzero(positions < 0).tolist() if levels[code] is not None
    ]
    if column.width and None not in column.positions and values.hasnans:
        unseen.append("empty cells")
    return positions[codes], unseen


def level_codes(values: pd.Series) -> tuple[Ints, Sequence[str | None]]:
    """Each row's position among the distinct levels, and those levels as text."""
    codes, distinct = factorized(values)
    texts = [*map(_as_level, distinct.tolist()), None]  # an empty cell has the code -1
    position = {text: i for i, text in enumerate(dict.fromkeys(texts))}
    return np.array([position[text] for text in texts])[codes], list(position)


def factorized(values: pd.Series) -> tuple[Ints, pd.Index]:
    try:
        codes, distinct = pd.factorize(values)
    except TypeError as error:
        raise InputError(f"Column {values.name!r} must hold numbers or text: {error}.") from error
    return codes, distinct


def outline(level: str) -> str:
    """Without what a slip of the hand changes: case, spaces, punctuation and accents. The sign of A- stays."""
    plain = unicodedata.normalize("NFKD", level).casefold()
    return re.sub(r"[\s_'\"\u2019!?\u0300-\u036f]|[.,;:](?!\d)|(?<=[^\W\d])-(?=\w)", "", plain) or level


def _as_level(value: Any) -> str:
    """The level 1 stays the same when an empty cell turns its column into floats."""
    return (
        str(int(value))
        if isinstance(value, float | np.floating) and float(value).is_integer()
        else str(value)
    )
