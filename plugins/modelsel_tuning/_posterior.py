"""Training as Bayesian inference: the regularizer is a normal prior, and the loss a likelihood."""

import math

import numpy as np

import modelsel as ms
from modelsel_tuning._prior import Prior
from modelsel_tuning._spaces import Floats


class Posterior:
    """Laplace's approximation at one fit, with the Gauss-Newton Hessian.

    Weights without a penalty have a flat prior, which makes the evidence the restricted likelihood.

    Attributes:
        determined: By kappa, how many of its weights the data determine: MacKay's gamma.
        penalties: By kappa, its part of the regularizer.
        noise: What the cost is divided by, twice, to be a negative log probability.
        score: The negative log evidence, up to a constant.
    """

    def __init__(self, problem: ms.Problem, prior: Prior, fit: ms.Fit, overdispersed: bool) -> None:
        self.fit, self._prior = fit, prior
        self.penalties: Floats = prior.by_kappa(fit.kappa, fit.weights, fit.weights) / 2
        determined, prior_log_determinant = prior.against(fit)
        self.determined = np.maximum(determined, 0)
        count = problem.n_rows * (1 if problem.loss.is_likelihood else problem.n_outputs)
        left = max(count - prior.n_unpenalized - self.determined.sum(), 1e-3)
        cost = fit.training_error + self.penalties.sum()
        if problem.loss.is_likelihood:
            self.noise = max(fit.training_error / left * overdispersed, 1 / (2 * problem.total_weight))
            if problem.loss.is_continuous and len(problem.loss.predictors) > 1:
                self.noise *= count / left  # a scale that is fitted with the mean is too small by this much
            misfit, self._precision = problem.total_weight * cost, problem.total_weight
            # Noise that is fitted but never below the likelihood's own joins the two forms where they touch.
            if overdispersed and misfit > count / 2:
                misfit, self._precision = count * (1 + math.log(2 * misfit / count)) / 2, count / (2 * cost)
        else:
            self.noise = fit.dispersion * problem.n_outputs / (2 * left)
            with_density = problem.n_rows_with_density * problem.n_outputs
            half, cost = max(with_density - prior.n_unpenalized, 1) / 2, max(cost, 1e-300)
            misfit, self._precision = half * math.log(cost), half / cost
        self.score = misfit + (fit.gauss_newton.log_determinant() - prior_log_determinant) / 2

    def gradient(self) -> Floats:
        """The derivative of `score` in each log kappa."""
        kappa = self.fit.kappa
        return kappa * self.fit.laplace_gradient(self._precision) - self._prior.ranks(kappa) / 2
