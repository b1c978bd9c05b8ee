"""The option `by`, which divides the penalized weights into groups."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Protocol

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, read_only
from modelsel._interfaces.errors import InputError, suggestion
from modelsel._interfaces.layout import Layout, by_output

Grouping = str | tuple[Hashable, ...]

_GROUPINGS = ("shared", "layer", "input", "weight")


class Grouped(Hashable, Protocol):
    @property
    def by(self) -> Grouping: ...


def as_grouping(by: str | Iterable[Hashable]) -> Grouping:
    if isinstance(by, str):
        if by not in _GROUPINGS:
            raise InputError(f"by={by!r} is not a grouping. {suggestion(by, _GROUPINGS)}")
        return by
    if isinstance(by, np.ndarray) and by.ndim == 1 and by.dtype != object:
        return tuple(by.tolist())
    if isinstance(by, Mapping | set | frozenset):
        raise InputError(
            f"by takes a list with a label for each column of X, in their order, not a {type(by).__name__}. "
            "From a dict, make it by [labels[name] for name in X.columns]."
        )
    labels = tuple(by) if isinstance(by, Iterable) else None
    if labels is None or not all(isinstance(label, Hashable) for label in labels):
        raise InputError(f"by must be one of {_GROUPINGS} or one label per column of X, not {by!r}.")
    return tuple(label.item() if isinstance(label, np.generic) else label for label in labels)


def encoded(by: Grouping, names: Sequence[str], sources: Ints) -> Grouping:
    """The same grouping, for the columns that encode those in `names`."""
    if by in ("shared", "layer", "weight"):
        return by
    labels = names if by == "input" else by
    if len(labels) != len(names):
        raise InputError(f"regularizer has {len(labels)} labels, but X has {len(names)} columns.")
    return tuple(labels[source] for source in sources)


@attrs.frozen(eq=False)
class Groups:
    """Each weight's group and the groups' names. Unpenalized weights get an extra number, past the last."""

    numbers: Ints
    names: tuple[str, ...]
    sizes: Ints

    def spread(self, by_group: Floats) -> Floats:
        """A value for each group, as one for each weight. Unpenalized weights get 0."""
        return np.concatenate([by_group, [0.0]])[self.numbers]

    def sums(self, by_weight: Floats) -> Floats:
        return np.bincount(self.numbers, by_weight, len(self.names) + 1)[:-1].astype(np.float64, copy=False)

    def maxima(self, by_weight: Floats) -> Floats:
        """Return each group's largest value. The values must be 0 or more."""
        largest = np.zeros(len(self.names) + 1)
        np.maximum.at(largest, self.numbers, by_weight)
        return largest[:-1]

    def decays(self, stiffness: Floats) -> Floats:
        """The weight decays whose Hessian has about this diagonal."""
        means = self.sums(stiffness) / np.maximum(self.sizes, 1)
        # A search takes the logarithm of an empty group's decay too.
        return np.where(self.sizes > 0, means / 2, 1.0)


@attrs.frozen(eq=False, slots=False)
class GroupsByOutput:
    """The groups of one output, again for each. It has no array with an entry for each weight."""

    single: Groups
    n_outputs: int

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(
            f"{name}, output {output}" for name in self.single.names for output in range(self.n_outputs)
        )

    def spread(self, by_group: Floats) -> Floats:
        table = by_group.reshape(-1, self.n_outputs)
        return np.vstack([table, np.zeros(self.n_outputs)])[self.single.numbers].ravel()

    def sums(self, by_weight: Floats) -> Floats:
        from scipy.sparse import csc_array

        count = len(numbers := self.single.numbers)
        members = csc_array(
            (np.ones(count), numbers, np.arange(count + 1)), (len(self.single.names) + 1, count)
        )
        return np.asarray(members @ by_weight.reshape(count, -1))[:-1].ravel()

    def decays(self, stiffness: Floats) -> Floats:
        sizes = self.single.sizes.repeat(self.n_outputs)
        return np.where(sizes > 0, self.sums(stiffness) / np.maximum(sizes, 1) / 2, 1.0)


@lru_cache(maxsize=8)
def groups_by_output(regularizer: Grouped, layout: Layout) -> GroupsByOutput:
    single, n_outputs = by_output(layout)
    return GroupsByOutput(groups_of(regularizer, single), n_outputs)


@lru_cache(maxsize=128)
def groups_of(regularizer: Grouped, layout: Layout) -> Groups:
    """Divide the weights by the regularizer's option `by`. It caches its hash, which a tuple of labels cannot."""
    by = regularizer.by
    if by == "shared":
        group, names = np.zeros_like(layout.layer), ["shared"]
    elif by == "layer":
        layers, group = np.unique(layout.layer, return_inverse=True)
        names = [_name_of(layer, layout) for layer in layers]
    elif by == "weight":
        group = np.cumsum(layout.penalized) - 1
        names = [f"weight {i}" for i in np.flatnonzero(layout.penalized)]
    else:
        group, names = _input_groups(by, layout)
    numbers = read_only(np.where(layout.penalized, group, len(names)))
    return Groups(numbers, tuple(names), np.bincount(numbers, minlength=len(names) + 1)[:-1])


def _input_groups(by: Grouping, layout: Layout) -> tuple[Ints, list[str]]:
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
        names.append("hidden biases" if layout.is_bias[members].all() else _name_of(layer, layout))
    return group, names


def _name_of(layer: int, layout: Layout) -> str:
    return layout.layer_names[layer] if layout.layer_names else f"layer {layer}"
