"""How much an error changes when a part is removed, by its quadratic expansion at one fit."""

import numpy as np
from numpy.typing import NDArray

import modelsel as ms

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

_SOFTNESS = 1e8  # how much more easily than the others a direction moves that J does not determine
_BLURRED = 1e8  # a variance inflation above which the dense Hessian has too few digits


class Zeroing:
    """The other weights stay where they are (OBD). Indices count the weights that `fit` keeps."""

    def __init__(self, fit: ms.Fit, gradient: Floats, hessian: ms.Curvature) -> None:
        self._weights, self._gradient = fit.weights[fit.mask], gradient[fit.mask]
        self._hessian = hessian.dense()[np.ix_(fit.mask, fit.mask)]

    def saliencies(self, parts: Ints) -> Floats:
        """For each row of `parts`, the change in the error."""
        weights = self._weights[parts]
        bend = np.einsum("pi,pij,pj->p", weights, _blocks(self._hessian, parts), weights)
        return np.asarray(bend / 2 - np.einsum("pi,pi->p", weights, self._gradient[parts]))

    def remove(self, part: Ints) -> None:
        """Move the expansion to where `part` is 0."""
        self._gradient -= self._hessian[:, part] @ self._weights[part]
        self._weights[part] = 0


class Surgery:
    """The other weights follow, to the minimum of the training cost (OBS). It is used as `Zeroing` is."""

    def __init__(self, fit: ms.Fit, gradient: Floats, hessian: ms.Curvature) -> None:
        self._weights, self._gradient = fit.weights[fit.mask], gradient[fit.mask]
        inverse = fit.gauss_newton.solve(np.eye(len(fit.mask))[:, fit.mask])
        blurred = bool((inverse[fit.mask].diagonal() * hessian.diagonal()[fit.mask] > _BLURRED).any())
        if fit.gauss_newton.rank < fit.mask.sum():
            inverse += _softness(fit.gauss_newton, fit.mask, inverse, blurred)
        bent = _by_rows(hessian, inverse) if blurred else hessian.matvec(inverse)
        self._inverse, self._bent = inverse[fit.mask], bent[fit.mask]

    def saliencies(self, parts: Ints) -> Floats:
        forces = _solve(_blocks(self._inverse, parts), self._weights[parts][..., None])[..., 0]
        moves, bent = (
            np.einsum("wpi,pi->wp", each[:, parts], forces) for each in (self._inverse, self._bent)
        )
        return np.asarray(np.einsum("wp,wp->p", moves, bent) / 2 - self._gradient @ moves)

    def remove(self, part: Ints) -> None:
        columns, bent = self._inverse[:, part], self._bent[:, part]
        forces = _solve(columns[part], np.column_stack([self._weights[part], columns.T]))
        self._weights -= columns @ forces[:, 0]
        self._gradient -= bent @ forces[:, 0]
        self._inverse -= columns @ forces[:, 1:]
        self._bent -= bent @ forces[:, 1:]


class LeftOut:
    """Each part's own leave-one-out error, with the other weights retrained. It is used as `Zeroing` is."""

    def __init__(self, evaluation: ms.LeaveOneOutEvaluation) -> None:
        self._evaluation, self._kept = evaluation, np.flatnonzero(evaluation.mask)

    def saliencies(self, parts: Ints) -> Floats:
        return self._evaluation.errors_after_flips(self._kept[parts]) - self._evaluation.error

    def remove(self, part: Ints) -> None:
        """The ranking stands until the next retraining."""


def _softness(curvature: ms.Curvature, mask: Bools, inverse: Floats, blurred: bool) -> Floats:
    """What a singular J adds to the kept columns of its inverse, so that a twin takes over for free."""
    null = np.eye(len(mask))[:, mask]
    if blurred:
        for _ in range(3):  # each pass removes the rounding errors of the one before
            null -= curvature.solve(_by_rows(curvature, null))
        # J's diagonal holds the squared offsets, so the inverse's gives the units.
        give = inverse[mask].diagonal() * (np.abs(null[mask].diagonal()) > 1 / _SOFTNESS)
    else:
        matrix = curvature.dense()[:, mask]
        null -= curvature.solve(matrix)
        stiffness = np.abs(matrix[mask].diagonal())
        give = 1 / np.where(stiffness > 0, stiffness, 1)
    return np.asarray(_SOFTNESS * (null * give) @ null[mask].T)


def _by_rows(hessian: ms.Curvature, vectors: Floats) -> Floats:
    """A product with one vector passes over the rows, where a column's offset cancels before it is squared."""
    return np.column_stack([hessian.matvec(vector) for vector in vectors.T])


def _solve(blocks: Floats, right: Floats) -> Floats:
    if blocks.shape[-1] == 1:
        return np.divide(right, blocks, out=np.zeros_like(right), where=blocks != 0)
    try:
        return np.asarray(np.linalg.solve(blocks, right))
    except np.linalg.LinAlgError:  # downdates have used up the digits of a soft direction
        return np.asarray(np.linalg.pinv(blocks, hermitian=True) @ right)


def _blocks(matrix: Floats, parts: Ints) -> Floats:
    return matrix[parts[:, :, None], parts[:, None, :]]
