"""The sweep operator (Goodnight, 1979): what a quadratic cost does when weights are removed or added."""

from __future__ import annotations

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, Ints


class Sweep:
    """Predict how retraining moves the weights when a set of them is removed or added.

    The cost is taken as quadratic, and as minimized over the kept weights. To flip a set is to remove its
    kept weights and add its pruned ones. That moves the weights by `directions[:, set] @ lengths`. Every
    array may have leading axes, such as one for the folds. In both methods, `sets` is an array of shape
    (sets, size), with a row of weight numbers for each flip.

    Parameters
    ----------
    inverse : ndarray of shape (..., weights, weights)
        The inverse of the cost's Hessian over the kept weights, with zeros for the pruned ones.
    weights : ndarray of shape (..., weights)
        The weights at the minimum.
    kept : ndarray of bool, optional
        Which weights are kept. By default all are, and the last two arguments are not needed.
    hessian : ndarray of shape (..., weights, weights), optional
        The cost's Hessian over all weights.
    gradient : ndarray of shape (..., weights), optional
        The cost's gradient, which is 0 for the kept weights.

    Attributes
    ----------
    directions : ndarray of shape (..., weights, weights)
        Column i moves weight i while the other kept weights stay at their minimum.

    Examples
    --------
    >>> import numpy as np
    >>> import modelsel as ms
    >>> hessian = np.array([[2.0, 1.0], [1.0, 2.0]])
    >>> sweep = ms.Sweep(np.linalg.inv(hessian), weights=np.array([1.0, 1.0]))
    >>> (lengths,) = sweep.lengths(np.array([[0]]))
    >>> print(sweep.directions[:, [0]] @ lengths)
    [-1.   0.5]
    """

    def __init__(
        self,
        inverse: Floats,
        weights: Floats,
        *,
        kept: Bools | None = None,
        hessian: Floats | None = None,
        gradient: Floats | None = None,
    ) -> None:
        if kept is None:
            self.directions, self._swept, self._distances = inverse, -inverse, weights
            return
        if hessian is None or gradient is None:
            raise TypeError("With kept, a Sweep needs the hessian and the gradient too.")
        self.directions = np.where(kept, inverse, np.eye(len(kept)) - inverse @ hessian)
        self._swept = np.where(kept[:, None], -self.directions, hessian @ self.directions)
        # A flip goes on until a kept weight is 0, or until the cost's slope in a pruned one is.
        self._distances = np.where(kept, weights, -gradient)

    def lengths(self, sets: Ints) -> Floats:
        """Find how far each flip moves along the directions of its weights, shaped (..., sets, size)."""
        return _solve(self._pivots(sets), self._distances[..., sets, None])[..., 0]

    def inverse_pivots(self, sets: Ints) -> Floats:
        """Find how each flip changes `inverse`.

        Returns
        -------
        ndarray of shape (..., sets, size, size)
            For each set a matrix P. With `D = directions[:, set]`, the flip adds `D @ P @ D.T` to `inverse`.
        """
        pivots = self._pivots(sets)
        return _solve(pivots, np.broadcast_to(np.eye(sets.shape[1]), pivots.shape))

    def _pivots(self, sets: Ints) -> Floats:
        return self._swept[..., sets[:, :, None], sets[:, None, :]]


def _solve(blocks: Floats, right: Floats) -> Floats:
    if blocks.shape[-1] == 1:
        return np.divide(right, blocks, out=np.zeros(right.shape), where=blocks != 0)
    try:
        return np.asarray(np.linalg.solve(blocks, right))
    except np.linalg.LinAlgError:  # rounding has used up the digits of a direction that is barely determined
        return np.asarray(np.linalg.pinv(blocks, hermitian=True) @ right)
