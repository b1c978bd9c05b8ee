"""Training many targets in batches, and what the evidence needs of each."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._linalg.backend import Array
from modelsel._linalg.columns import column_means
from modelsel._linalg.factors import DenseFallback, Factor
from modelsel._objective.sample import Sample
from modelsel._solvers.banded.bands import Bands
from modelsel._solvers.banded.counts import Counts
from modelsel._solvers.banded.sizes import batches
from modelsel._solvers.banded.system import Iterate, Progress, System
from modelsel._solvers.coordinates import Coordinates, FactorInWeights
from modelsel._solvers.solver import Solution, Solver

_ROUGH_TOLERANCE = 1.5e-2
_FOLD_TOLERANCE = 2e-3  # rows that are left out see the directions in which the training cost is flat


@attrs.frozen(eq=False)
class ByOutput:
    """Each target's part of a fit under `per_output`. `Fit.by_output` has this.

    Attributes
    ----------
    errors : ndarray of shape (outputs,)
        The mean squared error on the training rows.
    penalties : ndarray of shape (groups, outputs)
        Each kappa times the sum of its weights' squares.
    determined : ndarray of shape (groups, outputs)
        How many of those weights the data determine. Unless the problem is small, each target's counts are estimated
        from random probes. They then have no bias, but a small one may come out below 0.
    freedom : ndarray of shape (outputs,)
        The rows that are left to measure the noise: their number, less the determined weights and any bias.
    """

    errors: Floats
    penalties: Floats
    determined: Floats
    freedom: Floats


class _Targets(NamedTuple):
    """A batch, divided by its `spreads`: its means, and its products with the components."""

    means: Floats
    spreads: Floats
    right: Array


@attrs.define(eq=False)
class _Iterates:
    """Where the iterations for one batch stand: those for its targets, and for the probes that count."""

    bands: Bands
    solved: Iterate | None = None
    targets: Progress = attrs.Factory(Progress)
    probes: Progress = attrs.Factory(Progress)
    noises: Progress = attrs.Factory(Progress)


class BandedRidge(Solver):
    """With fewer `max_steps` than the problem's own, training is rough, and in single precision.

    `general` makes the solver that factors each target's Hessian, for masks and for whole inverses.
    """

    def __init__(self, sample: Sample, bands: Bands, general: Callable[[], Solver]) -> None:
        super().__init__(sample)
        self._bands, self._make_general, self._backend = bands, general, bands.backend
        self._latest: tuple[slice, _Targets] | None = None

    @cached_property
    def coordinates(self) -> Coordinates:
        task = self.task
        centre = (
            column_means(task.features, task.data.weights, self.sample.rows) if task.has_intercept else None
        )
        return Coordinates(task.biases, centre, independent=True)

    def train(self, kappa: Floats, mask: Bools, start: Solution | None, max_steps: int) -> Solution:
        if not mask.all():
            return self._general.train(kappa, mask, start, max_steps)
        if not max_steps:  # zeros that take no memory
            return Solution(start.weights if start else np.broadcast_to(0.0, len(mask)), False)
        task, centre = self.task, self.coordinates.centre
        is_exact = max_steps >= task.max_steps or self._system.is_direct(task.n_outputs)
        weights, steps = np.zeros(task.n_weights, self._backend.dtype), None if is_exact else max_steps
        table, n_columns = weights.reshape(-1, task.n_outputs), task.features.shape[1]
        for batch in self._batches:
            (means, spreads, right), slopes, iterates = (
                self._targets(batch),
                table[:n_columns, batch],
                self._after(start),
            )
            iterates.solved = self._solved(self._of(kappa, batch), right, steps, iterates.targets, whole=1)
            self._bands.fill_slopes(slopes, iterates.solved.x)
            slopes *= spreads
            if centre is not None:
                table[-1, batch] = means - centre @ slopes
        state = iterates if len(self._batches) == 1 else None
        return Solution(weights, is_exact, self._factor(kappa, mask, steps), state=state)

    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> FactorInWeights:
        if not mask.all():
            return self._general.factor(solution, kappa, mask, exact)
        return solution.factor or self._factor(kappa, mask, None)

    def estimated_parameters(self, solution: Solution, kappa: Floats, mask: Bools) -> float | None:
        if not mask.all():
            return None
        counts = (self._determined(self._of(kappa, batch), Progress()).sum() for batch in self._batches)
        return max(float(sum(counts)), 0.0) + len(self.task.biases)

    def by_output(self, solution: Solution, kappa: Floats) -> ByOutput:
        xp, bands, parts = self._backend.xp, self._bands, []
        for batch in self._batches:
            iterates = solution.state if isinstance(solution.state, _Iterates) else _Iterates(bands)
            (_, spreads, right), own = self._targets(batch), self._of(kappa, batch)
            x, residual = iterates.solved or self._solved(own, right, None, Progress())
            decays = bands.decays(own, x.dtype == xp.float32)
            penalties = bands.sums(decays * x * x, len(own))
            explained = self._backend.get(xp.vecdot(x, xp.astype(right, x.dtype, copy=False) + residual))
            errors = np.maximum(1 - penalties.sum(axis=0) - explained, 10 * np.finfo(explained.dtype).eps)
            determined = self._determined(own, iterates.probes)
            freedom = self._counts.freedom(decays, determined.sum(axis=0), iterates.noises)
            parts.append((spreads**2 * errors, spreads**2 * penalties, determined, freedom))
        return ByOutput(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))

    def solve_slopes(self, kappa: Floats, gradients: Floats, max_steps: int | None) -> Floats:
        """Multiply each target's column by the inverse of `xx + P`, in the slopes of centred columns."""
        assert self.task.bands is not None
        slopes = np.zeros_like(gradients)
        for batch in self._batches:
            sizes, own, part = (
                np.abs(gradients[:, batch]).max(axis=0),
                self._of(kappa, batch),
                slopes[:, batch],
            )
            right, rest = self._bands.turned(gradients[:, batch] / np.where(sizes > 0, sizes, 1))
            self._bands.fill_slopes(part, self._solved(own, right, max_steps, Progress()).x)
            part += np.divide(rest, decays := own[self.task.bands], out=0 * rest, where=decays > 0)
            part *= sizes
        return slopes

    def _of(self, kappa: Floats, batch: slice) -> Floats:
        return kappa.reshape(-1, self.task.n_outputs)[:, batch]

    def _solved(
        self, kappa: Floats, right: Array, max_steps: int | None, progress: Progress, whole: float = 0
    ) -> Iterate:
        if max_steps is None:
            return self._system.solved(self._bands.decays(kappa, self._backend.is_single), right)
        is_fold = len(self.sample.rows) < np.count_nonzero(self.task.data.weights)
        tolerance = _FOLD_TOLERANCE if is_fold else _ROUGH_TOLERANCE
        return self._system.improved(self._bands.decays(kappa), right, tolerance, max_steps, progress, whole)

    def _determined(self, kappa: Floats, progress: Progress) -> Floats:
        return self._bands.sums(self._counts.determined(self._bands.decays(kappa), progress), len(kappa))

    def _targets(self, batch: slice) -> _Targets:
        if self._latest is None or self._latest[0] != batch:
            y, shares = self.task.data.targets[self.sample.rows, batch], self.sample.shares
            means = shares @ y * self.task.has_intercept
            scaled = (y - means) * np.sqrt(shares)[:, None]
            spreads = np.linalg.norm(scaled, axis=0)
            scaled = (scaled / np.where(spreads > 0, spreads, 1)).astype(self._backend.dtype, copy=False)
            self._latest = (
                batch,
                _Targets(means, spreads, self._backend.put(scaled).T @ self._system.design()),
            )
        return self._latest[1]

    def _after(self, start: Solution | None) -> _Iterates:
        """Go on from an earlier fit's iterates, if those are of the same components and as many targets."""
        state = start.state if start and len(start.weights) == self.task.n_weights else None
        if isinstance(state, _Iterates) and state.bands is self._bands:
            return _Iterates(
                self._bands, None, *map(attrs.evolve, (state.targets, state.probes, state.noises))
            )
        return _Iterates(self._bands)

    def _factor(self, kappa: Floats, mask: Bools, max_steps: int | None) -> FactorInWeights:
        def whole() -> Factor:
            return self._general.factor(Solution(np.zeros(0), False), kappa, mask, True).inner

        return FactorInWeights(_Iterated(self, kappa, max_steps, whole), self.coordinates)

    @cached_property
    def _counts(self) -> Counts:
        return Counts(self._system, self.task.seed)

    @cached_property
    def _batches(self) -> list[slice]:
        return batches(self.task)

    @cached_property
    def _system(self) -> System:
        return self._bands.system(self.sample.rows)

    @cached_property
    def _general(self) -> Solver:
        return self._make_general()


class _Iterated(DenseFallback):
    """The Hessian in centred coordinates: `2 (xx + P)` for each output's slopes, and 2 for its bias."""

    def __init__(
        self, solver: BandedRidge, kappa: Floats, max_steps: int | None, whole: Callable[[], Factor]
    ) -> None:
        super().__init__(whole)
        self._solver, self._kappa, self._max_steps = solver, kappa, max_steps

    def solve(self, right: Floats) -> Floats:
        if right.ndim > 1:
            return self.dense.solve(right)
        task, solution = self._solver.task, right / 2
        slopes = solution[: len(right) - len(task.biases)].reshape(-1, task.n_outputs)
        slopes[:] = self._solver.solve_slopes(self._kappa, slopes, self._max_steps)
        return solution
