"""Reading dates and times as days since 1970, on the clock of a time zone."""

from datetime import timezone, tzinfo

import numpy as np
import pandas as pd

from modelsel._design.columns.cells import factorized
from modelsel._files.spelling.days import period_in_iso
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError

TIME = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
_OFFSET = r" ?(?:Z|[+-]\d\d(?::?\d\d)?)"
DATE = rf"\d{{4}}-\d\d(?:-\d\d(?:[T ]{TIME}(?:{_OFFSET})?)?)?"


def are_times_of_day(cells: pd.Series) -> bool:
    return cells.dtype.kind != "M" and bool(_texts(cells.dropna()[:1]).str.fullmatch(TIME).all())


def days_of(values: pd.Series, zone: str | None, is_time_of_day: bool) -> Floats:
    """Count days since 1970 on the clock of `zone`, with NaN for an empty cell. A time without a zone is on it."""
    if values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype):
        days = _on_the_clock(_as_moments(values), zone)
        return days % 1 if is_time_of_day else days
    codes, distinct = _distinct(values)
    texts = _texts(distinct)
    days = _days_of_texts("1970-01-01 " + texts if is_time_of_day else texts, zone)
    for text in texts[np.isnan(days) & (texts != "")]:
        kind = "times such as 14:30" if is_time_of_day else "dates such as 2024-03-01"
        raise InputError(f"Column {values.name!r} must hold {kind}, but it has {text!r}.")
    return np.append(days, np.nan)[codes]


def _texts(values: pd.Series | pd.Index) -> pd.Series:
    """Python's dates and times print as ISO text."""
    return pd.Series([str(value).strip() for value in values], dtype=object)


def _distinct(values: pd.Series) -> tuple[Ints, pd.Index]:
    """Factorize, but keep apart the same moment on two clocks, which Python calls equal."""
    codes, distinct = factorized(values)
    if any(getattr(each, "tzinfo", None) for each in distinct[:1]):
        return factorized(values.map(str, na_action="ignore"))
    return codes, distinct


def _days_of_texts(texts: pd.Series, zone: str | None) -> Floats:
    is_iso = texts.str.fullmatch(DATE).astype(bool)
    periods = texts[~is_iso].map(period_in_iso).astype(object)
    texts = texts.where(is_iso, periods.where(periods != texts[~is_iso], ""))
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


def zone_of(values: pd.Series) -> str | None:
    """Name the column's zone in a way that can be saved. With several zones or offsets, there is none.

    Times then count as they are written, so that cycles follow the clock across its changes.
    """
    if values.dtype.kind == "M":
        zones = [_as_moments(values).dt.tz]
    else:
        distinct = values.dropna().tolist()
        zones = [getattr(value, "tzinfo", None) for value in distinct]
        offsets = _texts(pd.Index([each for each in set(distinct) if isinstance(each, str)], dtype=object))
        for offset in offsets.str.extract(f"{TIME}({_OFFSET})$")[0].dropna().unique():
            zones.append(pd.to_datetime(f"2000-01-01T00:00{offset}", errors="coerce").tzinfo)
    names = {_name_of(zone) for zone in zones if zone is not None}
    return names.pop() if len(names) == 1 else None


def _name_of(zone: tzinfo) -> str | None:
    offset = zone.utcoffset(None)
    if offset is not None:
        return str(timezone(offset))
    return getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo's name, or pytz's
