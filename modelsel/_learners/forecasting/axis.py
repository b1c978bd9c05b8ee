"""Which of a table's dates is its time axis, and how to go back along it to the last training rows."""

import attrs
import numpy as np

from modelsel._design.design import Calendar
from modelsel._interfaces.arrays import Floats
from modelsel._learners.forecasting.seasons import YEAR
from modelsel._learners.rows import TrainingRows, counted, validation_of
from modelsel._prediction.forecast import Forecast

_MOVES_ALONG = 0.9  # a correlation, as of an order's date with its delivery's
_LAGS = (
    0,
    2,
    8,
)  # weeks. The last week alone passed its chance patterns on, and more than three gained nothing
_LEAST_RELEVANCE = 0.05  # of that of the most relevant date: one that tells nothing gets less by chance


def for_interpolation(rows: TrainingRows) -> TrainingRows:
    """Drop folds that go forward along a date, in favour of the usual ones.

    They would choose the blend for guessing a later level, which the forecast does in its place, from every origin.
    On panels of shops and cities, that choice made the forecasts' error up to twice as large.
    """
    if isinstance(folds := validation_of(rows), list):
        for calendar in rows.design.calendars:
            days = rows.X[:, calendar.position]
            if all(np.fmax.reduce(days[early]) <= np.fmin.reduce(days[late]) for early, late in folds):
                return attrs.evolve(rows, validation=None)
    return rows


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
    week = 7.0 if "weekly" in axis.harmonics else float("daily" in axis.harmonics)
    year = week * round(YEAR / week) if week else YEAR
    span = axis.high - axis.low
    year *= "yearly" in axis.harmonics and span >= year + week
    lags = np.unique(week * np.array(_LAGS))
    return axis, Forecast(
        positions=np.array([axis.position, *others]),
        low=axis.low,
        high=axis.high,
        week=week,
        lags=lags[(lags == 0) | (lags + week <= span - year)],
        year=year,
        reference=tuple(reference.tolist()),
    )


def _move_along(first: Floats, second: Floats) -> bool:
    is_known = ~np.isnan(first + second)
    if is_known.sum() < 2:
        return False
    covariance = np.cov(first[is_known], second[is_known])
    return bool(covariance[0, 1] > _MOVES_ALONG * np.sqrt(covariance[0, 0] * covariance[1, 1]))
