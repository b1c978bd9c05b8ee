"""An interval for each new row's target."""

import attrs
import numpy as np

from modelsel._estimators.additive.model import AdditiveModel
from modelsel._estimators.fitted import Fitted
from modelsel._estimators.intervals.model import Intervals
from modelsel._estimators.uncertainty import as_level
from modelsel._estimators.variances import output_variances
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._tables.terms.values import Values


def observation_interval(fitted: Fitted, X: Matrix | Values, level: float) -> Floats:
    """Of shape (rows, 2), or (rows, outputs, 2) for several outputs."""
    intervals, level = _intervals_of(fitted), as_level(level)
    means = fitted.predictor.predict(X)
    doubts = _doubts(fitted, intervals, X, means, level)
    ends = [noise.ends(X, each, level, doubts) for noise, each in zip(intervals.noises, means.T, strict=True)]
    if intervals.within_groups is not None and isinstance(X, Values):
        is_known = np.all([X.codes[name] >= 0 for name in intervals.groupings], axis=0)
        ends[0][is_known] = intervals.within_groups.ends(X, means[:, 0], level, doubts)[is_known]
    return ends[0] if len(ends) == 1 else np.stack(ends, axis=1)


def columns_of_spread(fitted: Fitted) -> Bools:
    """For each of the table's columns, whether the intervals read it. One that the mean does not need may be."""
    intervals, encoding = _intervals_of(fitted), fitted.predictor.encoding
    noises = [each for each in (*intervals.noises, intervals.within_groups) if each]
    columns = [curve.input.column for noise in noises for curve in noise.spread.curves if curve.input]
    names = {each if isinstance(each, str) else encoding.names[encoding.owners[each]] for each in columns}
    return np.array([name in names for name in encoding.names], dtype=bool)


def _intervals_of(fitted: Fitted) -> Intervals:
    if fitted.predictor.loss.is_categorical:
        raise InputError(
            "A classifier has no interval for an observation, which is a class: its probabilities say how sure "
            "it is. For an interval around a probability, pass of='mean' (on the command line, --of mean)."
        )
    if fitted.intervals is None:
        raise InputError(
            "This model was saved by an earlier release, which kept nothing for intervals around observations. "
            "Fit it again."
        )
    return fitted.intervals


def _doubts(
    fitted: Fitted, intervals: Intervals, X: Matrix | Values, means: Floats, level: float
) -> Floats | None:
    """An interval for the part of each mean's error that no row left out had: from new levels and extrapolation."""
    predictor, uncertainty = fitted.predictor, fitted.uncertainty
    if uncertainty is None:
        return None
    variances = np.maximum(output_variances(predictor, uncertainty, X) - intervals.usual_variance, 0)
    if isinstance(predictor, AdditiveModel):
        codes = X.codes | {name: X.codes[name].clip(0) for name in intervals.groupings}
        variances += (
            uncertainty.scale * predictor.variances_of_new_levels(attrs.evolve(X, codes=codes))[:, None]
        )
    loss, reach = predictor.loss, uncertainty.reach(level) * np.sqrt(variances)
    outputs = capabilities.link(loss, means) if capabilities.has_link(loss) else means
    return np.sort(np.hstack([loss.mean(outputs + side * reach) for side in (-1, 1)]), axis=1)
