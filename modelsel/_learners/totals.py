"""Making a model's predictions for the training rows add up to their targets."""

import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._learners.rows import TrainingRows, counted, sample_of
from modelsel._prediction.predictor import Predictor

_MOST_STEPS, _CLOSE = 30, 1e-10
_ROWS_IN_A_HURRY = 20_000
_LEVEL = 1e-8  # of the gradients' size: their sum is then 0 but for rounding


def balancing_shift(rows: TrainingRows, predictor: Predictor, is_hurried: bool) -> tuple[float, ...]:
    """Find what to add to each output. Only a loss with a link, whose best constant is the mean, gets a shift.

    Such a loss weighs the rows unevenly, so its best fit need not balance: the Tweedie loss often falls short.
    """
    loss, at = predictor.loss, counted(rows)
    targets, weights = rows.targets[at], rows.weights[at] / rows.weights[at].sum()
    if not capabilities.has_link(loss):
        return ()
    wanted: Floats = capabilities.link(loss, weights[None] @ targets)
    gradients = loss.gradient(wanted.repeat(len(at), axis=0), targets)
    if not (np.abs(weights @ gradients) <= _LEVEL * weights @ np.abs(gradients)).all():
        return ()
    if is_hurried:  # a sample's mean prediction must do
        at = sample_of(rows, _ROWS_IN_A_HURRY)
        weights = rows.weights[at] / rows.weights[at].sum()
    outputs, shift = predictor.outputs(rows.X[at]), np.zeros(rows.n_outputs)
    for _ in range(_MOST_STEPS):
        found = weights[None] @ predictor.blend([each + shift for each in outputs])
        shift = shift + (step := (wanted - capabilities.link(loss, found))[0])
        if not np.abs(step).max() > _CLOSE:
            break
    return tuple(shift.tolist()) if np.isfinite(shift).all() else ()
