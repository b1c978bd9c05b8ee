"""What the losses for skewed amounts and counts share."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from modelsel._data.labels import one_column
from modelsel._interfaces.arrays import Floats, as_floats, refuse_where
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import LinkName, Loss, Support

# Either way: a target over such a mean is still finite, and so is the mean's square.
_LARGEST_LOG_MEAN = 300.0


class LogLink(Loss):
    """A loss whose one output is the logarithm of the mean."""

    support: ClassVar[Support] = "non-negative"
    link_name: ClassVar[LinkName] = "log"
    takes_several_targets: ClassVar[bool] = False

    def mean(self, outputs: Floats) -> Floats:
        return np.exp(bounded(outputs))

    def link(self, mean: Floats) -> Floats:
        return np.asarray(np.log(np.maximum(mean, np.finfo(float).tiny)))


def bounded(log_means: Floats) -> Floats:
    return np.clip(log_means, -_LARGEST_LOG_MEAN, _LARGEST_LOG_MEAN)


def amounts(y: NDArray[Any], loss: str) -> Floats:
    """A column of targets that are 0 or more, and not all 0."""
    values = as_floats(one_column(y), "y")
    refuse_where(values < 0, values, f"y must be 0 or more for the {loss} loss")
    if not values.any():
        raise InputError(f"y is 0 in every row, which no mean of the {loss} loss fits.")
    return values[:, None]
