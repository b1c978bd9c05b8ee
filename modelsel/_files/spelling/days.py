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
_COST_OF_FUTURE = 3  # in past years, so that a lone year of two digits lies at most 25 years ahead

_NAME = r"(?P<month>[^\W\d_]{3,10})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
PERIOD_YEAR = (
    r"(?P<year>(?:1[7-9]|20)\d\d)"  # without a day, only the year tells 1937-02 from the code 1037-02
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |[^\W\d_]+\.?, )?"
_GAP = r"(?: de | of |[-/., ]{0,2})"
_FORMS = [
    re.compile(_WEEKDAY + form, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})(?P<gap>[-/.]) ?(?P<month>\d\d?)(?P=gap) ?(?P<day>\d\d?)\.?",
        rf"(?P<first>\d\d?)(?P<gap>[-/.]) ?(?P<second>\d\d?)(?P=gap) ?{_YEAR}\.?",
        rf"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}",
        rf"{_NAME}{_GAP}{_DAY}[-/., ]{{1,2}}{_YEAR}",
        rf"{PERIOD_YEAR}{_GAP}{_NAME}(?:{_GAP}{_DAY})?",
        r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?:(?P<day>\d\d?)[日일])?",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        rf"{PERIOD_YEAR}[-/](?P<month>0[1-9]|1[0-2])",
        rf"{PERIOD_YEAR}[-: ]?M(?P<month>0?[1-9]|1[0-2])",
        rf"(?P<month>0?[1-9]|1[0-2])/{PERIOD_YEAR}",
        rf"(?P<month>0[1-9]|1[0-2])-{PERIOD_YEAR}",
        rf"{_NAME}{_GAP}{PERIOD_YEAR}",
        rf"{PERIOD_YEAR}[-/.:_ ]?Q(?P<quarter>[1-4])",
        rf"Q(?P<quarter>[1-4])[-/.,_ ]{{0,2}}{PERIOD_YEAR}",
        rf"(?P<quarter>[1-4])Q[- ]?{PERIOD_YEAR}",
        r"Q(?P<quarter>[1-4]) ?['\u2019](?P<year>\d\d)",
    )
]


def match_day(text: str) -> dict[str, str] | None:
    """Split a text that has the form of a day. `first` and `second` are day and month in some order."""
    for form in _FORMS:
        if match := form.fullmatch(text):
            month = match.groupdict().get("month", "1")
            if month.isdecimal() or month.casefold() in _MONTH_NUMBERS:
                return match.groupdict("")
    return None


def as_day(parts: dict[str, str] | None, day_first: bool) -> date | None:
    """Return the day, or None if it does not exist. A month or a quarter stands for its first."""
    if parts is None:
        return None
    if "first" in parts:
        day, month = (parts["first"], parts["second"]) if day_first else (parts["second"], parts["first"])
    else:
        day, month = parts.get("day") or "1", parts.get("month") or str(3 * int(parts["quarter"]) - 2)
    year = int(parts["year"]) + 2000 * (len(parts["year"]) == 2)
    try:
        return date(year, _MONTH_NUMBERS.get(month.casefold()) or int(month), int(day))
    except ValueError:
        return None


def period_in_iso(text: str) -> str:
    """Write a month or a quarter, such as Mar 1990 or 1990Q1, as its first day. Any other text stays as it is."""
    parts = match_day(text)
    is_period = parts and len(parts["year"]) == 4 and "first" not in parts and not parts.get("day")
    return str(as_day(parts, True) or text) if is_period else text


def with_centuries(
    days: list[dict[str, str] | None], known: tuple[int, int] | None
) -> list[dict[str, str] | None]:
    """Give years of two digits the centuries that keep them together, and out of the future.

    `known` are the first and last year of the same column elsewhere. If those span under a century, they decide.
    """
    short, today = {each["year"] for each in days if each and len(each["year"]) == 2}, date.today().year
    if not short:
        return days

    def cost(years: dict[str, int]) -> int:
        return max(today - min(years.values()), 0) + _COST_OF_FUTURE * max(max(years.values()) - today, 0)

    lasts = [sum(known) // 2 + 50] if known and known[1] - known[0] < 100 else range(today, today + 100)
    years = min(({text: last - (last - int(text)) % 100 for text in short} for last in lasts), key=cost)
    return [each and each | {"year": str(years.get(each["year"], each["year"]))} for each in days]


def may_start_with_year(days: list[dict[str, str] | None], is_usually_last: bool) -> bool:
    """Whether dates such as 24-03-05 all exist with the year in front, and something suggests that order."""
    known = [parts for parts in days if parts]
    if {len(parts.get(key, "")) for parts in known for key in ("first", "second", "year")} != {2}:
        return False
    turned = ({"year": parts["first"], "month": parts["second"], "day": parts["year"]} for parts in known)
    if not all(as_day(parts, True) for parts in turned):
        return False
    firsts, lasts = ({int(parts[key]) for parts in known} for key in ("first", "year"))
    is_like_iso = known[0]["gap"] == "-"
    ends_like_days = max(firsts) - min(firsts) < max(lasts) - min(lasts) or lasts == {1}
    return (is_like_iso and ends_like_days) if is_usually_last else (is_like_iso or ends_like_days)
