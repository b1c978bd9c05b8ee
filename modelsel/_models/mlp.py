"""The multilayer perceptron."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import ClassVar, Literal

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Matrix, as_count, issparse
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.model import ForwardPass, Model
from modelsel._models.layers import dense_layout
from modelsel._models.mlp_pass import MLPPass


def _widths(hidden: int | Iterable[int]) -> tuple[int, ...]:
    widths = tuple(hidden) if isinstance(hidden, Iterable) else (hidden,)
    if not widths:
        raise InputError("hidden must name at least one layer; without one, use Linear().")
    return tuple(as_count(width, "Each width in hidden", 1) for width in widths)


@attrs.frozen
class MLP(Model):
    """A net of tanh layers with a linear output layer.

    Parameters
    ----------
    hidden : int or sequence of int, default (5,)
        The number of units in each hidden layer.
    init : {"scaled", "fan-in"}, default "scaled"
        "scaled" draws the first layer in the units of each column, so that no hidden unit starts
        saturated. "fan-in" draws all weights within 0.5 / sqrt(fan-in) whatever the columns' units, as
        Goutte and Larsen (1998) do.

    Examples
    --------
    >>> import modelsel as ms
    >>> len(ms.MLP(hidden=(5,)).layout(n_inputs=10, n_outputs=1).layer)
    61
    """

    hidden: tuple[int, ...] = attrs.field(default=(5,), converter=_widths)
    init: Literal["scaled", "fan-in"] = attrs.field(default="scaled", kw_only=True)
    accepts_sparse: ClassVar[bool] = True

    @init.validator
    def _check_init(self, _: object, init: object) -> None:
        if init not in ("scaled", "fan-in"):
            raise InputError(f"init must be 'scaled' or 'fan-in', not {init!r}.")

    def layout(self, n_inputs: int, n_outputs: int) -> Layout:
        return dense_layout((n_inputs, *self.hidden, n_outputs))

    def initial_weights(self, X: Floats, n_outputs: int, rng: np.random.Generator) -> Floats:
        reach = 1.0 if self.init == "scaled" else 0.5
        layers = [
            rng.uniform(-reach, reach, (fan_in + 1, fan_out)) / np.sqrt(max(fan_in, 1))
            for fan_in, fan_out in pairwise((X.shape[1], *self.hidden, n_outputs))
        ]
        if self.init == "scaled":
            means = X.mean(axis=0, dtype=np.float64)
            spreads = (
                np.sqrt(np.abs((X * X).mean(axis=0) - means**2))
                if issparse(X)
                else X.std(axis=0, dtype=np.float64)
            )
            varies = spreads > 1e-7 * np.abs(means) if issparse(X) else X.max(axis=0) > X.min(axis=0)
            layers[0][:-1] /= np.where(varies, spreads, np.inf)[:, None]
            layers[0][-1] -= means @ layers[0][:-1]
        return np.concatenate([layer.ravel() for layer in layers])

    def forward_pass(self, weights: Floats, X: Matrix) -> ForwardPass:
        return MLPPass(self, self.hidden, weights, X)

    def outputs(self, weights: Floats, X: Floats) -> Floats:
        return MLPPass(self, self.hidden, weights, X).outputs()

    def jvp(self, weights: Floats, X: Floats, tangent: Floats) -> Floats:
        return MLPPass(self, self.hidden, weights, X).jvp(tangent)

    def vjp(self, weights: Floats, X: Floats, cotangent: Floats) -> Floats:
        return MLPPass(self, self.hidden, weights, X).vjp(cotangent)

    def second_order(self, weights: Floats, X: Floats, cotangent: Floats, tangent: Floats) -> Floats:
        return MLPPass(self, self.hidden, weights, X).second_order(cotangent, tangent)

    def jacobian(self, weights: Floats, X: Floats) -> Floats:
        return MLPPass(self, self.hidden, weights, X).jacobian()

    def hessian(self, weights: Floats, X: Floats, curvature: Floats, cotangent: Floats | None) -> Floats:
        return MLPPass(self, self.hidden, weights, X).hessian(curvature, cotangent)
