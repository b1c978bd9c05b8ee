"""Which groups of channels to prune: those that were asked for, and that a trial cut shows can be."""

from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

import attrs
import numpy as np
import torch
from torch import nn

import modelsel as ms
from modelsel_torch._batches import Batch
from modelsel_torch._copying import copy_sharing_parameters
from modelsel_torch._modules import CALL_ERRORS, Inputs, answer_of, call
from modelsel_torch._pruning.gates import Gated
from modelsel_torch._pruning.layers import has_computed_weight, mixer
from modelsel_torch._pruning.tracing import Group, trace


def choose_groups(
    module: nn.Module, batch: Batch, layers: Sequence[str] | None
) -> tuple[list[Group], dict[str, str]]:
    """Return the groups to prune, and for each layer that is left whole the reason why it cannot be cut."""
    groups, inputs = list(trace(module, batch.head(1).inputs)), batch.head(2).inputs
    groups += [
        Group(0, [name], {}, "the layer's weight is computed from other tensors")
        for name, layer in module.named_modules()
        if has_computed_weight(layer)
    ]
    if layers is not None:
        wanted = {name for pattern in layers for name in _matches(module, groups, pattern)}
        groups = [group for group in groups if wanted.intersection(group.writers)]
    groups = [attrs.evolve(each, obstacle=each.obstacle or _trial(module, each, inputs)) for each in groups]
    skipped = {name: group.obstacle for group in groups if group.obstacle for name in group.writers}
    usable = [group for group in groups if not group.obstacle]
    if not usable or (layers is not None and skipped):
        named = [name for name in skipped if layers is None or name in wanted]
        reasons = [f"The units of {name!r} cannot be cut, because {skipped[name]}." for name in named[:5]]
        raise ms.InputError(" ".join(reasons) or "The module calls no linear layer or convolution to cut.")
    return usable, skipped


def _matches(module: nn.Module, groups: Sequence[Group], pattern: str) -> list[str]:
    writers = [name for group in groups for name in group.writers]
    if found := [name for name in writers if fnmatchcase(name, str(pattern))]:
        return found
    for name, layer in module.named_modules():
        if name == pattern:
            reason = "is never called" if mixer(layer) else f"is a {type(layer).__name__}"
            raise ms.InputError(
                f"The layer {name!r} cannot be cut, because it {reason}. Name a linear layer or a convolution."
            )
    listing = ", ".join(writers[:10]) + ", ..." * (len(writers) > 10)
    raise ms.InputError(
        f"{pattern!r} in layers matches no linear layer or convolution. Those are: {listing}."
    )


@torch.no_grad()
def _trial(module: nn.Module, group: Group, inputs: Inputs) -> str | None:
    """Cut about a third of the channels, and compare with the gated module."""
    if group.size == 1:
        return "there is only one"
    uses = Counter(id(each) for layer in module.modules() for each in layer.parameters(recurse=False))
    for name in (*group.writers, *group.readers):
        if any(uses[id(each)] > 1 for each in module.get_submodule(name).parameters()):
            return f"{name!r} shares a parameter with another layer"
    gated, kept = Gated(module, [group], [inputs]), np.random.default_rng(0).permutation(group.size) % 3 > 0
    kept[np.flatnonzero(kept)[1:2]] = kept.sum() % 2 == 1  # an odd number fits no reshaping into heads
    gates = torch.tensor(kept * 1.0)
    with gated.opened(gates):
        expected = call(module, inputs).nan_to_num(neginf=0)  # a masked logit is infinite
    try:
        found = call(smaller := gated.cut(gates, kept), inputs).nan_to_num(torch.nan, neginf=0)
    except CALL_ERRORS as error:
        return f"the module relies on their number, as in a fixed view or attention heads ({error})"
    tolerance = torch.finfo(expected.dtype).eps ** 0.5 * float(expected.abs().max())
    if found.shape != expected.shape or not (found - expected).abs().max() <= tolerance:
        return "the module uses them in a way that changes when some are gone"
    if not _trains(smaller, inputs) and _trains(copy_sharing_parameters(module), inputs):
        return "a layer that only runs in training mode reads them"
    return None


def _trains(module: nn.Module, inputs: Inputs) -> bool:
    try:
        answer_of(module.train(), inputs)
    except CALL_ERRORS:
        return False
    return True
