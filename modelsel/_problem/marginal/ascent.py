"""Maximizing a marginal likelihood: Fisher's scoring, corrected by the latest secants, and then finer quadrature."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._linalg.factors import factorize
from modelsel._problem.marginal.laplace import Laplace

_RANGE, _NONLINEAR_RANGE = 1e12, 1e5  # factors on the default kappa, either way
_LONGEST_MOVE = 1.5  # in a parameter that is neither a strength nor a weight
_GREATEST_FALL = 0.9  # of a variance: a step that asks for more is on its way to 0
_SECANTS, _HALVINGS = 5, 8
_NEAR = 0.2  # in any parameter: the Hessian changes too much for a secant from further off
_SAME_ANSWER = 1e-3  # a finer rule that gains less moves no estimate by a twentieth of its standard error
_ROUNDING = 0.01  # in log likelihood: no step that promises less is sure to show in the value
_ESTIMATION_NOISE = 3.0
_VANISHED = 1e-6  # of a weight that the data determine


class Climbed(NamedTuple):
    """A point on the way. Its `score` includes the prior on kappa."""

    point: Laplace
    score: float
    is_maximum: bool


class Ascent:
    """It ends when a step promises less than `tol`. `pull` is a prior's precision of log kappa over its default."""

    def __init__(self, tol: float, pull: Floats | None = None, quadrature: bool = True) -> None:
        self._tol, self._pull, self._quadrature = tol, pull, quadrature

    def climb(self, here: Laplace) -> Iterator[Climbed]:
        history: list[tuple[Floats, Floats]] = []
        tol, slack = self._tol, _ESTIMATION_NOISE * here.criterion.is_estimated
        while True:
            history.append((here.parameters, self._gradient(here)))
            step, gain = self._step(here, history) if self._has_noise(here) else (0 * here.parameters, 0.0)
            if gain > tol:
                yield Climbed(here, self._score(here), False)
                following = self._along(here, step, gain, slack)
                if following is None and len(history) > 1:  # the secants may have misled
                    history = []
                    following = self._along(
                        here, *self._step(here, [(here.parameters, self._gradient(here))]), slack
                    )
                if following is not None:
                    here, tol = following, self._tol
                    continue
            is_settled = tol > self._tol and gain <= tol
            groups = here.criterion.groups if self._quadrature and not is_settled else None
            finer = [each for each in groups.rules if each > here.position.n_points] if groups else []
            if not finer:
                yield Climbed(here, self._score(here), gain <= max(tol, _ROUNDING))
                return
            before, here = here, here.moved(0 * step, finer[0])
            # The rule's nodes move with the parameters, which its gradient leaves out.
            slack, tol = _ROUNDING + abs(here.value - before.value) / 10, self._tol + _SAME_ANSWER
            history = [(x, g + self._gradient(here) - history[-1][1]) for x, g in history[:-1]]

    def _has_noise(self, here: Laplace) -> bool:
        """Where nothing is left to explain, the likelihood would rise for ever."""
        return (
            here.point.error > 1e-18 * here.criterion.folds.starts.constant.error + here.task.rounding_error
        )

    def _score(self, here: Laplace) -> float:
        if self._pull is None:
            return here.value
        logs = np.log(here.position.kappa / here.criterion.usual)
        return here.value + float(logs @ self._pull @ logs) / 2

    def _gradient(self, here: Laplace) -> Floats:
        gradient, tuned = here.gradient.copy(), here.criterion.tuned
        if self._pull is not None:
            gradient[: len(tuned)] += self._pull[tuned] @ np.log(here.position.kappa / here.criterion.usual)
        return gradient

    def _is_variance(self, here: Laplace) -> Bools:
        """Mark the parameters that step in their variance. Where the prior outweighs the data, they step in the log."""
        tuned, marks = here.criterion.tuned, np.zeros(len(here.parameters), dtype=bool)
        pulls = 0 if self._pull is None else self._pull.diagonal()[tuned]
        marks[: len(tuned)] = here.criterion.is_strength & (
            here.information.diagonal()[: len(tuned)] >= pulls
        )
        return marks

    def _step(self, here: Laplace, history: list[tuple[Floats, Floats]]) -> tuple[Floats, float]:
        """Give the step, in which a variance's entry is the share that it loses, and the gain that it promises."""
        criterion, gradient, matrix = here.criterion, history[-1][1], here.information.copy()
        tuned, is_variance = criterion.tuned, self._is_variance(here)
        if self._pull is not None:
            matrix[: len(tuned), : len(tuned)] += self._pull[np.ix_(tuned, tuned)]
        is_other = ~is_variance & (np.arange(len(gradient)) < len(gradient) - len(criterion.outer))
        matrix += np.diag(1e-6 * is_variance * matrix.diagonal() + 1e-10 * is_other)
        reach = np.log(np.where(criterion.is_strength, _RANGE, _NONLINEAR_RANGE))
        logs, is_held = (
            np.log(here.position.kappa / criterion.usual)[tuned],
            np.zeros(len(gradient), dtype=bool),
        )
        has_vanished = is_variance[: len(tuned)] & (here.determined < _VANISHED)
        is_held[: len(tuned)] = np.where(
            gradient[: len(tuned)] < 0, has_vanished | (logs > reach), logs < -reach
        )
        # Where a covariance is singular, the information vanishes but the curvature does not.
        damping = np.diag(is_other * np.abs(gradient) / _LONGEST_MOVE)
        matrix = _with_secants(matrix + damping, history[-_SECANTS - 1 :], is_variance, here)
        longest = np.where(is_held, 0, np.where(is_other, _LONGEST_MOVE, np.inf))
        step = _bounded(matrix, gradient, -longest, np.where(is_variance & ~is_held, 1, longest))
        return step, float(-gradient @ step - step @ matrix @ step / 2)

    def _along(self, here: Laplace, step: Floats, gain: float, slack: float) -> Laplace | None:
        is_variance, score = self._is_variance(here), self._score(here)
        # The further below 0 a variance would go by itself, the nearer to 0 it is put.
        alone = np.maximum(-here.gradient / here.information.diagonal().clip(1e-300), 1).clip(max=3)
        for halvings in range(_HALVINGS if gain > _ROUNDING else 2):
            move, least = step / 2**halvings, (1 - _GREATEST_FALL) / alone**2
            move[is_variance] = -np.log(np.clip(1 - move, least, _RANGE**0.5)[is_variance])
            with np.errstate(over="ignore", invalid="ignore"):
                trial = here.moved(move)
            if math.isfinite(trial.value) and self._score(trial) < score + slack / 2**halvings:
                return trial
        return None


def _with_secants(
    matrix: Floats, history: list[tuple[Floats, Floats]], is_variance: Bools, here: Laplace
) -> Floats:
    """Update the matrix by the formula of BFGS, for those of the latest steps that stayed near."""
    n_tuned, n_near = len(here.criterion.tuned), len(matrix) - len(here.criterion.outer)
    # A variance's change matters in the measure that the data determine its weights.
    reaches = np.ones(n_near)
    shrinkages = 2 * here.information.diagonal()[:n_tuned] / here.determined.clip(1e-100)
    reaches[:n_tuned] = np.where(is_variance[:n_tuned], shrinkages.clip(max=1), 1)
    before = None
    for parameters, gradient in history:
        place = parameters - history[-1][0]
        ratios = np.exp(-place * is_variance)
        place, slope = np.where(is_variance, 1 - ratios, place), gradient / ratios
        if before is not None:
            step, change = place - before[0], slope - before[1]
            image, curvature = matrix @ step, step @ change
            if curvature > 0.05 * (step @ image) > 0:
                matrix = (
                    matrix + np.outer(change, change) / curvature - np.outer(image, image) / (step @ image)
                )
        before = (place, slope) if np.abs(place[:n_near] * reaches).max(initial=0) < _NEAR else None
    return matrix


def _bounded(matrix: Floats, gradient: Floats, lowest: Floats, highest: Floats) -> Floats:
    """Minimize a quadratic within bounds, by an active set that is changed wholesale."""
    step, is_free, tried = np.zeros_like(gradient), lowest < highest, []
    for _ in range(10):
        at = np.flatnonzero(is_free)
        step[at] = 0
        step[at] = -factorize(lambda: matrix[np.ix_(at, at)]).solve((gradient + matrix @ step)[at])  # noqa: B023
        slope, is_inside = gradient + matrix @ step, (lowest <= step) & (step <= highest)
        tried.append(step := step.clip(lowest, highest))
        is_released = ~is_free & (lowest < highest) & ((slope > 0) == (step == highest))
        if is_inside.all() and not is_released.any():
            return step
        step, is_free = step.copy(), (is_free & is_inside) | is_released
    alone = np.clip(-gradient / matrix.diagonal().clip(1e-300), lowest, highest)
    tried.append(alone * np.clip(-gradient @ alone / (alone @ matrix @ alone), 0, 1))
    return min(tried, key=lambda each: gradient @ each + each @ matrix @ each / 2)
