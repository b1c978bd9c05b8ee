"""The linear model."""

from __future__ import annotations

from typing import ClassVar

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.model import Model
from modelsel._linalg.centred_rows import CentredRows
from modelsel._models.layers import dense_layout
from modelsel._models.linear_pass import LinearPass


@attrs.frozen
class Linear(Model):
    """A linear model, or a generalized linear one if the loss has a link.

    `weights.reshape(-1, n_outputs)` has a row for each column of X, and then a row of biases.

    Parameters
    ----------
    bias : bool, default True
        Whether the model has an intercept. It is never penalized or pruned.

    Examples
    --------
    >>> import modelsel as ms
    >>> problem = ms.Problem([[0], [1], [2]], [1, 3, 5], ms.Linear(), validation=None)
    >>> print(problem.fit(0.0).weights.round(6))
    [2. 1.]
    """

    bias: bool = attrs.field(default=True)
    is_linear: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = True

    @bias.validator
    def _check_bias(self, _: object, bias: object) -> None:
        if not isinstance(bias, bool | np.bool_):
            raise InputError(f"bias must be True or False, not {bias!r}.")

    def design_matrix(self, X: Matrix) -> Matrix:
        return X

    def layout(self, n_inputs: int, n_outputs: int) -> Layout:
        return dense_layout((n_inputs, n_outputs), self.bias)

    def initial_weights(self, X: Floats, n_outputs: int, rng: np.random.Generator) -> Floats:
        return np.zeros((self.design_matrix(X[:1]).shape[1] + self.bias) * n_outputs)

    def outputs(self, weights: Floats, X: Floats) -> Floats:
        return self._at(weights, X).outputs()

    def jvp(self, weights: Floats, X: Floats, tangent: Floats) -> Floats:
        return self.outputs(tangent, X)

    def vjp(self, weights: Floats, X: Floats, cotangent: Floats) -> Floats:
        return self._at(weights, X).vjp(cotangent)

    def second_order(self, weights: Floats, X: Floats, cotangent: Floats, tangent: Floats) -> Floats:
        return np.zeros_like(weights)

    def hessian(self, weights: Floats, X: Floats, curvature: Floats, cotangent: Floats | None) -> Floats:
        return self._at(weights, X).hessian(curvature, cotangent)

    def _at(self, weights: Floats, X: Matrix) -> LinearPass:
        return LinearPass(self, weights, CentredRows(self.design_matrix(X)), self.bias)
