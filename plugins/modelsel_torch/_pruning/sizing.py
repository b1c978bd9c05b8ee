"""How wide each layer should stay: what its units are worth, against what they cost."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from modelsel_torch._arrays import Floats, Ints

Cost = Callable[[Ints], Ints]  # of the groups' widths, which lie along the last axis


class Family(NamedTuple):
    """Groups, by their numbers, that must end equally wide, and the widths that they may have, in rising order."""

    members: list[int]
    widths: Ints


class Plan(NamedTuple):
    """A width for each group, and the predicted rise in the error."""

    widths: Ints
    rise: float


def narrowest(families: Sequence[Family]) -> Ints:
    widths = np.empty(sum(len(each.members) for each in families), dtype=np.intp)
    for family in families:
        widths[family.members] = family.widths[0]
    return widths


def plan(families: Sequence[Family], worths: Sequence[Floats], cost: Cost, most: float) -> Plan:
    """Narrow the family that loses least for what it saves, until the cost is at most `most` or none can go on.

    `worths` has, for each group, the rise in the error without each of its units.
    """
    widths, holds = (
        np.array([len(each) for each in worths]),
        np.zeros((len(families), len(worths)), dtype=np.intp),
    )
    # The rise at each width from 1 up.
    rises = [np.append(0, np.sort(each)[:-1].cumsum())[::-1] for each in worths]
    ladders = [each.widths[each.widths <= widths[each.members].min()] for each in families]
    heights = [
        sum(rises[group][ladder - 1] for group in each.members)
        for each, ladder in zip(families, ladders, strict=True)
    ]
    for row, family in zip(holds, families, strict=True):
        row[family.members] = 1
    firsts = np.cumsum([0, *map(len, ladders)])
    rungs, rise = np.concatenate(ladders), np.concatenate(heights)
    places = firsts[1:] - 1

    def step(direction: int, highest_cost: float) -> bool:
        others = np.clip(places + direction, firsts[:-1], firsts[1:] - 1)
        here = rungs[places] @ holds
        costs = cost(here + (rungs[others] - rungs[places])[:, None] * holds)
        if not (is_open := (others != places) & (costs <= highest_cost)).any():
            return False
        ratios = (rise[others] - rise[places]) / np.maximum(np.abs(costs - cost(here)), 1)
        places[np.where(is_open, ratios, np.inf).argmin()] += direction
        return True

    while cost(rungs[places] @ holds) > most and step(-1, np.inf):
        pass
    # A head from every layer is a long step, which may leave room to take others back.
    while step(1, most):
        pass
    return Plan(rungs[places] @ holds, float(rise[places].sum()))
