"""The interface of regularizers."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.layout import Layout


class Regularizer(ABC):
    """A smooth penalty R(w, kappa), linear in kappa or not.

    `weights` and `tangent` have one entry per weight of `layout`. R must depend only on those where
    `layout.penalized` is true. A regularizer holds settings and changes none of its arguments.
    """

    is_quadratic: ClassVar[bool] = False
    """Whether R is a sum of `kappa_i * w' P_i w`."""

    is_separable: ClassVar[bool] = False
    """Whether R is a sum of one term per weight, so that its Hessian is diagonal."""

    @abstractmethod
    def kappa_names(self, layout: Layout) -> tuple[str, ...]:
        """Name each entry of kappa. Raise `InputError` if the regularizer does not fit this layout."""

    @abstractmethod
    def value(self, weights: Floats, kappa: Floats, layout: Layout) -> float:
        """R(w, kappa), 0 or more."""

    @abstractmethod
    def gradient(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        """dR/dw."""

    @abstractmethod
    def hessian_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        """The derivative of `gradient` as the weights move along `tangent`."""

    @abstractmethod
    def mixed_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        """The derivative of `gradient @ tangent` in each entry of kappa."""

    def hessian(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        """d2R/dw2 as a matrix. Override it for speed; a separable regularizer has no need to."""
        return np.array([self.hessian_product(weights, kappa, layout, unit) for unit in np.eye(len(weights))])

    def initial_kappa(self, stiffness: Floats, layout: Layout) -> Floats:
        """Positive kappa to start from, at which R's Hessian has about the diagonal `stiffness`.

        Override it where some entry of kappa is not a strength, such as a width.
        """
        typical = stiffness[layout.penalized].mean() if layout.penalized.any() else 1.0
        return np.full(len(self.kappa_names(layout)), typical / 2)
