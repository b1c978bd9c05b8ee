"""How far each number's trend may go on beyond its training range.

The linear model's slope is tested for a bend toward each end. The trend goes on with the slope of that end, and fades
as fast as the slope was seen to change. So a line that held throughout goes on, and a curve soon levels off.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from modelsel._design.encoding import Encoding
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._learners.rows import TrainingRows, sample_of, with_offset
from modelsel._linalg.stacks import diagonals
from modelsel._prediction.extrapolation import Edges
from modelsel._prediction.predictor import Predictor

_MOST_ROWS, _MOST_NUMBERS = 2000, 200  # of more numbers, the least relevant ones hardly move a prediction
_MARGIN = 0.1  # among collinear columns, holding back one that is a little out would break their agreement
_KNOTS = (0.25, 0.5, 0.75, 0.9)  # the quantiles at which a line may bend
_ODDS_OF_A_LINE = 0.1, 4.0  # the least and the most, before the rows are seen
_ROWS_TO_MOVE = 20
_SHORTEST_STRETCH = 0.1
_ALIKE = 8  # a power of the correlation, which leaves only columns that are nearly the same
_SLOWEST_FADING = 1e-9


class _Fit(NamedTuple):
    """The rows' weights, and the derivatives of their losses in the linear model's outputs."""

    weights: Floats
    gradients: Floats
    curvatures: Floats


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
    own, X = _outputs(predictor, values), design(values)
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
    ends = np.array([_upper_end(1 - numbers, -slopes, fit, twins), _upper_end(numbers, slopes, fit, twins)])
    # What the model has beyond a line, such as interactions, may grow with the distance too.
    curved = np.sqrt(weights @ np.square((own - straight) - weights @ (own - straight)))
    unforeseen = np.outer(np.sqrt(relevance[design.sources[positions]]) / scales, curved)
    steps = np.zeros_like(ends[:, 0])
    if line is not None and not predictor.is_linear:
        # Trees and the like level off before the range ends. Where the line holds, it makes up for that. A column that
        # has twins cannot be moved by itself.
        points = np.array([low, high]) + _MARGIN * np.outer([-1, 1], high - low)
        every = slice(None, None, 1 + (len(values) - 1) // _ROWS_TO_MOVE)
        along = slopes * ((points - low) / (high - low) - numbers[every].mean(axis=0))[:, :, None]
        steps = (
            (along - _rises(predictor, values[every], positions, points))
            * ends[:, 3]
            * np.maximum(2 - twins, 0)
        )
    return Edges(
        steps=steps,
        positions=positions,
        low=low,
        high=high,
        margin=math.inf if line is None else _MARGIN,
        slopes=ends[:, 0],
        fadings=ends[:, 1],
        doubts=np.hypot(ends[:, 2], unforeseen),
    )


def _outputs(predictor: Predictor, values: Floats) -> Floats:
    pairs = zip(predictor.members, predictor.outputs(values), strict=True)
    return np.asarray(sum(member.share * each for member, each in pairs))


def _rises(predictor: Predictor, values: Floats, positions: Ints, points: Floats) -> Floats:
    """Give the mean change of the outputs when each number is moved to each of its two `points`."""
    moved = np.tile(values, (*points.shape, 1, 1))
    moved[:, np.arange(len(positions)), :, positions] = points.T[:, :, None]
    outputs = _outputs(predictor, moved.reshape(-1, values.shape[1])).reshape(*moved.shape[:3], -1)
    return np.asarray((outputs - _outputs(predictor, values)).mean(axis=2))


def _derivatives(rows: TrainingRows, outputs: Floats, targets: Floats, weights: Floats) -> _Fit:
    curvatures = np.maximum(diagonals(capabilities.expected_hessian(rows.loss, outputs, targets)), 0)
    if not capabilities.has_link(rows.loss):  # a quantile's is 0 at most rows
        curvatures = np.tile(weights @ curvatures, (len(weights), 1))
    return _Fit(weights, rows.loss.gradient(outputs, targets), curvatures + 1e-100)


def _twins(numbers: Floats) -> Floats:
    """Count the columns that are nearly the same as each. All of them show the same bend, which must count once."""
    centred = numbers - numbers.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=0) + 1e-100
    return np.asarray(np.maximum(((centred.T @ centred) ** _ALIKE).sum(axis=1), 1)[:, None])


def _upper_end(numbers: Floats, slopes: Floats, fit: _Fit, twins: Floats) -> tuple[Floats, ...]:
    """Give the slope, the fading and the doubt above some numbers that run from 0 to 1, and the chance of no bend.

    They are averaged over a straight line and a bend at each knot, by their posterior probabilities.
    """
    masses, pulls = fit.weights[:, None] * fit.curvatures, fit.weights[:, None] * fit.gradients
    total, noise = masses.sum(axis=0), fit.weights @ np.square(fit.gradients) / masses.sum(axis=0)
    # The dispersion that goes with `masses`, if uneven weights do not go with uneven noise.
    noise = noise * (fit.weights @ fit.weights) + 1e-200

    def covariance(first: Floats, second: Floats) -> Floats:
        return np.asarray((first * second).T @ masses - (first.T @ masses) * (second.T @ masses) / total)

    spread = np.maximum(covariance(numbers, numbers), 1e-12 * total)
    drift, found = -(numbers.T @ pulls - numbers.T @ masses * pulls.sum(axis=0) / total), []
    # A target seldom follows a long tail in a straight line. In such a column, the median lies near one end.
    odds = np.clip(np.square(6 * (0.5 - np.abs(np.median(numbers, axis=0) - 0.5))), *_ODDS_OF_A_LINE)[:, None]
    for knots in np.quantile(numbers, _KNOTS, axis=0):
        hinges = np.maximum(numbers - knots, 0)
        along = covariance(hinges, numbers) / spread
        information = np.maximum(covariance(hinges, hinges) - along**2 * spread, 1e-12 * total)
        score = -(hinges.T @ pulls - hinges.T @ masses * pulls.sum(axis=0) / total) - along * drift
        # A bend is expected to be as large as the slope, or to explain as much as is left unexplained.
        prior, error = np.square(slopes) + noise / (fit.weights @ fit.weights) / spread, noise / information
        kept = prior / (prior + error)
        bend = kept * score / information
        evidence = (np.log(error / (prior + error)) + bend * score / noise) / 2 - np.log(odds * len(_KNOTS))
        stretch = np.broadcast_to(np.maximum(1 - knots, _SHORTEST_STRETCH)[:, None], bend.shape)
        change = np.sqrt(np.square(bend) + kept * error)
        found.append([evidence, bend * (1 - along), change / stretch, change * (1 - along)])
    evidences, moves, rates, changes = np.swapaxes(found, 0, 1)
    chances = softmax(np.concatenate([evidences, np.zeros_like(evidences[:1])]), axis=0)[:-1]
    edge = slopes + (chances * moves).sum(axis=0) / twins
    fading = (chances * rates).sum(axis=0) / twins / (np.abs(edge) + 1e-100)
    doubt = np.sqrt(((chances * np.square(changes)).sum(axis=0) + noise / spread) / twins)
    return edge, np.clip(fading, _SLOWEST_FADING, 1 / _SLOWEST_FADING), doubt, 1 - chances.sum(axis=0)
