"""Solving `(G + diag(decays)) x = b` for many targets at once, where all share G and each has its own decays.

Arrays have a row for each target. Conjugate gradients run in single precision, and residuals in the problem's own
precision correct them.
"""

from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._linalg.backend import Array, Backend

_SINGLE_TOLERANCE, _DOUBLE_TOLERANCE = 2e-5, 1e-10
_INNER_TOLERANCE = 2e-5  # single precision gives so much safely
_LEAST_COST = 1e-6  # of the whole: single precision cannot measure less
_FEW_LEFT = 0.3  # of the targets, which then go on alone
_FIRST_STEPS = 40
_FEW_COMPONENTS, _LITTLE_WORK = 24, 1e9  # there, a factor for each target costs no more than iteration
_STEPS_PER_COMPONENT = 1.0  # so many take about as long as a factor
_NUMBERS_AT_ONCE = 4e6


class Iterate(NamedTuple):
    x: Array
    residual: Array


@attrs.define(eq=False)
class Progress:
    """Where an iteration stands, for one with other decays to go on from.

    Attributes:
        pulls: The solution times the matrix's diagonal, which hardly depends on the decays.
        longest: Each target's longest step so far, which bounds the error that a residual may hide.
    """

    pulls: Array | None = None
    longest: Array | None = None


class System:
    """The Gram matrix of the components over some rows, about their mean there."""

    def __init__(
        self, backend: Backend, components: Array, rows: Ints, shares: Floats, has_intercept: bool
    ) -> None:
        self.backend, self._xp, self._components, self._rows = (
            backend,
            backend.xp,
            components,
            backend.put(rows),
        )
        self.size, self._mass, self.has_intercept = (
            int(components.shape[1]),
            float(shares.sum()),
            has_intercept,
        )
        self.roots = np.sqrt(shares / self._mass).astype(backend.dtype)

    def design(self) -> Array:
        """The centred rows, scaled so that G is their product with themselves."""
        rows, roots = self._xp.take(self._components, self._rows, axis=0), self.backend.put(self.roots)
        rows /= self._mass**0.5
        if self.has_intercept:
            rows -= roots[:, None] * (roots @ rows)
        return rows

    def is_direct(self, n_targets: int) -> bool:
        return self.size <= _FEW_COMPONENTS or n_targets * self.size**3 <= _LITTLE_WORK

    def times(self, x: Array) -> Array:
        matrix = self._matrix if x.dtype == self._matrix.dtype else self._single
        return x @ matrix if self._has_gram else x @ matrix.T @ matrix

    def inverse_diagonal(self, decays: Array) -> Array:
        """Give 1 over the matrix's diagonal, which is the preconditioner."""
        return 1 / (self.diagonal + self._xp.astype(decays, self._xp.float32, copy=False))

    def improved(
        self,
        decays: Array,
        right: Array,
        tolerance: float,
        max_steps: int,
        progress: Progress,
        whole: float = 0,
    ) -> Iterate:
        """Take steps of conjugate gradients, until what is left to gain is `tolerance` squared of a reference.

        That is what has been gained or, if the cost at 0 is given as `whole`, the cost that remains.
        """
        xp, inverse = self._xp, self.inverse_diagonal(decays)
        decays, right = (xp.astype(each, xp.float32, copy=False) for each in (decays, right))
        if progress.pulls is None or progress.longest is None:
            x, residual, longest = xp.zeros_like(right), 1 * right, xp.ones_like(xp.vecdot(right, right))
        else:
            x, longest = inverse * progress.pulls, 1 * progress.longest
            residual = right - self.times(x) - decays * x
        self._step(
            decays,
            inverse,
            x,
            residual,
            longest,
            whole - xp.vecdot(x, right + residual),
            tolerance,
            max_steps,
        )
        progress.pulls, progress.longest = x / inverse, longest
        return Iterate(x, residual)

    def _step(
        self,
        decays: Array,
        inverse: Array,
        x: Array,
        residual: Array,
        longest: Array,
        costs: Array,
        tolerance: float,
        max_steps: int,
    ) -> None:
        """Move `x`, `residual` and `longest` in place."""
        xp, tiny = self._xp, 1e-37
        size = xp.vecdot(residual, direction := inverse * residual)
        for number in range(max_steps):
            is_open = size * longest > tolerance**2 * (
                xp.abs(costs) + _LEAST_COST * xp.astype(costs > 0, xp.float32)
            )
            if not (n_open := int(xp.sum(is_open))):
                break
            if n_open < _FEW_LEFT * x.shape[0]:
                rest = [each[is_open] for each in (decays, inverse, x, residual, longest, costs)]
                self._step(*rest, tolerance, max_steps - number)  # type: ignore[call-arg]
                x[is_open], residual[is_open], longest[is_open] = rest[2:5]
                break
            product = self.times(direction)
            product += decays * direction
            step = xp.astype(is_open, xp.float32) * size / (xp.vecdot(direction, product) + tiny)
            x += step[:, None] * direction
            product *= step[:, None]
            residual -= product
            costs, longest[:] = costs - step * size, xp.maximum(longest, step)
            before, size = size, xp.vecdot(residual, scaled := inverse * residual)
            direction *= (size / (before + tiny))[:, None]
            direction += scaled

    def solved(self, decays: Array, right: Array) -> Iterate:
        """Solve to over half of the digits. The targets for which iteration is too slow get a factor each."""
        xp = self._xp
        if self.is_direct(right.shape[0]):
            return Iterate(self._direct(decays, right), xp.zeros_like(right))
        x, residual, inverse, steps = xp.zeros_like(right), right, self.inverse_diagonal(decays), _FIRST_STEPS
        sizes = xp.vecdot(right, inverse * right)
        enough = (_SINGLE_TOLERANCE if self.backend.is_single else _DOUBLE_TOLERANCE) ** 2 * sizes
        while xp.any(is_open := ~(sizes <= enough)):
            if steps > max(_STEPS_PER_COMPONENT * self.size, 4 * _FIRST_STEPS):
                x[is_open], residual[is_open] = self._direct(decays[is_open], right[is_open]), 0.0
                break
            scale = xp.sqrt(sizes[is_open])[:, None]
            goal = float(xp.min(enough[is_open] / sizes[is_open])) ** 0.5 / 2 + _INNER_TOLERANCE
            change = self.improved(decays[is_open], residual[is_open] / scale, goal, steps, Progress()).x
            x[is_open] = x[is_open] + scale * xp.astype(change, x.dtype)
            residual, steps = right - self.times(x) - decays * x, 2 * steps
            sizes = xp.vecdot(residual, inverse * residual)
        return Iterate(x, residual)

    def determined(self, decays: Array) -> Array:
        """Give the diagonal of `(G + diag(decays))^-1 G`, by a factor for each target."""
        xp, gram = self._xp, self._exact_gram
        parts = [
            xp.sum(xp.linalg.inv(self._shifted(gram, decays[own])) * gram, axis=2)
            for own in self._few(decays)
        ]
        return xp.concat(parts)

    def _direct(self, decays: Array, right: Array) -> Array:
        xp, gram, parts = self._xp, self._exact_gram, []
        for own in self._few(decays):
            columns = xp.astype(right[own], xp.float64)[:, :, None]
            parts.append(xp.linalg.solve(self._shifted(gram, decays[own]), columns)[:, :, 0])
        return xp.astype(xp.concat(parts), right.dtype)

    def _shifted(self, gram: Array, decays: Array) -> Array:
        xp = self._xp
        return (
            gram
            + xp.eye(self.size, dtype=xp.float64, device=gram.device) * xp.astype(decays, xp.float64)[:, None]
        )

    def _few(self, targets: Array) -> list[slice]:
        count = max(int(_NUMBERS_AT_ONCE / max(self.size, 1) ** 2), 1)
        return [slice(start, start + count) for start in range(0, targets.shape[0], count)]

    @cached_property
    def _exact_gram(self) -> Array:
        if self._has_gram and not self.backend.is_single:
            return self._matrix
        design = self._xp.astype(self.design(), self._xp.float64)
        return design.T @ design

    @property
    def _has_gram(self) -> bool:
        """Whether a product with G is cheaper than two with the rows."""
        return self.size < 2 * len(self.roots)

    @cached_property
    def _matrix(self) -> Array:
        design = self.design()
        return design.T @ design if self._has_gram else design

    @cached_property
    def _single(self) -> Array:
        return self._xp.astype(self._matrix, self._xp.float32, copy=False)

    @cached_property
    def diagonal(self) -> Array:
        matrix = self._single
        return self._xp.linalg.diagonal(matrix) if self._has_gram else self._xp.sum(matrix * matrix, axis=0)
