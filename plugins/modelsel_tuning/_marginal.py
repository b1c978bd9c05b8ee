"""The evidence of a linear model, which the engine gives with its exact gradient."""

import numpy as np
from numpy.typing import NDArray

import modelsel as ms
from modelsel_tuning._spaces import Floats

_ROUGH, _FOR_CURVES = (
    0.5,
    0.02,
)  # in log likelihood: for a climb that only starts another, or also sets smoothness
_MOST_WIDE_WEIGHTS = 2000  # beyond that, the fixed point's factor over the rows is far quicker


def is_available(problem: ms.Problem) -> bool:
    try:
        problem.require("marginal_likelihood", by="evidence")
    except ms.InputError:
        return False
    regularizer, layout = problem.regularizer, problem.layout
    is_special = regularizer.random_effects(layout).any() or regularizer.nonlinear_kappa(layout).any()
    return bool(is_special or problem.n_weights <= max(_MOST_WIDE_WEIGHTS, 3 * problem.n_rows))


def touching(problem: ms.Problem, weights: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each kappa, whether it penalizes any of these weights."""
    probe = np.where(weights, np.sqrt(2 + np.arange(len(weights))), 0.0)
    return problem.regularizer.mixed_product(probe, problem.default_kappa, problem.layout, probe).astype(bool)


def pull_together(problem: ms.Problem, shrink: float | None) -> Floats | None:
    """Give the precision of the prior that pulls the strengths' log kappa toward their mean."""
    pooled = ~problem.regularizer.nonlinear_kappa(problem.layout)
    if shrink is None or pooled.sum() < 2:
        return None
    return np.asarray((np.diag(1.0 * pooled) - np.outer(pooled, pooled) / pooled.sum()) / shrink**2)


class Climb:
    """Records the way to the maximum. The full likelihood starts from the restricted one, which tunes the curves."""

    def __init__(
        self, problem: ms.Problem, run: ms.Run, tol: float, max_steps: int, pull: Floats | None
    ) -> None:
        self._problem, self._run, self._tol, self._left, self._pull = problem, run, tol, max_steps, pull

    def run(self, restricted: bool | None, quadrature: bool) -> ms.Status:
        problem, run = self._problem, self._run
        kappa = np.where(run.kappa > 0, run.kappa, 1e-6 * problem.default_kappa)
        random = problem.regularizer.random_effects(problem.layout)
        is_least_squares = problem.loss.is_squared_error
        is_joint = bool(problem.loss.predictors) and len(problem.loss.free_parameters()) > 0
        has_reason = is_joint or (random.any() and not is_least_squares)
        may_be_full = restricted is False or (restricted is None and bool(has_reason))
        is_rough = may_be_full and not touching(problem, run.mask & ~random).any()
        here = problem.marginal_likelihood(kappa, run.mask, run.start, restricted=True)
        here = self._recorded(
            here, max(self._tol, _ROUGH if is_rough else _FOR_CURVES * may_be_full), quadrature
        )
        if may_be_full:
            here = problem.marginal_likelihood(here.fit.kappa, run.mask, here.fit, restricted=restricted)
            here = self._recorded(here, self._tol, quadrature)
        return (
            ms.Status.CONVERGED if here.is_maximum else ms.Status.STALLED if self._left else ms.Status.BUDGET
        )

    def _recorded(self, start: ms.MarginalLikelihood, tol: float, quadrature: bool) -> ms.MarginalLikelihood:
        for here in start.climb(tol, self._pull, quadrature):
            # The scores of two likelihoods, or of two rules of quadrature, cannot be compared.
            self._run.choose(self._run.record(here.fit, here.score))
            self._run.forget_others()
            if here.is_maximum or not self._left:
                break
            self._left -= 1
        return here
