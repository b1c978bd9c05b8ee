"""A model with its weights and rows filled in."""

import attrs

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.model import Model
from modelsel._parts.mlp import MLP
from modelsel._parts.mlp_pass import NetPass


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

    def jacobian(self) -> Floats:
        return self.model.jacobian(self.weights, self.X)

    def hessian(self, curvature: Floats, cotangent: Floats | None) -> Floats:
        return self.model.hessian(self.weights, self.X, curvature, cotangent)


def make_pass(model: Model, weights: Floats, X: Floats) -> Pass | NetPass:
    """The built-in net keeps its activations between calls. A subclass may have changed any of its methods."""
    return NetPass(model.hidden, weights, X) if type(model) is MLP else Pass(model, weights, X)
