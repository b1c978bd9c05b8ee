"""The multilayer perceptron.

Inside this file the rows of X run along the last axis. Layers are narrow, and NumPy is several
times faster when its innermost loop is the long one.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, as_count
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.model import Model
from modelsel._parts.layers import dense_layout


def _widths(hidden: int | Iterable[int]) -> tuple[int, ...]:
    widths = tuple(hidden) if isinstance(hidden, Iterable) else (hidden,)
    if not widths:
        raise InputError("hidden must name at least one layer; without one, use Linear().")
    return tuple(as_count(width, "Each width in hidden", 1) for width in widths)


@attrs.frozen
class MLP(Model):
    """A net of tanh layers with a linear output layer.

    Attributes:
        hidden: The number of units in each hidden layer.
        init: "scaled" draws the first layer in the units of each column, so that no hidden unit
            starts saturated. "fan-in" draws all weights within 0.5 / sqrt(fan-in) whatever the
            columns' units, as Goutte and Larsen (1998) do.
    """

    hidden: tuple[int, ...] = attrs.field(default=(5,), converter=_widths)
    init: Literal["scaled", "fan-in"] = attrs.field(default="scaled", kw_only=True)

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
            layers[0][:-1] /= np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)[:, None]
            layers[0][-1] -= X.mean(axis=0) @ layers[0][:-1]
        return np.concatenate([layer.ravel() for layer in layers])

    def outputs(self, weights: Floats, X: Floats) -> Floats:
        layers = self._layers(weights, X)
        return _affine(layers[-1], _activations(layers, X)[-1]).T

    def jvp(self, weights: Floats, X: Floats, tangent: Floats) -> Floats:
        layers = self._layers(weights, X)
        return _sum_changes(layers, self._layers(tangent, X), _activations(layers, X))[-1].T

    def vjp(self, weights: Floats, X: Floats, cotangent: Floats) -> Floats:
        layers = self._layers(weights, X)
        activations = _activations(layers, X)
        deltas = _deltas(layers, activations, cotangent.T)
        return np.concatenate([_layer_gradient(*pair) for pair in zip(activations, deltas, strict=True)])

    def second_order(self, weights: Floats, X: Floats, cotangent: Floats, tangent: Floats) -> Floats:
        layers, moves = self._layers(weights, X), self._layers(tangent, X)
        activations = _activations(layers, X)
        changes = _sum_changes(layers, moves, activations)
        deltas = _deltas(layers, activations, cotangent.T)
        blocks, delta_change = [], np.zeros_like(deltas[-1])
        for k in range(len(layers) - 1, 0, -1):
            slope = 1 - activations[k] ** 2
            blocks.append(_layer_gradient(activations[k], delta_change))
            through_activations = ((slope * changes[k - 1]) @ deltas[k].T).ravel()
            blocks[-1][: through_activations.size] += through_activations
            delta_change = slope * (moves[k][:-1] @ deltas[k] + layers[k][:-1] @ delta_change)
            delta_change -= 2 * activations[k] * deltas[k - 1] * changes[k - 1]  # tanh'' = -2 tanh tanh'
        blocks.append(_layer_gradient(activations[0], delta_change))
        return np.concatenate(blocks[::-1])

    def jacobian(self, weights: Floats, X: Floats) -> Floats:
        layers = self._layers(weights, X)
        return _jacobian(layers, _activations(layers, X), _identity(layers[-1])).T

    def hessian(self, weights: Floats, X: Floats, curvature: Floats, cotangent: Floats | None) -> Floats:
        layers = self._layers(weights, X)
        activations = _activations(layers, X)
        matrix = _gauss_newton(layers, activations, curvature)
        if cotangent is not None:
            _add_second_order(matrix, layers, activations, _deltas(layers, activations, cotangent.T))
        return matrix

    def _layers(self, weights: Floats, X: Floats) -> list[Floats]:
        """Views of the weights, one (fan-in + 1, fan-out) matrix per layer."""
        layers, start = [], 0
        for fan_in, fan_out in pairwise((X.shape[1], *self.hidden)):
            stop = start + (fan_in + 1) * fan_out
            layers.append(weights[start:stop].reshape(fan_in + 1, fan_out))
            start = stop
        return [*layers, weights[start:].reshape(self.hidden[-1] + 1, -1)]


def _affine(layer: Floats, inputs: Floats) -> Floats:
    sums: Floats = layer[:-1].T @ inputs
    sums += layer[-1][:, None]
    return sums


def _activations(layers: list[Floats], X: Floats) -> list[Floats]:
    """What each layer reads."""
    activations = [X.T]
    for layer in layers[:-1]:
        activations.append(np.tanh(_affine(layer, activations[-1])))
    return activations


def _sum_changes(layers: list[Floats], moves: list[Floats], activations: list[Floats]) -> list[Floats]:
    """Forward mode: how each layer's sums change as the weights move."""
    changes = [_affine(moves[0], activations[0])]
    for layer, move, inputs in zip(layers[1:], moves[1:], activations[1:], strict=True):
        changes.append(_affine(move, inputs) + layer[:-1].T @ ((1 - inputs**2) * changes[-1]))
    return changes


def _deltas(layers: list[Floats], activations: list[Floats], seed: Floats) -> list[Floats]:
    """Reverse mode: derivatives in each layer's sums, from those in the outputs (any, outputs, rows)."""
    deltas = [seed]
    for k in range(len(layers) - 1, 0, -1):
        deltas.append((layers[k][:-1] @ deltas[-1]) * (1 - activations[k] ** 2))
    return deltas[::-1]


def _layer_gradient(inputs: Floats, delta: Floats) -> Floats:
    return np.concatenate([(inputs @ delta.T).ravel(), delta.sum(axis=1)])


def _identity(layer: Floats) -> Floats:
    """The seeds that pick each of a layer's sums in turn."""
    return np.eye(layer.shape[1])[:, :, None]


def _jacobian(layers: list[Floats], activations: list[Floats], seeds: Floats) -> Floats:
    """Each row's gradient for each seed: (weights, seeds, rows) from (seeds, outputs, rows)."""
    n_rows = activations[0].shape[1]
    jacobian = np.empty((sum(layer.size for layer in layers), len(seeds), n_rows))
    start = 0
    for layer, inputs, delta in zip(layers, activations, _deltas(layers, activations, seeds), strict=False):
        block = jacobian[start : start + layer.size].reshape(*layer.shape, len(seeds), n_rows)
        block[-1] = delta.swapaxes(0, 1)
        np.multiply(inputs[:, None, None, :], block[-1], out=block[:-1])
        start += layer.size
    return jacobian


def _gauss_newton(layers: list[Floats], activations: list[Floats], curvature: Floats) -> Floats:
    def flat_jacobian(seeds: Floats) -> Floats:
        jacobian = _jacobian(layers, activations, seeds)
        return jacobian.reshape(len(jacobian), -1)

    identity = _identity(layers[-1])
    if curvature.ndim == 2 and curvature.min() >= 0:
        root = flat_jacobian(identity * np.sqrt(curvature.T))
        return root @ root.T
    blocks = identity * curvature.T if curvature.ndim == 2 else curvature.T
    return flat_jacobian(identity) @ flat_jacobian(blocks).T


def _add_second_order(
    matrix: Floats, layers: list[Floats], activations: list[Floats], deltas: list[Floats]
) -> None:
    """Add what Gauss-Newton leaves out. Each hidden layer gives two terms.

    Its tanh bends: `bend * grad(sum) grad(sum)'` for each unit. And its outgoing weights multiply
    its activations: `delta * tanh' * grad(sum)` between them and all earlier weights.
    """
    start = 0
    for k, (hidden, delta_after) in enumerate(zip(activations[1:], deltas[1:], strict=True)):
        start += layers[k].size
        width, n_rows = hidden.shape
        bend = -2 * hidden * deltas[k]
        outgoing = (1 - hidden**2)[:, None, :] * delta_after
        if k == 0:
            # A unit of the first layer depends on its own weights alone, so the terms are in blocks.
            design = np.vstack([activations[0], np.ones(n_rows)])
            own = np.arange(start).reshape(-1, width).T
            blocks = (bend[:, None, :] * design).reshape(-1, n_rows) @ design.T
            matrix[own[:, :, None], own[:, None, :]] += blocks.reshape(width, len(design), -1)
            cross = np.zeros((width, len(delta_after), len(design), width))
            cross[np.arange(width), :, :, np.arange(width)] = outgoing @ design.T
        else:
            sums = _jacobian(layers[: k + 1], activations, _identity(layers[k]))
            matrix[:start, :start] += (sums * bend).reshape(start, -1) @ sums.reshape(start, -1).T
            cross = outgoing @ sums.transpose(1, 2, 0)
        after = slice(start, start + width * len(delta_after))
        matrix[after, :start] += cross.reshape(-1, start)
        matrix[:start, after] += cross.reshape(-1, start).T
