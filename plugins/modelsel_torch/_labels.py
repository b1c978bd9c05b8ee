"""What labels mean to a module that computes its own loss from them, as Hugging Face's models do.

The module is asked for its loss on two rows, and that is compared with what each usual meaning would give.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor, nn

import modelsel as ms
from modelsel_torch._batches import Batch, Source
from modelsel_torch._losses import IGNORED
from modelsel_torch._modules import answer_of, blamed_on, outputs_in
from modelsel_torch._scoring import scorer_of

_TOLERANCE = 1e-4


class Meaning(NamedTuple):
    loss: str
    targets: Callable[[Batch], Batch]


def meaning_of_labels(module: nn.Module, source: Source) -> Meaning | None:
    """Return None if the targets are plain ones, or if the module has no loss of its own."""
    batch = source.first()
    if "labels" not in inspect.signature(module.forward).parameters:
        return None
    if not source.has_labels and not _repeats_its_inputs(batch):
        return None
    # Two rows may have no label that counts.
    fillers = torch.arange(batch.targets.shape[-1]).to(batch.targets) % 2
    batch = batch._replace(targets=batch.targets.where(batch.targets != IGNORED, fillers))
    with torch.no_grad(), blamed_on(source.name, batch.inputs):
        answer = answer_of(module, batch.inputs, labels=batch.targets)
    if (own := getattr(answer, "loss", None)) is None:
        return None
    decodes = getattr(getattr(module, "config", None), "is_encoder_decoder", False)
    usual = _also_as_inputs if decodes and source.has_labels else _as_they_are
    meanings = [Meaning(loss, usual) for loss in ("softmax", "squared", "logistic")]
    gaps = {}
    for meaning in meanings + [Meaning("softmax", _shifted)] * (batch.targets.ndim == 2):
        with suppress(ms.InputError):
            changed = meaning.targets(batch)
            error = scorer_of(module, meaning.loss, [changed])(outputs_in(answer), changed).error
            gaps[meaning] = abs(float(error) - float(own))
    if not min(gaps.values(), default=torch.inf) <= _TOLERANCE * max(abs(float(own)), 1):
        raise ms.InputError(
            f"The loss that {type(module).__name__} computes from its labels is neither a cross entropy nor a squared "
            "error. Pass pairs of inputs and targets, and a loss module as loss."
        )
    return min(gaps, key=gaps.__getitem__)


def _repeats_its_inputs(batch: Batch) -> bool:
    inputs = batch.inputs
    tokens = (
        inputs.get("input_ids")
        if isinstance(inputs, dict)
        else inputs[0]
        if isinstance(inputs, tuple)
        else inputs
    )
    if not isinstance(tokens, Tensor) or tokens.ndim != 2 or tokens.shape != batch.targets.shape:
        return False
    return not tokens.is_floating_point() and bool(
        ((batch.targets == tokens) | (batch.targets == IGNORED)).all()
    )


def _as_they_are(batch: Batch) -> Batch:
    return batch


def _shifted(batch: Batch) -> Batch:
    """Each position predicts the next label."""
    return batch._replace(targets=nn.functional.pad(batch.targets[:, 1:], (0, 1), value=IGNORED))


def _also_as_inputs(batch: Batch) -> Batch:
    """A decoder makes its own inputs from the labels."""
    assert isinstance(batch.inputs, dict)
    return batch._replace(inputs=batch.inputs | {"labels": batch.targets})
