"""Each candidate's share of the blend, from its predictions for rows that it did not see."""

from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, softmax

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss
from modelsel._prediction.predictor import blended_losses

_PULL = 4.0  # toward even shares, in rows' worth of log likelihood
_DOUBT = 0.5  # standard errors: the shares were fitted to the rows that measure their gain
_RESAMPLES, _MOST_ROWS_TO_RESAMPLE = 8, 2000  # with more rows, no few decide the shares anyway
_LEAST_SHARE = 0.04  # smaller ones cost time, and made the error on twenty tables no lower


def shares(loss: Loss, outputs: Floats, targets: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
    """Average the most probable shares over reweighted rows. `outputs` is (candidates, rows, outputs)."""
    errors = np.array([np.average(loss.value(each, targets), weights=weights) for each in outputs])
    if len(outputs) == 1 or errors.min() <= 1e-12 * np.ptp(errors):
        return np.asarray(np.eye(len(outputs))[errors.argmin()])
    # Unless the loss is a log probability, the noise level is the best candidate's.
    unit = 1.0 if loss.is_categorical else 2 * errors.min()

    def cost(logs: Floats, row_weights: Floats) -> float:
        error = np.average(blended_losses(loss, outputs, softmax(logs), targets), weights=row_weights)
        return float(error / unit - _PULL / len(targets) * np.log(softmax(logs)).mean())

    start = -np.minimum(errors - errors.min(), 3 * unit) / unit
    search = partial(minimize, cost, start, method="L-BFGS-B", bounds=[(-12, 12)] * len(start), tol=1e-7)
    is_few = len(weights) <= _MOST_ROWS_TO_RESAMPLE
    reweighted = weights * rng.exponential(size=(_RESAMPLES, len(weights))) if is_few else [weights]
    mix = np.mean([softmax(search(args=(each,)).x) for each in reweighted], axis=0)
    # What the others gain over the first candidate may be chance, so they count only as far as it is clear.
    gains = loss.value(outputs[0], targets) - blended_losses(loss, outputs, mix, targets)
    gain = np.average(gains, weights=weights)
    noise = np.linalg.norm(weights * (gains - gain)) / weights.sum()
    trust = ndtr(gain / noise - _DOUBT) if noise else 1.0
    mix = trust * mix + (1 - trust) * np.eye(len(mix))[0]
    mix[mix < min(_LEAST_SHARE, mix.max())] = 0
    return np.asarray(mix / mix.sum())
