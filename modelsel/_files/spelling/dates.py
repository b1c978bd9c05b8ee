"""Columns of dates, of times of day and of durations."""

import re
from collections.abc import Callable
from datetime import datetime, time, timedelta, timezone

import attrs
import numpy as np
import pandas as pd

from modelsel._files.spelling.clocks import as_clock, as_duration, is_lap_time
from modelsel._files.spelling.days import as_day, match_day, with_centuries
from modelsel._files.spelling.numbers import DASHES, MISSING
from modelsel._files.spelling.short_dates import speller
from modelsel._interfaces.arrays import Ints

_BEFORE_CLOCK = re.compile(
    r"(?<=\d)(?:T(?=\d)|(?:,? at |,? um |,? +|[_:](?=\d\d:\d\d:)| - )(?=\d\d?(?::\d\d|[.h]\d\d\b| ?[apAP]\.?[mM])))"
)
_YEAR_LAST = re.compile(r"(\w{3} \w{3}) +(\d\d?) (\d\d:.+) (\d{4})")  # as the `date` command prints it


def _split(text: str) -> tuple[str, str]:
    """Split a text into its day and its clock."""
    if text[:1].isalpha() and (match := _YEAR_LAST.fullmatch(text)):
        return f"{match[1]} {match[2]} {match[4]}", match[3]
    day, *clock = _BEFORE_CLOCK.split(text, maxsplit=1)
    return day, "".join(clock)


def is_date(text: str) -> bool:
    parts = match_day(_split(text)[0])
    return bool(as_day(parts, True) or as_day(parts, False))


def is_time_of_day(text: str) -> bool:
    is_marked = ":" in text or text.casefold().endswith(("m", "m."))
    return is_marked and as_clock(text) is not None and not is_lap_time(text)


def is_duration(text: str) -> bool:
    return as_duration(text) is not None


@attrs.frozen(eq=False)
class Dates:
    """A column of dates, split into days and clocks so that each distinct one is parsed once."""

    cells: pd.Series
    _day_codes: Ints
    days: list[dict[str, str] | None]
    _clock_codes: Ints
    _clocks: list[tuple[float, float] | None]

    @classmethod
    def of(cls, cells: pd.Series) -> "Dates":
        codes, texts = pd.factorize(cells.to_numpy())
        halves = np.array(
            list(map(_split, map(speller(cells[~cells.isin(DASHES)]), texts))), dtype=object
        ).reshape(-1, 2)
        (day_codes, days), (clock_codes, clocks) = map(pd.factorize, halves.T)
        parsed = [as_clock(clock) if clock else (0.0, np.nan) for clock in clocks]
        return cls(cells, day_codes[codes], list(map(match_day, days)), clock_codes[codes], parsed)

    @property
    def has_offsets(self) -> bool:
        return any(clock and not np.isnan(clock[1]) for clock in self._clocks)

    def shown_order(self) -> bool | None:
        """Whether the day comes first, if some cells can be read in only one order."""
        lead = sum(bool(as_day(parts, True)) - bool(as_day(parts, False)) for parts in self.days)
        is_shown = any(bool(as_day(parts, True)) != bool(as_day(parts, False)) for parts in self.days)
        return lead >= 0 if is_shown else None

    def two_way(self) -> str | None:
        """Return a cell that is another day in the other order."""
        differs = np.array([as_day(parts, True) != as_day(parts, False) for parts in self.days], dtype=bool)
        return next(iter(self.cells[differs[self._day_codes]]), None)

    def read(
        self, day_first: bool, in_utc: bool = False, known_years: tuple[int, int] | None = None
    ) -> tuple[pd.Series, pd.Series]:
        """Return the moments, and the unread cells. If most cells name a zone, those without one are unread.

        Times with several offsets, as across a change of clocks, stay on the clock that is written unless `in_utc`.
        """
        distinct = [as_day(parts, day_first) for parts in with_centuries(self.days, known_years)]
        days = np.array(distinct, "datetime64[D]")[self._day_codes]
        clocks = np.array([clock or (np.nan, np.nan) for clock in self._clocks]).reshape(-1, 2)
        seconds, offsets = clocks[self._clock_codes].T
        is_read = ~np.isnat(days) & ~np.isnan(seconds)
        has_zone = ~np.isnan(offsets)
        is_read &= has_zone == (2 * has_zone[is_read].sum() > is_read.sum())
        zones = np.unique(offsets[is_read & has_zone])
        if is_zoned := len(zones) == 1 or (len(zones) > 1 and in_utc):
            seconds = seconds - offsets
        since_midnight = np.round(1e6 * np.nan_to_num(seconds)).astype("m8[us]")
        moments = pd.Series(days + since_midnight, self.cells.index, name=self.cells.name).where(is_read)
        if is_zoned:
            zone = timezone(timedelta(seconds=zones[0] if len(zones) == 1 else 0))
            moments = moments.dt.tz_localize("UTC").dt.tz_convert(zone)
        return moments, _unread(self.cells, moments)


def read_times_of_day(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return `datetime.time` objects, and the unread cells."""

    def as_time(text: str) -> time | None:
        clock = as_clock(text) if is_time_of_day(text) else None
        return None if clock is None else (datetime.min + timedelta(seconds=clock[0])).time()

    times = _each(cells, as_time)
    return times, _unread(cells, times)


def read_durations(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return lengths of time, and the unread cells."""
    among_laps = any(map(is_lap_time, cells.unique()))
    lengths = _each(cells, lambda text: as_duration(text, among_laps)).astype("timedelta64[us]")
    return lengths, _unread(cells, lengths)


def _each(cells: pd.Series, parse: Callable[[str], object]) -> pd.Series:
    codes, texts = pd.factorize(cells.to_numpy())
    values = np.array(list(map(parse, texts)), dtype=object)[codes]
    return pd.Series(values, index=cells.index, name=cells.name, dtype=object)


def _unread(cells: pd.Series, values: pd.Series) -> pd.Series:
    rest = cells[values.isna()]
    return rest[~rest.str.casefold().isin([*MISSING, *DASHES])]
