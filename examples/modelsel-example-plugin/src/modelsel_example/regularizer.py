"""A regularizer that is neither quadratic in the weights nor linear in kappa."""

from typing import ClassVar

import attrs
import numpy as np

import modelsel as ms
from modelsel_example._fields import Floats, positive

_TINY = 1e-60  # keeps 0 / 0 away at kappa = 0, which stands for no penalty


@attrs.frozen
class WeightElimination(ms.Regularizer):
    """strength * sum(w^2 / (w0^2 + w^2)): shrinks small weights and spares large ones.

    Both `strength` and `w0` are tuned. The option `w0` is where the search starts.
    """

    w0: float = attrs.field(default=1.0, validator=positive)
    is_separable: ClassVar[bool] = True

    def kappa_names(self, layout: ms.Layout) -> tuple[str, ...]:
        return ("strength", "w0")

    def initial_kappa(self, stiffness: Floats, layout: ms.Layout) -> Floats:
        # Well below w0, this is a weight decay of strength / w0^2.
        decay = super().initial_kappa(stiffness, layout)[0]
        return np.array([decay * self.w0**2, self.w0])

    def value(self, weights: Floats, kappa: Floats, layout: ms.Layout) -> float:
        strength, _, total = _terms(weights, kappa)
        return float(strength * (weights**2 / total)[layout.penalized].sum())

    def gradient(self, weights: Floats, kappa: Floats, layout: ms.Layout) -> Floats:
        strength, w0, total = _terms(weights, kappa)
        return np.where(layout.penalized, 2 * strength * w0**2 * weights / total**2, 0.0)

    def hessian_product(self, weights: Floats, kappa: Floats, layout: ms.Layout, tangent: Floats) -> Floats:
        strength, w0, total = _terms(weights, kappa)
        diagonal = 2 * strength * w0**2 * (w0**2 - 3 * weights**2) / total**3
        return np.where(layout.penalized, diagonal * tangent, 0.0)

    def mixed_product(self, weights: Floats, kappa: Floats, layout: ms.Layout, tangent: Floats) -> Floats:
        strength, w0, total = _terms(weights, kappa)
        by_strength = 2 * w0**2 * weights / total**2
        by_w0 = 4 * strength * w0 * weights * (weights**2 - w0**2) / total**3
        return np.asarray(np.array([by_strength, by_w0]) @ (layout.penalized * tangent))


def _terms(weights: Floats, kappa: Floats) -> tuple[float, float, Floats]:
    strength, w0 = kappa
    return strength, w0, w0**2 + weights**2 + _TINY
