"""Columns of dates and times, as a trend and waves. Saved models rely on these formulas."""

from datetime import UTC, timezone, tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._tables.columns import Cycle, Date
from modelsel._tables.levels import factorized
from modelsel._tables.numbers import learn_numbers

TIME = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
_OFFSET = r" ?(?:Z|[+-]\d\d(?::?\d\d)?)"
DATE = rf"\d{{4}}-\d\d(?:-\d\d(?:[T ]{TIME}(?:{_OFFSET})?)?)?"
_MONTH = 28
_LEAST_SPREAD = 0.01  # of the phases. Less is one phase, give or take a leap day or summer time


class Period(NamedTuple):
    """A cycle is used if the column spans `least_span` days. Phases within a `step` of days count as one."""

    days: float
    harmonics: int
    least_span: float
    step: float


_PERIODS = {
    "yearly": Period(days=365.2425, harmonics=10, least_span=330, step=7),
    "weekly": Period(days=7, harmonics=3, least_span=13, step=1),
    "daily": Period(days=1, harmonics=8, least_span=1.9, step=1 / 24),
}


def learn_date(values: pd.Series, weights: Floats, centred: bool) -> Date:
    is_time_of_day = values.dtype.kind != "M" and bool(_texts(values.dropna()[:1]).str.fullmatch(TIME).all())
    zone = None if is_time_of_day else _zone_of(values)
    days = days_of(values, zone, is_time_of_day)
    (trend,) = learn_numbers(pd.DataFrame({values.name: days}), weights, centred)
    known = ~np.isnan(days) & (weights > 0)
    cycles = []
    for name, period in _PERIODS.items():
        is_spanned = name == "daily" if is_time_of_day else trend.high - trend.low >= period.least_span
        if is_spanned and known.any() and (count := _harmonics(name, days[known], period)):
            distinct, rows = np.unique(days[known], return_inverse=True)
            means = np.average(
                waves(name, count, distinct), axis=0, weights=np.bincount(rows, weights[known])
            )
            cycles.append(Cycle(name, tuple(means.tolist())))
    return Date(trend, tuple(cycles), zone, is_time_of_day)


def period_of(cycle: str) -> float:
    """In days."""
    return _PERIODS[cycle].days


def waves(name: str, harmonics: int, days: Floats) -> Floats:
    """A cosine and a sine for each harmonic k. Their size is 1 / k, so one decay on all keeps the curve smooth."""
    frequencies = np.arange(1, harmonics + 1)
    turns = np.exp(2j * np.pi * phases_of(name, days)[:, None] * frequencies) / frequencies
    return np.asarray(turns.view(np.float64))


def days_of(values: pd.Series, zone: str | None, is_time_of_day: bool) -> Floats:
    """Days since 1970 on the clock of `zone`, with NaN for an empty cell. A time without a zone is on that clock."""
    if values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype):
        days = _on_the_clock(_as_moments(values), zone)
        return days % 1 if is_time_of_day else days
    codes, distinct = factorized(values)
    texts = _texts(distinct)
    days = _days_of_texts("1970-01-01 " + texts if is_time_of_day else texts, zone)
    for text in texts[np.isnan(days) & (texts != "")]:
        kind = "times such as 14:30" if is_time_of_day else "dates such as 2024-03-01"
        raise InputError(f"Column {values.name!r} must hold {kind}, but it has {text!r}.")
    return np.append(days, np.nan)[codes]


def phases_of(name: str, days: Floats) -> Floats:
    # The week goes by whole days, and leaves the hours to the daily cycle.
    return np.asarray((np.floor(days) if name == "weekly" else days) / _PERIODS[name].days % 1)


def _harmonics(name: str, days: Floats, period: Period) -> int:
    """As many as the distinct phases can tell apart. Monthly rows, for example, give 6 yearly ones."""
    phases = phases_of(name, days)
    if name == "weekly" and np.median(np.diff(np.unique(np.floor(days)))) >= _MONTH:
        return 0  # the weekday on which a month begins would only tell the months apart
    if 1 - abs(np.exp(2j * np.pi * phases).mean()) < _LEAST_SPREAD:
        return 0
    return min(period.harmonics, len(np.unique(np.round(phases * period.days / period.step))) // 2)


def _texts(values: pd.Series | pd.Index) -> pd.Series:
    """Python's dates and times print as ISO text."""
    return pd.Series([str(value).strip() for value in values], dtype=object)


def _days_of_texts(texts: pd.Series, zone: str | None) -> Floats:
    texts = texts.where(texts.str.fullmatch(DATE).astype(bool), "")
    has_offset = texts.str.contains(f"{TIME}{_OFFSET}$").to_numpy(bool)
    # Without a zone from training, a time counts as it is written.
    written = texts if zone else texts.str.replace(f"({TIME}){_OFFSET}$", r"\1", regex=True)
    moments = pd.to_datetime(written, format="ISO8601", utc=True, errors="coerce")
    return np.where(has_offset, _on_the_clock(moments, zone), _on_the_clock(moments, None))


def _as_moments(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.start_time
    if isinstance(values.dtype, pd.ArrowDtype):
        zone = getattr(values.dtype.pyarrow_dtype, "tz", None)
        return values.astype(pd.DatetimeTZDtype("us", zone) if zone else "datetime64[us]")
    return values


def _on_the_clock(moments: pd.Series, zone: str | None) -> Floats:
    if moments.dt.tz is not None:
        moments = (moments.dt.tz_convert(zone) if zone else moments).dt.tz_localize(None)
    return np.asarray((moments.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D"))


def _zone_of(values: pd.Series) -> str | None:
    """The column's zone by a name that can be saved. Several zones or offsets give UTC."""
    if values.dtype.kind == "M":
        zones = [_as_moments(values).dt.tz]
    else:
        distinct = factorized(values)[1].tolist()
        zones = [getattr(value, "tzinfo", None) for value in distinct]
        offsets = _texts(pd.Index([each for each in distinct if isinstance(each, str)], dtype=object))
        for offset in offsets.str.extract(f"{TIME}({_OFFSET})$")[0].dropna().unique():
            zones.append(pd.to_datetime(f"2000-01-01T00:00{offset}", errors="coerce").tzinfo)
    names = {_name_of(zone) for zone in zones if zone is not None}
    return "UTC" if len(names) > 1 else next(iter(names), None)


def _name_of(zone: tzinfo) -> str:
    offset = zone.utcoffset(None)
    if offset is not None:
        return str(timezone(offset))
    return str(getattr(zone, "key", None) or getattr(zone, "zone", UTC))  # zoneinfo's name, or pytz's
