"""What labels mean to a module that computes its own loss from them, as Hugging Face's models do.

The module is asked for its loss on two rows, and that is compared with what each usual meaning would give. One that
gives no loss, and whose targets repeat its tokens, is tried for whether it predicts the next token.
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
from modelsel_torch._modules import Inputs, answer_of, blamed_on, map_inputs, outputs_in, try_call
from modelsel_torch._scoring import scorer_of

_TOLERANCE = 1e-4


class Meaning(NamedTuple):
    loss: str
    targets: Callable[[Batch], Batch]


@torch.no_grad()
def meaning_of_labels(module: nn.Module, source: Source) -> Meaning | None:
    """Return None if the targets are plain ones."""
    batch = source.first()
    repeats = _repeats_its_inputs(batch)
    if not source.has_labels and not repeats:
        return None
    configs = [each.config for each in module.modules() if hasattr(each, "config")]
    decodes = source.has_labels and any(getattr(each, "is_encoder_decoder", False) for each in configs)
    arguments = inspect.signature(module.forward).parameters
    # A wrapper may hand all keywords on.
    if "labels" in arguments or (
        configs and any(each.kind is each.VAR_KEYWORD for each in arguments.values())
    ):
        if found := _by_its_own_loss(
            module, batch, _also_as_inputs if decodes else _as_they_are, source.name
        ):
            return found
        if decodes:
            return Meaning("softmax", _also_as_inputs)
    return Meaning("softmax", _shifted) if repeats and _is_causal(module, batch, source.name) else None


def _by_its_own_loss(
    module: nn.Module, batch: Batch, usual: Callable[[Batch], Batch], name: str
) -> Meaning | None:
    # Two rows may have no label that counts.
    fillers = torch.arange(batch.targets.shape[-1]).to(batch.targets) % 2
    batch = batch._replace(targets=batch.targets.where(batch.targets != IGNORED, fillers))
    with blamed_on(name, batch.inputs):
        answer = answer_of(module, batch.inputs, labels=batch.targets)
    if (own := getattr(answer, "loss", None)) is None:
        return None
    meanings = [Meaning(loss, usual) for loss in ("softmax", "squared", "logistic")]
    gaps = {}
    for meaning in meanings + [Meaning("softmax", _shifted)] * (batch.targets.ndim == 2):
        with suppress(ms.InputError):
            changed = meaning.targets(batch)
            error = scorer_of(module, meaning.loss, [changed])(outputs_in(answer), changed).error
            gaps[meaning] = abs(float(error) - float(own))
    if not min(gaps.values(), default=torch.inf) <= _TOLERANCE * max(abs(float(own)), 1):
        raise ms.InputError(
            f"The loss that {type(module).__name__} computes from its labels is no plain cross entropy or squared "
            "error of its logits. Pass pairs of inputs and targets, and a function that compares them as loss."
        )
    return min(gaps, key=gaps.__getitem__)


def _tokens(inputs: Inputs) -> Tensor | None:
    if isinstance(inputs, dict):
        return inputs.get("input_ids", next(iter(inputs.values()), None))
    return inputs[0] if isinstance(inputs, tuple) else inputs


def _repeats_its_inputs(batch: Batch) -> bool:
    tokens, targets = _tokens(batch.inputs), batch.targets
    if tokens is None or tokens.is_floating_point() or tokens.ndim != 2 or tokens.shape != targets.shape:
        return False
    return bool((targets == tokens).any() and ((targets == tokens) | (targets == IGNORED)).all())


def _is_causal(module: nn.Module, batch: Batch, name: str) -> bool:
    """Whether a token changes the outputs after it, and none before. Such a module is not meant to copy its inputs."""
    tokens, before = _tokens(batch.inputs), try_call(module, batch.inputs, name)
    assert tokens is not None
    if before.shape[:2] != tokens.shape:
        return False
    counted = (batch.targets[0] != IGNORED).nonzero()[:, 0]
    place, others = int(counted[len(counted) // 2]) if len(counted) else 0, tokens.clone()
    others[0, place] = tokens.min() if tokens[0, place] == tokens.max() else tokens.max()
    after = try_call(module, map_inputs(lambda each: others if each is tokens else each, batch.inputs), name)
    moved = ~after[0].isclose(before[0], rtol=1e-4, atol=1e-5).reshape(tokens.shape[1], -1).all(1)
    return bool(moved[place + 1 :].any() and not moved[:place].any())


def _as_they_are(batch: Batch) -> Batch:
    return batch


def _shifted(batch: Batch) -> Batch:
    """Each position predicts the next label."""
    return batch._replace(targets=nn.functional.pad(batch.targets[:, 1:], (0, 1), value=IGNORED))


def _also_as_inputs(batch: Batch) -> Batch:
    """A decoder makes its own inputs from the labels."""
    assert isinstance(batch.inputs, dict)
    return batch._replace(inputs=batch.inputs | {"labels": batch.targets})
