"""The penalties of splines and random effects, in the basis in which they are all diagonal."""

from functools import cached_property
from typing import ClassVar

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.regularizer import Regularizer

_WIDEST_SPREAD = 200.0


@attrs.frozen(eq=False, slots=False, repr=False)
class DiagonalPenalties(Regularizer):
    """The sum of `kappa_j * strengths[j, i] * w_i^2` over the penalties j and a linear model's columns i.

    `strengths` is sparse. Several penalties may share a column, and a column may have none. `is_random` marks
    the columns of random effects. `stiffer` has a factor on each penalty's first kappa.
    """

    names: tuple[str, ...]
    strengths: Matrix
    is_random: Bools
    stiffer: Floats | float = attrs.field(default=1.0, kw_only=True)
    is_quadratic: ClassVar[bool] = True
    is_separable: ClassVar[bool] = True

    def __repr__(self) -> str:
        return f"the {len(self.names)} penalties of the terms"

    def kappa_names(self, layout: Layout) -> tuple[str, ...]:
        n_columns = layout.input.max(initial=-1) + 1
        if n_columns != self.strengths.shape[1]:
            raise InputError(
                f"The penalties have {self.strengths.shape[1]} columns, and the model {n_columns}."
            )
        return self.names

    def random_effects(self, layout: Layout) -> Bools:
        return np.append(self.is_random, False)[layout.input]

    def value(self, weights: Floats, kappa: Floats, layout: Layout) -> float:
        return float(self._decays(kappa, layout) @ weights**2)

    def gradient(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        return 2 * self._decays(kappa, layout) * weights

    def hessian_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return self.gradient(tangent, kappa, layout)

    def mixed_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return 2 * self._sums(self.strengths, weights * tangent, layout)

    def initial_kappa(self, stiffness: Floats, layout: Layout) -> Floats:
        """Start each penalty where it alone allows its weights the total prior variance that `stiffness` does."""
        # On a skewed column a spline's smoothest curves only reach the far values, and must not set its scale.
        inverses = self.strengths.power(-1)
        for row in np.split(inverses.data, inverses.indptr[1:-1])[: len(self.names)]:
            row.clip(max=_WIDEST_SPREAD * np.median(row), out=row)
        variances = self._sums(inverses, np.ones_like(stiffness), layout) / 2
        return self.stiffer * variances / self._sums(self.strengths.sign(), 1 / stiffness, layout)

    def _decays(self, kappa: Floats, layout: Layout) -> Floats:
        return np.append(self.by_column @ kappa, 0.0)[layout.input]

    def _sums(self, matrix: Matrix, by_weight: Floats, layout: Layout) -> Floats:
        return np.asarray(matrix @ np.bincount(layout.input + 1, by_weight, matrix.shape[1] + 1)[1:])

    @cached_property
    def by_column(self) -> Matrix:
        return self.strengths.T.tocsr()
