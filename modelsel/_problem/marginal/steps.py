"""One step toward the maximum of a marginal likelihood."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._linalg.factors import factorize
from modelsel._problem.marginal.hessian import hessian_of
from modelsel._problem.marginal.laplace import Laplace

_RANGE, _NONLINEAR_RANGE = 1e12, 1e5  # factors on the default kappa, either way
_LONGEST_MOVE = 1.5  # in a parameter that is neither a variance nor a weight
_LEAST_REST = 0.1  # of a variance: a step that leaves less is on its way to 0
_SECANTS, _NEAR = 5, 0.2  # further off in any parameter, the Hessian is too different for a secant
_VANISHED = 1e-6  # of a weight that the data determine
_MOST_VARIED = 15


class Slope(NamedTuple):
    place: Floats
    gradient: Floats


class Step:
    """The best step for a quadratic model at the last of `history`, and the `gain` that it promises.

    A strength steps by the share that its variance loses, in which the likelihood is far nearer to quadratic, unless
    the prior `pull` outweighs the data. The model's matrix is the information, corrected by the latest secants. With
    `is_exact`, it is the Hessian.
    """

    def __init__(self, here: Laplace, history: Sequence[Slope], pull: Floats | None, is_exact: bool) -> None:
        criterion, gradient, matrix = here.criterion, history[-1].gradient, here.information.copy()
        self._here, tuned, kappa = here, criterion.tuned, slice(len(criterion.tuned))
        pull = np.zeros((len(tuned),) * 2) if pull is None else pull[np.ix_(tuned, tuned)]
        is_variance, is_held = np.zeros((2, len(gradient)), dtype=bool)
        is_variance[kappa] = criterion.is_strength & (matrix.diagonal()[kappa] >= pull.diagonal())
        if is_exact and len(tuned) <= _MOST_VARIED:
            is_variance[kappa] &= here.determined < 1
        is_other = ~is_variance & (np.arange(len(gradient)) < len(gradient) - len(criterion.outer))
        reach = np.log(np.where(criterion.is_strength, _RANGE, _NONLINEAR_RANGE))
        logs = np.log(here.position.kappa / criterion.usual)[tuned]
        is_at_end = (is_variance[kappa] & (here.determined < _VANISHED)) | (logs > reach)
        is_held[kappa] = np.where(gradient[kappa] < 0, is_at_end, logs < -reach)
        if is_exact:
            is_varied = ~is_held & (~is_variance if len(criterion.outer) <= _MOST_VARIED else is_other)
            block = np.ix_(rest := np.flatnonzero(~is_variance & ~is_held), rest)
            matrix = np.diag(matrix.diagonal())
            matrix[block] = _made_convex(hessian_of(here, is_varied)[block])
        matrix[kappa, kappa] += pull
        # Where a covariance is singular, the information vanishes but the curvature does not.
        damping = is_other * (1e-10 + np.abs(gradient) / _LONGEST_MOVE * (not is_exact))
        matrix += np.diag(damping + 1e-6 * is_variance * matrix.diagonal())
        self._is_variance = is_variance
        matrix = self._with_secants(matrix, history[-_SECANTS - 1 :])
        longest = np.where(is_held, 0, np.where(is_other, _LONGEST_MOVE, np.inf))
        self._step = step = _bounded(matrix, gradient, -longest, np.where(is_variance & ~is_held, 1, longest))
        self.gain = float(-gradient @ step - step @ matrix @ step / 2)

    def in_parameters(self, share: float) -> Floats:
        """Give this share of the step. The further below 0 a variance would go alone, the nearer to 0 it is put."""
        move, at = share * self._step, self._is_variance
        alone = np.clip(-self._here.gradient[at] / self._here.information.diagonal()[at].clip(1e-300), 1, 3)
        move[at] = -np.log(np.clip(1 - move[at], _LEAST_REST / alone**2, _RANGE**0.5))
        return move

    def _with_secants(self, matrix: Floats, history: Sequence[Slope]) -> Floats:
        """Update the matrix by the formula of BFGS, for those of the latest steps that stayed near."""
        here, is_variance, before = self._here, self._is_variance, None
        n_tuned, reaches = len(here.criterion.tuned), np.ones(len(matrix) - len(here.criterion.outer))
        # A variance's change matters in the measure that the data determine its weights.
        shrinkages = 2 * here.information.diagonal()[:n_tuned] / np.maximum(here.determined, 1e-100)
        reaches[:n_tuned] = np.where(is_variance[:n_tuned], np.minimum(shrinkages, 1), 1)
        for parameters, gradient in history:
            place = parameters - history[-1].place
            ratios = np.exp(-place * is_variance)
            now = Slope(np.where(is_variance, 1 - ratios, place), gradient / ratios)
            if before is not None:
                step, change = now.place - before.place, now.gradient - before.gradient
                image, curvature = matrix @ step, step @ change
                if curvature > 0.05 * (step @ image) > 0:
                    matrix = (
                        matrix
                        + np.outer(change, change) / curvature
                        - np.outer(image, image) / (step @ image)
                    )
            before = now if np.abs(now.place[: len(reaches)] * reaches).max(initial=0) < _NEAR else None
        return matrix


def _made_convex(matrix: Floats) -> Floats:
    scales = np.sqrt(np.abs(matrix.diagonal()).clip(1e-30))
    values, vectors = np.linalg.eigh(matrix / scales / scales[:, None])
    return np.asarray((vectors * np.abs(values).clip(1e-8) @ vectors.T) * scales * scales[:, None])


@np.errstate(over="ignore", invalid="ignore")  # a trial that overflows is not the least
def _bounded(matrix: Floats, gradient: Floats, lowest: Floats, highest: Floats) -> Floats:
    """Minimize a quadratic within bounds, by an active set that is changed wholesale."""
    step, is_free, tried = np.zeros_like(gradient), lowest < highest, []
    for _ in range(10):
        at = np.flatnonzero(is_free)
        step[at] = 0
        step[at] = -factorize(matrix[at][:, at].copy).solve((gradient + matrix @ step)[at])
        slope, is_inside = gradient + matrix @ step, (lowest <= step) & (step <= highest)
        tried.append(step := np.minimum(np.maximum(step, lowest), highest))
        is_released = ~is_free & (lowest < highest) & ((slope > 0) == (step == highest))
        if is_inside.all() and not is_released.any():
            return step
        step, is_free = step.copy(), (is_free & is_inside) | is_released
    alone = np.clip(-gradient / matrix.diagonal().clip(1e-300), lowest, highest)
    tried.append(alone * np.clip(-gradient @ alone / max(alone @ matrix @ alone, 1e-300), 0, 1))
    return min(tried, key=lambda each: gradient @ each + each @ matrix @ each / 2)
