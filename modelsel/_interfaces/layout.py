"""Where each weight sits in its model."""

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


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Layout:
    """One entry per weight in each array, with -1 where nothing applies.

    Attributes:
        layer: The weight's layer, from 0 at the inputs.
        input: The column of X that it reads.
        unit: The hidden unit that it feeds or, in the output layer, reads. Units are numbered
            from 0 through all hidden layers.
        source: The hidden unit that it reads.
        is_bias: Whether it reads a constant. A bias of no hidden unit is an output bias.
    """

    layer: Ints = attrs.field(converter=_indices)
    input: Ints = attrs.field(converter=_indices)
    unit: Ints = attrs.field(converter=_indices)
    source: Ints = attrs.field(converter=_indices)
    is_bias: Bools = attrs.field(converter=_flags)

    def __attrs_post_init__(self) -> None:
        shapes = {name: array.shape for name, array in attrs.asdict(self).items()}
        if set(shapes.values()) != {(self.layer.size,)}:
            raise InputError(f"A layout needs one entry per weight in each array, but they have {shapes}.")

    @cached_property
    def penalized(self) -> Bools:
        """True for all but the output biases, which are never penalized or pruned."""
        return read_only(~self.is_bias | (self.unit >= 0))
