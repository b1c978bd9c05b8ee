"""Which of a table's dates is its time axis, and how to go back along it to the last training rows."""

import numpy as np

from modelsel._design.design import Calendar
from modelsel._interfaces.arrays import Floats
from modelsel._learners.forecasting.seasons import YEAR
from modelsel._learners.rows import TrainingRows, counted
from modelsel._prediction.forecast import Forecast

_MOVES_ALONG = 0.9  # a correlation, as of an order's date with its delivery's
_LEAST_RELEVANCE = 0.05  # of that of the most relevant date: one that tells nothing gets less by chance


def time_axis(rows: TrainingRows, relevance: Floats) -> tuple[Calendar, Forecast]:
    """Choose the axis, and give a forecast along it that has no paths yet.

    Of the dates that matter, it is the one that ends latest: dates of birth, say, end long before the rows do.
    """
    design, at = rows.design, counted(rows)
    shares = {each.position: relevance[design.sources[each.position]] for each in design.calendars}
    telling = [
        each for each in design.calendars if shares[each.position] >= _LEAST_RELEVANCE * max(shares.values())
    ]
    latest = max(telling, key=lambda each: each.high)
    days = {each.position: rows.X[at, each.position] for each in design.calendars}
    moving = [each for each in design.calendars if _move_along(days[latest.position], days[each.position])]
    axis = max(moving or [latest], key=lambda each: shares[each.position])
    others = [each.position for each in moving if each is not axis]
    (reference,) = design.usual_values()
    for position in others:
        reference[position] += axis.high - reference[axis.position]
    reference[axis.position] = axis.high
    return axis, Forecast(
        positions=np.array([axis.position, *others]),
        low=axis.low,
        high=axis.high,
        periods=_periods(axis),
        reference=reference,
    )


def _move_along(first: Floats, second: Floats) -> bool:
    is_known = ~np.isnan(first + second)
    if is_known.sum() < 2:
        return False
    covariance = np.cov(first[is_known], second[is_known])
    return bool(covariance[0, 1] > _MOVES_ALONG * np.sqrt(covariance[0, 0] * covariance[1, 1]))


def _periods(axis: Calendar) -> Floats:
    """The last week knows how a shop is doing now, and the last year what the season does to it. Both count alike."""
    short = 7.0 if "weekly" in axis.harmonics else 1.0 if "daily" in axis.harmonics else 0.0
    if "yearly" not in axis.harmonics or axis.high - axis.low < YEAR:
        return np.array([short])
    return np.array([short, short * round(YEAR / short) if short else YEAR])
