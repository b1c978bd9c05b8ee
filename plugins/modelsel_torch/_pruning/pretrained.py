"""The units and heads of a Hugging Face model whose number its config can say."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

import modelsel as ms
from modelsel_torch._arrays import Ints
from modelsel_torch._modules import CALL_ERRORS, Inputs, call
from modelsel_torch._pruning.choosing import Structure, are_alike, named_layers
from modelsel_torch._pruning.configs import Changes, fields, is_pretrained, outline, rebuilt, tensors
from modelsel_torch._pruning.gates import Gated
from modelsel_torch._pruning.layers import called_mixers, mixer_of
from modelsel_torch._pruning.sizing import Family
from modelsel_torch._pruning.tracing import Group

_MAY_BE_A_WIDTH = re.compile("inner|intermediate|ff|mlp")  # of the fields that are left to a default
_HEADS = re.compile("(n|num)_(attention_)?heads?|(en|de)coder_attention_heads")
_UNSAYABLE = "the config has no number for them alone"
_REMEDY = "To cut what the config cannot describe, wrap the model in a plain nn.Module, and keep it with torch.save."


class _Knob(NamedTuple):
    """A number of units that the config can set.

    Attributes:
        sets: How many sets of them each layer has, as it has query heads for each head of keys.
        is_heads: Whether a unit's channels lie together. Otherwise a layer may hold several runs of all units.
    """

    size: int
    changes: Callable[[int], Changes]
    is_heads: bool = False
    sets: int = 1


@torch.no_grad()
def follows_its_config(module: nn.Module, inputs: Inputs) -> bool:
    """A model with a new head or adapters is a plain module, since `from_pretrained` would not build it."""
    if not is_pretrained(module) or (built := rebuilt(module, {})) is None:
        return False
    try:
        return tensors(built).keys() == tensors(module).keys() and are_alike(
            call(built, inputs), call(module, inputs)
        )
    except CALL_ERRORS:
        return False


def structure_of(model: nn.Module, inputs: Inputs, layers: Sequence[str] | None) -> Structure:
    order = list(called_mixers(model, inputs))
    found = [(knob, groups) for knob in _knobs(model, order) if (groups := _groups(model, knob, order))]
    usable: list[tuple[_Knob, list[Group], Ints]] = []
    for knob, groups in found:
        widths = _widths(model, knob)
        is_new = not _writers(groups) & {name for _, others, _ in usable for name in _writers(others)}
        if is_new and len(widths) > 1 and _cuts_rightly(model, knob, groups, widths[-2], inputs):
            usable.append((knob, groups, widths))
    cuttable = {name for _, groups, _ in usable for name in _writers(groups)}
    skipped = {name: _UNSAYABLE for name in order if name not in cuttable}
    if layers is not None:
        wanted = named_layers(model, order, layers)
        usable = [each for each in usable if wanted & _writers(each[1])]
        _check_named(wanted, skipped, [group for _, groups, _ in usable for group in groups])
        skipped = {}
    if not usable:
        raise ms.InputError(
            f"The config of {type(model).__name__} has no number of units or heads to lower. {_REMEDY}"
        )
    firsts = np.cumsum([0, *(len(groups) for _, groups, _ in usable)])
    return Structure(
        [group for _, groups, _ in usable for group in groups],
        [
            Family(list(range(first, first + len(groups))), widths)
            for first, (_, groups, widths) in zip(firsts, usable, strict=False)
        ],
        skipped,
        partial(_with_its_config, [(knob, first) for first, (knob, *_) in zip(firsts, usable, strict=False)]),
    )


def _check_named(wanted: set[str], skipped: Iterable[str], groups: Sequence[Group]) -> None:
    if refused := [name for name in skipped if name in wanted]:
        raise ms.InputError(f"The units of {refused[0]!r} cannot be cut, because {_UNSAYABLE}. {_REMEDY}")
    if left_out := [group.writers[0] for group in groups if wanted.isdisjoint(group.writers)]:
        raise ms.InputError(
            f"layers leaves out {left_out[0]!r}, but the config has one width for it and those that are named. "
            + _REMEDY
        )


def _with_its_config(knobs: Sequence[tuple[_Knob, int]], cut: nn.Module, widths: Ints) -> nn.Module:
    changed = [knob.changes(int(widths[first])) for knob, first in knobs if widths[first] < knob.size]
    built = rebuilt(cut, {field: value for each in changed for field, value in each.items()})
    if built is None:
        raise ms.InputError(
            f"The config of {type(cut).__name__} cannot describe these cuts together. Name fewer layers."
        )
    return built


def _knobs(model: Any, order: Sequence[str]) -> Iterator[_Knob]:
    values = fields(model)
    sizes = {getattr(layer, mixer_of(layer).size_names[1]) for layer in map(model.get_submodule, order)}
    for field, value in values.items():
        if type(value) is int and value > 1 and _HEADS.fullmatch(field[-1]):
            yield _heads(model, field, values)
        elif type(value) is int and value > 1 and value in sizes:
            yield _Knob(value, partial(dict.fromkeys, [field]))
        elif value is None and _MAY_BE_A_WIDTH.search(field[-1]):
            yield from (_Knob(each, partial(dict.fromkeys, [field])) for each in sorted(sizes) if each > 1)


def _heads(model: Any, field: tuple[str, ...], values: dict[tuple[str, ...], Any]) -> _Knob:
    """Where queries share keys, either whole sets go or a query from each set, whichever takes finer steps."""
    config, keys = model.config, (*field[:-1], "num_key_value_heads")
    for name in field[:-1]:
        config = getattr(config, name)
    n_heads, n_sets = values[field], values.get(keys) or values[field]
    # Without this, fewer heads would be wider ones.
    fixed = {
        (*field[:-1], "head_dim"): getattr(config, "head_dim", None)
        or getattr(config, "hidden_size", 0) // n_heads
    }
    if isinstance(getattr(type(config), "head_dim", None), property):  # it cannot be set
        fixed = {}
    if (per_set := n_heads // n_sets) > n_sets:
        return _Knob(per_set, lambda size: fixed | {field: size * n_sets}, True, n_sets)
    return _Knob(
        n_sets, lambda size: fixed | {field: size * per_set} | ({keys: size} if keys in values else {}), True
    )


def _widths(model: nn.Module, knob: _Knob) -> Ints:
    """A config may ask that the heads divide the model's width."""
    widths = np.arange(1, knob.size + 1)
    return (
        widths[[outline(model, knob.changes(int(each))) is not None for each in widths]]
        if knob.is_heads
        else widths
    )


def _groups(model: nn.Module, knob: _Knob, order: Sequence[str]) -> list[Group]:
    """The channels that go if the knob is lowered, or none if that changes more than layers which mix them."""
    tried = range(knob.size - 1, 0, -1) if knob.is_heads else [knob.size - 1]
    size, lower = next(
        ((each, built) for each in tried if (built := outline(model, knob.changes(each)))), (0, None)
    )
    if lower is None or (before := tensors(model)).keys() != (after := tensors(lower)).keys():
        return []
    changed = {name.rpartition(".")[0] for name in before if before[name].shape != after[name].shape}
    if not changed.issubset(order):
        return []
    groups, rows = [], {}
    for name in (each for each in order if each in changed):
        old, new = before[f"{name}.weight"].shape, after[f"{name}.weight"].shape
        axes = [axis for axis in range(len(old)) if old[axis] != new[axis]]
        if len(axes) != 1 or old[axes[0]] * size != new[axes[0]] * knob.size:
            return []
        places = np.arange(length := old[axes[0]])
        units = places * knob.size * knob.sets // length if knob.is_heads else places % knob.size
        if axes[0] == mixer_of(model.get_submodule(name)).out_axis:
            rows[name] = units
            continue
        if not rows:
            return []
        for number in range(knob.sets):
            own = {
                key: np.where(each // knob.size == number, each % knob.size, -1)
                for key, each in (rows | {name: units}).items()
            }
            groups.append(Group(knob.size, list(rows), {name: own.pop(name)}, rows=own))
        rows = {}
    return [] if rows else groups


@torch.no_grad()
def _cuts_rightly(model: nn.Module, knob: _Knob, groups: list[Group], width: int, inputs: Inputs) -> bool:
    """Take the first units out of each group, and compare the model of the new config with the gated one."""
    width = width if knob.is_heads else max(2 * knob.size // 3, 1)
    gated, kept = (
        Gated(model, groups, [inputs], adds_biases=False),
        np.tile(np.arange(knob.size)[::-1] < width, len(groups)),
    )
    with gated.opened(gates := torch.tensor(kept * 1.0)):
        expected = call(model, inputs)
    try:
        smaller = rebuilt(gated.cut(gates, kept), knob.changes(int(width)))
        return smaller is not None and are_alike(call(smaller, inputs), expected)
    except CALL_ERRORS:
        return False


def _writers(groups: Sequence[Group]) -> set[str]:
    return {name for group in groups for name in group.writers}
