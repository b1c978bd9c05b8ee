"""What a loss says of the rows under a model that reads no input. Terms are sized by it."""

import numpy as np

from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss


def responses(loss: Loss, targets: Floats, weights: Floats) -> Floats:
    """Give a column for each output, whose mean follows the inputs roughly as that output does."""
    if not loss.predictors:
        return targets
    found, counted = np.zeros((len(targets), len(loss.predictors))), weights > 0
    gradients, curvatures = _derivatives(loss, targets[counted], weights[counted])
    found[counted] = -gradients / curvatures
    return found


def usual_curvatures(loss: Loss, targets: Floats, weights: Floats) -> Floats:
    """Give the loss's expected curvature in each predictor."""
    if loss.predictors:
        return _derivatives(loss, targets[weights > 0], weights[weights > 0])[1]
    mean = np.average(targets, axis=0, weights=weights)[None]
    with np.errstate(all="ignore"):
        curvature = float(capabilities.curvatures(loss, capabilities.link(loss, mean), mean).mean())
    if not (loss.is_likelihood or capabilities.has_link(loss) or capabilities.is_squared_error(loss)):
        curvature = 1 / (
            float(np.abs(targets - mean).mean()) or 1
        )  # a robust loss grows as the distance does
    return np.array([curvature if 0 < curvature < np.inf else 1.0])


def _derivatives(loss: Loss, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    outputs = predictors.first_guess(loss, targets, weights).repeat(len(targets), axis=0)
    gradients, curvatures = predictors.row_derivatives(loss, targets, weights)(outputs)
    return gradients, np.average(curvatures, axis=0, weights=weights).clip(1e-12)
