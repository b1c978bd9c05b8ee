"""What differs for a loss that names its predictors, so that the code above can treat all losses alike."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import PluginError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.protocols import declares

# A search starts with so much stronger a penalty on all predictors but the first. A scale that is free before the mean
# has been fitted takes the mean's place, or shrinks without end at the rows that the mean passes through.
FURTHER_PREDICTORS = 10.0


def for_targets(loss: Loss, y: Any) -> Loss:
    if not declares(loss, "for_targets"):
        return loss
    if not isinstance(found := loss.for_targets(y), Loss):
        raise PluginError(f"{type(loss).__name__}.for_targets must return a Loss, not {found!r}.")
    return found


def n_outputs(loss: Loss, targets: Floats) -> int:
    return len(loss.predictors) or int(targets.shape[1])


def has_several(loss: Loss) -> bool:
    """Tell whether the outputs are unlike things, such as a mean and a scale. Such a loss is seldom convex."""
    return len(loss.predictors) > 1


def is_coupled(loss: Loss) -> bool:
    """Tell whether a row's cost depends on the other rows."""
    return declares(loss, "over_rows")


def is_discrete(loss: Loss) -> bool:
    return loss.is_likelihood and not loss.is_continuous


def has_distribution(loss: Loss) -> bool:
    return loss.is_categorical or declares(loss, "target_distribution")


def has_expected_errors(loss: Loss) -> bool:
    """Tell whether standard errors come from Fisher's information, as a GLM's do, and not from the Hessian itself."""
    return declares(loss, "expected_hessian") and not loss.predictors


def has_thresholds(loss: Loss) -> bool:
    """Tell whether tables show the bias as part of the loss's own intercepts."""
    return declares(loss, "named_intercepts") and bool(loss.named_intercepts(0.0))


def units(loss: Loss) -> Floats:
    """Give what the outputs are multiplied by before users see them. It broadcasts over the outputs."""
    return np.asarray(loss.predictor_units(), dtype=np.float64) if loss.predictors else np.ones(1)


def placed(loss: Loss, offset: Floats) -> Floats:
    """Turn a user's offset into outputs. A single column belongs to the first predictor."""
    if not loss.predictors:
        return offset
    return np.pad(offset, ((0, 0), (0, len(loss.predictors) - offset.shape[1]))) / units(loss)


def pooled(loss: Loss, outputs: Floats) -> Floats:
    """Give what models are averaged in, which `capabilities.link` undoes. A mean would lose all but one predictor."""
    return outputs if loss.predictors else loss.mean(outputs)


def means(loss: Loss, pool: Floats) -> Floats:
    return loss.mean(pool) if loss.predictors else pool


def first_guess(loss: Loss, targets: Floats, weights: Floats) -> Floats:
    """Give one row of outputs that suits a model which reads no input."""
    shares = weights / weights.sum()
    if loss.predictors:
        return np.array([loss.initial_outputs(targets, shares)], dtype=np.float64)
    return capabilities.link(loss, shares[None] @ targets)


def row_values(loss: Loss, targets: Floats, weights: Floats) -> Callable[[Floats], Floats]:
    """Give the function from these rows' outputs to their losses."""
    if not is_coupled(loss):
        return partial(_values, loss, targets)
    sums = loss.over_rows(targets, weights)
    return lambda outputs: sums(outputs).values


def row_derivatives(
    loss: Loss, targets: Floats, weights: Floats
) -> Callable[[Floats], tuple[Floats, Floats]]:
    """Likewise for their gradients and `capabilities.curvatures`, without their weights."""
    if not is_coupled(loss):
        return lambda outputs: (
            loss.gradient(outputs, targets),
            capabilities.curvatures(loss, outputs, targets),
        )
    sums, column = loss.over_rows(targets, weights), weights[:, None]
    return lambda outputs: ((found := sums(outputs)).gradient / column, found.curvature / column)


def _values(loss: Loss, targets: Floats, outputs: Floats) -> Floats:
    return loss.value(outputs, targets)
