"""The group lasso, which sets whole groups of weights to 0 (Yuan and Lin, 2006)."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import ClassVar

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, true_or_false
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.regularizer import Regularizer
from modelsel._penalties.groups import Groups, as_grouping, encoded, groups_of
from modelsel._penalties.lasso import soft_threshold


@attrs.frozen(cache_hash=True)
class GroupLasso(Regularizer):
    """The sum of `kappa * sqrt(size_g) * |w_g|_2` over groups of weights, which enter or leave whole.

    Parameters
    ----------
    by : {"input", "shared", "layer", "weight"} or sequence, default "input"
        What a group is. With "input" it is all weights that read one column, or one category in an
        estimator. A sequence has one label for each column of X.
    separate : bool, default False
        Whether each group has a kappa of its own, in order of first appearance. A kappa of 0 leaves its
        group unpenalized.

    Examples
    --------
    >>> import modelsel as ms
    >>> ms.GroupLasso(["age", "town", "town"], separate=True).kappa_names(ms.Linear().layout(3, 1))
    ('age', 'town')
    """

    by: str | tuple[Hashable, ...] = attrs.field(default="input", converter=as_grouping)
    separate: bool = attrs.field(default=False, validator=true_or_false, kw_only=True)
    is_smooth: ClassVar[bool] = False

    def kappa_names(self, layout: Layout) -> tuple[str, ...]:
        names = _norms(self, layout).groups.names
        return names if self.separate else ("shared",)

    def value(self, weights: Floats, kappa: Floats, layout: Layout) -> float:
        norms = _norms(self, layout)
        return float(norms.strengths(kappa) @ (weights * norms.directions(weights)))

    def gradient(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        norms = _norms(self, layout)
        return norms.strengths(kappa) * norms.directions(weights)

    def hessian_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        norms = _norms(self, layout)
        if norms.are_single:
            return np.zeros(len(tangent))
        inverses = norms.inverses(weights)
        directions = weights * inverses
        across = tangent - directions * norms.groups.spread(norms.groups.sums(directions * tangent))
        return norms.strengths(kappa) * inverses * across

    def mixed_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        norms = _norms(self, layout)
        by_group = norms.roots * norms.groups.sums(norms.directions(weights) * tangent)
        return by_group if self.separate else np.array([by_group.sum()])

    def proximal(self, weights: Floats, kappa: Floats, layout: Layout, step: float) -> Floats:
        norms = _norms(self, layout)
        thresholds = norms.strengths(step * kappa)
        if norms.are_single:
            return soft_threshold(weights, thresholds)
        return np.asarray(weights * np.maximum(1 - thresholds * norms.inverses(weights), 0))

    def block_labels(self, layout: Layout) -> Ints:
        groups = _norms(self, layout).groups
        return groups.numbers + np.cumsum(~layout.penalized) * ~layout.penalized

    def zeroing_kappa(self, gradient: Floats, layout: Layout) -> Floats:
        groups = _norms(self, layout).groups
        by_group = np.sqrt(groups.sums(gradient**2) / np.maximum(groups.sizes, 1))
        return by_group if self.separate else np.array([by_group.max(initial=0)])

    def for_encoded_columns(self, names: Sequence[str], sources: Ints) -> GroupLasso:
        return attrs.evolve(self, by=encoded(self.by, names, sources))


class _Norms:
    """The groups' norms, with an entry for each weight. Those of single weights need no sums."""

    def __init__(self, groups: Groups) -> None:
        self.groups, self.roots = groups, np.sqrt(groups.sizes)
        self.are_single = bool((groups.sizes <= 1).all())

    def strengths(self, kappa: Floats) -> Floats:
        return self.groups.spread(kappa * self.roots)

    def inverses(self, weights: Floats) -> Floats:
        """One over the norm, or 0 where that is 0."""
        norms = np.sqrt(self.groups.sums(weights**2))
        return self.groups.spread(1 / np.where(norms > 0, norms, np.inf))

    def directions(self, weights: Floats) -> Floats:
        return np.sign(weights) if self.are_single else weights * self.inverses(weights)


@lru_cache(maxsize=64)
def _norms(lasso: GroupLasso, layout: Layout) -> _Norms:
    return _Norms(groups_of(lasso, layout))
