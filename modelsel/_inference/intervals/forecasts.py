"""Intervals for dates beyond the training rows: the errors of forecasts for the next date, widened with the horizon."""

import attrs
import numpy as np
from scipy.special import ndtri

from modelsel._inference.intervals.calibration import Calibration, OutOfFold, Validated
from modelsel._inference.intervals.model import Intervals, Noise
from modelsel._inference.intervals.scales import Scale
from modelsel._interfaces.arrays import Floats
from modelsel._prediction.predictor import Predictor

_FEWEST_IN_COMMON = 20


def with_forecasts(
    intervals: Intervals, calibration: Calibration, recent: OutOfFold | None, validated: Validated | None
) -> Intervals:
    """Add the noise of the `recent` rows, which are in time order and were each forecast from earlier dates."""
    if recent is None:
        return intervals
    at = recent.rows
    arrays = {name: getattr(calibration, name)[at] for name in ("values", "y", "weights")}
    in_order = attrs.evolve(calibration, **arrays, groups=None, goes_forward=True)
    noises = []
    for output, noise in enumerate(
        in_order.intervals(Validated(OutOfFold(np.arange(len(at)), recent.means)), 0).noises
    ):
        growth = 1.0
        if validated and len(calibration.predictor.design.inputs) > 1:
            growth = _flattery(calibration, noise.scale, output, recent, validated.left_out)
        quantiles = attrs.evolve(noise.quantiles, values=growth * noise.quantiles.values)
        noises.append(attrs.evolve(noise, quantiles=quantiles))
    return attrs.evolve(intervals, forecasts=tuple(noises))


def put_forecast_ends(
    ends: list[Floats],
    predictor: Predictor,
    noises: tuple[Noise, ...],
    level: float,
    values: Floats,
) -> None:
    """Replace each output's `ends` in the rows whose dates lie beyond the training rows."""
    forecast, loss = predictor.forecast, predictor.loss
    if forecast is None or not noises or not (rows := forecast.is_beyond(values)).any():
        return
    values = values[rows]
    outputs, doubts = forecast.means_and_doubts(values, predictor.mean_outputs)
    doubts = np.hypot(doubts, predictor.edges.doubt(values) if predictor.edges else 0.0)
    X, means, reaches = predictor.design.plain(values), loss.mean(outputs), ndtri((1 + level) / 2) * doubts
    around = np.sort([loss.mean(outputs - reaches), loss.mean(outputs + reaches)], axis=0)
    for output, noise in enumerate(noises):
        ends[output][rows] = noise.ends(X, means[:, output], level, around[:, :, output].T)


def _flattery(
    calibration: Calibration, scale: Scale, output: int, recent: OutOfFold, left_out: OutOfFold
) -> float:
    """Measure how much too small the recent errors are, since the effects of other columns were fitted to those rows.

    The errors of rows that were left out show it. Only the steps from one row to the next are compared, in which an
    error of the level cancels.
    """
    rows, ours, theirs = np.intersect1d(recent.rows, left_out.rows, return_indices=True)
    if len(rows) < _FEWEST_IN_COMMON:
        return 1.0
    y, order = calibration.y.reshape(len(calibration.y), -1)[rows, output], np.argsort(ours)
    own, honest = (
        np.abs(np.diff((scale.forward(y) - scale.forward(means[:, output]))[order])).mean()
        for means in (recent.means[ours], left_out.means[theirs])
    )
    return float(honest / own) if honest > own > 0 else 1.0
