"""The coordinates in which kappa is searched."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LARGEST_LOG = 500.0  # exp of it is still far from overflow


class Space(ABC):
    """A rising map from a position to kappa, entry by entry."""

    @abstractmethod
    def kappa(self, position: Floats) -> Floats: ...

    @abstractmethod
    def position(self, kappa: Floats) -> Floats: ...

    @abstractmethod
    def slope(self, kappa: Floats) -> Floats:
        """d kappa / d position."""

    def box(self, kappa: Floats, typical: Floats, factor: float) -> tuple[Floats, Floats]:
        """The positions between which no kappa changes by more than `factor`."""
        return self.position(kappa / factor), self.position(kappa * factor)


class Log(Space):
    """The logarithm of kappa. Steps multiply kappa, so the units of the data do not matter."""

    def kappa(self, position: Floats) -> Floats:
        return np.exp(np.clip(position, -_LARGEST_LOG, _LARGEST_LOG))

    def position(self, kappa: Floats) -> Floats:
        return np.log(kappa)

    def slope(self, kappa: Floats) -> Floats:
        return kappa


class ExpLinear(Space):
    """Logarithmic below kappa = 1 and linear above (Goutte and Larsen, 1998)."""

    def kappa(self, position: Floats) -> Floats:
        return np.exp(np.clip(position, -_LARGEST_LOG, 0)) + np.maximum(position, 0)

    def position(self, kappa: Floats) -> Floats:
        return np.where(kappa < 1, np.log(kappa), kappa - 1)

    def slope(self, kappa: Floats) -> Floats:
        return np.minimum(kappa, 1)


class Linear(Space):
    """Kappa itself (Larsen, Hansen, Svarer and Ohlsson, 1996)."""

    def kappa(self, position: Floats) -> Floats:
        return position

    def position(self, kappa: Floats) -> Floats:
        return kappa

    def slope(self, kappa: Floats) -> Floats:
        return np.ones_like(kappa)

    def box(self, kappa: Floats, typical: Floats, factor: float) -> tuple[Floats, Floats]:
        width = (factor - 1) * np.maximum(np.abs(kappa), typical)  # no factor would get kappa off 0
        return kappa - width, kappa + width


SPACES = {"log": Log(), "linear": Linear(), "exp-linear": ExpLinear()}
