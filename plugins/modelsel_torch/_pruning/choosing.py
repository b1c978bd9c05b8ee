"""Which groups of channels to prune: those that were asked for, and that trial cuts show can be."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import attrs
import numpy as np
import torch
from torch import Tensor, nn

import modelsel as ms
from modelsel_torch._arrays import Bools, Ints
from modelsel_torch._batches import Batch
from modelsel_torch._copying import copy_sharing_parameters
from modelsel_torch._modules import CALL_ERRORS, Inputs, answer_of, call
from modelsel_torch._pruning.gates import Gated
from modelsel_torch._pruning.layers import COMPUTED, has_computed_weight, mixer, tied_layers
from modelsel_torch._pruning.sizing import Family
from modelsel_torch._pruning.tracing import Group, trace


class Structure(NamedTuple):
    """What can be cut.

    Attributes:
        skipped: For each layer that is left whole, the reason.
        reconfigured: For a Hugging Face model, it takes the cut module and its groups' widths, and mends the config.
    """

    groups: list[Group]
    families: list[Family]
    skipped: dict[str, str]
    reconfigured: Callable[[nn.Module, Ints], nn.Module] | None = None


def traced_structure(module: nn.Module, batch: Batch, layers: Sequence[str] | None) -> Structure:
    groups, inputs = list(trace(module, batch.head(1).inputs)), batch.head(2).inputs
    groups += [
        Group(0, [name], {}, COMPUTED) for name, layer in module.named_modules() if has_computed_weight(layer)
    ]
    if layers is not None:
        wanted = named_layers(module, [name for group in groups for name in group.writers], layers)
        groups = [group for group in groups if wanted.intersection(group.writers)]
    groups = [attrs.evolve(each, obstacle=each.obstacle or _trial(module, each, inputs)) for each in groups]
    return structure_without_obstacles(groups, {}, layers)


def structure_without_obstacles(
    groups: Sequence[Group], skipped: Mapping[str, str], layers: Sequence[str] | None
) -> Structure:
    skipped = {
        **skipped,
        **{name: group.obstacle for group in groups if group.obstacle for name in group.writers},
    }
    usable = [group for group in groups if not group.obstacle]
    if not usable or (layers is not None and skipped):
        named = [name for name in skipped if any(fnmatchcase(name, str(each)) for each in layers or "*")]
        reasons = [f"The units of {name!r} cannot be cut, because {skipped[name]}." for name in named[:5]]
        raise ms.InputError(" ".join(reasons) or "The module calls no linear layer or convolution to cut.")
    families = [Family([number], np.arange(1, group.size + 1)) for number, group in enumerate(usable)]
    return Structure(usable, families, skipped)


def named_layers(module: nn.Module, names: Sequence[str], patterns: Sequence[str]) -> set[str]:
    return {name for pattern in patterns for name in _matches(module, names, pattern)}


def are_alike(found: Tensor, expected: Tensor) -> bool:
    found, expected = (
        found.nan_to_num(torch.nan, neginf=0),
        expected.nan_to_num(neginf=0),
    )  # a masked logit is infinite
    tolerance = torch.finfo(expected.dtype).eps ** 0.5 * float(expected.abs().max())
    return found.shape == expected.shape and bool((found - expected).abs().max() <= tolerance)


def with_obstacles(gated: Gated, gates: Tensor, kept: Bools, inputs: Inputs) -> list[Group] | None:
    """Try the chosen cut itself. If it fails, return the groups with an obstacle on each that breaks it."""
    if not _obstacle(gated, gates, kept, inputs):
        return None
    groups, is_cut = [], np.zeros(gated.size, dtype=bool)
    for group, start in zip(gated.groups, gated.starts, strict=False):
        is_cut[start : start + group.size] = True
        obstacle = _obstacle(gated, gates.where(torch.tensor(is_cut), 1), kept | ~is_cut, inputs)
        is_cut[start : start + group.size] = not obstacle
        groups.append(attrs.evolve(group, obstacle=obstacle))
    return groups


def _matches(module: nn.Module, names: Sequence[str], pattern: str) -> list[str]:
    if found := [name for name in names if fnmatchcase(name, str(pattern))]:
        return found
    for name, layer in module.named_modules():
        if name == pattern:
            reason = "is never called" if mixer(layer) else f"is a {type(layer).__name__}"
            raise ms.InputError(
                f"The layer {name!r} cannot be cut, because it {reason}. Name a linear layer or a convolution."
            )
    listing = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
    raise ms.InputError(
        f"{pattern!r} in layers matches no linear layer or convolution. Those are: {listing}."
    )


def _trial(module: nn.Module, group: Group, inputs: Inputs) -> str | None:
    if group.size == 1:
        return "there is only one"
    if tied := tied_layers(module).intersection([*group.writers, *group.readers]):
        return f"{min(tied)!r} shares a parameter with another layer"
    gated = Gated(module, [group], [inputs])
    obstacles = (_obstacle(gated, torch.tensor(kept * 1.0), kept, inputs) for kept in _trial_cuts(group.size))
    return next(filter(None, obstacles), None)


def _trial_cuts(size: int) -> Iterator[Bools]:
    """A scattered cut, and one at each end, since a split into halves survives any cut that is even."""
    kept = np.random.default_rng(0).permutation(size) % 3 > 0
    kept[np.flatnonzero(kept)[1:2]] = kept.sum() % 2 == 1  # an odd number fits no reshaping into heads
    yield kept
    yield np.arange(size) >= size // 2
    yield np.arange(size) < size - size // 2


@torch.no_grad()
def _obstacle(gated: Gated, gates: Tensor, kept: Bools, inputs: Inputs) -> str | None:
    """Say why the cut module is not the gated one."""
    with gated.opened(gates):
        expected = call(gated.module, inputs)
    try:
        found = call(smaller := gated.cut(gates, kept), inputs)
    except CALL_ERRORS:
        return "the module relies on their number, as in a fixed view, a split or attention heads"
    if not are_alike(found, expected):
        return "the module uses them in a way that changes when some are gone"
    if not _trains(smaller, inputs) and _trains(copy_sharing_parameters(gated.module), inputs):
        return "a layer that only runs in training mode reads them"
    return None


def _trains(module: nn.Module, inputs: Inputs) -> bool:
    try:
        answer_of(module.train(), inputs)
    except CALL_ERRORS:
        return False
    return True
