"""How large a row's residual tends to be: a product of a few curves, fitted under the gamma loss."""

import math
import time

import attrs
import numpy as np

from modelsel._design.matrices import made_dense
from modelsel._inference.intervals.screening import screened
from modelsel._interfaces.arrays import Floats, Ints, Matrix, issparse
from modelsel._losses.tweedie import Gamma
from modelsel._models.linear import Linear
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._problem.evaluation import held_out_of
from modelsel._problem.problem import Problem
from modelsel._runtime.deadline import lifted_limit
from modelsel._search.budget import Budget
from modelsel._search.search import Search
from modelsel._search.strategy import as_chain

_FEWEST_ROWS = 30
_MOST_INPUTS, _LEAST_SHARE = 300, 0.01  # rarer levels would only cost time
_FOLDS = 3
_KNOT_LEVELS = (0.01, 0.05, 0.15, 0.27, 0.39, 0.5, 0.61, 0.73, 0.85, 0.95, 0.99)
_SHAPES = 6
_EVALUATIONS = 3
_LEAST_SECONDS = 0.1  # for the one fit that is made however late it is
_FIRST_DECAY = 0.15  # times the rows: a curve is expected to change the spread by a factor of about 4
# Of the median size. The gamma loss cannot take 0, and would follow an outlier.
_SMALLEST, _LARGEST = 0.01, 50.0
# Of the median size, between the prediction's knots. Leaving a row out moves its prediction a little against
# its own target, and a steeper curve would read the residual from that.
_LEAST_STEP = 0.3


@attrs.frozen(eq=False)
class Curve:
    """What a column of `Design.plain`, or else the prediction, adds to the log of the spread. Its ends are flat."""

    column: int | None
    knots: Floats
    heights: Floats


@attrs.frozen(eq=False)
class Spread:
    """The size of the noise, up to a factor. Without curves it is the same for all rows."""

    curves: tuple[Curve, ...] = ()

    def __call__(self, X: Matrix, predictions: Floats) -> Floats:
        logs = np.zeros(len(predictions))
        for curve in self.curves:
            values = predictions if curve.column is None else _columns(X, [curve.column])[0]
            logs += np.nan_to_num(np.interp(values, curve.knots, curve.heights))
        return np.exp(logs)


def fit_spread(
    X: Matrix,
    predictions: Floats,
    sizes: Floats,
    weights: Floats,
    units: Ints | None,
) -> tuple[Spread, Floats]:
    """Return the spread, and each row's under a fit that did not see it, since its own residual would flatter it."""
    constant = Spread(), np.ones(len(sizes))
    if len(sizes) < _FEWEST_ROWS or not sizes.any() or (units is not None and units.max() + 1 < _FOLDS):
        return constant
    usual = float(np.median(sizes[sizes > 0]))
    sizes = np.clip(sizes / usual, _SMALLEST, _LARGEST)
    inputs = _commonest(X)
    values = np.vstack([predictions, _filled(_columns(X, inputs))])
    values[0] *= np.ptp(np.quantile(predictions, [0.01, 0.99])) > _LEAST_STEP * usual
    knots = {i: _knots(values[i], 0 if i else _LEAST_STEP * usual) for i in screened(values, sizes, weights)}
    shapes = {i: _shapes(values[i], each) for i, each in knots.items() if len(each) > 1}
    if not shapes:
        return constant
    design = np.column_stack([np.interp(values[i], knots[i], shape) for i in shapes for shape in shapes[i]])
    owners = np.repeat(list(shapes), [len(each) for each in shapes.values()])
    validation = "loo" if units is None else _FOLDS
    with lifted_limit() as deadline:
        problem = Problem(design, sizes, Linear(), WeightDecay(), Gamma(), validation, weights, units)
        seconds = max(deadline - time.perf_counter(), 0)
        search = Search(problem, Budget(seconds, _EVALUATIONS), _FIRST_DECAY / len(sizes))
        # The screening takes rows to be independent. Where they are not, folds must show how far to trust its picks.
        if units is not None and seconds:
            search.run(as_chain("lbfgs"))
        slopes = search.result(max(deadline - time.perf_counter(), _LEAST_SECONDS)).weights
    assert search.evaluation is not None
    rows, _, outputs = held_out_of(search.evaluation)
    logs = np.empty(len(sizes))
    logs[rows] = outputs[:, 0] - slopes[-1]
    if not np.isfinite(logs).all():
        return constant
    curves = (
        Curve(inputs[i - 1] if i else None, knots[i], slopes[:-1][owners == i] @ shapes[i]) for i in shapes
    )
    return Spread(tuple(curves)), np.exp(logs)


def _commonest(X: Matrix) -> list[int]:
    """List the columns that enough rows have, and of very many those that the most rows have."""
    filled = (
        np.bincount(X.indices, X.data != 0, X.shape[1]) / X.shape[0] if issparse(X) else np.ones(X.shape[1])
    )
    commonest = np.argsort(-filled, kind="stable")[:_MOST_INPUTS]
    return list(commonest[filled[commonest] >= _LEAST_SHARE].tolist())


def _columns(X: Matrix, columns: list[int]) -> Floats:
    return np.array(made_dense(X[:, np.array(columns, dtype=np.intp)]).T, order="C")


def _filled(values: Floats) -> Floats:
    """Put each input's mean in its empty cells."""
    for row in np.flatnonzero(np.isnan(values.sum(axis=1))):
        is_empty = np.isnan(values[row])
        values[row, is_empty] = 0.0 if is_empty.all() else values[row, ~is_empty].mean()
    return values


def _knots(values: Floats, least_step: float) -> Floats:
    knots = [-math.inf]
    for each in np.quantile(values, _KNOT_LEVELS, method="nearest").tolist():
        knots += [each] if each - knots[-1] > least_step else []
    return np.array(knots[1:])


def _shapes(values: Floats, knots: Floats) -> Floats:
    """Give the heights of ever smaller waves at the knots. Each is 0 at the mean, which an empty cell stands for."""
    steps = len(knots) - 1
    frequencies = np.arange(min(_SHAPES, steps))[:, None]
    rises = np.cos(np.pi * frequencies * (np.arange(steps) + 0.5) / steps) / steps
    heights = np.cumsum(np.pad(rises, ((0, 0), (1, 0))), axis=1)
    return np.asarray(heights - [[np.interp(values.mean(), knots, each)] for each in heights])
