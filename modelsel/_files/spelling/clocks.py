"""Times of day, time zones and durations."""

import re
from datetime import timedelta

import pandas as pd

_ZONE_HOURS = {
    **dict.fromkeys(("Z", "UTC", "GMT", "WET"), 0),
    **{"WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2, "EEST": 3, "JST": 9},
    **{"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?=[:.h]\d\d|\d{4}| ?[ap]\.?m)(?:[:.h]?(?P<minute>[0-5]\d))?"
    r"(?:[:.]?(?P<second>[0-5]\d(?:[.,]\d+)?))?\s?(?:(?P<half>[ap])\.?m\.?|uhr)?"
    rf"\s?(?P<zone>{'|'.join(_ZONE_HOURS)})?"
    r"(?:(?P<sign>[-+\u2212])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?)?(?: [A-Z]{3,4}| \(.+\)|\[.+\])??",
    re.IGNORECASE,
)
_DURATION = re.compile(
    r"(?:(?P<days>-?\d{1,5}) days?,? \+?|(?P<minus>-))?(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?"
)
_LAP = re.compile(r"(?:(?P<minutes>\d{1,3}):)?(?P<seconds>[0-5]?\d(?:[.,]\d+)?)")
_WHOLE_DURATION = re.compile(r"-?\d{1,5} days?|P(?=.*\d)(?:\d+D)?T(?:\d+H)?(?:\d+M)?(?:\d+(?:\.\d+)?S)?")


def as_clock(text: str) -> tuple[float, float] | None:
    """Return the seconds since midnight, and the seconds ahead of UTC or else NaN."""
    if not (match := _CLOCK.fullmatch(text)):
        return None
    hour, minute, second = int(match["hour"]), int(match["minute"] or 0), _as_float(match["second"])
    if match["half"]:
        if hour > 12:
            return None
        hour = hour % 12 + 12 * (match["half"] in "pP")
    seconds = 3600 * hour + 60 * minute + second
    offset = 3600.0 * _ZONE_HOURS[match["zone"].upper()] if match["zone"] else float("nan")
    if match["sign"]:
        size = 3600 * int(match["hours"]) + 60 * int(match["minutes"] or 0)
        offset = size if match["sign"] == "+" else -size
    return (seconds, offset) if seconds <= 86_400 else None


def is_lap_time(text: str) -> bool:
    """Whether a text is minutes, and seconds with a fraction, such as 1:00.10."""
    return bool(re.fullmatch(r"\d{1,3}:[0-5]\d[.,]\d+", text))


def as_duration(text: str, among_laps: bool = False) -> timedelta | None:
    """Read a duration. 26:30 is hours and minutes, as in a spreadsheet, except among lap times."""
    if (among_laps or is_lap_time(text)) and (match := _LAP.fullmatch(text)):
        return timedelta(minutes=_as_float(match["minutes"]), seconds=_as_float(match["seconds"]))
    if match := _DURATION.fullmatch(text):
        days, hours, minutes, seconds = map(_as_float, match.group("days", "hours", "minutes", "seconds"))
        length = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
        return -length if match["minus"] else length
    try:
        return pd.Timedelta(text) if _WHOLE_DURATION.fullmatch(text) else None
    except (ValueError, OverflowError):
        return None


def _as_float(text: str | None) -> float:
    return float(text.replace(",", ".")) if text else 0.0
