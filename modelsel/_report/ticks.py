"""Where to mark an axis. Each function takes its ends, and gives values with their labels."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from modelsel._report.text import number

Ticks = list[tuple[float, str]]
Ticker = Callable[[float, float], Ticks]

_CHARACTERS_ACROSS = 44  # of labels and the gaps between them
# NumPy's units of time, from the finest, each with its round multiples and the form of its labels.
_CALENDAR = (
    ("s", (1, 5, 15, 30), "%H:%M:%S"),
    ("m", (1, 5, 15, 30), "%H:%M"),
    ("h", (1, 3, 6, 12), "%d %b %H:%M"),
    ("D", (1, 2, 4, 7, 14, 21), "%d %b %Y"),
    ("M", (1, 2, 3, 6), "%b %Y"),
    ("Y", (1, 2, 5, 10, 20, 50, 100, 500, 2000), "%Y"),
)
_EPOCH = np.datetime64(0, "s")
_DAY = np.timedelta64(86_400, "s")


def round_numbers(low: float, high: float) -> Ticks:
    steps = 10 ** np.floor(np.log10((high - low) / 5)) * np.array([1, 2, 5, 10])
    step = steps[steps.searchsorted((high - low) / 5)]
    return [(float(value), number(value, 12)) for value in step * np.arange(np.ceil(low / step), high / step)]


def clock_times(low: float, high: float) -> Ticks:
    """Mark an axis whose values are fractions of a day."""
    step = next((each for each in (1, 5, 15, 30, 60, 120, 180) if (high - low) * 1440 <= 6 * each), 360)
    minutes = range(max(int(np.ceil(low * 1440 / step)), 0) * step, int(high * 1440) + 1, step)
    return [(each / 1440, f"{each // 60:02}:{each % 60:02}") for each in minutes]


def calendar_dates(low: float, high: float) -> Ticks:
    """Mark an axis of days since 1970, with the finest step whose labels fit side by side."""
    ends = _EPOCH + np.array([low, high]) * _DAY
    for unit, steps, form in _CALENDAR:
        before, last = ends.astype(f"datetime64[{unit}]").astype(np.int64).tolist()
        origin = -1970 if unit == "Y" else 0
        room = _CHARACTERS_ACROSS / (len(pd.Timestamp(0).strftime(form)) + 2)
        for step in steps:
            if last - before <= room * step:
                counts = np.arange(before + step - (before - origin) % step, last + 1, step)
                moments = counts.astype(f"datetime64[{unit}]").astype("datetime64[s]")
                return [
                    (float((each - _EPOCH) / _DAY), pd.Timestamp(each).strftime(form)) for each in moments
                ]
    return []
