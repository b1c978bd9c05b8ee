"""Letting a reader's remaining inputs stand in for the lost ones, by least squares (He, Zhang and Sun, 2017).

A gate can only rescale a whole channel. Here each weight of a reader moves, so that the layer comes as near as it can
to its outputs in the whole module.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import torch
from torch import Tensor, nn

from modelsel_torch._arrays import Bools
from modelsel_torch._copying import full_copy
from modelsel_torch._modules import Inputs, call, summing_dtype
from modelsel_torch._pruning.layers import Mixer, mixer

_MOST_FEATURES = 8192  # their Gram matrix takes half a gigabyte
_ROWS_PER_FEATURE, _FEWEST_BATCHES = 100, 4  # more add little
_LEAST_RIDGE = 1e-3  # of the mean variance


class _Reached(Exception):
    """Ends a call at the layer that is wanted."""


@torch.no_grad()
def refitted(
    whole: nn.Module,
    smaller: nn.Module,
    readers: Sequence[str],
    kept: Mapping[str, Bools],
    inputs: Sequence[Inputs],
) -> nn.Module:
    """Refit the readers in a copy of `smaller`. They go in the order of their calls, so each corrects those before."""
    twin = full_copy(smaller)
    for name in readers:
        layer = twin.get_submodule(name)
        kind, weight = mixer(layer), layer.get_parameter("weight")
        assert kind is not None
        by_output = weight.movedim(kind.out_axis, 0)
        if (n_features := by_output[0].numel()) > _MOST_FEATURES:
            continue
        gram, moments = (
            weight.new_zeros(n_features + 1, size, dtype=summing_dtype(weight))
            for size in (n_features + 1, len(by_output))
        )
        for number, each in enumerate(inputs, 1):
            (given, found), wanted = _at(twin, name, each, kind), _at(whole, name, each, kind)[1]
            missing = (wanted[:, torch.tensor(kept[name])] if name in kept else wanted) - found
            features = nn.functional.pad(_features(layer, kind, given), (0, 1), value=1).to(gram.dtype)
            gram.addmm_(features.T, features)
            moments.addmm_(features.T, missing.to(gram.dtype))
            if number >= _FEWEST_BATCHES and gram[-1, -1] >= _ROWS_PER_FEATURE * n_features:
                break
        change = _ridge(gram.cpu().double(), moments.cpu().double()).to(weight)
        by_output += change[:-1].T.view(by_output.shape)
        layer.get_parameter("bias").add_(change[-1])
    return twin


def _ridge(gram: Tensor, moments: Tensor) -> Tensor:
    """Solve a ridge regression whose last feature is the constant. Fewer rows per feature get a larger penalty."""
    n_rows, n_features = float(gram[-1, -1]), len(gram) - 1
    spread = float((gram.diagonal() - gram[-1] ** 2 / n_rows)[:-1].mean())
    # Rounding has blurred the Gram matrix by a small part of its diagonal.
    gram.diagonal()[:-1] += (
        max(_LEAST_RIDGE, n_features / n_rows) * max(spread, 1e-30) + 1e-6 * gram.diagonal()[:-1]
    )
    change: Tensor = torch.linalg.solve(gram, moments)
    return change


def _at(module: nn.Module, name: str, inputs: Inputs, kind: Mixer) -> tuple[Tensor, Tensor]:
    """A layer's input, and its outputs with a row for each position."""
    seen = []

    def stop(_: nn.Module, given: tuple[Tensor, ...], outputs: Tensor) -> None:
        seen.append((given[0], _by_position(outputs, kind)))
        raise _Reached

    with module.get_submodule(name).register_forward_hook(stop), suppress(_Reached):
        call(module, inputs)
    return seen[0]


def _features(layer: nn.Module, kind: Mixer, given: Tensor) -> Tensor:
    """What the weights of one output multiply. A convolution gives its patches if its weights are an identity."""
    if kind.axis != -1:
        shape = layer.get_parameter("weight").movedim(kind.out_axis, 0).shape[1:]
        identity = torch.eye(shape.numel()).to(given).view(-1, *shape).movedim(0, kind.out_axis)
        given = call(layer, given, {"weight": identity, "bias": given.new_zeros(shape.numel())})
    return _by_position(given, kind)


def _by_position(activations: Tensor, kind: Mixer) -> Tensor:
    return activations.movedim(kind.axis, -1).flatten(0, -2)
