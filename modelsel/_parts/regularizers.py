"""The built-in regularizers. Both are sums of `kappa_i * w' P_i w`."""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import ClassVar

import attrs
import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Floats, Ints, as_floats, read_only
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

    Attributes:
        by: "shared", "layer", "input", "weight", or one label per column of X. With "input" or
            labels, the inputs' kappa come first, in order of first appearance. A net then has one
            for its first hidden layer's biases, and one for each later layer.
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
        return np.asarray(self._group_sums(stiffness, layout) / (2 * np.maximum(sizes, 1)))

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


def _symmetric_stack(matrices: ArrayLike) -> Floats:
    stack = as_floats(matrices, "matrices")
    if stack.ndim != 3 or stack.shape[1] != stack.shape[2] or not stack.size:
        raise InputError(f"matrices must be a list of square matrices, but its shape is {stack.shape}.")
    # Only the symmetric part of P shows in w' P w.
    return read_only((stack + stack.swapaxes(1, 2)) / 2)


@attrs.frozen(unsafe_hash=False)
class Quadratic(Regularizer):
    """The sum of `kappa_i * w' P_i w` over the penalized weights, such as a smoothness penalty.

    Attributes:
        matrices: The positive semidefinite P_i, with a row for every weight but the output biases.
    """

    matrices: Floats = attrs.field(
        converter=_symmetric_stack,
        eq=attrs.cmp_using(eq=np.array_equal),
        repr=lambda stack: f"<{len(stack)} of {stack.shape[1]} x {stack.shape[2]}>",
    )
    is_quadratic: ClassVar[bool] = True

    def kappa_names(self, layout: Layout) -> tuple[str, ...]:
        size, needed = self.matrices.shape[1], layout.penalized.sum()
        if size != needed:
            raise InputError(
                f"regularizer has {size} x {size} matrices, but the model has {needed} penalized weights "
                "(all but the output biases)."
            )
        return tuple(f"matrix {i}" for i in range(len(self.matrices)))

    def value(self, weights: Floats, kappa: Floats, layout: Layout) -> float:
        return float(self.gradient(weights, kappa, layout) @ weights / 2)

    def gradient(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        gradient = np.zeros_like(weights)
        gradient[layout.penalized] = 2 * kappa @ (self.matrices @ weights[layout.penalized])
        return gradient

    def hessian_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return self.gradient(tangent, kappa, layout)

    def mixed_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        return 2 * (self.matrices @ weights[layout.penalized]) @ tangent[layout.penalized]

    def hessian(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        matrix = np.zeros((len(weights), len(weights)))
        matrix[np.ix_(layout.penalized, layout.penalized)] = np.tensordot(2 * kappa, self.matrices, axes=1)
        return matrix

    def initial_kappa(self, stiffness: Floats, layout: Layout) -> Floats:
        diagonals = np.abs(self.matrices.diagonal(axis1=1, axis2=2))
        traces = diagonals.sum(axis=1)
        wanted = (diagonals > 0) @ stiffness[layout.penalized]
        return np.asarray(np.divide(wanted, 2 * traces, out=np.ones_like(traces), where=traces > 0))
