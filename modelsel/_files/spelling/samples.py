"""Telling from a few of its cells what a column holds."""

from collections.abc import Callable

import pandas as pd

from modelsel._files.spelling.numbers import MISSING

_SAMPLE_SIZE = 100


def sample(cells: pd.Series) -> list[str]:
    """Return texts from all parts of a column, without those that mean "missing"."""
    texts = cells.to_numpy()
    spread = [text for text in texts[:: 1 + len(texts) // _SAMPLE_SIZE] if text.casefold() not in MISSING]
    if len(texts) < _SAMPLE_SIZE or len(spread) > _SAMPLE_SIZE // 10:
        return spread
    filled = [text for text in pd.unique(texts) if text.casefold() not in MISSING]
    return filled[:: 1 + len(filled) // _SAMPLE_SIZE]


def mostly(cells: pd.Series, test: Callable[[str], bool]) -> bool:
    texts = sample(cells)
    return 2 * sum(map(test, texts)) > len(texts)
