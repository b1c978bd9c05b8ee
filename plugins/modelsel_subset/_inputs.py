"""A linear model's inputs, each with the weights that enter and leave together."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

import modelsel as ms

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

_FEW_DIGITS, _ROUNDING = 1e-10, 1e-24  # of a curvature that includes the column's mean


def as_tuple(keep: Iterable[int] | int | None) -> tuple[int, ...]:
    if keep is None:
        return ()
    return tuple(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else (keep,)


class Inputs:
    """A linear model's inputs, numbered as in `Problem.input_groups`.

    Attributes:
        is_fixed: For each, whether it is always kept.
        curvatures: The mean second derivative of the error in its weights, where the biases follow them.
        root_sizes: The square root of the number of its weights.
        top: The level of the penalty at which the first of them enters a lasso.
    """

    def __init__(self, problem: ms.Problem, keep: Iterable[int], constant: ms.Fit) -> None:
        layout, self.count = problem.layout, int(problem.input_groups.max(initial=-1)) + 1
        self._numbers = np.append(problem.input_groups, self.count)[layout.input]
        self.is_fixed = np.isin(np.arange(self.count), problem.input_groups[list(keep)])
        sizes = np.maximum(self._sums(np.ones(problem.n_weights)), 1)
        self.root_sizes: Floats = np.sqrt(sizes)
        self.curvatures: Floats = self._sums(_centred_curvatures(constant, ~layout.penalized)) / sizes
        spreads, slopes = np.sqrt(self.curvatures) * self.root_sizes, self.norms(constant.training_gradient)
        self.top = float(
            np.divide(slopes, spreads, out=np.zeros_like(slopes), where=spreads > 0).max(initial=0)
        )

    def norms(self, weights: Floats) -> Floats:
        return np.sqrt(self._sums(weights**2))

    def spread(self, by_input: Floats, other: float) -> Floats:
        """Give each weight its input's value, or `other` if it belongs to none."""
        return np.asarray(np.append(by_input, other)[self._numbers])

    def mask(self, chosen: Bools) -> Bools:
        """Make the mask that keeps the chosen and the fixed inputs, and the weights that belong to no input."""
        return np.asarray(np.append(chosen | self.is_fixed, True)[self._numbers])

    def _sums(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._numbers, values, self.count + 1)[:-1], dtype=np.float64)


def _centred_curvatures(fit: ms.Fit, biases: Bools) -> Floats:
    """Compute each weight's curvature without its column's mean, which the bias takes up. A constant has none."""
    hessian = fit.training_hessian
    whole = np.abs(hessian.diagonal())
    centred, owners, means = whole.copy(), np.zeros(len(whole), dtype=int), np.zeros_like(whole)
    for bias in np.flatnonzero(biases & (whole > 0)):
        slopes = hessian.matvec(1.0 * (np.arange(len(whole)) == bias)) / whole[bias]
        rest = whole - slopes**2 * whole[bias]
        is_own = rest < centred
        centred[is_own], owners[is_own], means[is_own] = rest[is_own], bias, slopes[is_own]
    # A mean far above the spread leaves few digits in that difference. A product keeps them.
    for weight in np.flatnonzero((centred < _FEW_DIGITS * whole) & ~biases):
        direction = np.zeros_like(whole)
        direction[[weight, owners[weight]]] = 1, -means[weight]
        centred[weight] = direction @ hessian.matvec(direction)
    return np.asarray(centred * (centred > _ROUNDING * whole))
