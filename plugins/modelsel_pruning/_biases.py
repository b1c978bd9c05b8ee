"""Which biases make up for a weight that is set to 0, so that a column's origin does not matter."""

import numpy as np
from numpy.typing import NDArray

import modelsel as ms

_RANK_TOLERANCE = 1e-10  # softmax does not determine the sum of its biases


def receivers(problem: ms.Problem) -> NDArray[np.intp]:
    """Number what each weight that reads a column adds to, and each bias: 0 for the outputs, and from 1 a hidden unit.

    The other weights get -1. A linear model's basis functions count as columns.
    """
    layout = problem.layout
    reads_a_column = (layout.input >= 0) | problem.model.is_linear
    fed = np.where(layout.unit == layout.source, -1, layout.unit)
    return np.where(reads_a_column | (layout.is_bias & ~np.asarray(layout.is_exempt)), fed + 1, -1)


def bias_moves(
    hessian: NDArray[np.float64], receiver: NDArray[np.intp], is_bias: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Give how far each bias (down) moves with each weight (across) to change the training outputs least.

    Under least squares, that is minus the mean of the weight's column.
    """
    moves, groups = np.zeros((is_bias.sum(), len(hessian))), receiver[is_bias]
    for group in np.intersect1d(groups[groups >= 0], receiver[~is_bias]):
        biases, weights = is_bias & (receiver == group), ~is_bias & (receiver == group)
        inverse = np.linalg.pinv(hessian[np.ix_(biases, biases)], rtol=_RANK_TOLERANCE, hermitian=True)
        moves[np.ix_(groups == group, weights)] = -inverse @ hessian[np.ix_(biases, weights)]
    return moves
