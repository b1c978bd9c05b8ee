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
    def of(cls, loss: Loss, y: Floats) -> "Scale":
        """Under a link that has no name, the mean is taken to keep to the side of 0 and 1 that the targets do."""
        link = capabilities.link_name(loss)
        most = 1.0 if y.max() <= 1 and (loss.support == "unit" or link in ("logit", None)) else math.inf
        if y.min() < 0 or (loss.support == "real" and link == "identity"):
            return cls("plain", most=most)
        if loss.support == "positive":
            return cls("log", most=most)
        # Down to a power of 2, since the smallest target itself must not be saved.
        return cls("root", 2.0 ** math.floor(math.log2(min(float(y[y > 0].min(initial=1.0)), 1.0)) - 1), most)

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
