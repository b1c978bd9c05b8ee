"""Which parameters are decayed, and which of them share a kappa."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from torch import nn

import modelsel as ms
from modelsel_torch._net import Net

Grouping = str | Mapping[str, str | Sequence[str]]

_REST = "other"


def groups_of(net: Net, by: Grouping) -> dict[str, str]:
    """The group of each decayed parameter."""
    decayed = [name for name in net.parameters if not _is_exempt(net, name)]
    if isinstance(by, Mapping):
        return _by_patterns(decayed, by)
    if by == "shared":
        return dict.fromkeys(decayed, "shared")
    if by == "layer":
        return {name: name.rpartition(".")[0] or name for name in decayed}
    raise ms.InputError(f"by must be 'layer', 'shared' or a dict from names to patterns, not {by!r}.")


def layout_fields(net: Net, by: Grouping) -> dict[str, Any]:
    """Give the fields of a layout whose layers are the groups, and which knows nothing of inputs or units."""
    groups = groups_of(net, by)
    names = list(dict.fromkeys(groups.values()))
    tensors = [*net.parameters, *net.statistics]
    layers = [0]  # an exempt tensor joins the group before it, so that no kappa is idle
    for name in tensors:
        layers.append(names.index(groups[name]) if name in groups else layers[-1])
    is_exempt = np.repeat([name not in groups for name in tensors], net.sizes)
    nothing = np.broadcast_to(-1, len(is_exempt))
    return {
        "layer": np.repeat(layers[1:], net.sizes),
        "input": nothing,
        "unit": nothing,
        "source": nothing,
        "is_bias": is_exempt,
        "is_exempt": is_exempt,
        "layer_names": names,
    }


def _is_exempt(net: Net, name: str) -> bool:
    """Tell whether a parameter is a bias or a norm layer's gain. Only a LayerNorm's can have several dimensions."""
    owner = net.module.get_submodule(name.rpartition(".")[0])
    return net.parameters[name].ndim < 2 or isinstance(owner, nn.LayerNorm | nn.RMSNorm)


def _by_patterns(decayed: list[str], by: Mapping[str, str | Sequence[str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for group, patterns in by.items():
        for pattern in patterns if isinstance(patterns, list | tuple) else [patterns]:
            matches = [
                name for name in decayed if fnmatchcase(name, str(pattern)) or name.startswith(f"{pattern}.")
            ]
            if not matches:
                listing = ", ".join(decayed[:10]) + ", ..." * (len(decayed) > 10)
                raise ms.InputError(
                    f"{pattern!r} of the group {group!r} matches no parameter that is decayed. Those are: {listing}."
                )
            for name in matches:
                if found.setdefault(name, str(group)) != str(group):
                    raise ms.InputError(f"{name!r} is in both of the groups {found[name]!r} and {group!r}.")
    return {name: found.get(name, _REST) for name in decayed}
