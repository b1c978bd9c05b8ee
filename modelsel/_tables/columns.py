"""What is remembered of each column of a training table."""

from functools import cached_property

import attrs
import pandas as pd


@attrs.frozen
class Number:
    """A column of numbers. A `scale` of 0 marks values that tell the model nothing.

    Attributes:
        gaps: The share of empty cells, if they have a 0/1 column of their own, and otherwise 0.
        is_duration: Whether the column held durations, which count in seconds.
    """

    name: str
    mean: float
    scale: float
    low: float
    high: float
    gaps: float = 0.0
    is_duration: bool = False

    @property
    def has_indicator(self) -> bool:
        return self.gaps > 0

    @property
    def width(self) -> int:
        return (self.scale > 0) + self.has_indicator


@attrs.frozen(slots=False, cache_hash=True)
class Category:
    """A column of levels, with each one's share of the rows. The level None stands for an empty cell.

    Attributes:
        ignores_case: Whether text that differs from a level only in case or outer spaces is that level.
    """

    name: str
    levels: tuple[str | None, ...]
    shares: tuple[float, ...]
    ignores_case: bool = False

    @property
    def width(self) -> int:
        return len(self.levels) if len(self.levels) > 1 else 0

    @cached_property
    def positions(self) -> dict[str | None, int]:
        """Of each level, by its `key`."""
        return {self.key(level): position for position, level in enumerate(self.levels)}

    def key(self, level: str | None) -> str | None:
        return folded(level) if self.ignores_case else level


@attrs.frozen
class Cycle:
    """The "yearly", "weekly" or "daily" waves of a date, with the mean of each in training."""

    name: str
    means: tuple[float, ...]


@attrs.frozen
class Date:
    """A column of dates or times: a trend in `days` since 1970, and cycles.

    Attributes:
        zone: The time zone whose clock the cycles follow, if the column had one.
    """

    days: Number
    cycles: tuple[Cycle, ...]
    zone: str | None
    is_time_of_day: bool

    @property
    def name(self) -> str:
        return self.days.name

    @property
    def width(self) -> int:
        return self.days.width + sum(len(cycle.means) for cycle in self.cycles)

    def spelt(self, days: float) -> str:
        moment = pd.Timestamp(round(days * 86_400), unit="s")
        return str(moment.time()) if self.is_time_of_day else str(moment).removesuffix(" 00:00:00")


@attrs.frozen
class LeftOut:
    """A column that the model does not read. The `reason` is "identifier", "text", or "unused" by any term."""

    name: str
    reason: str
    width = 0


Column = Number | Category | Date | LeftOut


def as_number(column: Number | Date) -> Number:
    return column.days if isinstance(column, Date) else column


def level_name(level: str | None) -> str:
    return "(empty)" if level is None else level


def imputes_gaps(column: Column) -> bool:
    """Whether an empty cell counts as the column's mean, and so has no effect of its own."""
    return isinstance(column, Number | Date) and not as_number(column).has_indicator


def folded(level: str | None) -> str | None:
    return level and level.strip().casefold()
