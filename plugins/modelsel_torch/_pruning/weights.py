"""Setting single weights to 0, one layer at a time."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import modelsel as ms
from modelsel_torch._arrays import Bools
from modelsel_torch._modules import Inputs
from modelsel_torch._pruning.choosing import named_layers
from modelsel_torch._pruning.job import Job, Outcome
from modelsel_torch._pruning.layers import (
    COMPUTED,
    as_weight,
    called_mixers,
    has_computed_weight,
    matrix_of,
    mixer,
    mixer_of,
    n_parameters,
    replace,
    tied_layers,
)
from modelsel_torch._pruning.ranking import PRUNERS
from modelsel_torch._pruning.sensitivity import Sensitivity, sensitivities
from modelsel_torch._pruning.surgery import Quota, Surgery
from modelsel_torch._pruning.sweep import Moments, adopt, sweep

_SAMPLED = 2**16  # saliencies of each layer, to share the sparsity by
_SHARE_WITH_GRADIENTS = 0.5
_LEAST_DENSITY = (
    0.25  # of the overall one: the expansion does not see that an empty layer cuts the net in two
)


class Sparsity(NamedTuple):
    """One of these is given."""

    remove: float | None = None
    keep_parameters: float | None = None
    pattern: tuple[int, int] | None = None


def weights_work(module: nn.Module, job: Job, sparsity: Sparsity) -> Callable[[], Outcome]:
    """Refuse what cannot be done, and return the work. It prunes the module in place."""
    names, skipped = _chosen(module, job.data.batches[0].head(2).inputs, job.layers)
    layers = {name: module.get_submodule(name) for name in names}
    count = _count(layers, sparsity, n_parameters(module))
    return partial(_pruned, module, layers, skipped, count, sparsity.pattern, job)


@torch.no_grad()
def _pruned(
    module: nn.Module,
    layers: dict[str, nn.Module],
    skipped: dict[str, str],
    count: int,
    pattern: tuple[int, int] | None,
    job: Job,
) -> Outcome:
    names = list(layers)
    masks = {name: np.ones(layer.get_parameter("weight").shape, dtype=bool) for name, layer in layers.items()}
    if count:
        data, n_batches = job.data, len(job.data.validation)
        if job.is_costly:  # a pass back costs twice as much as one forward
            data = data.only(range(data.n_training + math.ceil(_SHARE_WITH_GRADIENTS * n_batches)))
        job.clock.stage("measuring the layers", 0.3, len(data.validation))
        found = sensitivities(module, names, data, job.is_costly, job.clock.tick)
        quotas = _quotas(layers, found, count, pattern)
        job.clock.stage(f"{job.ranker.name}: pruning {len(names)} layers in turn", 0.95, len(names))
        with closing(sweep(module, module, names, job.data.batches, job.clock)) as turns:
            for name, moments in turns:
                mask = _prune_layer(layers[name], moments, found.pop(name), quotas[name], job)
                masks[name] = as_weight(layers[name], mask).cpu().numpy()
    return Outcome(module, _result(layers, masks, job.ranker.name, not job.clock.left(0.9)), masks, skipped)


def _chosen(
    module: nn.Module, inputs: Inputs, patterns: Sequence[str] | None
) -> tuple[list[str], dict[str, str]]:
    """The layers to prune, in the order of their calls, and why the others are left whole."""
    called, tied, skipped = list(called_mixers(module, inputs)), tied_layers(module), {}
    vocabulary = module.get_output_embeddings() if hasattr(module, "get_output_embeddings") else None  # type: ignore[operator]
    for name, layer in module.named_modules():
        if has_computed_weight(layer):
            skipped[name] = COMPUTED
        elif hasattr(layer, "kernel_size") and getattr(layer, "groups", 1) > 1:
            skipped[name] = "the convolution is in groups"
        elif mixer(layer) and name not in called:
            skipped[name] = "the module never calls the layer itself"
        elif mixer(layer) and name in tied:
            skipped[name] = "the layer shares a parameter with another"
        elif layer is vocabulary and patterns is None:
            skipped[name] = "the layer gives the logits of a vocabulary, and layers does not name it"
    wanted = {*called, *skipped} if patterns is None else named_layers(module, [*called, *skipped], patterns)
    names, skipped = (
        [each for each in called if each in wanted - set(skipped)],
        {k: v for k, v in skipped.items() if k in wanted},
    )
    if not names or (skipped and patterns is not None):
        reasons = [
            f"The weights of {name!r} cannot be pruned, because {reason}." for name, reason in skipped.items()
        ]
        raise ms.InputError(
            " ".join(reasons[:5]) or "The module calls no linear layer or convolution to prune."
        )
    return names, skipped


def _count(layers: Mapping[str, nn.Module], sparsity: Sparsity, n_whole: int) -> int:
    """How many weights go. A size or pattern that cannot be had is refused."""
    total = sum(matrix_of(each).numel() for each in layers.values())
    if sparsity.pattern:
        kept, run = sparsity.pattern
        for name, layer in layers.items():
            if (width := layer.get_parameter("weight").shape[1 - mixer_of(layer).out_axis]) % run:
                raise ms.InputError(
                    f"The pattern {kept}:{run} needs a multiple of {run} inputs or input channels, but {name!r} has "
                    f"{width}. Name the other layers in layers."
                )
        return total // run * (run - kept)
    if sparsity.keep_parameters is None:
        return min(round((sparsity.remove or 0) * total), total - len(layers))
    if (least := n_whole - total + len(layers)) > sparsity.keep_parameters * n_whole:
        raise ms.InputError(
            f"keep_parameters cannot be below {math.ceil(1000 * least / n_whole) / 1000:g} for this module, since only "
            f"{total:,} of its {n_whole:,} parameters are weights that can be pruned."
        )
    return n_whole - math.floor(sparsity.keep_parameters * n_whole)


def _quotas(
    layers: Mapping[str, nn.Module],
    found: Mapping[str, Sensitivity],
    count: int,
    pattern: tuple[int, int] | None,
) -> dict[str, Quota]:
    """Share the count among the layers, so that the last weight to go costs each of them the same validation error."""
    sizes = np.array([matrix_of(each).numel() for each in layers.values()])
    if pattern:
        counts = sizes * count // sizes.sum()
    else:
        most = sizes - np.maximum(_LEAST_DENSITY * (1 - count / sizes.sum()) * sizes, 1).astype(int)
        most = most if most.sum() >= count else sizes - 1
        samples = []
        for (name, layer), size, limit in zip(layers.items(), sizes, most, strict=True):
            saliency = _zeroing(matrix_of(layer), found[name]).flatten()
            sample = saliency[torch.randint(size, (_SAMPLED,))] if size > _SAMPLED else saliency
            samples.append(np.sort(sample.cpu().numpy())[: math.ceil(len(sample) * limit / size)])
        # Each sampled saliency stands for a run of its layer's weights.
        runs = np.concatenate(
            [
                np.diff(np.linspace(0, limit, len(each) + 1).round())
                for each, limit in zip(samples, most, strict=True)
            ]
        )
        order, owners = (
            np.argsort(np.concatenate(samples), kind="stable"),
            np.repeat(range(len(sizes)), list(map(len, samples))),
        )
        taken = np.diff(np.minimum(runs[order].cumsum(), count), prepend=0)
        counts = np.bincount(owners[order], taken, len(sizes))
    kernels = (each.get_parameter("weight")[0, 0].numel() for each in layers.values())
    return {
        name: Quota(int(own), pattern, kernel)
        for name, own, kernel in zip(layers, counts, kernels, strict=True)
    }


def _zeroing(matrix: Tensor, sensitivity: Sensitivity) -> Tensor:
    """Twice the saliency of each weight if only the bias follows it."""
    return matrix.square() * sensitivity.spread * sensitivity.curvature[:, None]


def _prune_layer(
    layer: nn.Module, moments: Moments | None, sensitivity: Sensitivity, quota: Quota, job: Job
) -> Tensor:
    """Return the mask, with a row for each output."""
    matrix, ranker = matrix_of(layer).contiguous(), job.ranker
    quota = quota if matrix.all() else quota._replace(zeros=matrix == 0)
    if moments is None:
        mask = quota.mask(_zeroing(matrix, sensitivity))
        replace(layer, "weight", as_weight(layer, matrix * mask))
        return mask
    if not ranker.adjusts:
        mask = quota.mask(_zeroing(matrix, sensitivity._replace(spread=moments.gram.diagonal())))
        adopt(layer, matrix * mask, moments)
        return mask
    gradient = sensitivity.gradient.movedim(mixer_of(layer).out_axis, 0).flatten(1).to(matrix)
    gradient.addr_(sensitivity.bias_gradient, moments.centre, alpha=0 if layer.bias is None else -1)
    if not job.refit:
        moments.missing.zero_()
    surgery = Surgery(matrix, moments, sensitivity, None if ranker.name == "obs" else gradient)
    sparse, mask = surgery.pruned(quota)
    if ranker.name not in PRUNERS:
        mask = _by_the_strategy(surgery, mask, quota, job) & (matrix != 0)
        sparse = surgery.within(mask)
    adopt(layer, sparse, moments)
    return mask


def _by_the_strategy(surgery: Surgery, mask: Tensor, quota: Quota, job: Job) -> Tensor:
    """Each output keeps as many weights as in `mask`, and the strategy chooses which."""
    places, nothing = [], np.zeros(mask.shape[1], dtype=bool)
    for expansion, size in zip(surgery.expansions(), mask.sum(1).tolist(), strict=True):
        places.append(
            np.argsort(
                job.ranker.order(expansion, None if quota.pattern else size, nothing, job.clock.left(0.9))
            )
        )
    ranks = torch.tensor(np.array(places), dtype=torch.float32, device=mask.device)
    return quota.mask(ranks) if quota.pattern else ranks >= (~mask).sum(1, keepdim=True)


def _result(
    layers: Mapping[str, nn.Module], masks: Mapping[str, Bools], name: str, is_hurried: bool
) -> ms.Result:
    """The caller measures the error and the time."""
    mask, kappa = np.concatenate([each.ravel() for each in masks.values()]), np.empty(0)
    step = ms.Step(
        strategy=name,
        kappa=kappa,
        mask=mask,
        score=mask.sum(),
        validation_error=None,
        seconds=0,
        evaluations=1,
    )
    return ms.Result(
        kappa=kappa,
        kappa_names=(),
        mask=mask,
        weights=np.concatenate(
            [each.get_parameter("weight").detach().cpu().numpy().ravel() for each in layers.values()]
        ),
        validation_error=math.nan,
        effective_parameters=math.nan,
        status=ms.Status.BUDGET if is_hurried else ms.Status.CONVERGED,
        history=(step,),
        evaluations=1,
        seconds=0,
    )
