"""What a model is to do beyond the training range of each number, and how sure it can be there."""

import math

import numpy as np

from modelsel._design.encoding import Encoding
from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._learners.bends import Derivatives, End, upper_end
from modelsel._learners.rows import TrainingRows, sample_of, with_offset
from modelsel._prediction.extrapolation import Edges
from modelsel._prediction.predictor import Predictor

_MOST_ROWS, _MOST_NUMBERS = 2000, 200  # of more numbers, the least relevant ones hardly move a prediction
_MARGIN = 0.1  # among collinear columns, holding back one that is a little out would break their agreement
_ROWS_TO_MOVE, _FEW_ROWS = 20, 16
_POWER_OF_ODDS = 3
_LARGEST_STEP = 1.5  # in a logarithm. Where a line says that nothing happens, no row can show that it bends
_LEAST_CURVATURE = 0.05  # of the mean one
_ALIKE = 8  # a power of the correlation, which leaves only columns that are nearly the same


def edges_of(
    rows: TrainingRows, predictor: Predictor, line: Floats | None, relevance: Floats
) -> Edges | None:
    """`line` has the weights of a linear model. Without one, the predictions stay and only the doubts are measured."""
    design = rows.design
    if not isinstance(design, Encoding) or design.reads_sparse:
        return None
    positions, columns, low, high = design.plain_numbers
    chosen = np.sort(np.argsort(-relevance[design.sources[positions]], kind="stable")[:_MOST_NUMBERS])
    if not len(chosen):
        return None
    positions, columns, low, high = positions[chosen], columns[chosen], low[chosen], high[chosen]
    at = sample_of(rows, _MOST_ROWS)
    values, weights = rows.X[at], rows.weights[at] / rows.weights[at].sum()
    own, X = predictor.mean_outputs(values), design(values)
    if line is None:
        straight, slopes = np.tile(weights @ own, (len(at), 1)), np.zeros((len(chosen), rows.n_outputs))
    else:
        straight, slopes = with_offset(rows, X @ line[:-1] + line[-1], at), line[columns]
    # Empty cells count as the mean here, as they do in the linear model.
    means, scales = np.array([next(design.inputs[each].encoded())[1:3] for each in positions]).T
    numbers = (np.where(np.isnan(values[:, positions]), means, values[:, positions]) - low) / (high - low)
    scales /= high - low
    fit, slopes = _derivatives(rows, straight, rows.targets[at], weights), slopes / scales[:, None]
    twins = _twins(numbers)
    both = upper_end(1 - numbers, -slopes, fit, twins), upper_end(numbers, slopes, fit, twins)
    ends = End(*np.stack(both, axis=1))
    # What the model has beyond a line, such as interactions, may grow with the distance too.
    curved = np.sqrt(weights @ np.square((own - straight) - weights @ (own - straight)))
    unforeseen = np.outer(np.sqrt(relevance[design.sources[positions]]) / scales, curved)
    steps = np.zeros_like(ends.slopes)
    if line is not None and not predictor.is_linear:
        # Trees and the like level off before the range ends. Where the line holds, it makes up for that. A column that
        # has twins cannot be moved by itself.
        points = np.array([low, high]) + _MARGIN * np.outer([-1, 1], high - low)
        every = slice(None, None, 1 + (len(values) - 1) // _ROWS_TO_MOVE)
        along = slopes * ((points - low) / (high - low) - numbers[every].mean(axis=0))[:, :, None]
        missed = along - _rises(predictor, values[every], positions, points)
        steps = missed * ends.straightness * np.maximum(2 - twins, 0)
    loss = rows.loss
    is_tamed = np.array(
        [capabilities.link_name(loss, at) != "identity" for at in range(len(loss.predictors))]
        or loss.is_categorical
        or capabilities.link_name(loss) == "log"
    )
    tamed = _tamed(ends, len(at), loss.is_categorical or bool(loss.predictors))
    ends, steps = (
        End(*np.where(is_tamed, tamed, ends)),
        np.where(is_tamed, steps.clip(-_LARGEST_STEP, _LARGEST_STEP), steps),
    )
    if predictors.is_coupled(loss):  # real hazards level off, and a few events cannot show where
        ends, steps = ends._replace(slopes=0 * ends.slopes), 0 * steps
    return Edges(
        positions=positions,
        low=low,
        high=high,
        margin=math.inf if line is None else _MARGIN,
        steps=steps,
        slopes=ends.slopes,
        fadings=ends.fadings,
        doubts=np.hypot(ends.doubts, unforeseen),
    )


def _tamed(ends: End, n_rows: int, is_odds: bool) -> End:
    """A slope makes a rate or odds grow exponentially. Unless enough rows bear out a line, they grow like a root.

    Odds never grow faster than a power, since a certainty that is wrong costs without limit.
    """
    distrust = np.minimum(4 * (1 - ends.straightness) ** 2 + (_FEW_ROWS / n_rows) ** 4, 1) ** 2
    slopes = ends.slopes + distrust * (np.clip(ends.slopes, -1, 1) - ends.slopes)
    least = np.abs(slopes) * np.maximum(2 * distrust, is_odds / _POWER_OF_ODDS)
    return ends._replace(slopes=slopes, fadings=np.maximum(ends.fadings, least))


def _rises(predictor: Predictor, values: Floats, positions: Ints, points: Floats) -> Floats:
    """Give the mean change of the outputs when each number is moved to each of its two `points`."""
    moved = np.tile(values, (*points.shape, 1, 1))
    moved[:, np.arange(len(positions)), :, positions] = points.T[:, :, None]
    outputs = predictor.mean_outputs(predictor.design.completed(moved.reshape(-1, values.shape[1]))).reshape(
        *moved.shape[:3], -1
    )
    return np.asarray((outputs - predictor.mean_outputs(values)).mean(axis=2))


def _derivatives(rows: TrainingRows, outputs: Floats, targets: Floats, weights: Floats) -> Derivatives:
    gradients, curvatures = predictors.row_derivatives(rows.loss, targets, weights)(outputs)
    if not capabilities.has_link(rows.loss):  # a quantile's is 0 at most rows
        curvatures = np.tile(weights @ curvatures, (len(weights), 1))
    # Where a line is sure and wrong, the loss is flat, and a Newton step from there would be without bound.
    curvatures = np.maximum(curvatures, _LEAST_CURVATURE * weights @ curvatures + 1e-100)
    return Derivatives(weights, gradients, curvatures)


def _twins(numbers: Floats) -> Floats:
    """Count the columns that are nearly the same as each. All of them show the same bend, which must count once."""
    centred = numbers - numbers.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=0) + 1e-100
    return np.asarray(np.maximum(((centred.T @ centred) ** _ALIKE).sum(axis=1), 1)[:, None])
