"""The interface of regularizers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix
from modelsel._interfaces.errors import PluginError
from modelsel._interfaces.extension import Extension
from modelsel._interfaces.layout import Layout

_LEAST_KAPPA, _MOST_KAPPA = 1e-30, 1e30
_SHORT_STEP = 1e-60  # so short that only the kinks show
_HALVINGS = 50


class Regularizer(Extension, kind="regularizer"):
    """A penalty R(w, kappa) on the weights, which may or may not be linear in kappa.

    The penalty must depend only on the weights where `layout.penalized` is true. A regularizer holds
    settings and changes none of its arguments. Its optional members form four protocols:

    - Structure: `is_quadratic`, `is_separable`, `per_output`, `hessian`.
    - Normal prior: `nonlinear_kappa`, `random_effects`, `sparse_hessian`.
    - Kinks: `is_smooth`, `proximal`, `block_labels`, `zeroing_kappa`.
    - Set-up: `initial_kappa`, `for_encoded_columns`.

    A member that is declared wrongly, or without one that it needs, raises `PluginError`.

    Attributes
    ----------
    is_quadratic : bool, default False
        Whether the penalty is `w' P w`, where P is the sum of `kappa_i * P_i`. If P depends on some of kappa in
        another way, define `nonlinear_kappa` too.
    is_separable : bool, default False
        Whether the penalty is a sum of one term per weight, so that its Hessian is diagonal.
    per_output : bool, default False
        Whether each output has a quadratic, separable penalty of its own, with a column of
        `kappa.reshape(-1, n_outputs)` as its kappa. It is what the regularizer gives for a model of that output alone.
    is_smooth : bool, default True
        Set it to False, and define `proximal`, if the penalty has kinks that hold weights at exactly 0.
        It must be smooth in the weights that are not 0. `gradient`, `hessian_product` and
        `mixed_product` then treat the others as fixed, and must be finite there.

    Notes
    -----
    In every method, `weights` and a `tangent` along which they move are shaped (weights,), `kappa` has an
    entry for each of `kappa_names`, and `layout` describes the model's weights.
    """

    is_quadratic: ClassVar[bool] = False
    is_separable: ClassVar[bool] = False
    is_smooth: ClassVar[bool] = True
    per_output: bool = False

    @abstractmethod
    def kappa_names(self, layout: Layout) -> tuple[str, ...]:
        """Name each entry of kappa.

        Raises
        ------
        InputError
            If the regularizer does not fit this layout.
        """

    @abstractmethod
    def value(self, weights: Floats, kappa: Floats, layout: Layout) -> float:
        """Give the penalty, which must be 0 or more."""

    @abstractmethod
    def gradient(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        """Give the derivative of the penalty in the weights, shaped (weights,)."""

    @abstractmethod
    def hessian_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        """Differentiate `gradient` as the weights move along `tangent`. The result is shaped (weights,)."""

    @abstractmethod
    def mixed_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        """Differentiate `gradient @ tangent` in each entry of kappa. The result is shaped (kappa,)."""

    def hessian(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        """Give the second derivative in the weights, shaped (weights, weights).

        The default calls `hessian_product` once per weight. Override it for speed, unless `is_separable`.
        """
        return np.array([self.hessian_product(weights, kappa, layout, unit) for unit in np.eye(len(weights))])

    def nonlinear_kappa(self, layout: Layout) -> Bools:
        """Mark the entries of kappa in which a quadratic penalty is not linear, such as a correlation's.

        The penalty is then a sum of `kappa_i * w' P_i w` over the others, plus a part that depends only on these.
        Searches move them by their logarithm. The default marks none.
        """
        return np.zeros(len(self.kappa_names(layout)), dtype=bool)

    def random_effects(self, layout: Layout) -> Bools:
        """Mark the weights that are effects of groups, of which each rests on few rows.

        Under a link, `evidence` integrates only these out, and estimates the others without the bias that small groups
        would cause. Crossed groupings of any size can be fitted. The default marks none.
        """
        return np.zeros(len(layout.layer), dtype=bool)

    def sparse_hessian(self, kappa: Floats, layout: Layout) -> tuple[Matrix, Matrix, Floats, Floats]:
        """Give the Hessian of a quadratic penalty that links each weight to few others. Define it for speed.

        Returns
        -------
        hessian : scipy.sparse.csr_array of shape (weights, weights)
            It stores the same entries at every kappa, and is invertible over the weights that have any.
        derivatives : scipy.sparse.csr_array of shape (kappa, entries)
            Those of `hessian.data`.
        inverse : ndarray of shape (entries,)
            The inverse of the Hessian, at the same entries.
        logs : ndarray of shape (weights,)
            Over each set of linked weights, they add up to the log determinant. They are 0 without a penalty.
        """
        raise PluginError(f"{type(self).__name__} does not define a sparse Hessian.")

    def initial_kappa(self, stiffness: Floats, layout: Layout) -> Floats:
        """Give the positive kappa that searches start from.

        `stiffness` has, for each weight, about what the diagonal of the penalty's Hessian should be there.
        Override this if some entry of kappa is not a strength, such as a width. Entries that have a finite
        `zeroing_kappa` start from a value that follows from that instead.
        """
        typical = stiffness[layout.penalized].mean() if layout.penalized.any() else 1.0
        return np.full(len(self.kappa_names(layout)), typical / 2)

    def for_encoded_columns(self, names: Sequence[str], sources: Ints) -> Regularizer:
        """Restate options that refer to a table's columns in terms of its encoded columns.

        The estimators call this, because they turn a category into one column per level. A subclass that
        overrides `__init__` or `kappa_names` must declare it again. The default returns `self`.

        Parameters
        ----------
        names : sequence of str
            The table's columns.
        sources : ndarray of int
            For each encoded column, the position in `names` of the column that it comes from.
        """
        return self

    def proximal(self, weights: Floats, kappa: Floats, layout: Layout, step: float) -> Floats:
        """Give the v that minimizes `step * R(v, kappa) + |v - weights|^2 / 2`, with exact zeros.

        `step` is above 0. Only a regularizer that is not smooth needs this method.
        """
        raise PluginError(f"{type(self).__name__} does not define a proximal step.")

    def block_labels(self, layout: Layout) -> Ints | None:
        """Number the blocks of weights that are 0 together, if the penalty is a sum of one term per block.

        Each weight gets a whole number of 0 or more. The default is None, which promises nothing. Override it
        for speed in a regularizer that is neither smooth nor separable.
        """
        return None

    def zeroing_kappa(self, gradient: Floats, layout: Layout) -> Floats:
        """Give the least value at which each entry of kappa alone holds its weights at 0.

        `gradient` is the error's, where all penalized weights are 0. The value is infinite for an entry that
        holds no weight at 0, such as a decay. The default bisects with `proximal`, entry by entry. Override it
        for speed if there are many.
        """
        n_kappa = len(self.kappa_names(layout))

        def held(slopes: Floats, entry: int, strength: float) -> Bools:
            kappa = np.where(np.arange(n_kappa) == entry, strength, _LEAST_KAPPA)
            return np.asarray(self.proximal(-_SHORT_STEP * slopes, kappa, layout, _SHORT_STEP) == 0)

        def least(entry: int) -> float:
            own = held(np.ones_like(gradient), entry, _MOST_KAPPA)
            if not own.any():
                return np.inf
            if not gradient[own].any():
                return 0.0
            low, high = _LEAST_KAPPA, _MOST_KAPPA
            for _ in range(_HALVINGS):
                middle = (low * high) ** 0.5
                low, high = (low, middle) if held(gradient, entry, middle)[own].all() else (middle, high)
            return high

        return np.array([least(entry) for entry in range(n_kappa)])
