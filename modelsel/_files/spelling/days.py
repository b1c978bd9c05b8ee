"""The day in a date: 2024-12-31, 31.12.2024, 12/31/24, 31-Dec-2024 or December 31, 2024."""

import re
from datetime import date

_MONTHS = (  # in English, German, French, Spanish, Italian, Portuguese and Dutch
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTH_NUMBERS = {
    name[:length]: number
    for number, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # June or July
}
_FIRST_YEAR_OF_1900S = 69  # as POSIX reads a year of two digits

_NAME = r"(?P<month>[^\W\d_]{3,10})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FULL_YEAR = r"(?P<year>(?:19|20)\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |[^\W\d_]+\.?, )?"
_GAP = r"(?: de | of |[-/., ]{0,2})"
_FORMS = [
    re.compile(_WEEKDAY + form, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})(?P<gap>[-/.]) ?(?P<month>\d\d?)(?P=gap) ?(?P<day>\d\d?)\.?",
        rf"(?P<first>\d\d?)(?P<gap>[-/.]) ?(?P<second>\d\d?)(?P=gap) ?{_YEAR}\.?",
        rf"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}",
        rf"{_NAME}{_GAP}{_DAY}[-/., ]{{1,2}}{_YEAR}",
        rf"(?P<year>\d{{4}}){_GAP}{_NAME}(?:{_GAP}{_DAY})?",
        r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?:(?P<day>\d\d?)[日일])?",
        rf"{_FULL_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_FULL_YEAR}[-/](?P<month>0[1-9]|1[0-2])",
        rf"(?P<month>0?[1-9]|1[0-2])/{_FULL_YEAR}",
        rf"{_NAME}{_GAP}{_FULL_YEAR}",
    )
]


def match_day(text: str) -> dict[str, str] | None:
    """The parts of a text that has the form of a day. `first` and `second` are day and month in some order."""
    for form in _FORMS:
        if match := form.fullmatch(text):
            month = match.groupdict().get("month", "1")
            if month.isdecimal() or month.casefold() in _MONTH_NUMBERS:
                return match.groupdict("1")
    return None


def as_day(parts: dict[str, str] | None, day_first: bool) -> date | None:
    """None if there is no such day. A month without a day stands for its first."""
    if parts is None:
        return None
    if "first" in parts:
        day, month = (parts["first"], parts["second"]) if day_first else (parts["second"], parts["first"])
    else:
        day, month = parts.get("day", "1"), parts["month"]
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= _FIRST_YEAR_OF_1900S else 2000
    try:
        return date(year, _MONTH_NUMBERS.get(month.casefold()) or int(month), int(day))
    except ValueError:
        return None


def may_start_with_year(days: list[dict[str, str] | None]) -> bool:
    """Whether dates such as 24-03-05 make as good a calendar with the year in front as with it at the end."""
    known = [parts for parts in days if parts]
    if not known or any(
        len(parts.get(key, "")) != 2 for parts in known for key in ("first", "second", "year")
    ):
        return False
    turned = [{"year": parts["first"], "month": parts["second"], "day": parts["year"]} for parts in known]
    if not all(as_day(parts, True) for parts in turned):
        return False
    firsts, months, lasts = ({int(parts[key]) for parts in known} for key in ("first", "second", "year"))
    if known[0]["gap"] != "-" and min(lasts) != 1:  # after points and slashes, the year is seldom in front
        return False
    # Months and quarters repeat one day through a run of years. Real days would go on to a month's end.
    is_one_day = len(lasts) == 1 or min(lasts) >= 28
    is_monthly = (
        is_one_day and len(months) > 1 and max(firsts) - min(firsts) < len(firsts) and max(firsts) < 28
    )
    return is_monthly or (lasts == {1} and max(firsts) < 28) or _spread(firsts) <= _spread(lasts)


def _spread(short_years: set[int]) -> int:
    years = [year - 100 * (year >= _FIRST_YEAR_OF_1900S) for year in short_years]
    return max(years) - min(years)


def seem_to_end_with_day(days: list[dict[str, str] | None]) -> bool:
    """Whether dates such as 24-12-31 end in what looks far more like the days of a month than like years."""
    short = [parts for parts in days if parts and "first" in parts and len(parts["year"]) == 2]
    firsts, lasts = ({int(parts[key]) for parts in short} for key in ("first", "year"))
    return len(lasts) > max(7, 2 * len(firsts)) and min(firsts) > 12 and 1 <= min(lasts) <= max(lasts) <= 31
