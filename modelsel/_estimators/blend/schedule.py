"""Dividing a time limit among the candidates, by the costs that they state."""

import time
from collections.abc import Iterator, Mapping

from modelsel._estimators.blend.entries import Entry

_SHARE_TO_VALIDATE = 0.75  # of the time: the final fits take the rest
_MOST_HURRY = 4.0  # a candidate with a smaller part of its cost than one in so many gets nowhere
_SLACK = 3.0  # on a candidate's cost, which is only rough


def turns(costs: Mapping[Entry, float], deadline: float) -> Iterator[tuple[Entry, float, float]]:
    """Each candidate that there is time for, its seconds, and the share of the work that is done before it.

    Where time is short, those that were listed last give way. `deadline` is on the clock of `time.time`.
    """
    end = time.time() + _SHARE_TO_VALIDATE * (deadline - time.time())
    waiting, total = dict(costs), sum(costs.values())
    for entry, cost in costs.items():
        left, planned = end - time.time(), sum(waiting.values())
        del waiting[entry]
        if cost <= _MOST_HURRY * left:
            yield entry, min(max(_SLACK * cost, left * cost / planned), left), 1 - planned / total
