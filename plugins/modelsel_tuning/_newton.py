"""Newton's method in log kappa, within a trust region."""

from typing import Literal

import attrs
import numpy as np

import modelsel as ms
from modelsel_tuning import _options
from modelsel_tuning._first_guess import first_guess, has_large_groups
from modelsel_tuning._objective import Trial
from modelsel_tuning._quadratics import FromHessian
from modelsel_tuning._secants import Secants
from modelsel_tuning._spaces import Floats
from modelsel_tuning._tuner import Descent, Tuner

_FIRST_RADIUS, _FIRST_ROUGH_RADIUS = 2.0, 1.0  # with the true Hessian, and with an estimate
_FIRST_FACTOR = 20.0  # the most that the first guess changes a kappa by
_MOST_REFUSALS = 8  # in a row
_ROUNDING = 1e-14


@attrs.frozen(kw_only=True)
class Newton(Tuner):
    """Step to the minimum of the error's quadratic expansion in log kappa, within a box that adapts.

    The expansion has the evaluation's second derivatives if it gives them, and otherwise BFGS's estimate.
    """

    space: Literal["log"] = attrs.field(default="log", validator=_options.one_of("log"))

    def first_kappa(self, problem: ms.Problem, run: ms.Run) -> tuple[Floats, ms.Evaluation | ms.Fit | None]:
        kappa, start = super().first_kappa(problem, run)
        is_unchosen = start is None and np.array_equal(kappa, problem.default_kappa)
        if not (is_unchosen and self.max_steps and self.shrink is None and has_large_groups(problem)):
            return kappa, start
        fit = problem.fit(kappa, run.mask)
        return first_guess(problem, fit, min(self.max_factor or _FIRST_FACTOR, _FIRST_FACTOR), run.rng), fit

    def descend(self, descent: Descent) -> ms.Status:
        radius = _FIRST_ROUGH_RADIUS if descent.here.hessian is None else _FIRST_RADIUS
        secants, refusals, trial = Secants(), 0, None
        while refusals < _MOST_REFUSALS:
            here = descent.here
            radius = min(radius, descent.max_step(np.ones_like(here.position)))
            expansion = (
                secants.expansion(here) if here.hessian is None else FromHessian(here.gradient, here.hessian)
            )
            move = expansion.best_move(radius)
            promise, length = expansion.gain(move), float(np.abs(move).max())
            if not promise > 0 or (
                promise < descent.negligible and (refusals or _is_in_a_dip(here, secants))
            ):
                break
            trial = descent.objective.at(here.position + move, here)
            if trial is None:
                radius, refusals = length / 4, refusals + 1
                continue
            gain = here.value - trial.value
            # On a plateau the values drown in rounding, and only the slope shows progress.
            is_level = abs(gain) <= _ROUNDING and trial.slope(move) < here.slope(move)
            refusals = 0 if gain > 0 or is_level else refusals + 1
            if not refusals and (status := descent.advance(trial)):
                return status
            if here.hessian is None:
                secants.add(here, trial)
            if is_level or gain > 0.75 * promise:
                radius = max(radius, 2 * length)
            elif gain < 0.25 * promise:
                radius = length / (2 if gain > 0 else 3)
        return descent.final_status(trial) if refusals else ms.Status.CONVERGED


def _is_in_a_dip(here: Trial, secants: Secants) -> bool:
    """Whether a small promise means a minimum. On a plateau the error curves downward."""
    return secants.curve_upward if here.hessian is None else bool((here.hessian.diagonal() >= 0).all())
