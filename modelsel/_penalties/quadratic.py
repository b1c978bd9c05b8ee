"""Penalties given by matrices, such as the roughness of a curve."""

from __future__ import annotations

from typing import ClassVar

import attrs
import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Floats, as_floats, read_only
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.regularizer import Regularizer


def _symmetric_stack(matrices: ArrayLike) -> Floats:
    stack = as_floats(matrices, "matrices")
    if stack.ndim != 3 or stack.shape[1] != stack.shape[2] or not stack.size:
        raise InputError(f"matrices must be a list of square matrices, but its shape is {stack.shape}.")
    # Only the symmetric part of P shows in w' P w.
    return read_only((stack + stack.swapaxes(1, 2)) / 2)


@attrs.frozen(unsafe_hash=False)
class Quadratic(Regularizer):
    """The sum of `kappa_i * w' P_i w` over the penalized weights, such as a smoothness penalty.

    Parameters
    ----------
    matrices : sequence of ndarray of shape (penalized weights, penalized weights)
        The positive semidefinite P_i, one for each kappa. They have a row for every weight but the
        output biases.

    Examples
    --------
    Penalize the differences between neighbouring coefficients:

    >>> import numpy as np
    >>> import modelsel as ms
    >>> differences = np.diff(np.eye(5), axis=0)
    >>> ms.Quadratic([differences.T @ differences])
    Quadratic(matrices=<1 of 5 x 5>)
    """

    matrices: Floats = attrs.field(
        converter=_symmetric_stack,
        eq=attrs.cmp_using(eq=np.array_equal),
        repr=lambda stack: f"<{len(stack)} of {stack.shape[1]} x {stack.shape[2]}>",
    )
    is_quadratic: ClassVar[bool] = True

    def kappa_names(self, layout: Layout) -> tuple[str, ...]:
        size, needed = self.matrices.shape[1], layout.penalized.sum()
        if size != needed:
            raise InputError(
                f"regularizer has {size} x {size} matrices, but the model has {needed} penalized weights "
                "(all but the output biases)."
            )
        return tuple(f"matrix {i}" for i in range(len(self.matrices)))

    def value(self, weights: Floats, kappa: Floats, layout: Layout) -> float:
        return float(self.gradient(weights, kappa, layout) @ weights / 2)

    def gradient(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        gradient = np.zeros_like(weights)
        gradient[layout.penalized] = 2 * kappa @ (self.matrices @ weights[layout.penalized])
        return gradient

    def hessian_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return self.gradient(tangent, kappa, layout)

    def mixed_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return 2 * (self.matrices @ weights[layout.penalized]) @ tangent[layout.penalized]

    def hessian(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        matrix = np.zeros((len(weights), len(weights)))
        matrix[np.ix_(layout.penalized, layout.penalized)] = np.tensordot(2 * kappa, self.matrices, axes=1)
        return matrix

    def initial_kappa(self, stiffness: Floats, layout: Layout) -> Floats:
        diagonals = np.abs(self.matrices.diagonal(axis1=1, axis2=2))
        traces = diagonals.sum(axis=1)
        wanted = (diagonals > 0) @ stiffness[layout.penalized]
        return np.asarray(np.divide(wanted, 2 * traces, out=np.ones_like(traces), where=traces > 0))
