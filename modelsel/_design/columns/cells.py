"""Looking at the distinct cells of a column."""

import pandas as pd

from modelsel._interfaces.arrays import Ints
from modelsel._interfaces.errors import InputError


def factorized(cells: pd.Series) -> tuple[Ints, pd.Index]:
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError as error:
        raise InputError(f"Column {cells.name!r} must hold numbers or text: {error}.") from error
    return codes, distinct


def stray_text(texts: pd.Series) -> str | None:
    """Find a word such as "?" among what are otherwise many numbers."""
    if pd.to_numeric(texts[:: 1 + len(texts) // 100], errors="coerce").isna().all():
        return None  # a sample spares parsing all of a large category
    words = texts[pd.to_numeric(texts, errors="coerce").isna()]
    return str(words.iloc[0]) if len(words) and len(texts) > max(10, 5 * len(words)) else None
