"""Each candidate's share of the blend, from its predictions for rows that it did not see."""

from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, softmax

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss
from modelsel._prediction.predictor import blended_losses

# The prior pulls toward each candidate by so many rows' worth of log likelihood. These did best on awkward
# tables, as benchmarks/awkward.py draws them.
_PULL, _PULL_OF_A_CONSTANT = 0.8, 0.3
_MOST_PULL, _FEW_ROWS = 6.0, 100  # toward the first candidate, on few rows, where any other may win by chance
_CLEAR_GAIN = 2.5  # standard errors, by which another wins too clearly for that
_DOUBT = 0.5  # standard errors: the shares were fitted to the rows that measure their gain
_RESAMPLES, _MOST_ROWS_TO_RESAMPLE = 8, 2000  # with more rows, no few decide the shares anyway
_LEAST_SHARE = 0.04  # smaller ones cost time, and made the error on twenty tables no lower
_LEAST_SHARE_OF_A_CONSTANT = 0.01  # it costs no time


def shares(
    loss: Loss,
    outputs: Floats,
    targets: Floats,
    weights: Floats,
    rng: np.random.Generator,
    has_constant: bool = False,
) -> Floats:
    """Give shares to `outputs`, of shape (candidates, rows, outputs). A constant is first, then the simplest."""
    losses = np.array([loss.value(each, targets) for each in outputs])
    errors, first = np.average(losses, axis=1, weights=weights), int(has_constant)
    if len(outputs) == 1 or errors.min() <= 1e-12 * np.ptp(errors):
        return np.asarray(np.eye(len(outputs))[errors.argmin()])
    pulls, least = np.full(len(outputs), _PULL), np.full(len(outputs), _LEAST_SHARE)
    may_be_best = ndtr(_CLEAR_GAIN - _in_standard_errors(losses[first] - losses[errors.argmin()], weights))
    pulls[first] = max(_PULL, _MOST_PULL * min(_FEW_ROWS / len(targets), 1) * may_be_best)
    if has_constant:
        pulls[0], least[0] = _PULL_OF_A_CONSTANT, _LEAST_SHARE_OF_A_CONSTANT
        if loss.is_categorical:  # the few rows of a rare class are easily told from the others by chance
            counts = np.append(targets.sum(axis=0), len(targets) - targets.sum(axis=0))
            pulls[0] += _MOST_PULL / max(counts.min(), 1)
    is_few = len(weights) <= _MOST_ROWS_TO_RESAMPLE
    reweighted = weights * rng.exponential(size=(_RESAMPLES, len(weights))) if is_few else weights[None]
    count = first + 1
    simple, mix = (
        _most_probable(loss, outputs[:end], errors[:end], pulls[:end], targets, reweighted)
        for end in (count, None)
    )
    # What the others gain over the simplest may be chance, so they count only as far as it is clear.
    gains = blended_losses(loss, outputs[:count], simple, targets) - blended_losses(
        loss, outputs, mix, targets
    )
    trust = ndtr(_in_standard_errors(gains, weights) - _DOUBT)
    mix = trust * mix + (1 - trust) * np.pad(simple, (0, len(mix) - count))
    mix[mix < np.minimum(least, mix.max())] = 0
    return np.asarray(mix / mix.sum())


def _in_standard_errors(gains: Floats, weights: Floats) -> float:
    gain = np.average(gains, weights=weights)
    return float(gain / (np.linalg.norm(weights * (gains - gain)) / weights.sum() + 1e-100))


def _most_probable(
    loss: Loss, outputs: Floats, errors: Floats, pulls: Floats, targets: Floats, reweighted: Floats
) -> Floats:
    """Average the most probable shares over some weightings of the rows."""
    if len(outputs) == 1:
        return np.ones(1)
    # Unless the loss is a log probability, the noise level is the best candidate's.
    unit = 1.0 if loss.is_categorical else 2 * errors.min()

    def cost(logs: Floats, weights: Floats) -> float:
        error = np.average(blended_losses(loss, outputs, softmax(logs), targets), weights=weights)
        return float(error / unit - pulls @ np.log(softmax(logs)) / len(targets))

    start = -np.minimum(errors - errors.min(), 3 * unit) / unit
    search = partial(minimize, cost, start, method="L-BFGS-B", bounds=[(-12, 12)] * len(start), tol=1e-7)
    return np.asarray(np.mean([softmax(search(args=(each,)).x) for each in reweighted], axis=0))
