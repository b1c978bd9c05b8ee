"""Telling which columns to read by their words."""

import re

import attrs
import numpy as np
import pandas as pd

from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Column, LeftOut
from modelsel._design.columns.plugged import Plugged
from modelsel._files.spelling.dates import is_date
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.column_kind import ColumnKind
from modelsel._registry.registry import as_part, registry

_FEWEST_TEXTS, _MOST_SAMPLED = 20, 1000
_WORDS_IN_A_NAME, _WORDS_IN_FREE_TEXT = 1.5, 4
_MOST_ROWS_PER_LEVEL = 20  # with more, a level's own effect is known well enough
# Two characters of a script without spaces count as a word. So does an emoji, and any other run with a letter.
_WORD = re.compile(
    r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{2}|[\u2600-\u27bf\U0001f300-\U0001faff]|[^\W\d_]\S*"
)


def by_words(guessed: Column, cells: pd.Series, weights: Floats, centred: bool, with_levels: bool) -> Column:
    """Give a column the kind "text" if its cells have several words and seldom repeat.

    Short names that do repeat stay a category, and are read by their words too if `with_levels`.
    """
    if isinstance(cells.dtype, pd.CategoricalDtype) or cells.dtype.kind != "O":
        return guessed
    counts = cells[weights > 0].value_counts(sort=False)
    if len(counts) < _FEWEST_TEXTS:
        return guessed
    texts = [str(each) for each in counts.index[:: 1 + len(counts) // _MOST_SAMPLED]]
    n_words = np.mean([len(_WORD.findall(text)) for text in texts])
    is_free = n_words >= _WORDS_IN_FREE_TEXT and (counts.median() == 1 or isinstance(guessed, LeftOut))
    has_levels = isinstance(guessed, Category) and not is_free
    if n_words < _WORDS_IN_A_NAME or all(map(is_date, texts[:_FEWEST_TEXTS])):
        return guessed
    if has_levels and not (with_levels and counts.mean() <= _MOST_ROWS_PER_LEVEL):
        return guessed
    if not any(offer.name == "text" for offer in registry.offers("column")):
        return LeftOut(cells.name, "text") if is_free else guessed
    column = Plugged.learn(as_part("text", ColumnKind), cells, weights, centred)
    otherwise = LeftOut(cells.name, "uninformative") if is_free else guessed
    return attrs.evolve(column, levels=guessed if has_levels else None, otherwise=otherwise)  # type: ignore[arg-type]
