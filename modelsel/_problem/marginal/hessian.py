"""The Hessian of a marginal likelihood at its maximum, which says how well the data tell its parameters."""

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._problem.marginal.laplace import Laplace
from modelsel._runtime.deadline import is_out_of_time

_STEP = 2e-3  # of a standard error, or of 1 in a logarithm
_FEW_WEIGHTS, _MOST_WORK = (
    30,
    1e6,
)  # the outer weights that get differences: so many, or so many over the rows


def hessian_of(point: Laplace, is_wanted: Bools) -> Floats:
    """Take differences of the gradient along the wanted kappa and the further parameters. The rest is `information`."""
    criterion, data, matrix = point.criterion, point.task.data, point.information.copy()
    n_tuned, n_others = len(criterion.tuned), len(matrix) - len(criterion.outer)
    if criterion.is_estimated:
        return matrix
    is_varied = np.concatenate([is_wanted, np.ones(len(matrix) - n_tuned, dtype=bool)])
    is_varied[n_others:] = len(criterion.outer) <= max(_FEW_WEIGHTS, _MOST_WORK / data.n_rows)
    if criterion.groups and point.position.n_points > 1:  # the rule before the last gave the same answer
        rules = (1, *criterion.groups.rules)
        point = point.moved(np.zeros(len(matrix)), rules[rules.index(point.position.n_points) - 1])
    steps = _STEP / np.sqrt(
        np.maximum(matrix.diagonal(), np.where(np.arange(len(matrix)) < n_others, 1, 1e-300))
    )
    columns = matrix.copy()
    for at in np.flatnonzero(is_varied):
        if is_out_of_time():
            return matrix
        columns[:, at] = (
            point.moved(steps[at] * (np.arange(len(steps)) == at)).gradient - point.gradient
        ) / steps[at]
    columns[is_varied] = np.where(is_varied, (columns + columns.T) / 2, columns.T)[is_varied]
    return columns
