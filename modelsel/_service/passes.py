"""A model with its weights and rows filled in."""

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.model import Model
from modelsel._parts.mlp import MLP
from modelsel._parts.mlp_pass import NetPass
from modelsel._service.columns import times, transposed_times


@attrs.frozen
class Pass:
    """Hands each call on to the model."""

    model: Model
    weights: Floats
    X: Floats

    def outputs(self) -> Floats:
        return self.model.outputs(self.weights, self.X)

    def jvp(self, tangent: Floats) -> Floats:
        return self.model.jvp(self.weights, self.X, tangent)

    def vjp(self, cotangent: Floats) -> Floats:
        return self.model.vjp(self.weights, self.X, cotangent)

    def second_order(self, cotangent: Floats, tangent: Floats) -> Floats:
        return self.model.second_order(self.weights, self.X, cotangent, tangent)

    def hessian(self, curvature: Floats, cotangent: Floats | None) -> Floats:
        return self.model.hessian(self.weights, self.X, curvature, cotangent)


@attrs.frozen(eq=False)
class Design:
    """Some rows of X less a centre, which is never formed: products pass over all of X instead."""

    X: Matrix
    rows: Ints
    centre: Floats | None

    def times(self, columns: Floats) -> Floats:
        product = times(self.X, columns)[self.rows]
        return product if self.centre is None else product - self.centre @ columns

    def transposed_times(self, columns: Floats) -> Floats:
        spread = np.column_stack([np.bincount(self.rows, each, self.X.shape[0]) for each in columns.T])
        product = transposed_times(self.X, np.asarray(spread, dtype=np.float64))
        return product if self.centre is None else product - np.outer(self.centre, columns.sum(axis=0))


@attrs.frozen(eq=False)
class LinearPass:
    """`Linear` on a `Design`."""

    design: Design
    bias: bool
    weights: Floats

    def outputs(self) -> Floats:
        return self.jvp(self.weights)

    def jvp(self, tangent: Floats) -> Floats:
        matrix = tangent.reshape(self.design.X.shape[1] + self.bias, -1)
        return self.design.times(matrix[:-1]) + matrix[-1] if self.bias else self.design.times(matrix)

    def vjp(self, cotangent: Floats) -> Floats:
        slopes = self.design.transposed_times(cotangent).ravel()
        return np.concatenate([slopes, cotangent.sum(axis=0)]) if self.bias else slopes


def make_pass(model: Model, weights: Floats, X: Matrix) -> Pass | NetPass:
    """The built-in net keeps its activations between calls. A subclass may have changed any of its methods."""
    return NetPass(model.hidden, weights, X) if type(model) is MLP else Pass(model, weights, X)
