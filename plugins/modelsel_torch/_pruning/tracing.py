"""Which layers share their channels.

A NaN that is put into a channel shows in everything that is computed from it, through any reshaping, concatenation,
residual sum or function that the module may use. So a few calls with marked channels tell where each one is read.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import attrs
import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor, nn

from modelsel_torch._arrays import Bools, Ints
from modelsel_torch._modules import Inputs, call
from modelsel_torch._pruning.layers import follower_sizes, mixer

_OUTPUTS = "the outputs"  # no layer can have this name


@attrs.frozen(eq=False)
class Group:
    """Channels that must be removed together from several layers.

    Attributes:
        writers: The layers whose outputs they are. A residual sum has several.
        readers: For each layer that they reach, the channel that each of its inputs holds, or -1.
        obstacle: Why they cannot be cut, or None.
        rows: For each writer, the channel that each of its outputs belongs to, or -1. Without it, each has its own.
    """

    size: int
    writers: list[str]
    readers: dict[str, Ints]
    obstacle: str | None = None
    rows: dict[str, Ints] = attrs.Factory(dict)


def trace(module: nn.Module, inputs: Inputs) -> Iterator[Group]:
    tracer = _Tracer(module, inputs)
    if not (sizes := tracer.sizes):
        return
    reach = {name: tracer.marked({name: np.ones(size, dtype=bool)}) for name, size in sizes.items()}
    channels = tracer.channels()
    flags = np.array([np.concatenate(list(found.values())) for found in reach.values()], dtype=np.float32)
    labels = connected_components(flags @ flags.T > 0, directed=False)[1]
    for label in range(labels.max() + 1):
        writers = [name for name, own in zip(sizes, labels, strict=True) if own == label]
        reached = {name: np.any([reach[each][name] for each in writers], axis=0) for name in channels}
        reached = {name: where for name, where in reached.items() if where.any()}
        readers = {name: np.where(where, channels[name], -1) for name, where in reached.items()}
        obstacle = None
        if _OUTPUTS in reached:
            obstacle = "they reach the module's outputs"
        elif not reached:
            obstacle = "no layer reads them"
        elif mixed := next(
            (name for name, where in reached.items() if (readers[name][where] < 0).any()), None
        ):
            obstacle = f"they are mixed before {mixed!r} reads them, as by a layer norm, attention or a grouped layer"
        elif len({sizes[name] for name in writers}) > 1:
            obstacle = "they are combined with those of a layer of another size"
        yield Group(sizes[writers[0]], writers, readers, obstacle)


class _Tracer:
    """Follows NaN through a module. `sizes` has the number of outputs of each layer that mixes and is called."""

    def __init__(self, module: nn.Module, inputs: Inputs) -> None:
        self._module, self._inputs = module, inputs
        self.sizes: dict[str, int] = {}
        self.marked({})

    def channels(self) -> dict[str, Ints]:
        """For each input of each layer the number of the channel that it holds, or -1 if it holds several.

        Each binary digit of the numbers takes two calls: one marks the channels where it is 1, the other the rest.
        """
        digits = range(max((max(self.sizes.values()) - 1).bit_length(), 1))
        ones, zeros = (
            [
                self.marked(
                    {name: (np.arange(size) >> digit) % 2 == value for name, size in self.sizes.items()}
                )
                for digit in digits
            ]
            for value in (1, 0)
        )
        numbers = {}
        for name in ones[0]:
            high, low = (np.array([found[name] for found in each]) for each in (ones, zeros))
            numbers[name] = np.where((high != low).all(axis=0), 2 ** np.array(digits) @ high, -1)
        return numbers

    @torch.no_grad()
    def marked(self, marks: dict[str, Bools]) -> dict[str, Bools]:
        """Which inputs of each layer hold a NaN, if these outputs are NaN. A NaN goes no further than one mixer."""
        found: dict[str, Bools] = {}

        def read(
            name: str, axis: int, clears: bool, _: nn.Module, given: tuple[Tensor, ...]
        ) -> tuple[Tensor, ...]:
            if not given:
                return given
            is_nan = given[0].isnan()
            by_channel = is_nan.movedim(axis, 0).reshape(is_nan.shape[axis], -1).any(dim=1).cpu().numpy()
            found[name] = found.get(name, False) | by_channel
            return (given[0].masked_fill(is_nan, 0), *given[1:]) if clears else given

        def write(name: str, axis: int, _: nn.Module, __: object, outputs: Tensor) -> Tensor:
            self.sizes[name] = outputs.shape[axis]
            if name in marks:
                outputs.movedim(axis, 0)[torch.from_numpy(marks[name])] = torch.nan
            return outputs

        with ExitStack() as hooks:
            for name, layer in self._module.named_modules():
                if kind := mixer(layer):
                    hooks.enter_context(layer.register_forward_pre_hook(partial(read, name, kind.axis, True)))
                    hooks.enter_context(layer.register_forward_hook(partial(write, name, kind.axis)))
                elif follower_sizes(layer):
                    hooks.enter_context(layer.register_forward_pre_hook(partial(read, name, 1, False)))
            reaches_outputs = bool(call(self._module, self._inputs).isnan().any())
        return found | {_OUTPUTS: np.array([reaches_outputs])}
