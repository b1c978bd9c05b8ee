"""How the validation error answers to each layer, from one pass forward and back through the whole module."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from modelsel_torch._batch_problem import Data
from modelsel_torch._modules import call, differentiable
from modelsel_torch._pruning.layers import by_position, matrix_of, mixer_of

_SHARE_WITH_PROBES = 0.25  # of the batches, if the module is costly
_SMOOTHING = 0.1  # of the mean curvature: a few probes leave that of a single output rough


class Sensitivity(NamedTuple):
    """For one layer. The Hessian in the weights of one output is about its `curvature` times the features' moments.

    Attributes:
        curvature: The diagonal of the Gauss-Newton Hessian in the outputs, summed over the positions.
        spread: Each feature's variance, or its mean square if the layer has no bias.
        gradient: In the layer's weight, in half precision since only rankings use it.
        bias_gradient: In a constant that is added to the outputs.
    """

    curvature: Tensor
    spread: Tensor
    gradient: Tensor
    bias_gradient: Tensor


def sensitivities(
    module: nn.Module, names: Sequence[str], data: Data, is_costly: bool, tick: Callable[[], None]
) -> dict[str, Sensitivity]:
    layers, counts = {name: module.get_submodule(name) for name in names}, data.counts[data.n_training :]
    sums = {name: _zeros(layer) for name, layer in layers.items()}
    seen: dict[str, tuple[Tensor, Tensor]] = {}

    def note(name: str, layer: nn.Module, given: tuple[Tensor, ...], outputs: Tensor) -> Tensor:
        seen.setdefault(name, (_spread(layer, given[0].detach()), outputs))
        return outputs.clone()  # the next layer may work in place

    probed = 0.0
    with ExitStack() as stack, differentiable(module):
        for name, layer in layers.items():
            stack.enter_context(layer.register_forward_hook(partial(note, name)))
            weight = layer.get_parameter("weight")
            stack.callback(weight.requires_grad_, weight.requires_grad)
            weight.requires_grad_()
        for batch, count in zip(data.validation, counts, strict=True):
            seen.clear()
            outputs = call(module, batch.inputs)
            scored, share = data.score(outputs, batch), count / sum(counts)
            ends, weights = (
                [each for _, each in seen.values()],
                [layers[name].get_parameter("weight") for name in seen],
            )
            if not is_costly or probed < _SHARE_WITH_PROBES * sum(counts):
                probed += count
                probes = torch.autograd.grad(
                    outputs, ends, scored.probe(), retain_graph=True, materialize_grads=True
                )
                for name, probe in zip(seen, probes, strict=True):
                    sums[name].curvature.add_(
                        by_position(probe, mixer_of(layers[name])).square().sum(0), alpha=count
                    )
            slopes = torch.autograd.grad(outputs, ends + weights, scored.slope, materialize_grads=True)
            for (name, (spread, _)), slope, gradient in zip(
                seen.items(), slopes, slopes[len(ends) :], strict=False
            ):
                sums[name].spread.add_(spread, alpha=share)
                sums[name].gradient.add_(gradient, alpha=share)
                sums[name].bias_gradient.add_(by_position(slope, mixer_of(layers[name])).sum(0), alpha=share)
            tick()
    for each in sums.values():
        each.curvature.div_(probed).add_(_SMOOTHING * each.curvature.mean() + 1e-30)
    return sums


def _zeros(layer: nn.Module) -> Sensitivity:
    matrix = matrix_of(layer)
    gradient = torch.zeros_like(layer.get_parameter("weight"), dtype=torch.bfloat16)
    return Sensitivity(
        matrix.new_zeros(len(matrix)),
        matrix.new_zeros(matrix.shape[1]),
        gradient,
        matrix.new_zeros(len(matrix)),
    )


def _spread(layer: nn.Module, given: Tensor) -> Tensor:
    """The entries of a kernel are taken to meet the same values."""
    channels = by_position(given, mixer_of(layer))
    spread = channels.square().mean(0) if layer.bias is None else channels.var(0, correction=0)
    return spread.repeat_interleave(layer.get_parameter("weight")[0, 0].numel())
