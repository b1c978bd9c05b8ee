"""Where each weight sits in its model."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import attrs
import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Bools, Ints, read_only
from modelsel._interfaces.errors import InputError


def _indices(values: ArrayLike) -> Ints:
    return read_only(np.array(values, dtype=np.intp))


def _flags(values: ArrayLike) -> Bools:
    return read_only(np.array(values, dtype=np.bool_))


def _names(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(values)


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Layout:
    """Where each weight sits in its model. Pruning and `WeightDecay` know nothing else of a model.

    Each array has one entry per weight, with -1 where nothing applies.

    Parameters
    ----------
    layer : array-like of int
        The weight's layer, counted from 0 at the inputs.
    input : array-like of int
        The column of X that it reads.
    unit : array-like of int
        The hidden unit that it feeds or, in the output layer, reads. Units are numbered from 0 through
        all hidden layers.
    source : array-like of int
        The hidden unit that it reads.
    is_bias : array-like of bool
        Whether it reads a constant. A bias of no hidden unit is an output bias, unless it is exempt.
    is_exempt : bool or array-like of bool, default False
        Whether it is never penalized or pruned, as is usual for a norm layer.
    layer_names : sequence of str, optional
        A name for each layer, which a kappa by layer takes. By default they are "layer 0" and so on.

    Examples
    --------
    The three parameters of a curve, which belong to no column or unit:

    >>> import modelsel as ms
    >>> none = [-1, -1, -1]
    >>> layout = ms.Layout(layer=[0, 0, 0], input=none, unit=none, source=none, is_bias=[False] * 3)
    >>> layout.has_hidden_units
    False
    """

    layer: Ints = attrs.field(converter=_indices)
    input: Ints = attrs.field(converter=_indices)
    unit: Ints = attrs.field(converter=_indices)
    source: Ints = attrs.field(converter=_indices)
    is_bias: Bools = attrs.field(converter=_flags)
    is_exempt: Bools = attrs.field(converter=_flags, default=False)
    layer_names: tuple[str, ...] = attrs.field(converter=_names, default=())

    def __attrs_post_init__(self) -> None:
        arrays = attrs.asdict(self, filter=attrs.filters.exclude("layer_names"))
        # A single flag stands for all weights.
        shapes = {name: array.shape for name, array in arrays.items() if name != "is_exempt" or array.ndim}
        if set(shapes.values()) != {(self.layer.size,)}:
            raise InputError(f"A layout needs one entry per weight in each array, but they have {shapes}.")
        if 0 < len(self.layer_names) <= self.layer.max(initial=0):
            raise InputError(f"A layout needs a name for each layer up to {self.layer.max()}, or none.")

    @cached_property
    def penalized(self) -> Bools:
        """True for all but the output biases and the exempt weights, which are never penalized or pruned."""
        return read_only((~self.is_bias | (self.unit >= 0)) & ~self.is_exempt)

    @cached_property
    def has_hidden_units(self) -> bool:
        """Whether the model is a net. The defaults that suit nets apply to such models alone."""
        return bool((self.unit >= 0).any())


class RepeatedLayout(Layout):
    """The layout of one output, with each weight repeated for every output.

    Thousands of outputs have so many weights that the arrays would fill the memory. So each is made only on first use.
    """

    def __init__(self, single: Layout, n_outputs: int) -> None:
        same = {"layer": 0, "unit": -1, "source": -1}
        shape = (len(single.layer) * n_outputs,)
        vars(self).update({name: np.broadcast_to(np.intp(each), shape) for name, each in same.items()})
        vars(self).update(single=single, n_outputs=n_outputs, is_exempt=_flags(False), layer_names=())

    single: Layout
    n_outputs: int

    @cached_property
    def input(self) -> Ints:
        return read_only(self.single.input.repeat(self.n_outputs))

    @cached_property
    def is_bias(self) -> Bools:
        return read_only(self.single.is_bias.repeat(self.n_outputs))

    @cached_property
    def has_hidden_units(self) -> bool:
        return False


def output_biases(layout: Layout) -> Ints:
    if isinstance(layout, RepeatedLayout):
        return (
            layout.n_outputs * output_biases(layout.single)[:, None] + np.arange(layout.n_outputs)
        ).ravel()
    return np.flatnonzero(~(layout.penalized | layout.is_exempt))


def by_output(layout: Layout) -> tuple[Layout, int]:
    """Give the layout of one output and the number of outputs, if `weights.reshape(-1, n_outputs)` parts them."""
    if isinstance(layout, RepeatedLayout):
        return layout.single, layout.n_outputs
    count = len(output_biases(layout)) or int(np.sum(layout.input == 0)) or 1
    names, size = ("layer", "input", "unit", "source", "is_bias", "is_exempt"), len(layout.layer)
    arrays = {name: np.broadcast_to(getattr(layout, name), size) for name in names}
    if layout.has_hidden_units or not all(
        np.array_equal(each[::count].repeat(count), each) for each in arrays.values()
    ):
        raise InputError(
            "per_output needs a model in which each weight belongs to one output, as in Linear()."
        )
    return attrs.evolve(layout, **{name: each[::count] for name, each in arrays.items()}), count
