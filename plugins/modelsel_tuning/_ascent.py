"""The evidence of a model with hyperparameters. They have no fixed point, so all of kappa follows the gradient."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, minimize

import modelsel as ms
from modelsel_tuning import _pooling
from modelsel_tuning._posterior import Posterior
from modelsel_tuning._spaces import Floats

# Factors on the default kappa, either way.
_PENALTY_RANGE, _HYPERPARAMETER_RANGE = 1e10, 1e4
_WINDOW = 2  # steps over which progress is judged


class Ascent:
    """L-BFGS-B on the negative log evidence, under the prior of `shrink`."""

    def __init__(
        self,
        problem: ms.Problem,
        run: ms.Run,
        posterior_of: Callable[[ms.Fit], Posterior],
        shrink: float | None,
    ) -> None:
        self._problem, self._run, self._posterior_of = problem, run, posterior_of
        self._precision = shrink**-2 if shrink else 0.0
        self._fit, self._steps = run.start, list[ms.Step]()
        self._latest: tuple[Floats, float, Floats] | None = None

    def climb(self, kappa: Floats, tol: float, max_steps: int) -> tuple[ms.Step, ms.Status]:
        """Record the steps from `kappa`, and give the best."""
        problem, steps = self._problem, self._steps
        counts = problem.n_kappa - problem.n_hyperparameters, problem.n_hyperparameters
        reach, default = np.log([_PENALTY_RANGE, _HYPERPARAMETER_RANGE]).repeat(counts), problem.default_kappa
        start = np.log(np.where(kappa > 0, kappa, 1e-6 * default))
        low, high = np.minimum(np.log(default) - reach, start), np.maximum(np.log(default) + reach, start)
        # Within bounds, SciPy's first step is the whole gradient. This makes it a factor of e at most.
        unit = max(float(np.abs(self._at(start)[1]).max()), 1.0)

        def record(logs: Floats) -> None:
            score = self._at(logs)[0]
            assert isinstance(self._fit, ms.Fit)
            steps.append(self._run.record(self._fit, score))
            if len(steps) > _WINDOW and steps[-1 - _WINDOW].score - score < tol * _WINDOW * problem.n_rows:
                raise StopIteration

        def scaled(logs: Floats) -> tuple[float, Floats]:
            score, gradient = self._at(logs)
            return score / unit, gradient / unit

        record(start)
        if max_steps:
            options = {"maxiter": max_steps, "ftol": 0, "gtol": 1e-9, "maxls": 6, "maxcor": 30}
            bounds = Bounds(low, high)
            minimize(
                scaled, start, jac=True, method="L-BFGS-B", bounds=bounds, callback=record, options=options
            )
        status = ms.Status.BUDGET if len(steps) > max_steps else ms.Status.CONVERGED
        return min(steps, key=lambda step: step.score), status

    def _at(self, logs: Floats) -> tuple[float, Floats]:
        """The score, and its gradient in log kappa."""
        if self._latest is None or not np.array_equal(logs, self._latest[0]):
            self._fit = self._problem.fit(np.exp(logs), self._run.mask, self._fit)
            posterior, apart = (
                self._posterior_of(self._fit),
                _pooling.deviations(self._problem, self._fit.kappa),
            )
            score = posterior.score + self._precision * (apart @ apart) / 2
            is_perfect = self._fit.training_error < 1e-200 or not math.isfinite(score)
            gradient = 0 * logs if is_perfect else posterior.gradient() + self._precision * apart
            self._latest = logs.copy(), score, gradient
        return self._latest[1:]
