"""A gate on each channel, and the smaller module that computes the same.

A gate multiplies its channel's distance from the mean wherever a layer reads it. So a channel whose gate is 0 is
replaced by its mean, which the reader's bias takes over. Where a reader may not gain a bias, the mean counts as 0.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from modelsel_torch._arrays import Bools, Floats, Ints
from modelsel_torch._copying import copy_sharing_parameters
from modelsel_torch._modules import Inputs, call, first_parameter, summing_dtype
from modelsel_torch._pruning.layers import (
    Mixer,
    follower_sizes,
    mixer,
    mixer_of,
    n_parameters,
    replace,
    response_to_constants,
)
from modelsel_torch._pruning.tracing import Group

_Axis = tuple[int, Tensor | None]  # a length, and the gate of each entry


class Site(NamedTuple):
    """One call of a reader. `factors` is its own copy of the gates, with one for each row or token."""

    gates: Tensor
    factors: Tensor


class Gated:
    """A module with a gate on each channel, all in one vector. The channels' means are measured on `inputs`."""

    def __init__(
        self, module: nn.Module, groups: Sequence[Group], inputs: Sequence[Inputs], adds_biases: bool = True
    ) -> None:
        self.module, self.groups, self.like = module, groups, first_parameter(module)
        self.starts = np.cumsum([0, *(group.size for group in groups)])
        self.size, self._adds_biases = int(self.starts[-1]), adds_biases
        self._numbers = self._gates_of([group.readers for group in groups])
        self._rows = self._gates_of(
            [each.rows or dict.fromkeys(each.writers, np.arange(each.size)) for each in groups]
        )
        self._mixers = {name: kind for name in self._numbers if (kind := mixer(module.get_submodule(name)))}
        self._means, self._variances = self._moments(inputs)

    @property
    def readers(self) -> list[str]:
        """The layers that mix gated channels, in the order of their first calls."""
        return list(self._means)

    @cached_property
    def anchors(self) -> Bools:
        """In each group, the channel that varies its readers' outputs most. If it stays, no layer is cut off."""
        reach = self.like.new_zeros(self.size + 1, dtype=torch.float32)
        for name, variances in self._variances.items():
            weight = self.module.get_parameter(f"{name}.weight").detach()
            squares = weight.movedim(1 - self._mixers[name].out_axis, 0).flatten(1).square().sum(1)
            reach.index_add_(0, self._numbers[name], (variances * squares).float())
        largest = [start + int(reach[start:end].argmax()) for start, end in pairwise(self.starts)]
        return np.isin(np.arange(self.size), largest)

    def by_writer(self, flags: Bools) -> dict[str, Bools]:
        return {name: np.append(flags, True)[numbers.cpu().numpy()] for name, numbers in self._rows.items()}

    def widths(self, flags: Bools) -> Ints:
        return np.add.reduceat(flags.astype(np.intp), self.starts[:-1])

    def units(self, widths: Ints) -> Ints:
        """How many units the groups have at these widths. A head counts as its channels."""
        return np.asarray(widths @ self._channels)

    def parameters(self, widths: Ints) -> Ints:
        """How many parameters the cut module has at these widths."""
        others, depths, lengths, shares = self._shapes
        lost = np.tensordot(np.diff(self.starts) - widths, shares, axes=1)
        return np.asarray(others + (lengths - lost).prod(-1) @ depths).round().astype(np.intp)

    @cached_property
    def _channels(self) -> Ints:
        return np.array(
            [max(np.sum(each.rows[each.writers[0]] == 0), 1) if each.rows else 1 for each in self.groups]
        )

    @cached_property
    def _shapes(self) -> tuple[int, Floats, Floats, Floats]:
        """The parameters that no cut reaches. For each other tensor, the entries in a cell of its two axes, their
        lengths, and what a unit of each group takes off those."""
        others = n_parameters(self.module)
        axes: list[tuple[int, _Axis, _Axis]] = []
        for name in self._rows | self._numbers:
            layer, read = self.module.get_submodule(name), self._numbers.get(name)
            own = [each for each in layer.parameters(recurse=False) if each.ndim]
            others -= sum(each.numel() for each in own)
            if (kind := mixer(layer)) is None:
                axes += [(each[0].numel(), (len(each), read), (1, None)) for each in own]
                continue
            weight = layer.get_parameter("weight")
            outputs = weight.shape[kind.out_axis], self._rows.get(name)
            axes.append((weight[0, 0].numel(), outputs, (weight.shape[1 - kind.out_axis], read)))
            if layer.bias is not None or (self._adds_biases and read is not None):
                axes.append((1, outputs, (1, None)))
        shares = np.array([[self._per_unit(numbers) for _, numbers in both] for _, *both in axes])
        lengths = np.array([[length for length, _ in both] for _, *both in axes])
        return others, np.array([depth for depth, *_ in axes]), lengths, np.moveaxis(shares, -1, 0)

    def _per_unit(self, numbers: Tensor | None) -> Floats:
        counts = np.bincount([] if numbers is None else numbers.cpu().numpy(), minlength=self.size + 1)
        return np.minimum.reduceat(counts[:-1], self.starts[:-1]).astype(float)

    @contextmanager
    def opened(self, gates: Tensor) -> Iterator[list[Site]]:
        """Make the module compute with these gates for a while, and yield a list of each place where it uses them."""
        sites: list[Site] = []
        padded, shifts = self._padded(gates), {}

        def read(name: str, kind: Mixer, layer: nn.Module, given: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            inputs, mean = given[0], self._means[name]
            leading = inputs.shape[: kind.axis]
            factors = padded[self._numbers[name]].expand(*leading, -1).requires_grad_(torch.is_grad_enabled())
            sites.append(Site(self._numbers[name], factors))
            if kind.axis == -1:
                return (torch.addcmul(mean, factors, inputs - mean), *given[1:])
            # Padding would make a constant channel differ at the edges, which no bias can.
            spatial = (..., *[None] * (inputs.ndim - 2))
            shifts[name] = (((1 - factors) * mean) @ response_to_constants(layer, kind))[spatial]
            return (factors[spatial] * inputs, *given[1:])

        def shift(name: str, _: nn.Module, __: object, outputs: Tensor) -> Tensor:
            return outputs + shifts.pop(name) if name in shifts else outputs

        with ExitStack() as hooks:
            for name, kind in self._mixers.items():
                layer = self.module.get_submodule(name)
                hooks.enter_context(layer.register_forward_pre_hook(partial(read, name, kind)))
                hooks.enter_context(layer.register_forward_hook(partial(shift, name)))
            yield sites

    @torch.no_grad()
    def cut(self, gates: Tensor, kept: Bools) -> nn.Module:
        """A copy without the other channels, whose gates must be 0. It shares the parameters that stay whole."""
        twin, padded = copy_sharing_parameters(self.module), self._padded(gates)
        stays = torch.tensor(np.append(kept, True), device=self.like.device)
        for name, numbers in self._numbers.items():
            layer = twin.get_submodule(name)
            if kind := self._mixers.get(name):
                _fold(layer, kind, padded[numbers], self._means[name] if self._has_a_bias(name) else None)
                _select(layer, stays[numbers], kind.size_names[1:], {"weight": 1 - kind.out_axis})
            else:
                own = (*layer.named_parameters(recurse=False), *layer.named_buffers(recurse=False))
                _select(
                    layer, stays[numbers], follower_sizes(layer), {name: 0 for name, each in own if each.ndim}
                )
        for name, numbers in self._rows.items():
            kind = mixer_of(layer := twin.get_submodule(name))
            _select(layer, stays[numbers], kind.size_names[:1], {"weight": kind.out_axis, "bias": 0})
        return twin

    def _gates_of(self, channels: Sequence[Mapping[str, Ints]]) -> dict[str, Tensor]:
        """For each layer, the gate of each channel. Without one, it points past the end, to a gate that is always 1."""
        numbers: dict[str, Tensor] = {}
        for of_group, start in zip(channels, self.starts, strict=False):
            for name, each in of_group.items():
                own = torch.tensor(np.where(each < 0, self.size, start + each), device=self.like.device)
                numbers[name] = own.minimum(numbers.get(name, own))
        return numbers

    def _has_a_bias(self, name: str) -> bool:
        return self._adds_biases or self.module.get_submodule(name).bias is not None

    def _padded(self, gates: Tensor) -> Tensor:
        return torch.cat([gates, gates.new_ones(1)]).to(self.like.dtype).to(self.like.device)

    @torch.no_grad()
    def _moments(self, inputs: Sequence[Inputs]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """The mean and the variance of each reader's input channels."""
        sums: dict[str, Tensor] = {}
        counts = dict.fromkeys(self._mixers, 0)

        def add(name: str, axis: int, _: nn.Module, given: tuple[Tensor, ...]) -> None:
            values = given[0].movedim(axis, 0).reshape(given[0].shape[axis], -1).to(summing_dtype(given[0]))
            sums[name] = sums.get(name, 0) + torch.stack([values.sum(1), values.square().sum(1)])
            counts[name] += values.shape[1]

        with ExitStack() as hooks:
            for name, kind in self._mixers.items():
                layer = self.module.get_submodule(name)
                hooks.enter_context(layer.register_forward_pre_hook(partial(add, name, kind.axis)))
            for each in inputs:
                call(self.module, each)
        moments = {name: sums[name] / counts[name] for name in sums}
        means = {name: each[0].to(self.like) * self._has_a_bias(name) for name, each in moments.items()}
        return means, {name: each[1] - means[name].square() for name, each in moments.items()}


def _fold(layer: nn.Module, kind: Mixer, factors: Tensor, mean: Tensor | None) -> None:
    """Put the gates into a reader's weight, and the means into its bias. It gains a bias if it has none."""
    weight, bias = layer.get_parameter("weight"), cast(Tensor | None, layer.bias)
    if mean is not None:
        shift = ((1 - factors) * mean) @ response_to_constants(layer, kind)
        replace(layer, "bias", shift if bias is None else bias + shift)
    replace(layer, "weight", (weight.movedim(1 - kind.out_axis, -1) * factors).movedim(-1, 1 - kind.out_axis))


def _select(layer: nn.Module, stays: Tensor, size_names: Sequence[str], axes: dict[str, int]) -> None:
    indices = stays.nonzero()[:, 0]
    for name, axis in axes.items():
        if (tensor := getattr(layer, name)) is not None:
            replace(layer, name, tensor.index_select(axis, indices).contiguous())
    for name in size_names:
        setattr(layer, name, len(indices))
