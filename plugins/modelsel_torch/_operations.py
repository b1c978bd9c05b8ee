"""How much arithmetic a call of a module takes."""

from collections import Counter
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from modelsel_torch._modules import Inputs, call


@torch.no_grad()
def operations(module: nn.Module, inputs: Inputs, skips_zeros: bool = False) -> int:
    """Count the products with weights: each weight of a matrix or kernel, once for each position that it meets."""
    positions: Counter[nn.Module] = Counter()

    def count(layer: nn.Module, given: tuple[Tensor, ...], answer: Tensor | tuple[Tensor, ...]) -> None:
        met = given[0] if given and getattr(layer, "transposed", False) else answer
        while isinstance(met, tuple):
            met = met[0]
        if isinstance(met, Tensor) and met.ndim and met.numel():
            positions[layer] += met.numel() // met.shape[1 if hasattr(layer, "kernel_size") else -1]

    with ExitStack() as hooks:
        for layer in module.modules():
            if _matrices(layer):
                hooks.enter_context(layer.register_forward_hook(count))
        call(module, inputs)
    size = torch.count_nonzero if skips_zeros else torch.numel
    return sum(times * int(size(each)) for layer, times in positions.items() for each in _matrices(layer))


def _matrices(layer: nn.Module) -> list[Tensor]:
    is_whole = isinstance(layer, nn.MultiheadAttention) or hasattr(layer, "parametrizations")
    multiplies = is_whole or isinstance(layer, nn.RNNBase | nn.RNNCellBase) or hasattr(layer, "weight")
    if not multiplies or isinstance(layer, nn.Embedding | nn.EmbeddingBag):
        return []
    return [each for each in layer.parameters(recurse=is_whole) if each.ndim > 1]
