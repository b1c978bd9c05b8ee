"""Weight decay, with one strength for each group of weights."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import ClassVar

import attrs

from modelsel._interfaces.arrays import Floats, Ints, true_or_false
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.regularizer import Regularizer
from modelsel._penalties.groups import (
    Groups,
    GroupsByOutput,
    as_grouping,
    encoded,
    groups_by_output,
    groups_of,
)


@attrs.frozen(cache_hash=True)
class WeightDecay(Regularizer):
    """The sum of `kappa_g * |w_g|^2` over groups of weights.

    scikit-learn's ridge `alpha` is kappa times the number of training rows.

    Parameters
    ----------
    by : {"shared", "layer", "input", "weight"} or sequence, default "shared"
        What gets a kappa of its own. A sequence has one label for each column of X, and columns with the
        same label share a kappa. With "input" or labels, the inputs' kappa come first, in order of first
        appearance. A net then has one more for its first hidden biases, and one for each later layer.
    per_output : bool, default False
        Whether each output of a linear model has a kappa of its own for each group. `kappa.reshape(-1, n_outputs)`
        then has a row for each group.

    Examples
    --------
    >>> import modelsel as ms
    >>> ms.WeightDecay(["age", "town", "town"]).kappa_names(ms.Linear().layout(3, 1))
    ('age', 'town')
    """

    by: str | tuple[Hashable, ...] = attrs.field(default="shared", converter=as_grouping)
    per_output: bool = attrs.field(default=False, kw_only=True, validator=true_or_false)
    is_quadratic: ClassVar[bool] = True
    is_separable: ClassVar[bool] = True

    def kappa_names(self, layout: Layout) -> tuple[str, ...]:
        return self._groups(layout).names

    def value(self, weights: Floats, kappa: Floats, layout: Layout) -> float:
        return float(self._groups(layout).spread(kappa) @ weights**2)

    def gradient(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        return 2 * self._groups(layout).spread(kappa) * weights

    def hessian_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return self.gradient(tangent, kappa, layout)

    def mixed_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return 2 * self._groups(layout).sums(weights * tangent)

    def initial_kappa(self, stiffness: Floats, layout: Layout) -> Floats:
        return self._groups(layout).decays(stiffness)

    def for_encoded_columns(self, names: Sequence[str], sources: Ints) -> WeightDecay:
        by = encoded(self.by, names, sources)
        return self if by is self.by else attrs.evolve(self, by=by)

    def _groups(self, layout: Layout) -> Groups | GroupsByOutput:
        return groups_by_output(self, layout) if self.per_output else groups_of(self, layout)
