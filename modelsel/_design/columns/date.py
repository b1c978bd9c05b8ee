"""Columns of dates and times, which are encoded as a trend and waves."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd

from modelsel._design.columns.column import Encoded, Note, Sweep, Unusual
from modelsel._design.columns.moments import TIME, are_times_of_day, days_of, zone_of
from modelsel._design.columns.number import POINTS, Number, facts_of
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.quoting import Quoting

_MONTH = 28
_LEAST_SPREAD = 0.01  # of the phases. Less is one phase, give or take a leap day or summer time
_FEWEST_DATES, _LONG_GAP, _SHARE_OF_THE_SPAN = 11, 30 * 365, 0.8  # for a date that lies far from the others
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_FIRST_WEEKDAY = 3  # 1970 began on a Thursday
_USUAL_DAYS = 100_000  # from 1970. Whether pandas reads dates further off depends on its version
_WITHOUT_ZONE = re.compile(rf"\d{{4}}-\d\d-\d\d(?:[T ]{TIME})?")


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


@attrs.frozen
class Cycle:
    """The "yearly", "weekly" or "daily" waves of a date, with the mean of each in training."""

    name: str = attrs.field(validator=attrs.validators.in_(_PERIODS))
    means: tuple[float, ...]

    @property
    def period(self) -> float:
        """Its length in days."""
        return _PERIODS[self.name].days

    def phases(self, days: Floats) -> Floats:
        """Say how far into the cycle each moment is, from 0 to 1."""
        # The week goes by whole days, and leaves the hours to the daily cycle.
        return np.asarray((np.floor(days) if self.name == "weekly" else days) / self.period % 1)

    def waves(self, days: Floats) -> Floats:
        """Give a centred cosine and sine of size 1 / k for each harmonic k, so one decay keeps the curve smooth."""
        frequencies = np.arange(1, len(self.means) // 2 + 1)
        turns = np.exp(2j * np.pi * self.phases(days)[:, None] * frequencies) / frequencies
        return np.asarray(turns.view(np.float64) - self.means)


@attrs.frozen(slots=False)
class Date(Number):
    """A column of dates: a trend in days since 1970, and cycles.

    Attributes:
        zone: The time zone whose clock the cycles follow, if the column had one.
    """

    cycles: tuple[Cycle, ...]
    zone: str | None

    saved_as = "date"
    is_time_of_day = False

    @classmethod
    def learn(cls, cells: pd.Series, weights: Floats, centred: bool) -> "Date":
        kind, zone = (TimeOfDay, None) if are_times_of_day(cells) else (Date, zone_of(cells))
        days = days_of(cells, zone, kind.is_time_of_day)
        (mean, scale, low, high, gaps), cycles = facts_of(days[:, None], weights, centred)[0], []
        known = ~np.isnan(days) & (weights > 0)
        for name, period in _PERIODS.items():
            is_spanned = name == "daily" if kind.is_time_of_day else high - low >= period.least_span
            if is_spanned and known.any() and (count := _harmonics(name, days[known])):
                distinct, rows = np.unique(days[known], return_inverse=True)
                waves = Cycle(name, (0.0,) * 2 * count).waves(distinct)
                means = np.average(waves, axis=0, weights=np.bincount(rows, weights[known]))
                cycles.append(Cycle(name, tuple(means.tolist())))
        return kind(cells.name, mean, scale, low, high, gaps, tuple(cycles), zone)

    @property
    def width(self) -> int:
        return super().width + sum(len(cycle.means) for cycle in self.cycles)

    @property
    def harmonics(self) -> dict[str, int]:
        return {cycle.name: len(cycle.means) // 2 for cycle in self.cycles}

    def read(self, cells: pd.Series) -> Floats:
        return days_of(cells, self.zone, self.is_time_of_day)

    def read_cell(self, cell: Any) -> float:
        is_moment = type(cell) is date or (type(cell) in (datetime, pd.Timestamp) and cell.tzinfo is None)
        if not self.is_time_of_day and (is_moment or (type(cell) is str and _WITHOUT_ZONE.fullmatch(cell))):
            with suppress(ValueError):
                days = float((np.datetime64(cell, "us") - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
                if abs(days) < _USUAL_DAYS:
                    return days
        raise Unusual

    def encoded(self) -> Iterator[Encoded]:
        yield from super().encoded()
        yield from (Encoded("", mean, 1, -1, 1) for cycle in self.cycles for mean in cycle.means)

    def as_cells(self, decoded: Floats) -> Any:
        return np.round(decoded * 86_400e6).astype("datetime64[us]")

    def notes(self) -> Iterator[Note]:
        yield from super().notes()
        if self.width:
            parts = ["trend"] * bool(self.scale) + [f"{cycle.name} cycle" for cycle in self.cycles]
            zone = f"; in {self.zone}" if self.zone else ""
            yield "dates and times: {}", f"{self.name} ({', '.join(parts) or 'empty or not'}{zone})"

    def doubts(self, cells: pd.Series) -> Iterator[str]:
        """A code for "never", such as 9999-12-31, would flatten the trend of all other dates."""
        if (span := self.high - self.low) > _LONG_GAP:
            days = self.read(cells)
            gaps = np.diff(distinct := np.unique(days[~np.isnan(days)]))
            if len(distinct) >= _FEWEST_DATES and gaps.max() > max(_LONG_GAP, _SHARE_OF_THE_SPAN * span):
                far = distinct[0 if gaps.argmax() < len(gaps) / 2 else -1]
                yield Quoting(
                    f"Column {self.name!r} has {self.spelt(far)} in row {cells.index[np.argmax(days == far)]}, far "
                    "from its other dates. If that stands for no date, leave such cells empty.",
                    f"Column {self.name!r} has a date far from its other dates.",
                )

    def spelt(self, value: float) -> str:
        moment = pd.Timestamp(round(value * 86_400), unit="s")
        return str(moment.time()) if self.is_time_of_day else str(moment).removesuffix(" 00:00:00")

    def labels(self, values: Floats) -> pd.Index:
        spans = np.round(values * 86_400e3).astype(np.int64).astype("timedelta64[ms]")
        return pd.Index(spans if self.is_time_of_day else np.datetime64(0, "ms") + spans, name=self.name)

    def sweeps(self, every: Floats, sample: Floats, heights: Callable[[Floats], Floats]) -> Iterator[Sweep]:
        """Each picture changes one part of a row's moment: its week, its weekday or its time of day."""
        name, cycles, every = self.name, {cycle.name for cycle in self.cycles}, every[~np.isnan(every)]
        own = np.where(np.isnan(sample), every[0], sample)
        if not self.is_time_of_day:
            days = (x := np.linspace(every.min(), every.max(), 4 * POINTS))[:, None]
            if period := 7 if "weekly" in cycles else 1 if "daily" in cycles else 0:
                days = own + period * np.round((days - own) / period)
            yield Sweep(name, days, x, "date", name)
        if "weekly" in cycles:
            weekdays = np.unique(_weekdays(every))
            labels = [_WEEKDAYS[int(each)] for each in weekdays]
            yield Sweep(f"{name}, by day of the week", own - _weekdays(own) + weekdays[:, None], labels)
        if "daily" in cycles or self.is_time_of_day:
            x = np.linspace((every % 1).min(), (every % 1).max(), 2 * POINTS)
            title = name if self.is_time_of_day else f"{name}, by time of day"
            axis = f"time of day ({self.zone})" if self.zone else "time of day"
            yield Sweep(title, np.floor(own) + x[:, None], x, "time", axis)


@attrs.frozen(slots=False)
class TimeOfDay(Date):
    """A column of times without dates. They count as on the first day of 1970."""

    saved_as = "time"
    is_time_of_day = True


def _weekdays(days: Floats) -> Floats:
    return np.asarray((np.floor(days) + _FIRST_WEEKDAY) % 7)


def _harmonics(name: str, days: Floats) -> int:
    """Count the harmonics that the distinct phases can tell apart. Monthly rows give 6 yearly ones."""
    phases, period = Cycle(name, ()).phases(days), _PERIODS[name]
    if name == "weekly" and np.median(np.diff(np.unique(np.floor(days)))) >= _MONTH:
        return 0  # the weekday on which a month begins would only tell the months apart
    if 1 - abs(np.exp(2j * np.pi * phases).mean()) < _LEAST_SPREAD:
        return 0
    return min(period.harmonics, len(np.unique(np.round(phases * period.days / period.step))) // 2)
