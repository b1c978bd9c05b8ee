"""Weight decay, with one strength for each group of weights."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from typing import ClassVar

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError, suggestion
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.regularizer import Regularizer

_GROUPINGS = ("shared", "layer", "input", "weight")


def _grouping(by: str | Iterable[Hashable]) -> str | tuple[Hashable, ...]:
    if isinstance(by, str):
        if by not in _GROUPINGS:
            raise InputError(f"by={by!r} is not a grouping. {suggestion(by, _GROUPINGS)}")
        return by
    labels = tuple(by) if isinstance(by, Iterable) else None
    if labels is None or not all(isinstance(label, Hashable) for label in labels):
        raise InputError(f"by must be one of {_GROUPINGS} or one label per column of X, not {by!r}.")
    return tuple(label.item() if isinstance(label, np.generic) else label for label in labels)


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

    Examples
    --------
    >>> import modelsel as ms
    >>> ms.WeightDecay(["age", "town", "town"]).kappa_names(ms.Linear().layout(3, 1))
    ('age', 'town')
    """

    by: str | tuple[Hashable, ...] = attrs.field(default="shared", converter=_grouping)
    is_quadratic: ClassVar[bool] = True
    is_separable: ClassVar[bool] = True

    def kappa_names(self, layout: Layout) -> tuple[str, ...]:
        return _groups(self, layout)[1]

    def value(self, weights: Floats, kappa: Floats, layout: Layout) -> float:
        return float(self._decays(kappa, layout) @ weights**2)

    def gradient(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        return 2 * self._decays(kappa, layout) * weights

    def hessian_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return self.gradient(tangent, kappa, layout)

    def mixed_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return 2 * self._group_sums(weights * tangent, layout)

    def initial_kappa(self, stiffness: Floats, layout: Layout) -> Floats:
        sizes = self._group_sums(np.ones_like(stiffness), layout)
        means = self._group_sums(stiffness, layout) / np.maximum(sizes, 1)
        return np.where(sizes > 0, means / 2, 1.0)  # a search takes the logarithm of an empty group's too

    def for_encoded_columns(self, names: Sequence[str], sources: Ints) -> WeightDecay:
        if self.by in ("shared", "layer", "weight"):
            return self
        labels = names if self.by == "input" else self.by
        if len(labels) != len(names):
            raise InputError(f"regularizer has {len(labels)} labels, but X has {len(names)} columns.")
        return attrs.evolve(self, by=[labels[source] for source in sources])

    def _decays(self, kappa: Floats, layout: Layout) -> Floats:
        return np.concatenate([kappa, [0.0]])[_groups(self, layout)[0]]

    def _group_sums(self, values: Floats, layout: Layout) -> Floats:
        group, names = _groups(self, layout)
        return np.bincount(group, values, len(names) + 1)[:-1].astype(np.float64, copy=False)


@lru_cache(maxsize=64)
def _groups(decay: WeightDecay, layout: Layout) -> tuple[Ints, tuple[str, ...]]:
    """Each weight's group, and the groups' names. Output biases get an extra group, past the last."""
    if decay.by == "shared":
        group, names = np.zeros_like(layout.layer), ["shared"]
    elif decay.by == "layer":
        layers, group = np.unique(layout.layer, return_inverse=True)
        names = [f"layer {layer}" for layer in layers]
    elif decay.by == "weight":
        group = np.cumsum(layout.penalized) - 1
        names = [f"weight {i}" for i in np.flatnonzero(layout.penalized)]
    else:
        group, names = _input_groups(decay.by, layout)
    return np.where(layout.penalized, group, len(names)), tuple(names)


def _input_groups(by: str | tuple[Hashable, ...], layout: Layout) -> tuple[Ints, list[str]]:
    n_inputs = layout.input.max(initial=-1) + 1
    labels = [f"input {i}" for i in range(n_inputs)] if by == "input" else by
    if len(labels) != n_inputs:
        raise InputError(
            f"regularizer has {len(labels)} labels, but the model reads {n_inputs} columns of X."
        )
    numbers = {label: i for i, label in enumerate(dict.fromkeys(labels))}
    group = np.array([*(numbers[label] for label in labels), -1])[layout.input]
    names = [str(label) for label in numbers]
    others = layout.penalized & (layout.input < 0)
    for layer in np.unique(layout.layer[others]):
        members = others & (layout.layer == layer)
        group[members] = len(names)
        names.append("hidden biases" if layout.is_bias[members].all() else f"layer {layer}")
    return group, names
