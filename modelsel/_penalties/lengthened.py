"""A regularizer for a kappa that ends in a model's hyperparameters."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer


def for_model(regularizer: Regularizer, model: Model) -> Regularizer:
    """Return a regularizer that takes the whole of this model's kappa, so that no solver or strategy has to cut it."""
    inner: Regularizer = getattr(regularizer, "without_hyperparameters", regularizer)
    hyperparameters = model.hyperparameters()
    return Lengthened(inner, hyperparameters) if hyperparameters else inner


@attrs.frozen(eq=False, repr=False)
class Lengthened(Regularizer):
    """`inner`, with further entries of kappa on which the penalty does not depend."""

    inner: Regularizer
    added: Mapping[str, float]

    @property
    def without_hyperparameters(self) -> Regularizer:
        """The plain regularizer, for when this one is taken from one problem and given to another."""
        return self.inner

    def __repr__(self) -> str:
        return repr(self.inner)

    @property
    def is_quadratic(self) -> bool:  # type: ignore[override]
        return self.inner.is_quadratic

    @property
    def is_separable(self) -> bool:  # type: ignore[override]
        return self.inner.is_separable

    @property
    def is_smooth(self) -> bool:  # type: ignore[override]
        return self.inner.is_smooth

    def kappa_names(self, layout: Layout) -> tuple[str, ...]:
        return (*self.inner.kappa_names(layout), *self.added)

    def value(self, weights: Floats, kappa: Floats, layout: Layout) -> float:
        return self.inner.value(weights, self._own(kappa), layout)

    def gradient(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        return self.inner.gradient(weights, self._own(kappa), layout)

    def hessian_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return self.inner.hessian_product(weights, self._own(kappa), layout, tangent)

    def mixed_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        product = self.inner.mixed_product(weights, self._own(kappa), layout, tangent)
        return np.append(product, np.zeros(len(self.added)))

    def hessian(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        return self.inner.hessian(weights, self._own(kappa), layout)

    def nonlinear_kappa(self, layout: Layout) -> Bools:
        return np.append(self.inner.nonlinear_kappa(layout), np.zeros(len(self.added), dtype=bool))

    def initial_kappa(self, stiffness: Floats, layout: Layout) -> Floats:
        return np.append(self.inner.initial_kappa(stiffness, layout), list(self.added.values()))

    def proximal(self, weights: Floats, kappa: Floats, layout: Layout, step: float) -> Floats:
        return self.inner.proximal(weights, self._own(kappa), layout, step)

    def block_labels(self, layout: Layout) -> Ints | None:
        return capabilities.block_labels(self.inner, layout)

    def zeroing_kappa(self, gradient: Floats, layout: Layout) -> Floats:
        zeroing = capabilities.zeroing_kappa(self.inner, gradient, layout)
        return np.append(zeroing, np.full(len(self.added), np.inf))

    def _own(self, kappa: Floats) -> Floats:
        return kappa[: len(kappa) - len(self.added)]
