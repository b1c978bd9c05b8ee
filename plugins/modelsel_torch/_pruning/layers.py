"""The layers whose tensors can be cut, and where their channels lie."""

from collections import Counter
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from modelsel_torch._modules import Inputs, call

COMPUTED = "the layer's weight is computed from other tensors"
STACKED = "the layer stacks its matrices in one tensor, whose operations are not counted either"
_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
_TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)
_NORMS = (
    nn.BatchNorm1d,
    nn.BatchNorm2d,
    nn.BatchNorm3d,
    nn.InstanceNorm1d,
    nn.InstanceNorm2d,
    nn.InstanceNorm3d,
)


class Mixer(NamedTuple):
    """A layer each of whose outputs is a weighted sum over all its input channels.

    Attributes:
        axis: The axis of the channels in its activations.
        out_axis: The axis of the outputs in its weight, which is 0 or 1. The inputs have the other.
        size_names: The attributes that count its outputs and its inputs.
    """

    axis: int
    out_axis: int
    size_names: tuple[str, str]


def has_computed_weight(layer: nn.Module) -> bool:
    """Tell whether a layer's weight is computed, as under weight_norm or any other parametrization."""
    is_plain = "weight" in dict(layer.named_parameters(recurse=False))
    return isinstance(layer, (nn.Linear, *_CONVOLUTIONS, *_TRANSPOSED)) and not is_plain


def mixer(layer: nn.Module) -> Mixer | None:
    if has_computed_weight(layer):
        return None
    if isinstance(layer, nn.Linear):
        return Mixer(-1, 0, ("out_features", "in_features"))
    if type(layer).__name__ == "Conv1D" and hasattr(layer, "nf"):  # the linear layer of Hugging Face's GPT-2
        return Mixer(-1, 1, ("nf", "nx"))
    if isinstance(layer, _CONVOLUTIONS + _TRANSPOSED) and layer.groups == 1:
        return Mixer(1, int(layer.transposed), ("out_channels", "in_channels"))
    return None


def mixer_of(layer: nn.Module) -> Mixer:
    kind = mixer(layer)
    assert kind is not None
    return kind


@torch.no_grad()
def called_mixers(module: nn.Module, inputs: Inputs) -> dict[str, int]:
    """The mixers in the order of their first calls, each with how many numbers it then takes and gives."""
    sizes: dict[str, int] = {}

    def note(name: str, _: nn.Module, given: tuple[Tensor, ...], outputs: Tensor) -> None:
        if given:
            sizes.setdefault(name, given[0].numel() + outputs.numel())

    with ExitStack() as hooks:
        for name, layer in module.named_modules():
            if mixer(layer):
                hooks.enter_context(layer.register_forward_hook(partial(note, name)))
        call(module, inputs)
    return sizes


def tied_layers(module: nn.Module) -> set[str]:
    """The layers that share a parameter with another."""
    owned = {name: list(map(id, layer.parameters(recurse=False))) for name, layer in module.named_modules()}
    uses = Counter(each for own in owned.values() for each in own)
    return {name for name, own in owned.items() if any(uses[each] > 1 for each in own)}


def stacked_layers(module: nn.Module) -> list[str]:
    """The layers that hold many matrices in one tensor, as a mixture of experts does."""
    return [
        name
        for name, layer in module.named_modules()
        if not hasattr(layer, "kernel_size")
        and any(each.ndim == 3 and min(each.shape) > 1 for each in layer.parameters(recurse=False))
    ]


def n_parameters(module: nn.Module) -> int:
    return sum(each.numel() for each in module.parameters())


def matrix_of(layer: nn.Module) -> Tensor:
    """A mixer's weight with a row for each output, and a column for each of its `features`."""
    return layer.get_parameter("weight").detach().movedim(mixer_of(layer).out_axis, 0).flatten(1)


def as_weight(layer: nn.Module, matrix: Tensor) -> Tensor:
    """Undo `matrix_of`."""
    axis = mixer_of(layer).out_axis
    return matrix.reshape(layer.get_parameter("weight").movedim(axis, 0).shape).movedim(0, axis).contiguous()


def features(layer: nn.Module, given: Tensor) -> Tensor:
    """What the weights of one output multiply. A convolution gives its patches if its weights are an identity."""
    kind = mixer_of(layer)
    if kind.axis != -1:
        shape = layer.get_parameter("weight").movedim(kind.out_axis, 0).shape[1:]
        identity = torch.eye(shape.numel()).to(given).view(-1, *shape).movedim(0, kind.out_axis)
        given = call(layer, given, {"weight": identity, "bias": given.new_zeros(shape.numel())})
    return by_position(given, kind)


def by_position(activations: Tensor, kind: Mixer) -> Tensor:
    return activations.movedim(kind.axis, -1).reshape(-1, activations.shape[kind.axis])


def follower_sizes(layer: nn.Module) -> tuple[str, ...]:
    """For a layer that treats each channel of axis 1 by itself, the attributes that count them."""
    if isinstance(layer, _NORMS):
        return ("num_features",)
    if isinstance(layer, nn.PReLU) and layer.num_parameters > 1:
        return ("num_parameters",)
    if isinstance(layer, _CONVOLUTIONS) and 1 < layer.groups == layer.in_channels == layer.out_channels:
        return ("groups", "in_channels", "out_channels")
    return ()


def response_to_constants(layer: nn.Module, kind: Mixer) -> Tensor:
    """What each input channel adds to each output if it is 1 everywhere, with the shape (inputs, outputs)."""
    weight = layer.get_parameter("weight").detach()
    sums = weight.reshape(*weight.shape[:2], -1).sum(2)
    if isinstance(layer, _TRANSPOSED):  # an output meets only a part of the kernel
        sums = sums / torch.tensor(layer.stride).prod()
    return sums if kind.out_axis else sums.T


def replace(layer: nn.Module, name: str, values: Tensor) -> None:
    """Set a new tensor, and leave the old one as it is: another copy of the module may share it."""
    old = getattr(layer, name)
    if isinstance(old, nn.Parameter) or old is None:
        like = layer.get_parameter("weight") if old is None else old
        values = nn.Parameter(values.detach().to(like.dtype), requires_grad=like.requires_grad)
    setattr(layer, name, values)
