"""Dates such as 03.2022, 03092024 and Jan-20, which only a whole column tells from numbers and codes."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from modelsel._files.spelling.days import as_day, match_day
from modelsel._files.spelling.numbers import MISSING
from modelsel._files.spelling.samples import sample

_CELLS_TRIED = 15  # every column of a wide table is asked
_Matches = Sequence[re.Match[str]]


def _are_months(matches: _Matches) -> bool:
    """Exchange rates such as 1.2022 have one whole part, and padded decimals end in zeros."""
    months = {match["month"] for match in matches}
    return min(months).startswith("0") or (len(months) > 1 and _have_years(matches))


def _are_days(matches: _Matches) -> bool:
    """Serial numbers such as 10012001 differ only at the end."""
    return len({match.group("first", "second") for match in matches}) > 2 and _have_years(matches)


def _have_years(matches: _Matches) -> bool:
    return any(int(match["year"]) % 100 for match in matches)


def _end_in_years(matches: _Matches) -> bool:
    """Were they days, those of several months would have gaps or fill a month."""
    years = {int(match["year"]) for match in matches}
    is_short_run = max(years) - min(years) < len(years) < 28
    return max(years) > 31 or 0 in years or (is_short_run and len({match["month"] for match in matches}) > 1)


class _Form(NamedTuple):
    """`least_share` of the distinct cells must be such dates. Below 1, a slip is refused and hides no dates."""

    pattern: re.Pattern[str]
    in_full: str
    least_share: float
    is_evident: Callable[[_Matches], bool]

    def spell_out(self, text: str) -> str:
        match = self.pattern.fullmatch(text)
        return self.in_full.format_map(match.groupdict()) if match else text


_YEAR = r"(?P<year>(?:19|20)\d\d)"
_FORMS = (
    _Form(re.compile(rf"(?P<month>0?[1-9]|1[0-2])\.{_YEAR}"), "{month}/{year}", 0.9, _are_months),
    _Form(
        re.compile(rf"(?P<first>[0-3]?\d)(?P<second>[0-3]\d){_YEAR}"),
        "{first}/{second}/{year}",
        0.9,
        _are_days,
    ),
    _Form(
        re.compile(r"(?P<day>(?:19|20)\d{6})(?P<clock>(?:[01]\d|2[0-3])(?:[0-5]\d){2})"),
        "{day}T{clock}",
        1,
        lambda matches: True,
    ),
    _Form(re.compile(r"(?P<month>[^\W\d_]{3,10})\.?-(?P<year>\d\d)"), "1 {month} {year}", 1, _end_in_years),
)


def are_short_dates(cells: pd.Series) -> bool:
    if (form := _usual_form(cells)) is None:
        return False
    texts = [text for text in cells.unique() if text.casefold() not in MISSING]
    matches = [
        match for text in texts if (match := form.pattern.fullmatch(text)) and _exists(form.spell_out(text))
    ]
    return len(matches) >= form.least_share * len(texts) and form.is_evident(matches)


def speller(cells: pd.Series) -> Callable[[str], str]:
    """What writes these dates in full. One short date among others stays as it is, to be refused."""
    form = _usual_form(cells)
    return form.spell_out if form else str


def _usual_form(cells: pd.Series) -> _Form | None:
    texts = sample(cells)
    texts = texts[:: 1 + len(texts) // _CELLS_TRIED]
    return next((f for f in _FORMS if 2 * sum(map(bool, map(f.pattern.fullmatch, texts))) > len(texts)), None)


def _exists(text: str) -> bool:
    parts = match_day(re.sub(r"T\d{6}$", "", text))
    return bool(as_day(parts, True) or as_day(parts, False))
