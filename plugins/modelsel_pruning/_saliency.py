"""How much an error changes when a part is removed, by its quadratic expansion at one fit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import modelsel as ms

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

_NULL_SPACE_WEIGHT = (
    1e8  # how much more easily than the others a direction moves that the Hessian does not determine
)
_MOST_INFLATION = 1e8  # a variance inflation above which the dense Hessian has too few digits


class Section(NamedTuple):
    """A run of one fit's weights, with the derivatives there of the error that ranks them.

    Attributes:
        curvature: The Gauss-Newton Hessian of the training cost.
    """

    weights: Floats
    mask: Bools
    gradient: Floats
    hessian: ms.Curvature
    curvature: ms.Curvature


class Zeroing:
    """Saliencies if the other weights stay where they are (OBD). Indices count the weights that the section keeps."""

    def __init__(self, section: Section) -> None:
        weights, mask, gradient, hessian, _ = section
        self._weights, self._gradient = weights[mask], gradient[mask]
        self._hessian = hessian.dense()[np.ix_(mask, mask)]

    def saliencies(self, parts: Ints) -> Floats:
        """For each row of `parts`, the change in the error."""
        weights = self._weights[parts]
        curvature = np.einsum("pi,pij,pj->p", weights, _blocks(self._hessian, parts), weights)
        return np.asarray(curvature / 2 - np.einsum("pi,pi->p", weights, self._gradient[parts]))

    def remove(self, part: Ints) -> None:
        """Move the expansion to where `part` is 0."""
        self._gradient -= self._hessian[:, part] @ self._weights[part]
        self._weights[part] = 0


class Surgery:
    """Saliencies if the other weights follow to the training cost's minimum (OBS). Its methods are `Zeroing`'s."""

    def __init__(self, section: Section) -> None:
        weights, mask, gradient, hessian, curvature = section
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
