"""Letting a reader's remaining inputs stand in for the lost ones, by least squares (He, Zhang and Sun, 2017).

A gate can only rescale a whole channel. Here each weight of a reader moves, so that the layer comes as near as it can
to its outputs in the whole module.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing

import torch
from torch import nn

from modelsel_torch._arrays import Bools
from modelsel_torch._batches import Batch
from modelsel_torch._clock import Clock
from modelsel_torch._copying import copy_sharing_parameters
from modelsel_torch._pruning.layers import matrix_of
from modelsel_torch._pruning.sweep import Moments, adopt, sweep

_MOST_FEATURES = 8192  # their Gram matrix takes half a gigabyte
_LEAST_RIDGE = 1e-3  # of the mean variance


@torch.no_grad()
def refitted(
    whole: nn.Module,
    smaller: nn.Module,
    readers: Sequence[str],
    kept: Mapping[str, Bools],
    batches: Sequence[Batch],
    clock: Clock,
) -> nn.Module:
    """Refit the readers in a copy of `smaller`. They go in the order of their calls, so each corrects those before."""
    twin = copy_sharing_parameters(smaller)
    names = [name for name in readers if matrix_of(twin.get_submodule(name)).shape[1] <= _MOST_FEATURES]
    with closing(sweep(whole, twin, names, batches, clock, kept)) as layers:
        for name, moments in layers:
            if moments:
                layer = twin.get_submodule(name)
                adopt(layer, matrix_of(layer) + _ridge(moments), moments)
    return twin


def _ridge(moments: Moments) -> torch.Tensor:
    """The change of the weights. Fewer rows per feature get a larger penalty."""
    gram, n_rows = moments.gram.cpu().double(), moments.n_rows
    share = max(_LEAST_RIDGE, len(gram) / n_rows)
    # Rounding has blurred the Gram matrix by a small part of its diagonal.
    gram.diagonal().add_(share * max(float(gram.diagonal().mean()), 1e-30) + 1e-6 * gram.diagonal())
    change: torch.Tensor = torch.linalg.solve(gram, moments.missing.cpu().double().T)
    return change.T.to(moments.gram.dtype).to(moments.gram.device)
