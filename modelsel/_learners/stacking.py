"""Each candidate's share of the blend, from its predictions for rows that it did not see.

The shares are their posterior mean. Before the rows are seen, it is as likely as not that the simplest model is all
there is to find. Otherwise any mixture may hold, under a Dirichlet prior. Laplace's method does both integrals, in
the logarithms of the shares' ratios, where the mode of a Dirichlet distribution is its mean.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.predictors import is_coupled, row_values
from modelsel._prediction.predictor import blended_losses, losses_by_shares

_PRIOR, _PRIOR_OF_THE_SIMPLEST = 0.5, 1.0  # in rows
# For a constant and for any other model. A partial likelihood tells models apart poorly, so even shares do better.
_PRIORS_OF_HAZARDS = 0.25, 3.0
_ROW = 2 / 3  # what a row left out counts for, since the fits that predict them share their training rows
_LEAST_SHARE = 0.03  # smaller ones only cost time
_LEAST_SHARE_OF_A_CONSTANT = 0.01  # it costs none
SPREAD_OF_CONFIDENCE = 0.2  # of its logarithm, before the rows are seen
_STEP = 0.02  # of the differences that give the curvature


class _Posterior(NamedTuple):
    shares: Floats
    log_evidence: float


def shares(
    loss: Loss, outputs: Floats, targets: Floats, weights: Floats, has_constant: bool = False
) -> Floats:
    """Give shares to `outputs`, of shape (candidates, rows, outputs). A constant is first, then the simplest."""
    values = row_values(loss, targets, weights)
    errors = np.array([np.average(values(each), weights=weights) for each in outputs])
    if len(outputs) == 1 or errors.min() <= 1e-12 * np.ptp(errors):
        return np.asarray(np.eye(len(outputs))[errors.argmin()])
    # Unless the loss is a log probability, the noise level is the best candidate's.
    unit, n_simple = 1.0 if loss.is_categorical or loss.predictors else 2 * errors.min(), 1 + has_constant
    counts = row_counts(weights) / unit
    prior = np.where(np.arange(len(outputs)) == has_constant, _PRIOR_OF_THE_SIMPLEST, _PRIOR)
    start = -np.minimum(errors - errors.min(), 3 * unit) / unit

    def among_the_first(count: int) -> _Posterior:
        losses = losses_by_shares(loss, outputs[:count], targets, weights)
        return _posterior(lambda mix: counts @ (losses(mix) - errors.min()), prior[:count], start[:count])

    if is_coupled(loss):
        prior = np.where(np.arange(len(outputs)) < has_constant, *_PRIORS_OF_HAZARDS)
        mix = among_the_first(len(outputs)).shares
    else:
        simple, mixed = among_the_first(n_simple), among_the_first(len(outputs))
        chances = softmax([simple.log_evidence, mixed.log_evidence])
        mix = chances @ [np.pad(simple.shares, (0, len(outputs) - n_simple)), mixed.shares]
    least = np.where(np.arange(len(mix)) < has_constant, _LEAST_SHARE_OF_A_CONSTANT, _LEAST_SHARE)
    mix[mix < np.minimum(least, mix.max())] = 0
    return np.asarray(mix / mix.sum())


def confidence(
    loss: Loss, outputs: Floats, offset: Floats, mix: Floats, targets: Floats, weights: Floats
) -> float:
    """Give the most probable factor on all candidates' log odds. A mean of probabilities is too timid without it."""
    centre, counts = (
        np.average(np.tensordot(mix, outputs, axes=1), axis=0, weights=weights),
        row_counts(weights),
    )

    def cost(log: float) -> float:
        stretched = offset + centre + np.exp(log) * (outputs - centre)
        return float(
            counts @ blended_losses(loss, stretched, mix, targets) + (log / SPREAD_OF_CONFIDENCE) ** 2 / 2
        )

    return float(np.exp(minimize_scalar(cost, bounds=(-1, 1)).x))


def row_counts(weights: Floats) -> Floats:
    """Give what each row counts for. Uneven weights leave less evidence."""
    return np.asarray(_ROW * weights * weights.sum() / (weights @ weights))


def _posterior(misfit: Callable[[Floats], float], prior: Floats, start: Floats) -> _Posterior:
    """`misfit` is the negative log likelihood of some shares. The prior's own integral is approximated alike."""
    if len(prior) == 1:
        return _Posterior(np.ones(1), -misfit(np.ones(1)))
    usual = prior / prior.sum()

    def cost(logs: Floats) -> float:
        return float(misfit(mix := softmax(logs)) - prior @ np.log(mix / usual))

    logs = minimize(
        cost, start, method="L-BFGS-B", jac="3-point", bounds=[(-15, 15)] * len(start), tol=1e-9
    ).x
    steps = _STEP * np.eye(len(prior))[np.arange(len(prior)) != logs.argmax()]
    second = np.array(
        [
            [cost(logs + a + b) - cost(logs + a - b) - cost(logs - a + b) + cost(logs - a - b) for b in steps]
            for a in steps
        ]
    )
    curvatures = np.maximum(np.linalg.eigvalsh(second / (4 * _STEP**2)), 1e-3)
    of_the_prior = np.log(usual).sum() + len(steps) * np.log(prior.sum())
    return _Posterior(softmax(logs), float((of_the_prior - np.log(curvatures).sum()) / 2 - cost(logs)))
