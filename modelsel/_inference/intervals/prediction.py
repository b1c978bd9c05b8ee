"""An interval for each new row's target, or for its expected value."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from modelsel._inference.distributions import distribution_of
from modelsel._inference.fitted import Fitted
from modelsel._inference.intervals.forecasts import put_forecast_ends
from modelsel._inference.intervals.model import Intervals
from modelsel._inference.intervals.quantiles import Quantiles
from modelsel._inference.uncertainty import Uncertainty, as_level, of_outputs
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.predictors import is_coupled


def observation_interval(fitted: Fitted, level: float, values: Matrix) -> Floats:
    """The answer has the shape (rows, 2), or (rows, outputs, 2) for several outputs."""
    intervals, level, design = _intervals_of(fitted), as_level(level), fitted.predictor.design
    if intervals.scores:
        return _by_distribution(fitted, intervals, intervals.scores, level, values)
    means, X = fitted.predictor.predict(values), design.plain(values)
    doubts = _doubts(fitted, intervals, level, values, means)
    ends = [noise.ends(X, means[:, at], level, doubts[at]) for at, noise in enumerate(intervals.noises)]
    if intervals.within_groups is not None:
        is_known = ~np.isnan(values[:, [design.groupings[name] for name in intervals.groupings]]).any(axis=1)
        ends[0][is_known] = intervals.within_groups.ends(X, means[:, 0], level, doubts[0])[is_known]
    put_forecast_ends(ends, fitted.predictor, intervals.forecasts, level, values)
    return ends[0] if len(ends) == 1 else np.stack(ends, axis=1)


def mean_interval(fitted: Fitted, level: float, values: Matrix, absent: Sequence[str] = ()) -> Floats:
    """If the table lacked a grouping, which is then `absent`, the mean is the population's and not a new group's."""
    level = as_level(level)
    predictor = fitted.predictor
    if predictor.loss.mean(np.zeros((1, predictor.n_outputs))).shape[1] > 1:
        raise InputError("An interval needs a model with one output: one target, or two classes.")
    if fitted.uncertainty is None and fitted.dispersion is not None:
        raise InputError("This model has no intervals, since it passes through every row. Use fewer terms.")
    if fitted.uncertainty is None:
        raise InputError(
            "An interval for the mean needs the covariance of the weights, which this model does not have. "
            "Fit again with terms, such as 'auto', or with a linear model of at most 500 weights and no lasso."
        )
    return _around_the_mean(fitted, fitted.uncertainty, level, values, skipped=absent)


def columns_of_spread(fitted: Fitted) -> Bools:
    """Tell for each of the table's columns whether the intervals read it. They may where the mean does not."""
    intervals, design = _intervals_of(fitted), fitted.predictor.design
    noises = [each for each in (*intervals.noises, *intervals.forecasts, intervals.within_groups) if each]
    columns = [curve.column for noise in noises for curve in noise.spread.curves if curve.column is not None]
    return np.isin(np.arange(len(design.columns)), design.plain_sources[columns])


def _by_distribution(
    fitted: Fitted, intervals: Intervals, scores: Quantiles, level: float, values: Matrix
) -> Floats:
    """Take the distribution's quantiles at the chances that gave this level on the rows left out."""
    predictor = fitted.predictor
    doubts = np.zeros((values.shape[0], predictor.n_outputs))
    doubts += intervals.unknowns.variance(values) if intervals.unknowns else 0
    doubts += np.square(predictor.edges.doubt(values)) if predictor.edges else 0
    if fitted.uncertainty:
        known = of_outputs(
            predictor.design, fitted.uncertainty, values, 0 * doubts + np.eye(1, predictor.n_outputs)
        )[0]
        doubts[:, 0] += np.maximum(known - intervals.usual_variance, 0)
    doubts[:, 1:], ends = 0, np.empty((len(doubts), 2))
    chances = ndtr(scores.at(np.array([1 - level, 1 + level]) / 2)).clip(1e-15, 1 - 1e-15)
    for rows in (np.flatnonzero(each) for each in (doubts[:, 0] == 0, doubts[:, 0] > 0) if each.any()):
        ends[rows] = distribution_of(fitted, values[rows], doubts=doubts[rows]).ppf(chances[:, None]).T
    return ends


def _doubts(
    fitted: Fitted, intervals: Intervals, level: float, values: Matrix, means: Floats
) -> list[Floats | None]:
    """Give each output an interval for what validation did not meet: gaps, new levels and values out of range."""
    unknown = intervals.unknowns.variance(values) if intervals.unknowns else np.zeros_like(means)
    if (uncertainty := fitted.uncertainty) is not None:
        usual, skipped = intervals.usual_variance, intervals.groupings
        return [_around_the_mean(fitted, uncertainty, level, values, usual, skipped, unknown)]
    edges, loss = fitted.predictor.edges, fitted.predictor.loss
    reaches = ndtri((1 + level) / 2) * np.hypot(np.sqrt(unknown), edges.doubt(values) if edges else 0)
    if not reaches.any():
        return [None] * means.shape[1]
    outputs = fitted.predictor.pooled_outputs(values) if loss.predictors else capabilities.link(loss, means)
    ends = [loss.mean(outputs + side * reaches) for side in (-1, 1)]
    return list(np.sort(ends, axis=0).transpose(2, 1, 0))


def _intervals_of(fitted: Fitted) -> Intervals:
    if fitted.predictor.loss.is_categorical:
        raise InputError(
            "A classifier has no interval for an observation, which is a class: its probabilities say how sure "
            "it is. For an interval around a probability, pass of='mean' (on the command line, --of mean)."
        )
    if is_coupled(fitted.predictor.loss):
        raise InputError(
            "A survival model has no interval for an observation: predict_survival gives its whole curve. For an "
            "interval around the log relative hazard, pass of='mean' (on the command line, --of mean)."
        )
    if fitted.intervals is None:
        raise InputError(
            "This model was saved by an earlier release, which kept nothing for intervals around observations. "
            "Fit it again."
        )
    return fitted.intervals


def _around_the_mean(
    fitted: Fitted,
    uncertainty: Uncertainty,
    level: float,
    values: Matrix,
    usual: float = 0.0,
    skipped: Sequence[str] = (),
    unknown: Floats | float = 0.0,
) -> Floats:
    """The interval is symmetric on the link's scale. It leaves out the `usual` variance and the `skipped` groupings."""
    predictor, result = fitted.predictor, fitted.results[0]
    (outputs,), loss = predictor.outputs(values), predictor.loss
    contrasts = _as_the_first(loss, outputs)
    known, freedom, factors = of_outputs(predictor.design, uncertainty, values, contrasts)[:, :, None]
    new = uncertainty.scale * predictor.design.variances_of_new_levels(
        values, result.kappa, result.mask, skipped
    )
    variances = (
        factors * np.maximum(known - usual, 0)
        + (contrasts**2 * (factors * new + unknown)).sum(axis=1)[:, None]
    )
    reach = stdtrit(freedom, (1 + level) / 2) * np.sqrt(variances) * np.eye(1, predictor.n_outputs)
    return np.sort(np.hstack([loss.mean(outputs + side * reach) for side in (-1, 1)]), axis=1)


def _as_the_first(loss: Loss, outputs: Floats) -> Floats:
    """Give the change in the first output that moves the mean as much as a change of 1 in each output does."""
    if outputs.shape[1] == 1:
        return np.ones_like(outputs)
    changes = np.hstack(
        [loss.mean(outputs + each) - loss.mean(outputs - each) for each in 1e-4 * np.eye(outputs.shape[1])]
    )
    return np.divide(
        changes, changes[:, :1], out=0 * changes + np.eye(1, outputs.shape[1]), where=changes[:, :1] != 0
    )
