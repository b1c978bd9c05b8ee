"""The linear model."""

from __future__ import annotations

from typing import ClassVar

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Matrix, true_or_false
from modelsel._interfaces.layout import Layout, RepeatedLayout
from modelsel._models.layers import dense_layout
from modelsel._models.linear_pass import SumOfFeatures

_MANY_OUTPUTS = 50


@attrs.frozen
class Linear(SumOfFeatures):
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

    bias: bool = attrs.field(default=True, validator=true_or_false)
    accepts_sparse: ClassVar[bool] = True

    def design_matrix(self, X: Matrix) -> Matrix:
        return X

    def layout(self, n_inputs: int, n_outputs: int) -> Layout:
        if n_outputs >= _MANY_OUTPUTS:
            return RepeatedLayout(dense_layout((n_inputs, 1), self.bias), n_outputs)
        return dense_layout((n_inputs, n_outputs), self.bias)

    def initial_weights(self, X: Floats, n_outputs: int, rng: np.random.Generator) -> Floats:
        return np.zeros((self.design_matrix(X[:1]).shape[1] + self.bias) * n_outputs)
