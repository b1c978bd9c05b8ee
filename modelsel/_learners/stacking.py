"""Each candidate's share of the blend, from its predictions for rows that it did not see."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss
from modelsel._prediction.predictor import blended_losses

_PULL = 4.0  # toward shares that favour the earlier candidates, in rows' worth of log likelihood
_DOUBT = 0.5  # standard errors: the shares were fitted to the rows that measure their gain
_RESAMPLES = 8
_MOST_ROWS_TO_RESAMPLE = 2000  # with more, no few rows decide the shares anyway
_LEAST_SHARE = 0.04


def shares(loss: Loss, outputs: Floats, targets: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
    """`outputs` is (candidates, rows, outputs). Averaged over reweighted rows, no few rows decide the shares."""
    errors = np.array([np.average(loss.value(each, targets), weights=weights) for each in outputs])
    if len(outputs) == 1 or errors.min() <= 1e-12 * np.ptp(errors):
        return np.asarray(np.eye(len(outputs))[errors.argmin()])
    # Unless the loss is a log probability, the noise level is the best candidate's.
    unit = 1.0 if loss.is_categorical else 2 * errors.min()

    prior = 1 / np.arange(1, len(outputs) + 1)
    prior /= prior.sum()

    def best(row_weights: Floats) -> Floats:
        def cost(logs: Floats) -> float:
            mix = np.exp(logs) / np.exp(logs).sum()
            error = np.average(blended_losses(loss, outputs, mix, targets), weights=row_weights)
            return float(np.log1p(error / unit) * 1.5 - _PULL / len(targets) * prior @ np.log(mix))

        start = -np.minimum(errors - errors.min(), 3 * unit) / unit
        logs = minimize(
            cost, start, method="L-BFGS-B", bounds=[(-12, 12)] * len(outputs), options={"ftol": 1e-7}
        ).x
        return np.asarray(np.exp(logs) / np.exp(logs).sum())

    factors = (
        rng.exponential(size=(_RESAMPLES, len(weights))) if len(weights) <= _MOST_ROWS_TO_RESAMPLE else [1.0]
    )
    mix = np.mean([best(weights * each) for each in factors], axis=0)
    # What the others gain over the first candidate may be chance, so they count only as far as it is clear.
    gains = loss.value(outputs[0], targets) - blended_losses(loss, outputs, mix, targets)
    gain = np.average(gains, weights=weights)
    noise = np.linalg.norm(weights * (gains - gain)) / weights.sum()
    trust = ndtr(gain / noise - _DOUBT) if noise else 1.0
    mix = trust * mix + (1 - trust) * np.eye(len(mix))[0]
    mix[mix < min(_LEAST_SHARE, mix.max())] = 0
    return np.asarray(mix / mix.sum())
