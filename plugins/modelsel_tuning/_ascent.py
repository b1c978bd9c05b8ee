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
        self._latest: tuple[Floats, Posterior, float] | None = None

    def climb(self, kappa: Floats, tol: float, max_steps: int) -> tuple[ms.Step, ms.Status]:
        """Record the steps from `kappa`, and give the best."""
        problem, steps = self._problem, list[ms.Step]()
        counts = problem.n_kappa - problem.n_hyperparameters, problem.n_hyperparameters
        reach, default = np.log([_PENALTY_RANGE, _HYPERPARAMETER_RANGE]).repeat(counts), problem.default_kappa
        start = np.log(np.where(kappa > 0, kappa, 1e-6 * default))
        low, high = np.minimum(np.log(default) - reach, start), np.maximum(np.log(default) + reach, start)

        def record(logs: Floats) -> None:
            posterior, score = self._at(logs)
            steps.append(self._run.record(posterior.fit, score))
            if len(steps) > _WINDOW and steps[-1 - _WINDOW].score - score < tol * _WINDOW * problem.n_rows:
                raise StopIteration

        def scaled(logs: Floats) -> tuple[float, Floats]:
            return self._at(logs)[1] / unit, (
                first if np.array_equal(logs, start) else self._gradient(logs)
            ) / unit

        record(start)
        if max_steps:
            # Within bounds, SciPy's first step is the whole gradient. This makes it a factor of e at most.
            unit = max(float(np.abs(first := self._gradient(start)).max()), 1.0)
            options = {"maxiter": max_steps, "ftol": 0, "gtol": 1e-9, "maxls": 6, "maxcor": 30}
            bounds = Bounds(low, high)
            minimize(
                scaled, start, jac=True, method="L-BFGS-B", bounds=bounds, callback=record, options=options
            )
        status = ms.Status.BUDGET if len(steps) > max_steps else ms.Status.CONVERGED
        return min(steps, key=lambda step: step.score), status

    def _at(self, logs: Floats) -> tuple[Posterior, float]:
        """The posterior and its score."""
        if self._latest is None or not np.array_equal(logs, self._latest[0]):
            start = self._latest[1].fit if self._latest else self._run.start
            posterior = self._posterior_of(self._problem.fit(np.exp(logs), self._run.mask, start))
            apart = _pooling.deviations(self._problem, posterior.fit.kappa)
            self._latest = (
                logs.copy(),
                posterior,
                posterior.score + self._precision * float(apart @ apart) / 2,
            )
        return self._latest[1:]

    def _gradient(self, logs: Floats) -> Floats:
        """Return the gradient of the score in log kappa."""
        posterior, score = self._at(logs)
        if posterior.fit.training_error < 1e-200 or not math.isfinite(score):  # nothing is left to explain
            return 0 * logs
        return posterior.gradient() + self._precision * _pooling.deviations(
            self._problem, posterior.fit.kappa
        )
