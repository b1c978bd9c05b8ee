"""A start for the decays of groups of weights, from one fit on all rows and so for a fraction of an evaluation."""

import numpy as np

import modelsel as ms
from modelsel_tuning._prior import Prior, has_only_strengths
from modelsel_tuning._spaces import Floats

_FEWEST_WEIGHTS_PER_KAPPA = 10  # fewer say too little about their own variance
_MOST_WEIGHTS = 2000  # the solver may have to factor the Hessian for this alone
_PROBES = 8


def has_large_groups(problem: ms.Problem) -> bool:
    """Whether kappa is several decays of a linear model, which `first_guess` can estimate."""
    has_decays = (
        has_only_strengths(problem) and problem.regularizer.is_separable and not problem.n_hyperparameters
    )
    n_penalized = problem.layout.penalized.sum() / problem.n_outputs
    return (
        has_decays
        and problem.model.is_linear
        and 1 < problem.n_kappa <= n_penalized / _FEWEST_WEIGHTS_PER_KAPPA
        and problem.n_weights <= _MOST_WEIGHTS
    )


def first_guess(problem: ms.Problem, fit: ms.Fit, max_factor: float, rng: np.random.Generator) -> Floats:
    """Each kappa where the evidence peaks, were the data to determine all weights of its group equally well.

    MacKay's update has the same fixed point, but takes several rounds to get as far.
    """
    prior, kappa = Prior(problem, fit.mask), fit.kappa
    determined = np.maximum(prior.estimate_determined(fit, rng, _PROBES), 1e-12)
    if problem.loss.is_likelihood:
        noise = 1 / (2 * problem.total_weight)
    else:
        left = problem.n_rows * problem.n_outputs - prior.n_unpenalized - determined.sum()
        noise = fit.dispersion * problem.n_outputs / (2 * max(left, 1))
    if not noise > 0:
        return kappa
    # The weights' squares are a multiple of what the prior expects. The data's share in them must explain that.
    excess = prior.by_kappa(kappa, fit.weights, fit.weights) / (2 * noise * determined) - 1
    growth = 1 + excess * prior.ranks(kappa) / determined
    return np.asarray(kappa / np.clip(growth, 1 / max_factor, max_factor))
