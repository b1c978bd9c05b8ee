"""Training as Bayesian inference: the regularizer is a normal prior, and the loss a likelihood."""

import math

import numpy as np
from scipy.linalg import eigvalsh, pinvh

import modelsel as ms
from modelsel_tuning._spaces import Floats


class Posterior:
    """Laplace's approximation at one fit, with the Gauss-Newton Hessian.

    Attributes:
        determined: By kappa, how many of its weights the data determine: MacKay's gamma.
        penalties: By kappa, its part of the regularizer.
        noise: What the cost is divided by, twice, to be a negative log probability.
        score: The negative log evidence, up to a constant.
    """

    def __init__(self, problem: ms.Problem, fit: ms.Fit, overdispersed: bool) -> None:
        self.fit, self._problem = fit, problem
        self.penalties = self._by_kappa(fit.weights, fit.weights) / 2
        self.determined, prior_log_determinant = self._counts()
        unpenalized = int((~problem.layout.penalized).sum())
        count = problem.n_rows * (1 if problem.loss.is_likelihood else problem.n_outputs)
        self.noise = fit.training_error / max(count - unpenalized - self.determined.sum(), 1e-3)
        cost = fit.training_error + self.penalties.sum()
        misfit = max(count - unpenalized, 1) / 2 * math.log(max(cost, 1e-300))
        if problem.loss.is_likelihood:
            self.noise = max(self.noise * overdispersed, 1 / (2 * count))
            # Noise that is fitted but never below the likelihood's own joins the two forms where they touch.
            misfit = count * cost if not overdispersed or cost < 0.5 else count * (1 + math.log(2 * cost)) / 2
        self.score = misfit + (fit.gauss_newton.log_determinant() - prior_log_determinant) / 2

    def _counts(self) -> tuple[Floats, float]:
        """Each gamma, and the log determinant of the regularizer's Hessian."""
        fit, regularizer = self.fit, self._problem.regularizer
        where, ones = (fit.weights, fit.kappa, self._problem.layout), np.ones_like(fit.weights)
        if regularizer.is_separable:
            precisions = regularizer.hessian_product(*where, ones) * fit.mask
            prior = np.divide(1, precisions, out=np.zeros_like(ones), where=precisions > 0)
            determined = self._by_kappa(ones, prior - fit.gauss_newton.inverse_diagonal())
        else:
            hessian, identity = regularizer.hessian(*where) * np.outer(fit.mask, fit.mask), np.eye(len(ones))
            shrinkage = pinvh(hessian) - fit.gauss_newton.solve(identity)
            determined = np.sum(
                [self._by_kappa(*pair) for pair in zip(identity, shrinkage, strict=True)], axis=0
            )
            precisions = eigvalsh(hessian)
            precisions[precisions < len(ones) * np.finfo(float).eps * precisions.max()] = 0
        return np.maximum(determined, 0), float(np.log(precisions[precisions > 0]).sum())

    def _by_kappa(self, left: Floats, right: Floats) -> Floats:
        """Each kappa's part of `left' R'' right`."""
        kappa = self.fit.kappa
        return kappa * self._problem.regularizer.mixed_product(left, kappa, self._problem.layout, right)
