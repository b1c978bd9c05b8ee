"""Dropping whole blocks of a Hugging Face model, where that costs less than narrowing all of them."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from modelsel_torch._batch_problem import Data
from modelsel_torch._clock import Clock
from modelsel_torch._modules import CALL_ERRORS, call
from modelsel_torch._pruning.configs import Field, fields, outline, rebuilt
from modelsel_torch._pruning.layers import n_parameters

_SHARE_OF_THE_BATCHES = 0.25  # every block is tried on these


class Block(NamedTuple):
    """A place in a list of modules, whose length is set by a field of the config."""

    stack: str
    field: Field
    place: int
    n_parameters: int


def blocks_of(model: nn.Module) -> list[Block]:
    """The blocks that may go. One of each stack must stay."""
    lengths, found = _lengths(model), {}
    for field, value in fields(model).items():
        if type(value) is int and value > 1 and value in lengths.values() and "layer" in field[-1]:
            shorter = outline(model, _changes(model, field, range(value - 1)))
            changed = [
                name for name, length in _lengths(shorter or model).items() if length != lengths.get(name)
            ]
            if len(changed) == 1:
                found[changed[0]] = field
    return [
        Block(stack, field, place, n_parameters(block))
        for stack, field in found.items()
        for place, block in enumerate(model.get_submodule(stack).children())
    ]


def without(model: nn.Module, dropped: Collection[Block]) -> nn.Module | None:
    """The shallower model, or None if its config would build other blocks than these."""
    changes: dict[Field, object] = {}
    for block in dropped:
        if not (places := _places(block.stack, _lengths(model)[block.stack], dropped)):
            return None
        changes |= _changes(model, block.field, places)
    return rebuilt(model, changes, lambda name: former_name(name, dropped))


def former_name(name: str, dropped: Collection[Block]) -> str:
    """What a layer or tensor of the shallower model was called before."""
    for stack in {block.stack for block in dropped if name.startswith(f"{block.stack}.")}:
        place, dot, rest = name.removeprefix(f"{stack}.").partition(".")
        return f"{stack}.{_places(stack, int(place) + len(dropped) + 1, dropped)[int(place)]}{dot}{rest}"
    return name


@torch.no_grad()
def blocks_to_drop(
    model: nn.Module,
    blocks: Sequence[Block],
    data: Data,
    rise_by_units: Callable[[Sequence[Block]], float],
    clock: Clock,
) -> list[Block]:
    """Weigh the measured loss of the least needed blocks against `rise_by_units`, that of narrowing the others.

    A block is too large for a quadratic expansion, so the model is run without it. The rise leaves out the error's
    linear term, which on so few rows is noise. Under the softmax, what remains is the Kullback-Leibler divergence.
    """
    batches = data.validation[: math.ceil(_SHARE_OF_THE_BATCHES * len(data.validation))]
    wholes = [(outputs := call(model, each.inputs), data.score(outputs, each)) for each in batches]

    def rise(dropped: Sequence[Block]) -> float:
        clock.tick()
        if (shallower := without(model, dropped)) is None:
            return math.inf
        rises = []
        for batch, (before, scored) in zip(batches, wholes, strict=True):
            try:
                outputs = call(shallower, batch.inputs)
            except CALL_ERRORS:
                return math.inf
            rises.append(
                float(
                    data.score(outputs, batch).error
                    - scored.error
                    - (scored.slope * (outputs - before)).nansum()
                )
            )
        return float(np.nan_to_num(np.mean(rises), nan=math.inf))

    clock.stage("trying the model without each block", clock.done + 0.1, len(blocks) + 2)
    best, dropped = (rise_by_units([]), 0), list[Block]()
    alone = {block: rise([block]) for block in blocks if clock.left(0.5) or best[0] == math.inf}
    for block in sorted(alone, key=alone.__getitem__):
        if (together := rise([*dropped, block]) if dropped else alone[block]) == math.inf:
            continue
        if together >= best[0]:
            break
        dropped.append(block)
        best = min(best, (together + rise_by_units(dropped), len(dropped)))
    return dropped[: best[1]]


def _lengths(model: nn.Module) -> dict[str, int]:
    return {name: len(each) for name, each in model.named_modules() if isinstance(each, nn.ModuleList)}


def _places(stack: str, length: int, dropped: Collection[Block]) -> list[int]:
    return sorted(set(range(length)) - {block.place for block in dropped if block.stack == stack})


def _changes(model: nn.Module, field: Field, places: Sequence[int]) -> dict[Field, object]:
    """A config may also list something for each block, such as its kind of attention."""
    values = fields(model)
    lists = {
        other: [value[place] for place in places]
        for other, value in values.items()
        if other[:-1] == field[:-1]
        and "layer" in other[-1]
        and isinstance(value, list)
        and len(value) == values[field]
    }
    return {field: len(places), **lists}
