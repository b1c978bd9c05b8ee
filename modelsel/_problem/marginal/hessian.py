"""The Hessian of a marginal likelihood, from differences of its gradient."""

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._problem.marginal.laplace import Laplace
from modelsel._runtime.deadline import is_out_of_time

_STEP = 2e-3  # of a standard error, or of 1 in a logarithm


def hessian_of(point: Laplace, is_varied: Bools) -> Floats:
    """Only the rows and columns of the varied parameters are exact. The rest is `information`."""
    matrix, known = point.information, point.hessian_columns
    if point.criterion.is_estimated:  # the differences would be those of the estimate's noise
        return matrix.copy()
    floors = np.where(np.arange(len(matrix)) < len(matrix) - len(point.criterion.outer), 1, 1e-300)
    steps, columns = _STEP / np.sqrt(np.maximum(matrix.diagonal(), floors)), matrix.copy()
    for at in np.flatnonzero(is_varied).tolist():
        if at not in known and is_out_of_time():
            return matrix.copy()
        if at not in known:
            base = point.coarser or point
            known[at] = (
                base.moved(steps[at] * (np.arange(len(steps)) == at)).gradient - base.gradient
            ) / steps[at]
        columns[:, at] = known[at]
    columns[is_varied] = np.where(is_varied, (columns + columns.T) / 2, columns.T)[is_varied]
    return columns
