"""`prune`: from a trained module to a smaller one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real

import attrs
import numpy as np
import torch
from torch import nn

import modelsel as ms
from modelsel_torch._batch_problem import Data
from modelsel_torch._batches import Rows
from modelsel_torch._clock import Clock
from modelsel_torch._copying import private_copy, with_modes_of
from modelsel_torch._modules import seeded
from modelsel_torch._options import check_count
from modelsel_torch._pruning.choosing import choose_groups
from modelsel_torch._pruning.gates import Gated
from modelsel_torch._pruning.model import Gates, NearOne
from modelsel_torch._pruning.refitting import refitted
from modelsel_torch._pruning.search import NOT_FINITE, search

_STRATEGIES = ("vobs", "vobd", "mean-field")
_PREDICTIONS = 4096  # sampled from each side


@attrs.frozen(eq=False)
class Pruned:
    """What `prune` returns.

    Attributes
    ----------
    module : torch.nn.Module
        A copy with smaller tensors, in the mode that the given module is in.
    result : Result
        The search. Its weights are the units' gates, and its validation error is that of `module`.
    kept : dict
        For each layer that could be cut, by its name, a boolean array that is True for the units that stay.
    skipped : dict
        For each linear layer or convolution that could not be cut, the reason.
    """

    module: nn.Module = attrs.field(repr=False)
    result: ms.Result
    kept: dict[str, np.ndarray] = attrs.field(repr=False)
    skipped: dict[str, str] = attrs.field(repr=False)


@torch.inference_mode(False)
def prune(
    module: nn.Module,
    train: Rows,
    validation: Rows,
    loss: str | ms.Loss = "softmax",
    remove: float | None = None,
    strategy: str = "vobs",
    *,
    max_seconds: float | None = None,
    progress: bool = False,
    layers: str | Sequence[str] | None = None,
    refit: bool = True,
    max_rows: int | None = None,
    batch_size: int | None = None,
    seed: int = 0,
) -> Pruned:
    """Remove hidden units and channels from a copy of a module, and adjust the weights that stay.

    Parameters
    ----------
    module : torch.nn.Module
        A trained module. It is not trained further.
    train, validation : pair of tensors, or DataLoader
        Inputs and targets. The training rows set the scales, and the validation rows choose what to remove.
    loss : str or Loss, default "softmax"
        As for `tune`.
    remove : float, optional
        The share of the units to take out, over all layers that can be cut. By default the lowest validation
        error chooses.
    strategy : {"vobs", "vobd", "mean-field"}, default "vobs"
        "vobd" adjusts nothing but biases. "mean-field" chooses a size by itself, so it may take out more
        than `remove`.
    max_seconds : float, optional
        A limit on the time. When it is near, all that is still to be removed goes in one last round.
    progress : bool, default False
        Whether to show the steps on standard error.
    layers : str or sequence of str, optional
        Patterns for the names of the layers whose outputs are to be cut. By default all that can be.
    refit : bool, default True
        Whether each layer that has lost inputs is then fitted to its former outputs by least squares. That is
        kept only if it lowers the validation error.
    max_rows : int, optional
        How many rows of each side to use. By default those that hold 4,096 targets, and at least 32.
    batch_size : int, optional
        For tensors. By default it is 128, or fewer where a row is large.
    seed : int, default 0
        Fixes the sample of the rows, and the estimate of the Hessian.

    Returns
    -------
    Pruned
    """
    _check_options(remove, strategy)
    clock = Clock(max_seconds)
    check_count(seed, "seed", 0)
    check_count(max_rows, "max_rows", optional=True)
    check_count(batch_size, "batch_size", optional=True)
    if layers is not None and not layers:
        raise ms.InputError("layers is empty. To cut all layers that can be, leave it out.")
    twin = private_copy(module)
    with seeded(seed, next(twin.parameters()).device):
        data = Data.of(
            twin, train, validation, loss, batch_size, (_PREDICTIONS, _PREDICTIONS), max_rows, clock
        )
    training = [batch.inputs for batch in data.batches[: data.n_training]]
    if not math.isfinite(data.validation_error(twin, n_batches=1)):
        raise ms.InputError(NOT_FINITE)
    with seeded(seed, next(twin.parameters()).device):
        groups, skipped = choose_groups(
            twin, data.batches[0], [layers] if isinstance(layers, str) else layers
        )
    gated, adjusts = Gated(twin, groups, training), strategy != "vobd"
    problem = data.problem(Gates(gated, data, seed), NearOne(), seed=seed, max_steps=int(adjusts))
    size = None if remove is None else max(gated.size - round(remove * gated.size), len(groups))
    result = search(problem, strategy, size, clock, progress)
    if result.mask.all():
        return Pruned(with_modes_of(module, twin), result, gated.by_writer(result.mask), skipped)
    smaller, kept = gated.cut(torch.tensor(result.weights), result.mask), gated.by_writer(result.mask)
    if refit and adjusts:
        other = refitted(twin, smaller, gated.readers, kept, training)
        if (error := data.validation_error(other)) < result.validation_error:
            smaller, result = other, attrs.evolve(result, validation_error=error)
    return Pruned(with_modes_of(module, smaller), result, kept, skipped)


def _check_options(remove: object, strategy: object) -> None:
    if remove is not None and (
        isinstance(remove, bool) or not isinstance(remove, Real) or not 0 <= float(remove) < 1
    ):
        raise ms.InputError(f"remove must be a share of at least 0 and below 1, or None, not {remove!r}.")
    if strategy not in _STRATEGIES:
        raise ms.InputError(f"strategy must be 'vobs', 'vobd' or 'mean-field', not {strategy!r}.")
