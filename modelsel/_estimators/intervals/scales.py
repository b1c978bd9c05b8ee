"""The scale on which residuals are taken, so that their shape changes little with the mean."""

import math
from typing import Literal

import attrs
import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss

_TINY, _LARGEST_LOG = 1e-300, 700.0


@attrs.frozen
class Scale:
    """Amounts above 0 are taken by their logarithm, and those that may be 0 by their square root.

    Attributes:
        least: Under "root", a value below this stands for 0. For counts it is 1/2.
        most: What the loss's mean never exceeds.
    """

    kind: Literal["plain", "root", "log"] = attrs.field(
        validator=attrs.validators.in_(("plain", "root", "log"))
    )
    least: float = 0.0
    most: float = math.inf

    @classmethod
    def of(cls, loss: Loss, y: Floats, n_outputs: int) -> "Scale":
        low, high = _range_of_means(loss, n_outputs)
        most = high if y.max() <= high else math.inf
        if y.min() < 0 or not (low >= 0 or loss.support != "real"):
            return cls("plain", most=most)
        if low >= 0 and y.min() > 0 and loss.support == "positive":
            return cls("log", most=most)
        return cls("root", min(float(y[y > 0].min(initial=math.inf)), 1.0) / 2, most)

    def forward(self, values: Floats) -> Floats:
        if self.kind == "plain":
            return values
        return np.log(np.maximum(values, _TINY)) if self.kind == "log" else np.sqrt(np.maximum(values, 0))

    def back(self, values: Floats) -> Floats:
        if self.kind == "log":
            values = np.exp(np.clip(values, -_LARGEST_LOG, _LARGEST_LOG))
        elif self.kind == "root":
            values = np.where(values < math.sqrt(self.least), 0.0, np.square(values))
        return np.minimum(values, self.most)


def _range_of_means(loss: Loss, n_outputs: int) -> tuple[float, float]:
    """A bound is where the mean has stopped moving. One that only guards against overflow is none."""
    if not capabilities.has_link(loss):
        return -math.inf, math.inf
    with np.errstate(all="ignore"):
        far = loss.mean(np.outer([-200.0, -100.0, 100.0, 200.0], np.ones(n_outputs)))[:, 0]
        far = far if far[0] <= far[-1] else far[::-1]
        has_low, has_high = np.abs(far[[0, 3]] - far[[1, 2]]) < 1e-12
    return float(far[0]) if has_low else -math.inf, float(far[3]) if has_high else math.inf
