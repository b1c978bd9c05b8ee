"""The lasso and the elastic net, which set single weights to 0."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import ClassVar

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.regularizer import Regularizer
from modelsel._penalties.groups import as_grouping, encoded, groups_of


@attrs.frozen(cache_hash=True)
class Lasso(Regularizer):
    """The sum of `kappa_g * |w_g|_1` over groups of weights, which sets some weights to exactly 0.

    Under the squared loss, scikit-learn's `alpha` is `kappa / 2`.

    Parameters
    ----------
    by : {"shared", "layer", "input", "weight"} or sequence, default "shared"
        What gets a kappa of its own, as in `WeightDecay`. A kappa of 0 leaves its weights unpenalized.

    Examples
    --------
    >>> import modelsel as ms
    >>> from sklearn.datasets import load_diabetes
    >>> problem = ms.Problem(*load_diabetes(return_X_y=True), regularizer=ms.Lasso())
    >>> problem.fit(problem.zeroing_kappa / 2).active.nonzero()[0].tolist()  # two columns and the bias
    [2, 8, 10]
    """

    by: str | tuple[Hashable, ...] = attrs.field(default="shared", converter=as_grouping)
    is_separable: ClassVar[bool] = True
    is_smooth: ClassVar[bool] = False

    def kappa_names(self, layout: Layout) -> tuple[str, ...]:
        return groups_of(self, layout).names

    def value(self, weights: Floats, kappa: Floats, layout: Layout) -> float:
        return float(groups_of(self, layout).spread(kappa) @ np.abs(weights))

    def gradient(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        return np.asarray(groups_of(self, layout).spread(kappa) * np.sign(weights))

    def hessian_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return np.zeros(len(tangent))

    def mixed_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return groups_of(self, layout).sums(np.sign(weights) * tangent)

    def proximal(self, weights: Floats, kappa: Floats, layout: Layout, step: float) -> Floats:
        return soft_threshold(weights, groups_of(self, layout).spread(step * kappa))

    def zeroing_kappa(self, gradient: Floats, layout: Layout) -> Floats:
        return groups_of(self, layout).maxima(np.abs(gradient))

    def for_encoded_columns(self, names: Sequence[str], sources: Ints) -> Lasso:
        return attrs.evolve(self, by=encoded(self.by, names, sources))


@attrs.frozen(cache_hash=True)
class ElasticNet(Regularizer):
    """A `Lasso` plus a `WeightDecay`, which keeps correlated columns together.

    Kappa has the lasso's strengths, and then the decays. Under the squared loss, scikit-learn's `alpha`
    and `l1_ratio` give `kappa = [2 * alpha * l1_ratio, alpha * (1 - l1_ratio)]`.

    Parameters
    ----------
    by : {"shared", "layer", "input", "weight"} or sequence, default "shared"
        What gets a strength and a decay of its own, as in `WeightDecay`.

    Examples
    --------
    >>> import modelsel as ms
    >>> ms.ElasticNet().kappa_names(ms.Linear().layout(3, 1))
    ('shared (lasso)', 'shared (decay)')
    """

    by: str | tuple[Hashable, ...] = attrs.field(default="shared", converter=as_grouping)
    is_separable: ClassVar[bool] = True
    is_smooth: ClassVar[bool] = False

    def kappa_names(self, layout: Layout) -> tuple[str, ...]:
        names = groups_of(self, layout).names
        return tuple(f"{name} ({term})" for term in ("lasso", "decay") for name in names)

    def value(self, weights: Floats, kappa: Floats, layout: Layout) -> float:
        strengths, decays = self._by_weight(kappa, layout)
        return float(strengths @ np.abs(weights) + decays @ weights**2)

    def gradient(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        strengths, decays = self._by_weight(kappa, layout)
        return np.asarray(strengths * np.sign(weights) + 2 * decays * weights)

    def hessian_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return 2 * self._by_weight(kappa, layout)[1] * tangent

    def mixed_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        groups = groups_of(self, layout)
        return np.concatenate([groups.sums(np.sign(weights) * tangent), 2 * groups.sums(weights * tangent)])

    def proximal(self, weights: Floats, kappa: Floats, layout: Layout, step: float) -> Floats:
        thresholds, decays = self._by_weight(step * kappa, layout)
        return soft_threshold(weights, thresholds) / (1 + 2 * decays)

    def zeroing_kappa(self, gradient: Floats, layout: Layout) -> Floats:
        strengths = groups_of(self, layout).maxima(np.abs(gradient))
        return np.concatenate([strengths, np.full_like(strengths, np.inf)])

    def initial_kappa(self, stiffness: Floats, layout: Layout) -> Floats:
        # The lasso leaves few weights, so each gets the prior variance that `stiffness` spreads over all.
        return np.tile(groups_of(self, layout).decays(stiffness / max(layout.penalized.sum(), 1)), 2)

    def for_encoded_columns(self, names: Sequence[str], sources: Ints) -> ElasticNet:
        return attrs.evolve(self, by=encoded(self.by, names, sources))

    def _by_weight(self, kappa: Floats, layout: Layout) -> tuple[Floats, Floats]:
        groups, half = groups_of(self, layout), len(kappa) // 2
        return groups.spread(kappa[:half]), groups.spread(kappa[half:])


def soft_threshold(weights: Floats, thresholds: Floats) -> Floats:
    return np.asarray(weights - np.minimum(np.maximum(weights, -thresholds), thresholds))
