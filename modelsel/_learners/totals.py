"""Making a model's predictions for the training rows add up to their targets."""

from collections.abc import Sequence

import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss
from modelsel._learners.rows import TrainingRows, counted, sample_of
from modelsel._prediction.predictor import Predictor
from modelsel._search.result import Result, details_of

_MOST_STEPS, _CLOSE = 30, 1e-10
_ROWS_IN_A_HURRY = 20_000
_LEVEL = 1e-8  # of the gradients' size: their sum is then 0 but for rounding


def may_shift(predictor: Predictor, results: Sequence[Result]) -> bool:
    """Tell whether a constant may be added. A formula without one, such as a law of decay, must stay as it is."""
    models = (details_of(result) for result in ([] if predictor.is_blend else results))
    return all(each.model.layout(each.n_inputs, predictor.n_outputs).is_bias.any() for each in models)


def is_for_a_mean(loss: Loss, targets: Floats, weights: Floats) -> bool:
    """Tell whether the best constant under this loss is the mean of the targets. The weights sum to 1."""
    outputs = capabilities.link(loss, weights[None] @ targets)
    gradients = loss.gradient(outputs.repeat(len(targets), axis=0), targets)
    return bool((np.abs(weights @ gradients) <= _LEVEL * weights @ np.abs(gradients)).all())


def balancing_shift(rows: TrainingRows, predictor: Predictor, is_hurried: bool) -> tuple[float, ...]:
    """Find what to add to each output. Only a loss for a mean gets a shift.

    Trees and an average of models need not balance by themselves. Nor need any fit under a loss that weighs the rows
    unevenly, as the Tweedie loss does.
    """
    loss, at = predictor.loss, counted(rows)
    targets, weights = rows.targets[at], rows.weights[at] / rows.weights[at].sum()
    if loss.predictors or not is_for_a_mean(loss, targets, weights):
        return ()
    wanted = capabilities.link(loss, weights[None] @ targets)
    if is_hurried:  # a sample's mean prediction must do
        at = sample_of(rows, _ROWS_IN_A_HURRY)
        weights = rows.weights[at] / rows.weights[at].sum()
    outputs, shift = predictor.outputs(rows.X[at]), np.zeros(rows.n_outputs)
    for _ in range(_MOST_STEPS):
        found = weights[None] @ predictor.blend([each + shift for each in outputs])
        shift = shift + (step := (wanted - capabilities.link(loss, found))[0])
        if not np.abs(step).max() > _CLOSE or not capabilities.has_link(loss):
            break
    return tuple(shift.tolist()) if np.isfinite(shift).all() else ()
