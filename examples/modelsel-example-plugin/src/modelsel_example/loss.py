"""A loss that outliers cannot dominate."""

import attrs
import numpy as np

import modelsel as ms
from modelsel_example._fields import Floats, positive


@attrs.frozen
class Huber(ms.Loss):
    """The squared error up to a residual of `delta`, and a straight line beyond."""

    delta: float = attrs.field(default=1.0, validator=positive)

    support = "real"
    link_name = "identity"
    takes_several_targets = True

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        sizes = np.abs(outputs - targets)
        clipped = np.minimum(sizes, self.delta)
        return np.asarray((clipped * (2 * sizes - clipped)).sum(axis=1))

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        return 2 * np.clip(outputs - targets, -self.delta, self.delta)

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        return np.where(np.abs(outputs - targets) <= self.delta, 2.0, 0.0)
