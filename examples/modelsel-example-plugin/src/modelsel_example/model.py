"""A model that gives only the products. modelsel builds its Jacobian and Hessian from them."""

from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import ArrayLike

import modelsel as ms
from modelsel_example._fields import Floats, count


class _Blocks(NamedTuple):
    """The weights, or a change in them, in their order."""

    scales: Floats  # (units, inputs)
    shifts: Floats  # (units, inputs)
    heights: Floats  # (units, outputs)
    biases: Floats  # (outputs,)

    def offsets(self, X: Floats) -> Floats:
        """Of each row from each centre: (rows, units, inputs)."""
        return X[:, None] * self.scales - self.shifts


@attrs.frozen
class RadialBasis(ms.Model):
    """A sum of Gaussian bumps, whose centres, widths and heights are all trained.

    A bump is exp(-|scales * x - shifts|^2 / 2), so it ignores an input whose scale is pruned to 0.
    """

    units: int = attrs.field(default=4, validator=count)

    def layout(self, n_inputs: int, n_outputs: int) -> ms.Layout:
        bump, column = np.indices((self.units, n_inputs)).reshape(2, -1)
        read = np.repeat(np.arange(self.units), n_outputs)
        blocks: list[tuple[ArrayLike, ...]] = [  # layer, input, unit, source, is_bias
            (0, column, bump, -1, False),
            (0, -1, bump, -1, True),
            (1, -1, read, read, False),
            (1, -1, np.full(n_outputs, -1), -1, True),
        ]
        layer, input_, unit, source, is_bias = np.hstack([np.broadcast_arrays(*block) for block in blocks])
        return ms.Layout(layer=layer, input=input_, unit=unit, source=source, is_bias=is_bias)

    def initial_weights(self, X: Floats, n_outputs: int, rng: np.random.Generator) -> Floats:
        # Each bump starts on a row, and wide enough to reach the others.
        spreads = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
        scales = np.tile(1 / (spreads * np.sqrt(X.shape[1])), (self.units, 1))
        centres = rng.choice(X, self.units, replace=len(X) < self.units)
        heights = rng.normal(size=(self.units, n_outputs)) / np.sqrt(self.units)
        return _join(scales, scales * centres, heights, np.zeros(n_outputs))

    def outputs(self, weights: Floats, X: Floats) -> Floats:
        at, _, bumps = self._forward(weights, X)
        return bumps @ at.heights + at.biases

    def jvp(self, weights: Floats, X: Floats, tangent: Floats) -> Floats:
        at, offsets, bumps = self._forward(weights, X)
        change = self._split(tangent, X)
        d_bumps = -bumps * np.vecdot(offsets, change.offsets(X))
        return np.asarray(d_bumps @ at.heights + bumps @ change.heights + change.biases)

    def vjp(self, weights: Floats, X: Floats, cotangent: Floats) -> Floats:
        at, offsets, bumps = self._forward(weights, X)
        pulls = (cotangent @ at.heights.T * bumps)[..., None]
        return _join(*_first_layer(pulls * offsets, X), bumps.T @ cotangent, cotangent.sum(axis=0))

    def second_order(self, weights: Floats, X: Floats, cotangent: Floats, tangent: Floats) -> Floats:
        # The product rule, applied to each line of `vjp`.
        at, offsets, bumps = self._forward(weights, X)
        change = self._split(tangent, X)
        d_offsets = change.offsets(X)
        d_bumps = -bumps * np.vecdot(offsets, d_offsets)
        by_bumps = cotangent @ at.heights.T
        pulls = (by_bumps * bumps)[..., None]
        d_pulls = (cotangent @ change.heights.T * bumps + by_bumps * d_bumps)[..., None]
        first = _first_layer(d_pulls * offsets + pulls * d_offsets, X)
        return _join(*first, d_bumps.T @ cotangent, np.zeros_like(at.biases))

    def _forward(self, weights: Floats, X: Floats) -> tuple[_Blocks, Floats, Floats]:
        at = self._split(weights, X)
        offsets = at.offsets(X)
        return at, offsets, np.exp(-np.vecdot(offsets, offsets) / 2)

    def _split(self, weights: Floats, X: Floats) -> _Blocks:
        size = 2 * self.units * X.shape[1]
        first = weights[:size].reshape(2, self.units, X.shape[1])
        last = weights[size:].reshape(self.units + 1, -1)
        return _Blocks(first[0], first[1], last[:-1], last[-1])


def _first_layer(by_shifts: Floats, X: Floats) -> tuple[Floats, Floats]:
    """The gradients in the scales and the shifts, from each row's gradient in the shifts."""
    return -np.einsum("rui,ri->ui", by_shifts, X), by_shifts.sum(axis=0)


def _join(*blocks: Floats) -> Floats:
    return np.concatenate(blocks, axis=None)
