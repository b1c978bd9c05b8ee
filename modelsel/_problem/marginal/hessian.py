"""The Hessian of a marginal likelihood, from differences of its gradient."""

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._problem.marginal.laplace import Laplace
from modelsel._runtime.deadline import is_out_of_time

_STEP = 2e-3  # of a standard error, or of 1 in a logarithm
_FLAT = 1e-5  # of the mean row's curvature, in the rows that a direction moves


def hessian_of(point: Laplace, is_varied: Bools) -> Floats:
    """Only the rows and columns of the varied parameters are exact. The rest is `information`."""
    if point.criterion.is_estimated:  # the differences would be those of the estimate's noise
        return point.information.copy()
    ways, back, is_flat = _directions(point, is_varied)
    known, base = point.hessian_columns, point.coarser or point
    is_varied, columns = is_varied & ~is_flat, ways.T @ point.information @ ways
    for at in np.flatnonzero(is_varied).tolist():
        if at not in known and is_out_of_time():
            return point.information.copy()
        if at not in known:
            known[at] = (base.moved(_STEP * ways[:, at]).gradient - base.gradient) / _STEP
        columns[~is_flat, at] = (known[at] @ ways)[~is_flat]
    columns[is_varied] = np.where(is_varied, (columns + columns.T) / 2, columns.T)[is_varied]
    return np.asarray(back.T @ columns @ back)


def _directions(point: Laplace, is_varied: Bools) -> tuple[Floats, Floats, Bools]:
    """Give a column of about one standard error for each parameter, and the inverse of that matrix.

    Those of varied weights are uncorrelated, or the differences' error would swamp what collinear columns tell. Along
    the marked ones, a weight runs off without end.
    """
    matrix, count = point.information, len(point.parameters) - len(point.criterion.outer)
    sizes = np.sqrt(np.maximum(matrix.diagonal(), np.where(np.arange(len(matrix)) < count, 1, 1e-300)))
    ways, back, is_flat = np.diag(1 / sizes), np.diag(sizes), np.zeros(len(matrix), dtype=bool)
    if is_varied[count:].any():
        own = sizes[count:]
        values, turns = np.linalg.eigh(matrix[count:, count:] / own / own[:, None])
        roots = np.sqrt(values.clip(1e-14))
        ways[count:, count:], back[count:, count:] = turns / roots / own[:, None], (turns * roots).T * own
        moves = point.outer_parts[0] @ ways[count:, count:]
        usual = point.precision * np.abs(point.point.curvature).mean()
        reaches = [np.abs(point.point.forward.jvp(each)).max() for each in moves.T]
        is_flat[count:] = _FLAT * usual * np.square(reaches) > 1
    return ways, back, is_flat
