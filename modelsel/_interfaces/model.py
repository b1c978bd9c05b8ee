"""The interface of models."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.layout import Layout


class Model(ABC):
    """A smooth function f(X; w), described by its products with vectors.

    A model holds settings, never weights or data, and changes none of its arguments. `weights` and
    `tangent` have one entry per weight. Outputs and `cotangent` have the shape (rows, outputs).
    """

    is_linear: ClassVar[bool] = False
    """Whether the outputs are linear in the weights."""

    @abstractmethod
    def layout(self, n_inputs: int, n_outputs: int) -> Layout:
        """Describe the weights of a model of this size."""

    @abstractmethod
    def initial_weights(self, X: Floats, n_outputs: int, rng: np.random.Generator) -> Floats:
        """Draw weights to train from, for outputs of about unit size. The core sets the output biases."""

    @abstractmethod
    def outputs(self, weights: Floats, X: Floats) -> Floats:
        """f(X; w), before the loss's link function."""

    @abstractmethod
    def jvp(self, weights: Floats, X: Floats, tangent: Floats) -> Floats:
        """The derivative of the outputs as the weights move along `tangent`."""

    @abstractmethod
    def vjp(self, weights: Floats, X: Floats, cotangent: Floats) -> Floats:
        """The gradient of `sum(cotangent * outputs)` in the weights."""

    @abstractmethod
    def second_order(self, weights: Floats, X: Floats, cotangent: Floats, tangent: Floats) -> Floats:
        """The derivative of `vjp` as the weights move along `tangent`, with `cotangent` held fixed."""

    def jacobian(self, weights: Floats, X: Floats) -> Floats:
        """d outputs / d weights, shaped (rows, outputs, weights). Override it for speed."""
        return np.stack([self.jvp(weights, X, unit) for unit in np.eye(len(weights))], axis=-1)

    def hessian(self, weights: Floats, X: Floats, curvature: Floats, cotangent: Floats | None) -> Floats:
        """The Hessian in the weights of a sum of losses, one per row. Override it for speed.

        `cotangent` and `curvature` are that sum's first and second derivatives in the outputs, the
        second in either shape of `Loss.hessian`. With `cotangent=None`, give the Gauss-Newton form.
        """
        jacobian = self.jacobian(weights, X)
        matrix: Floats = np.tensordot(jacobian, curved(curvature, jacobian), axes=([0, 1], [0, 1]))
        if cotangent is not None and not self.is_linear:
            matrix += [self.second_order(weights, X, cotangent, unit) for unit in np.eye(len(weights))]
        return matrix


def curved(curvature: Floats, changes: Floats) -> Floats:
    """Multiply `changes`, shaped (rows, outputs, any), by each row's loss Hessian."""
    return curvature[:, :, None] * changes if curvature.ndim == 2 else curvature @ changes
