"""From the argument `loss` to a way of scoring a batch."""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

import modelsel as ms
from modelsel_torch._arrays import as_array
from modelsel_torch._batches import Batch
from modelsel_torch._loss_modules import ByModule
from modelsel_torch._losses import IGNORED, Scored, Softmax, by_entries
from modelsel_torch._modules import Watch, call

AnyLoss = str | ms.Loss | Callable[[Tensor, Tensor], Tensor]
Scorer = Callable[[Tensor, Batch], Scored]


def scorer_of(module: nn.Module, loss: AnyLoss, batches: list[Batch]) -> Scorer:
    layers = [each for each in module.modules() if list(each.parameters(recurse=False))]
    is_convolutional = hasattr(layers[-1], "kernel_size")
    if loss == "softmax":
        return partial(Softmax, is_convolutional=is_convolutional)
    if isinstance(loss, type) or not (isinstance(loss, str | ms.Loss) or callable(loss)):
        raise ms.InputError(
            "loss must be a name such as 'softmax', 'logistic' or 'squared', a modelsel Loss, or a PyTorch loss such "
            f"as nn.HuberLoss(), not {loss!r}."
        )
    if not isinstance(loss, str | ms.Loss):
        return partial(ByModule, _averaging(loss), is_convolutional=is_convolutional)
    targets = np.concatenate([as_array(each.targets).ravel() for each in batches])
    if loss == "logistic" and ((targets > 0) & (targets < 1)).any() and np.abs(targets - 0.5).max() <= 0.5:
        return partial(ByModule, nn.BCEWithLogitsLoss(), is_convolutional=is_convolutional)
    # A problem finds the loss by its name, checks the targets, and estimates any parameter that is open.
    found = ms.Problem(np.empty((len(targets), 0)), targets, loss=loss, validation=None).loss
    if found.predictors:
        raise ms.InputError(
            f"The loss {loss!r} has named predictors, so a module cannot be trained by batches under it. "
            "Give an estimator a TorchModel in double precision instead."
        )
    if found.is_categorical and not np.isin(targets, (0, 1)).all():
        raise ms.InputError(f"Under the loss {loss!r}, the targets must be from 0 to 1.")
    return partial(by_entries, found)


def is_over_classes(loss: AnyLoss) -> bool:
    return loss == "softmax" or isinstance(loss, nn.CrossEntropyLoss | nn.NLLLoss)


def count_of(batch: Batch, loss: AnyLoss) -> float:
    """How many predictions a batch's mean loss is over."""
    targets = batch.targets
    if not is_over_classes(loss):
        return len(targets)
    if targets.is_floating_point() and (targets != targets.round()).any():
        return float(targets.sum())  # the chances of each prediction add up to 1
    counted = targets[targets != getattr(loss, "ignore_index", IGNORED)]
    weights = getattr(loss, "weight", None)
    if weights is None or targets.is_floating_point():
        return len(counted)
    return float(
        (weights / weights.mean()).to(targets.device)[counted.clamp(0, len(weights) - 1).long()].sum()
    )


@torch.no_grad()
def refuse_chances(module: nn.Module, batch: Batch, loss: AnyLoss) -> None:
    """Refuse a module that ends in the function which the loss applies itself."""
    if loss == "softmax" or isinstance(loss, nn.CrossEntropyLoss):
        function, remedy = "softmax", "take the logarithm after it"
    elif loss == "logistic" or isinstance(loss, nn.BCEWithLogitsLoss):
        function, remedy = "sigmoid", "pass loss=nn.BCELoss()"
    else:
        return
    with Watch() as watch:
        outputs = call(module, batch.inputs)
    last = watch.results.get(function)
    if last is not None and last.sum().isclose(outputs.sum()) and outputs.min() >= 0:
        raise ms.InputError(
            f"The module ends in a {function}, but the loss takes logits and would apply it a second time. "
            f"Leave that layer out, or {remedy}."
        )


def _averaging(loss: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    """A sum would grow with the batch, and kappa with it."""
    if not isinstance(loss, nn.Module):
        return loss
    loss = copy.deepcopy(loss)
    if hasattr(loss, "reduction"):
        vars(loss)["reduction"] = "batchmean" if isinstance(loss, nn.KLDivLoss) else "mean"
    return loss
