"""The interface of regularizers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.extension import Extension
from modelsel._interfaces.layout import Layout


class Regularizer(Extension, kind="regularizer"):
    """A smooth penalty R(w, kappa) on the weights, which may or may not be linear in kappa.

    The penalty must depend only on the weights where `layout.penalized` is true. A regularizer holds
    settings and changes none of its arguments.

    Attributes
    ----------
    is_quadratic : bool, default False
        Whether the penalty is a sum of `kappa_i * w' P_i w`.
    is_separable : bool, default False
        Whether the penalty is a sum of one term per weight, so that its Hessian is diagonal.
    """

    is_quadratic: ClassVar[bool] = False
    is_separable: ClassVar[bool] = False

    @abstractmethod
    def kappa_names(self, layout: Layout) -> tuple[str, ...]:
        """Name each entry of kappa.

        Parameters
        ----------
        layout : Layout
            The model's weights.

        Returns
        -------
        tuple of str

        Raises
        ------
        InputError
            If the regularizer does not fit this layout.
        """

    @abstractmethod
    def value(self, weights: Floats, kappa: Floats, layout: Layout) -> float:
        """Give the penalty, which must be 0 or more.

        Parameters
        ----------
        weights : ndarray of shape (weights,)
        kappa : ndarray of shape (kappa,)
        layout : Layout

        Returns
        -------
        float
        """

    @abstractmethod
    def gradient(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        """Give the derivative of the penalty in the weights.

        Parameters
        ----------
        weights, kappa, layout
            As for `value`.

        Returns
        -------
        ndarray of shape (weights,)
        """

    @abstractmethod
    def hessian_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        """Differentiate `gradient` as the weights move along `tangent`.

        Parameters
        ----------
        weights, kappa, layout
            As for `value`.
        tangent : ndarray of shape (weights,)

        Returns
        -------
        ndarray of shape (weights,)
        """

    @abstractmethod
    def mixed_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        """Differentiate `gradient @ tangent` in each entry of kappa.

        Parameters
        ----------
        weights, kappa, layout
            As for `value`.
        tangent : ndarray of shape (weights,)

        Returns
        -------
        ndarray of shape (kappa,)
        """

    def hessian(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        """Give the second derivative in the weights. The default calls `hessian_product` once per weight.

        Override it for speed. A separable regularizer has no need to.

        Parameters
        ----------
        weights, kappa, layout
            As for `value`.

        Returns
        -------
        ndarray of shape (weights, weights)
        """
        return np.array([self.hessian_product(weights, kappa, layout, unit) for unit in np.eye(len(weights))])

    def initial_kappa(self, stiffness: Floats, layout: Layout) -> Floats:
        """Give the positive kappa that searches start from.

        Override it if some entry of kappa is not a strength, such as a width.

        Parameters
        ----------
        stiffness : ndarray of shape (weights,)
            About what the diagonal of the penalty's Hessian should be at that kappa.
        layout : Layout

        Returns
        -------
        ndarray of shape (kappa,)
        """
        typical = stiffness[layout.penalized].mean() if layout.penalized.any() else 1.0
        return np.full(len(self.kappa_names(layout)), typical / 2)

    def for_encoded_columns(self, names: Sequence[str], sources: Ints) -> Regularizer:
        """Restate options that refer to a table's columns in terms of its encoded columns.

        The estimators call this, because they turn a category into one column per level. A subclass that
        overrides `__init__` or `kappa_names` must declare it again.

        Parameters
        ----------
        names : sequence of str
            The table's columns.
        sources : ndarray of int
            For each encoded column, the position in `names` of the column that it comes from.

        Returns
        -------
        Regularizer
            By default this one.
        """
        return self
