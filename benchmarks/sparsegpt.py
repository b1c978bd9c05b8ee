"""SparseGPT, written from Frantar and Alistarh (2023), as the peer for pruning single weights of a language model.

It has the paper's settings: blocks of 128 columns, a damping of 1% of the mean diagonal, and the same sparsity in
every layer. Each transformer block is run twice: to measure its layers' inputs, and to give the next block its own.
"""

import copy
from contextlib import ExitStack, suppress

import torch

COLUMNS, DAMPING = 128, 0.01


def sparsified(weight, moments, share):
    """Prune a weight of the shape (outputs, inputs) from left to right. A share of None stands for 2:4."""
    weight = weight.T.clone(memory_format=torch.contiguous_format)  # so that a column's entries lie together
    moments = moments + DAMPING * moments.diagonal().mean() * torch.eye(len(moments))
    factor = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(moments)), upper=True)
    pivots = factor.diagonal()[:, None]
    for first in range(0, len(weight), COLUMNS):
        last = min(first + COLUMNS, len(weight))
        block, errors = weight[first:last], torch.zeros_like(weight[first:last])
        saliency = (block / pivots[first:last]) ** 2
        goes = saliency <= saliency.flatten().kthvalue(int((share or 0.5) * saliency.numel())).values
        for place, column in enumerate(range(first, last)):
            if share is None and place % 4 == 0:
                four = (block[place : place + 4] / pivots[column : column + 4]) ** 2
                goes[place : place + 4] = four.argsort(0).argsort(0) < 2
            errors[place] = block[place] * goes[place] / pivots[column]
            block[place + 1 :].addr_(factor[column, column + 1 : last], errors[place], alpha=-1)
            block[place] *= ~goes[place]
        weight[last:] -= factor[first:last, last:].T @ errors
    return weight.T


def first_inputs(model, block, batches):
    calls = []

    def stop(_, given, named):
        calls.append((given, named))
        raise StopIteration

    with block.register_forward_pre_hook(stop, with_kwargs=True):
        for tokens in batches:
            with suppress(StopIteration):
                model(tokens, use_cache=False)
    return calls


@torch.no_grad()
def sparsegpt(model, tokens, share):
    model = copy.deepcopy(model)
    blocks = next(each for each in model.modules() if isinstance(each, torch.nn.ModuleList))
    calls = first_inputs(model, blocks[0], tokens.split(8))
    for block in blocks:
        layers = [each for each in block.modules() if getattr(each, "weight", torch.empty(0)).ndim == 2]
        moments = dict.fromkeys(layers, 0)

        def add(layer, given, moments=moments):
            rows = given[0].flatten(0, -2)
            moments[layer] += rows.T @ rows

        with ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(layer.register_forward_pre_hook(add))
            for given, named in calls:
                block(*given, **named)
        for layer in layers:
            weight = layer.weight if isinstance(layer, torch.nn.Linear) else layer.weight.T
            weight.copy_(sparsified(weight, moments.pop(layer), share))
        if block is not blocks[-1]:
            calls = [((block(*given, **named), *given[1:]), named) for given, named in calls]
    return model
