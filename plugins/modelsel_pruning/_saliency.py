"""How much an error changes when a part is removed, by its quadratic expansion at one fit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import modelsel as ms
from modelsel_pruning._biases import bias_moves

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

_NULL_SPACE_WEIGHT = (
    1e8  # how much more easily than the others a direction moves that the Hessian does not determine
)
_MOST_INFLATION = 1e8  # a variance inflation above which the dense Hessian has too few digits
_LEAST_REMAINDER = 1e-4  # of a diagonal entry: the same holds if centring leaves less


class Section(NamedTuple):
    """A run of one fit's weights, with the derivatives there of the error that ranks them.

    Attributes:
        curvature: The Gauss-Newton Hessian of the training cost.
        training_hessian: The same without the penalty.
        receiver: What each weight adds to, as `receivers` numbers it.
    """

    weights: Floats
    mask: Bools
    gradient: Floats
    hessian: ms.Curvature
    curvature: ms.Curvature
    training_hessian: ms.Curvature
    receiver: Ints
    is_bias: Bools


class Zeroing:
    """Saliencies if only the bias beside a column's weight follows it (OBD). Indices count the kept weights.

    The gradient and the Hessian are along the directions in which a weight moves together with its biases.
    """

    def __init__(self, section: Section) -> None:
        mask, kept = section.mask, np.ix_(section.mask, section.mask)
        self._weights, self._gradient = section.weights[mask], section.gradient[mask]
        self._hessian, receiver = section.hessian.dense()[kept], section.receiver[mask]
        is_bias = section.is_bias[mask] & (receiver >= 0)
        self._biases, self._moves = np.flatnonzero(is_bias), np.zeros((is_bias.sum(), mask.sum()))
        if is_bias.any():
            before = self._hessian.diagonal().copy()
            self._add_moves(bias_moves(section.training_hessian.dense()[kept], receiver, is_bias))
            for weight in np.flatnonzero(self._hessian.diagonal() < _LEAST_REMAINDER * before).tolist():
                self._recompute(weight, section)

    def saliencies(self, parts: Ints) -> Floats:
        """For each row of `parts`, the change in the error."""
        weights = self._weights[parts]
        curvature = np.einsum("pi,pij,pj->p", weights, _blocks(self._hessian, parts), weights)
        return np.asarray(curvature / 2 - np.einsum("pi,pi->p", weights, self._gradient[parts]))

    def remove(self, part: Ints) -> None:
        """Move the expansion to where `part` is 0."""
        if (is_removed := np.isin(self._biases, part)).any():  # such a bias can no longer follow
            self._add_moves(-self._moves * is_removed[:, None])
        self._gradient -= self._hessian[:, part] @ self._weights[part]
        self._weights[self._biases] -= self._moves[:, part] @ self._weights[part]
        self._weights[part] = 0

    def _add_moves(self, moves: Floats) -> None:
        """Let the biases move by so much more with each weight."""
        self._moves += moves
        self._gradient += self._gradient[self._biases] @ moves
        self._hessian += self._hessian[:, self._biases] @ moves
        self._hessian += moves.T @ self._hessian[self._biases]

    def _recompute(self, weight: int, section: Section) -> None:
        """Take a weight's row of the Hessian from a pass over the rows, where an offset cancels before squaring."""
        direction, kept = np.zeros(len(section.mask)), np.flatnonzero(section.mask)
        direction[kept[self._biases]], direction[kept[weight]] = self._moves[:, weight], 1
        product = section.hessian.matvec(direction)[kept]
        self._hessian[weight] = self._hessian[:, weight] = product + product[self._biases] @ self._moves


class Surgery:
    """Saliencies if the other weights follow to the training cost's minimum (OBS). Its methods are `Zeroing`'s."""

    def __init__(self, section: Section) -> None:
        weights, mask, gradient, hessian, curvature, *_ = section
        self._weights, self._gradient = weights[mask], gradient[mask]
        inverse = curvature.solve(np.eye(len(mask))[:, mask])
        is_ill_conditioned = bool(
            (inverse[mask].diagonal() * hessian.diagonal()[mask] > _MOST_INFLATION).any()
        )
        if curvature.rank < mask.sum():
            inverse += _null_space_term(curvature, mask, inverse, is_ill_conditioned)
        products = _by_rows(hessian, inverse) if is_ill_conditioned else hessian.matvec(inverse)
        self._inverse, self._products = inverse[mask], products[mask]

    def saliencies(self, parts: Ints) -> Floats:
        lengths = ms.Sweep(self._inverse, self._weights).lengths(parts)
        moves, products = (
            np.einsum("wpi,pi->wp", each[:, parts], lengths) for each in (self._inverse, self._products)
        )
        return np.asarray(self._gradient @ moves + np.einsum("wp,wp->p", moves, products) / 2)

    def remove(self, part: Ints) -> None:
        sweep, columns, products = (
            ms.Sweep(self._inverse, self._weights),
            self._inverse[:, part],
            self._products[:, part],
        )
        (lengths,), (pivot,) = sweep.lengths(part[None]), sweep.inverse_pivots(part[None])
        self._weights += columns @ lengths
        self._gradient += products @ lengths
        self._inverse += columns @ (pivot @ columns.T)
        self._products += products @ (pivot @ columns.T)


class LeftOut:
    """Each part's own leave-one-out error, with the other weights retrained. It is used as `Zeroing` is."""

    def __init__(self, evaluation: ms.LeaveOneOutEvaluation) -> None:
        self._evaluation, self._kept = evaluation, np.flatnonzero(evaluation.mask)

    def saliencies(self, parts: Ints) -> Floats:
        return self._evaluation.errors_after_flips(self._kept[parts]) - self._evaluation.error

    def remove(self, part: Ints) -> None:
        """Do nothing: the ranking stands until the next retraining."""


def _null_space_term(
    curvature: ms.Curvature, mask: Bools, inverse: Floats, is_ill_conditioned: bool
) -> Floats:
    """What a singular Hessian adds to the kept columns of its inverse, so that a twin takes over for free."""
    null = np.eye(len(mask))[:, mask]
    if is_ill_conditioned:
        for _ in range(3):  # each pass removes the rounding errors of the one before
            null -= curvature.solve(_by_rows(curvature, null))
        # The Hessian's diagonal holds the squared offsets, so the inverse's gives the units.
        variances = inverse[mask].diagonal() * (np.abs(null[mask].diagonal()) > 1 / _NULL_SPACE_WEIGHT)
    else:
        matrix = curvature.dense()[:, mask]
        null -= curvature.solve(matrix)
        diagonal = np.abs(matrix[mask].diagonal())
        variances = 1 / np.where(diagonal > 0, diagonal, 1)
    return np.asarray(_NULL_SPACE_WEIGHT * (null * variances) @ null[mask].T)


def _by_rows(hessian: ms.Curvature, vectors: Floats) -> Floats:
    """Multiply one vector at a time. Each passes over the rows, where a column's offset cancels before squaring."""
    return np.column_stack([hessian.matvec(vector) for vector in vectors.T])


def _blocks(matrix: Floats, parts: Ints) -> Floats:
    return matrix[parts[:, :, None], parts[:, None, :]]
