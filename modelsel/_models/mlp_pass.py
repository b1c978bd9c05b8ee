"""A net's outputs and derivatives at one set of weights.

Inside this file the rows of X run along the last axis. Layers are narrow, and NumPy is several
times faster when its innermost loop is the long one.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.model import ForwardPass, Model, times_curvature


def _split_layers(weights: Floats, n_inputs: int, hidden: tuple[int, ...]) -> list[Floats]:
    """Views of the weights, one (fan-in + 1, fan-out) matrix per layer."""
    layers, start = [], 0
    for fan_in, fan_out in pairwise((n_inputs, *hidden)):
        stop = start + (fan_in + 1) * fan_out
        layers.append(weights[start:stop].reshape(fan_in + 1, fan_out))
        start = stop
    return [*layers, weights[start:].reshape(hidden[-1] + 1, -1)]


class MLPPass(ForwardPass):
    """A net's forward pass, which keeps the activations for every derivative to share."""

    def __init__(self, model: Model, hidden: tuple[int, ...], weights: Floats, X: Floats) -> None:
        super().__init__(model, weights, X)
        self._sizes = (X.shape[1], hidden)
        self._layers = _split_layers(weights, *self._sizes)
        self._activations = [X.T]  # what each layer reads
        for layer in self._layers[:-1]:
            sums = _affine(layer, self._activations[-1])
            self._activations.append(np.tanh(sums, out=sums))

    def outputs(self) -> Floats:
        return _affine(self._layers[-1], self._activations[-1]).T

    def jvp(self, tangent: Floats) -> Floats:
        return self._sum_changes(_split_layers(tangent, *self._sizes))[-1].T

    def vjp(self, cotangent: Floats) -> Floats:
        pairs = zip(self._activations, self._deltas(cotangent.T), strict=True)
        return np.concatenate([_layer_gradient(*pair) for pair in pairs])

    def second_order(self, cotangent: Floats, tangent: Floats) -> Floats:
        return self.hessian_product(np.zeros_like(cotangent), cotangent, tangent)

    def hessian_product(self, curvature: Floats, cotangent: Floats | None, tangent: Floats) -> Floats:
        """`hessian` times `tangent`, in one pass forward and one back."""
        layers, activations, moves = self._layers, self._activations, _split_layers(tangent, *self._sizes)
        changes = self._sum_changes(moves)
        delta_change = times_curvature(curvature, changes[-1].T[:, :, None])[:, :, 0].T
        if cotangent is None:
            return self.vjp(delta_change.T)
        blocks, deltas = [], self._deltas(cotangent.T)
        for k in range(len(layers) - 1, 0, -1):
            slope = self._slopes[k - 1]
            blocks.append(_layer_gradient(activations[k], delta_change))
            through_activations = ((slope * changes[k - 1]) @ deltas[k].T).ravel()
            blocks[-1][: through_activations.size] += through_activations
            delta_change = slope * (_back(moves[k], deltas[k]) + _back(layers[k], delta_change))
            delta_change -= 2 * activations[k] * deltas[k - 1] * changes[k - 1]  # tanh'' = -2 tanh tanh'
        blocks.append(_layer_gradient(activations[0], delta_change))
        return np.concatenate(blocks[::-1])

    def jacobian(self) -> Floats:
        return self._jacobian(_identity(self._layers[-1]), len(self._layers)).T

    def hessian(self, curvature: Floats, cotangent: Floats | None) -> Floats:
        matrix = self._gauss_newton(curvature)
        if cotangent is not None:
            self._add_second_order(matrix, self._deltas(cotangent.T))
        return matrix

    @cached_property
    def _slopes(self) -> list[Floats]:
        """tanh' in each hidden layer."""
        return [1 - hidden * hidden for hidden in self._activations[1:]]

    def _sum_changes(self, moves: list[Floats]) -> list[Floats]:
        """Forward mode: how each layer's sums change as the weights move."""
        changes = [_affine(moves[0], self._activations[0])]
        for k in range(1, len(moves)):
            through_inputs = self._layers[k][:-1].T @ (self._slopes[k - 1] * changes[-1])
            changes.append(_affine(moves[k], self._activations[k]) + through_inputs)
        return changes

    def _deltas(self, seed: Floats, depth: int | None = None) -> list[Floats]:
        """Reverse mode: derivatives in each layer's sums, from those in layer `depth` (any, units, rows)."""
        deltas = [seed]
        for k in range((depth or len(self._layers)) - 1, 0, -1):
            deltas.append(_back(self._layers[k], deltas[-1]) * self._slopes[k - 1])
        return deltas[::-1]

    def _jacobian(self, seeds: Floats, depth: int) -> Floats:
        """Each row's gradient for each seed: (weights, seeds, rows) from (seeds, units, rows)."""
        layers, n_rows = self._layers[:depth], self._activations[0].shape[1]
        jacobian = np.empty((sum(layer.size for layer in layers), len(seeds), n_rows))
        start = 0
        for layer, inputs, delta in zip(layers, self._activations, self._deltas(seeds, depth), strict=False):
            block = jacobian[start : start + layer.size].reshape(*layer.shape, len(seeds), n_rows)
            block[-1] = delta.swapaxes(0, 1)
            np.multiply(inputs[:, None, None, :], block[-1], out=block[:-1])
            start += layer.size
        return jacobian

    def _gauss_newton(self, curvature: Floats) -> Floats:
        def flat_jacobian(seeds: Floats) -> Floats:
            jacobian = self._jacobian(seeds, len(self._layers))
            return jacobian.reshape(len(jacobian), -1)

        identity = _identity(self._layers[-1])
        if curvature.ndim == 2 and curvature.min() >= 0:
            root = flat_jacobian(identity * np.sqrt(curvature.T))
            return root @ root.T
        blocks = identity * curvature.T if curvature.ndim == 2 else curvature.T
        return flat_jacobian(identity) @ flat_jacobian(blocks).T

    def _add_second_order(self, matrix: Floats, deltas: list[Floats]) -> None:
        """Add what Gauss-Newton leaves out. Each hidden layer gives two terms.

        Its tanh is curved: `curvature * grad(sum) grad(sum)'` for each unit. And its outgoing weights multiply
        its activations: `delta * tanh' * grad(sum)` between them and all earlier weights.
        """
        start = 0
        for k, (hidden, delta_after) in enumerate(zip(self._activations[1:], deltas[1:], strict=True)):
            start += self._layers[k].size
            width, n_rows = hidden.shape
            curvature = -2 * hidden * deltas[k]
            outgoing = self._slopes[k][:, None, :] * delta_after
            if k == 0:
                # A unit of the first layer depends on its own weights alone, so the terms are in blocks.
                design = np.vstack([self._activations[0], np.ones(n_rows)])
                for unit in range(width):
                    matrix[unit:start:width, unit:start:width] += (design * curvature[unit]) @ design.T
                own = (outgoing.reshape(-1, n_rows) @ design.T).reshape(width, -1, len(design))
                cross = own[:, :, :, None] * np.eye(width)[:, None, None, :]
            else:
                sums = self._jacobian(_identity(self._layers[k]), k + 1)
                matrix[:start, :start] += (sums * curvature).reshape(start, -1) @ sums.reshape(start, -1).T
                cross = outgoing @ sums.transpose(1, 2, 0)
            after = slice(start, start + width * len(delta_after))
            matrix[after, :start] += cross.reshape(-1, start)
            matrix[:start, after] += cross.reshape(-1, start).T


def _affine(layer: Floats, inputs: Floats) -> Floats:
    sums: Floats = layer[:-1].T @ inputs
    sums += layer[-1][:, None]
    return sums


def _back(layer: Floats, delta: Floats) -> Floats:
    """`layer` times `delta`. Over a single unit, matmul is several times slower than broadcasting."""
    return layer[:-1] * delta if layer.shape[1] == 1 else layer[:-1] @ delta


def _layer_gradient(inputs: Floats, delta: Floats) -> Floats:
    return np.concatenate([(inputs @ delta.T).ravel(), delta.sum(axis=1)])


def _identity(layer: Floats) -> Floats:
    """The seeds that pick each of a layer's sums in turn."""
    return np.eye(layer.shape[1])[:, :, None]
