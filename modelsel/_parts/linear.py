"""The linear model."""

from itertools import combinations_with_replacement
from typing import ClassVar

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.model import Model
from modelsel._parts.layers import dense_layout


@attrs.frozen
class Linear(Model):
    """A linear model, or a generalized linear one with a loss that has a link.

    `weights.reshape(-1, n_outputs)` has a row per column of X, then a row of biases.
    """

    bias: bool = attrs.field(default=True)
    is_linear: ClassVar[bool] = True

    @bias.validator
    def _check_bias(self, _: object, bias: object) -> None:
        if not isinstance(bias, bool | np.bool_):
            raise InputError(f"bias must be True or False, not {bias!r}.")

    def layout(self, n_inputs: int, n_outputs: int) -> Layout:
        return dense_layout((n_inputs, n_outputs), self.bias)

    def initial_weights(self, X: Floats, n_outputs: int, rng: np.random.Generator) -> Floats:
        return np.zeros((X.shape[1] + self.bias) * n_outputs)

    def outputs(self, weights: Floats, X: Floats) -> Floats:
        matrix = weights.reshape(X.shape[1] + self.bias, -1)
        outputs: Floats = X @ matrix[:-1] + matrix[-1] if self.bias else X @ matrix
        return outputs

    def jvp(self, weights: Floats, X: Floats, tangent: Floats) -> Floats:
        return self.outputs(tangent, X)

    def vjp(self, weights: Floats, X: Floats, cotangent: Floats) -> Floats:
        slopes = (X.T @ cotangent).ravel()
        return np.concatenate([slopes, cotangent.sum(axis=0)]) if self.bias else slopes

    def second_order(self, weights: Floats, X: Floats, cotangent: Floats, tangent: Floats) -> Floats:
        return np.zeros_like(weights)

    def hessian(self, weights: Floats, X: Floats, curvature: Floats, cotangent: Floats | None) -> Floats:
        design = np.vstack([X.T, np.ones(len(X))]) if self.bias else X.T
        size, n_outputs = len(design), curvature.shape[1]
        blocks = np.zeros((size, n_outputs, size, n_outputs))
        if curvature.ndim == 2:
            for k in range(n_outputs):
                blocks[:, k, :, k] = _weighted_gram(design, curvature[:, k])
        else:
            for j, k in combinations_with_replacement(range(n_outputs), 2):
                blocks[:, j, :, k] = blocks[:, k, :, j] = _weighted_gram(design, curvature[:, j, k])
        return blocks.reshape(len(weights), len(weights))


def _weighted_gram(design: Floats, weights: Floats) -> Floats:
    """D diag(weights) D'. Weights of one sign allow a symmetric product, which is half the work."""
    if weights.min() < 0 < weights.max():
        return (design * weights) @ design.T
    scaled = design * np.sqrt(np.abs(weights))
    gram: Floats = scaled @ scaled.T
    return -gram if weights.min() < 0 else gram
