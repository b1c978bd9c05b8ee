"""`prune`: from a trained module to a smaller one."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Literal, NamedTuple

import attrs
import torch
from torch import nn

import modelsel as ms
from modelsel_torch._batch_problem import Data
from modelsel_torch._batches import Rows
from modelsel_torch._clock import Clock
from modelsel_torch._copying import like_the_given, private_copy
from modelsel_torch._modules import call, first_parameter, in_precision_of, plain_calls, seeded
from modelsel_torch._operations import operations
from modelsel_torch._options import check_count
from modelsel_torch._pruning.configs import set_caching
from modelsel_torch._pruning.job import Job, Outcome
from modelsel_torch._pruning.layers import STACKED, matrix_of, mixer, n_parameters, stacked_layers
from modelsel_torch._pruning.pruned import Pruned
from modelsel_torch._pruning.ranking import Ranker
from modelsel_torch._pruning.sampling import OPERATIONS_IN_A_BATCH, Samples, thinned, without_padding
from modelsel_torch._pruning.search import NOT_FINITE
from modelsel_torch._pruning.units import units_work
from modelsel_torch._pruning.weights import Sparsity, weights_work
from modelsel_torch._scoring import AnyLoss

_PREDICTIONS = 4096  # sampled from each side
_PASSES = 8  # a call on each row, as often as the work amounts to. Dropping blocks doubles that.


@torch.inference_mode(False)
def prune(
    module: nn.Module,
    train: Rows,
    validation: Rows,
    loss: AnyLoss = "softmax",
    remove: float | None = None,
    strategy: str | ms.SelectionStrategy = "vobs",
    *,
    max_seconds: float | None = None,
    progress: bool = False,
    layers: str | Sequence[str] | None = None,
    refit: bool = True,
    max_rows: int | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    keep_parameters: float | None = None,
    unit: Literal["hidden", "weight"] = "hidden",
    pattern: str | None = None,
) -> Pruned:
    """Remove units, channels, heads or single weights from a copy of a module, and adjust the weights that stay.

    Parameters
    ----------
    module : torch.nn.Module
        A trained module. A Hugging Face model comes back with a config that describes it.
    train, validation : pair of tensors, dict with labels, or DataLoader
        Inputs and targets. The training rows set the scales, and the validation rows choose what to remove.
    loss : str, Loss or PyTorch loss, default "softmax"
        As for `tune`.
    remove : float, optional
        The share of the units or weights to take out, over all layers that can be pruned. A head counts as its
        channels. With no size given, the lowest validation error chooses how many units go.
    strategy : str or SelectionStrategy, default "vobs"
        Any strategy that chooses a subset. "vobd" and "obd" adjust nothing but biases.
    max_seconds : float, optional
        A limit on the time. Fewer rows and rounds are then used, and the size is still reached.
    progress : bool, default False
        Whether to show a bar on standard error.
    layers : str or sequence of str, optional
        Patterns for the names of the layers whose outputs or weights are to be removed. By default all that can be.
    refit : bool, default True
        Whether each layer is fitted to its former outputs by least squares. After removing units of a small module,
        that is undone if the validation error is clearly higher with it.
    max_rows : int, optional
        How many rows of each side to use. By default those that hold 4,096 targets, or fewer for a large module, and
        at least 32.
    batch_size : int, optional
        For tensors. By default it is 128, or fewer where a row is large.
    seed : int, default 0
        Fixes the sample of the rows, and the estimate of the Hessian.
    keep_parameters : float, optional
        In place of `remove`, the share of all the module's parameters that may stay.
    unit : {"hidden", "weight"}, default "hidden"
        "hidden" makes the tensors smaller. "weight" sets single weights to 0.
    pattern : str, optional
        In place of a size, such as "2:4": of every four weights along a layer's inputs, two stay. It implies
        `unit="weight"`.

    Returns
    -------
    Pruned
    """
    clock = Clock(max_seconds)
    sparsity = _checked_size(unit, remove, keep_parameters, pattern)
    check_count(seed, "seed", 0)
    check_count(max_rows, "max_rows", optional=True)
    check_count(batch_size, "batch_size", optional=True)
    if layers is not None and not layers:
        raise ms.InputError("layers is empty. To cut all layers that can be, leave it out.")
    patterns = [layers] if isinstance(layers, str) else layers
    ranker, twin = Ranker(strategy, seed), private_copy(module)
    device, caches = first_parameter(twin).device, set_caching(twin, False)
    with clock.shown(progress), seeded(seed, device), torch.autocast(device.type, enabled=False):
        clock.stage("reading the rows", 0.01)
        with plain_calls(device):
            sizes, passes = (_PREDICTIONS, _PREDICTIONS), _PASSES * (2 if keep_parameters else 1)
            data = Data.of(
                twin, train, validation, loss, batch_size, sizes, max_rows, clock, OPERATIONS_IN_A_BATCH
            )
            rows = thinned(
                twin, without_padding(twin, data), passes, max_rows is None, sparsity is not None, clock
            )
            job = Job(rows.work, rows.is_costly, ranker, patterns, refit, clock, seed)
            work = _work(twin, job, sparsity, remove, keep_parameters)
        before = _measured(twin, rows, sparsity is not None, clock, until=0.1)
        if not math.isfinite(before.validation_error):
            raise ms.InputError(NOT_FINITE)
        with plain_calls(device):
            outcome = work()
        pruned = like_the_given(module, outcome.module).eval()
        after = _measured(pruned, rows, sparsity is not None, clock, until=1)
    set_caching(pruned, caches)
    return Pruned(
        like_the_given(module, pruned),
        attrs.evolve(outcome.result, validation_error=after.validation_error, seconds=clock.spent),
        outcome.kept,
        outcome.skipped | dict.fromkeys(stacked_layers(module), STACKED),
        outcome.dropped,
        parameters=(before.parameters, after.parameters),
        operations=(before.operations, after.operations),
        validation_errors=(before.validation_error, after.validation_error),
        held_back_errors=(before.held_back_error, after.held_back_error) if rows.is_held_back.any() else None,
        n_validation_rows=sum(len(each.targets) for each in rows.verdict.validation),
    )


def _work(
    module: nn.Module,
    job: Job,
    sparsity: Sparsity | None,
    remove: float | None,
    keep_parameters: float | None,
) -> Callable[[], Outcome]:
    """Refuse what cannot be done, before the first long pass over the rows."""
    job.clock.stage("finding what can be pruned", 0.03)
    two = job.data.batches[0].head(2)
    if not job.data.score(call(module, two.inputs), two).error.isfinite():  # a NaN would mislead the tracing
        raise ms.InputError(NOT_FINITE)
    return (
        weights_work(module, job, sparsity) if sparsity else units_work(module, job, remove, keep_parameters)
    )


class _Figures(NamedTuple):
    parameters: int
    operations: int
    validation_error: float
    held_back_error: float


def _measured(module: nn.Module, rows: Samples, skips_zeros: bool, clock: Clock, until: float) -> _Figures:
    """The errors are those that a caller gets, with PyTorch's shortcuts."""
    clock.stage("measuring the error", until, len(rows.verdict.validation))
    with plain_calls(first_parameter(module).device):
        count = operations(
            module, in_precision_of(module, rows.verdict.validation[0].head(1).inputs), skips_zeros
        )
    zeros = sum(int((matrix_of(each) == 0).sum()) for each in module.modules() if skips_zeros and mixer(each))
    return _Figures(n_parameters(module) - zeros, count, *rows.errors(module, clock))


def _checked_size(
    unit: object, remove: float | None, keep_parameters: float | None, pattern: str | None
) -> Sparsity | None:
    """Return None if units are to go."""
    if unit not in ("hidden", "weight"):
        raise ms.InputError(f"unit must be 'hidden' or 'weight', not {unit!r}.")
    if remove is not None and not (_is_number(remove) and 0 <= remove < 1):
        raise ms.InputError(f"remove must be a share of at least 0 and below 1, or None, not {remove!r}.")
    if keep_parameters is not None and not (_is_number(keep_parameters) and 0 < keep_parameters <= 1):
        raise ms.InputError(
            f"keep_parameters must be a share above 0 and at most 1, or None, not {keep_parameters!r}."
        )
    sizes = {"remove": remove, "keep_parameters": keep_parameters, "pattern": pattern}
    given = [name for name, each in sizes.items() if each is not None]
    if len(given) > 1:
        raise ms.InputError(f"{' and '.join(given)} each set the size. Give one of them.")
    if pattern is not None:
        found = re.fullmatch(r"(\d+):(\d+)", str(pattern))
        if not found or not 0 < int(found[1]) < int(found[2]):
            raise ms.InputError(
                f"pattern must say how many weights stay out of how many, as '2:4' does, not {pattern!r}."
            )
        return Sparsity(pattern=(int(found[1]), int(found[2])))
    if unit == "weight" and not given:
        raise ms.InputError("unit='weight' needs a size. Give remove, keep_parameters or pattern.")
    return Sparsity(remove, keep_parameters) if unit == "weight" else None


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
