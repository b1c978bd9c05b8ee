"""Dates such as 03.2022, 03092024 and Jan-20, which only a whole column tells from numbers and codes."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from modelsel._files.spelling.days import as_day, match_day
from modelsel._files.spelling.numbers import MISSING
from modelsel._files.spelling.samples import sample

_CELLS_TRIED = 15  # every column of a wide table is asked
_YEAR = r"((?:19|20)\d\d)"
# Each short form, and how to write it in full.
_FORMS = {
    re.compile(rf"(0?[1-9]|1[0-2])\.{_YEAR}"): r"\1/\2",
    re.compile(rf"([0-3]?\d)([0-3]\d){_YEAR}"): r"\1/\2/\3",
    re.compile(r"((?:19|20)\d{6})((?:[01]\d|2[0-3])(?:[0-5]\d){2})"): r"\1T\2",
    re.compile(r"([^\W\d_]{3,10})\.?-(\d\d)"): r"1 \1 \2",
}
# No amount has a leading zero or 14 such digits, and no month has a day 00 or 32.
_ONLY_A_DATE = re.compile(r"0.*|\d{14}|\D+-(?:00|3[2-9]|[4-9]\d)")


def are_short_dates(cells: pd.Series) -> bool | None:
    """Tell whether a column holds such dates. None means that it looks so, but nothing proves it."""
    if (spell := speller(cells)) is str:
        return False
    texts = [text for text in cells.unique() if text.casefold() not in MISSING]
    matches = (match_day(re.sub(r"T\d{6}$", "", spell(text))) for text in texts)
    days = np.array([as_day(parts, True) or as_day(parts, False) for parts in matches], "datetime64[M]")
    if (is_no_day := np.isnat(days)).any():
        return None if is_no_day.mean() < 0.5 else False
    # Months or quarters that run on into a new year are no accident either.
    steps = np.unique(np.diff(np.sort(days).astype(int)))
    is_run = len(steps) == 1 and steps[0] < 12 and np.ptp(days.astype("datetime64[Y]").astype(int)) > 0
    return True if is_run or any(map(_ONLY_A_DATE.fullmatch, texts)) else None


def speller(cells: pd.Series) -> Callable[[str], str]:
    """Return a function that writes the column's dates in full. One short date among others stays, to be refused."""
    texts = sample(cells)
    texts = texts[:: 1 + len(texts) // _CELLS_TRIED]
    for form in _FORMS:
        if 2 * sum(map(bool, map(form.fullmatch, texts))) > len(texts):
            return partial(_in_full, form)
    return str


def _in_full(form: re.Pattern[str], text: str) -> str:
    return match.expand(_FORMS[form]) if (match := form.fullmatch(text)) else text
