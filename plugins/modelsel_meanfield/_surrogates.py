"""Cheap predictions of the validation error of any subset, from one evaluation."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

import modelsel as ms
from modelsel_meanfield._expansion import expand
from modelsel_meanfield._gates import Bools, Floats, Gates, Ints

_PAIR_ENTRIES = 20_000  # in the blocks of all pairs that are tried: every pair of 100 single weights
_PAIRS_PER_GATE = 8  # under leave-one-out, where each pair costs a pass over the rows


class Surrogate(Protocol):
    """All that annealing and descent know of a problem.

    Attributes:
        pairs: Rows of two gates that are worth flipping together.
    """

    pairs: Ints

    def gaps(self, means: Floats) -> Floats:
        """For each gate, the error with it open less the error with it shut, the others at their means."""

    def around(self, subset: Bools) -> tuple[float, Callable[[Ints], Floats]]:
        """The error of `subset`, and a function from rows of gates to its change when each row is flipped."""


class Retrained:
    """A surrogate in which weights follow the gates to the expected cost's minimum. Arrays have a row per fold."""

    def __init__(self, problem: ms.Problem, evaluation: ms.Evaluation, gates: Gates) -> None:
        gated = gates.gated[gates.largest & problem.layout.penalized]
        folds = [expand(problem, fit, gates.largest).over(gated) for fit in evaluation.fits]
        (
            self._weights,
            self._cost_gradient,
            self._hessian,
            self._errors,
            self._error_gradient,
            self._error_hessian,
        ) = map(np.array, zip(*folds, strict=True))
        self._gates, self._shares = gates, evaluation.shares
        self._own = self._hessian * (gates.owners[:, None] == gates.owners)
        self._singles = list(gates.stacks(np.arange(len(gates))[:, None]))
        self.pairs = _closest_pairs(gates.block_sums(self._hessian[0] ** 2), gates.sizes.mean())

    def gaps(self, means: Floats) -> Floats:
        # In expectation, a gate of mean m is a decay on its weights: their Hessian times (1 - m) / m.
        decays = self._own * (1 / means - 1)[self._gates.owners]
        inverse = np.linalg.inv(self._hessian + decays)
        step = -_times(inverse, self._cost_gradient + _times(decays, self._weights))
        weights, change = self._weights + step, self._change_along(inverse, step)
        sweep, gaps = ms.Sweep(inverse, weights), np.empty(len(means))
        for which, rows in self._singles:
            decay = _blocks(decays, rows)
            without_decay = np.eye(rows.shape[1]) - decay @ _blocks(inverse, rows)
            opening = _solve(without_decay, _times(decay, weights[:, rows]))
            gaps[which] = change(rows, opening) - change(rows, sweep.lengths(rows))
        return gaps

    def around(self, subset: Bools) -> tuple[float, Callable[[Ints], Floats]]:
        kept, hessian = subset[self._gates.owners], self._hessian
        inverse, where = np.zeros_like(hessian), np.flatnonzero(kept)
        inverse[:, where[:, None], where] = np.linalg.inv(hessian[:, where[:, None], where])
        step = -self._weights * ~kept
        step -= _times(inverse, self._cost_gradient + _times(hessian, step))
        errors = self._errors + np.vecdot(step, self._error_gradient + _times(self._error_hessian, step) / 2)
        gradient = self._cost_gradient + _times(hessian, step)
        sweep = ms.Sweep(inverse, self._weights + step, kept=kept, hessian=hessian, gradient=gradient)
        change = self._change_along(sweep.directions, step)

        def changes(moves: Ints) -> Floats:
            result = np.empty(len(moves))
            for which, rows in self._gates.stacks(moves):
                result[which] = change(rows, sweep.lengths(rows))
            return result

        return float(self._shares @ errors), changes

    def _change_along(self, directions: Floats, step: Floats) -> Callable[[Ints, Floats], Floats]:
        """How the error changes from `step`, given rows of columns of `directions` and how far to go on each."""
        slopes = _times(directions.mT, self._error_gradient + _times(self._error_hessian, step))
        curvatures = directions.mT @ self._error_hessian @ directions

        def change(rows: Ints, lengths: Floats) -> Floats:
            mean_slopes = slopes[:, rows] + _times(_blocks(curvatures, rows), lengths) / 2
            return np.asarray(self._shares @ np.vecdot(lengths, mean_slopes))

        return change


class Frozen:
    """A surrogate in which only biases follow the gates, so that the error is quadratic in the gates."""

    def __init__(self, problem: ms.Problem, evaluation: ms.Evaluation, gates: Gates) -> None:
        self._error = evaluation.error
        self._slopes, self._curvatures = np.zeros(len(gates)), np.zeros((len(gates), len(gates)))
        for share, fit in zip(evaluation.shares, evaluation.fits, strict=True):
            fold = expand(problem, fit, gates.gated, centres_units=True)
            self._slopes += share * np.bincount(gates.owners, fold.error_gradient * fold.weights)
            self._curvatures += share * gates.block_sums(
                fold.error_hessian * np.outer(fold.weights, fold.weights)
            )
        self.pairs = _closest_pairs(np.abs(self._curvatures), 1)

    def gaps(self, means: Floats) -> Floats:
        return np.asarray(
            self._slopes + self._curvatures @ (means - 1) + self._curvatures.diagonal() * (0.5 - means)
        )

    def around(self, subset: Bools) -> tuple[float, Callable[[Ints], Floats]]:
        step, signs = subset - 1.0, np.where(subset, -1.0, 1.0)
        slopes = self._slopes + self._curvatures @ step

        def changes(moves: Ints) -> Floats:
            mean_slopes = slopes[moves] + _times(_blocks(self._curvatures, moves), signs[moves]) / 2
            return np.asarray(np.vecdot(signs[moves], mean_slopes))

        return float(self._error + step @ (self._slopes + slopes) / 2), changes


class LeftOut:
    """A surrogate for leave-one-out, which has no expansion in the weights. It draws a subset and evaluates that."""

    def __init__(
        self, problem: ms.Problem, evaluation: ms.Evaluation, gates: Gates, rng: np.random.Generator
    ) -> None:
        self._problem, self._latest, self._gates, self._rng = problem, evaluation, gates, rng
        self._weights = np.flatnonzero(gates.gated)
        coupling = evaluation.fits[0].gauss_newton.dense()[np.ix_(gates.gated, gates.gated)]
        self.pairs = _closest_pairs(gates.block_sums(coupling**2), gates.sizes.mean())[
            : _PAIRS_PER_GATE * len(gates)
        ]

    def gaps(self, means: Floats) -> Floats:
        subset = self._rng.random(len(means)) < means
        changes = self.around(subset)[1](np.arange(len(means))[:, None])
        return np.where(subset, -changes, changes)

    def around(self, subset: Bools) -> tuple[float, Callable[[Ints], Floats]]:
        mask = self._gates.largest.copy()
        mask[self._weights] = subset[self._gates.owners]
        if (mask != self._latest.mask).any():
            self._latest = self._problem.evaluate(self._latest.kappa, mask, self._latest)
        evaluation = self._latest
        assert isinstance(evaluation, ms.LeaveOneOutEvaluation)

        def changes(moves: Ints) -> Floats:
            result = np.empty(len(moves))
            for which, rows in self._gates.stacks(moves):
                result[which] = evaluation.errors_after_flips(self._weights[rows]) - evaluation.error
            return result

        return evaluation.error, changes


def _closest_pairs(coupling: Floats, size: float) -> Ints:
    """List the most strongly coupled pairs of gates. Two that are not coupled gain no more together than apart."""
    pairs = np.column_stack(np.triu_indices(len(coupling), 1))
    count = max(2 * len(coupling), int(_PAIR_ENTRIES / (2 * size) ** 2))
    return pairs[np.argsort(-coupling[*pairs.T], kind="stable")[:count]]


def _blocks(matrices: Floats, rows: Ints) -> Floats:
    return matrices[..., rows[:, :, None], rows[:, None, :]]


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("...ij,...j->...i", matrices, vectors))


def _solve(blocks: Floats, right: Floats) -> Floats:
    if blocks.shape[-1] == 1:
        return np.divide(right, blocks[..., 0], out=np.zeros_like(right), where=blocks[..., 0] != 0)
    try:
        return np.asarray(np.linalg.solve(blocks, right[..., None])[..., 0])
    except np.linalg.LinAlgError:  # rounding has cancelled the ridge
        return _times(np.asarray(np.linalg.pinv(blocks)), right)
