"""What a loss says of a whole set of rows, if a row's cost depends on the others."""

from __future__ import annotations

from abc import ABC, abstractmethod

from modelsel._interfaces.arrays import Floats


class RowSum(ABC):
    """The weighted sum of a loss over some rows, at one set of outputs. `Loss.over_rows` leads to these.

    The loss has one predictor. The sum must not change when all outputs move by the same amount, and must double
    when all weights do. modelsel then holds the mean output of the training rows at 0.
    """

    @property
    @abstractmethod
    def values(self) -> Floats:
        """The sum's derivative in each row's weight, shaped (rows,). None is below 0. Weighted, they sum to it."""

    @property
    @abstractmethod
    def gradient(self) -> Floats:
        """The sum's derivative in the outputs, shaped (rows, 1)."""

    @property
    @abstractmethod
    def curvature(self) -> Floats:
        """A diagonal, shaped (rows, 1), that is a little above the Hessian. Trees and preconditioners use it."""

    @abstractmethod
    def hessian_product(self, tangents: Floats) -> Floats:
        """Multiply the sum's Hessian in the outputs by each column.

        Parameters
        ----------
        tangents : ndarray of shape (rows, columns)

        Returns
        -------
        ndarray of the same shape
        """
