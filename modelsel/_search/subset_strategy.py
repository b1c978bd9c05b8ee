"""What the strategies that remove weights have in common."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, cast

import attrs

from modelsel._problem.parts import Parts, check_unit
from modelsel._problem.problem import Problem
from modelsel._registry.options import Default
from modelsel._search.strategy import SelectionStrategy

Unit = Literal["weight", "input", "hidden"]


def _as_tuple(keep: Iterable[int] | int | None) -> tuple[int, ...]:
    if keep is None:
        return ()
    return tuple(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else (keep,)


@attrs.frozen(kw_only=True)
class SubsetStrategy(SelectionStrategy):
    """The base class of strategies that choose which weights, inputs or hidden units to keep.

    Parameters
    ----------
    unit : {"weight", "input", "hidden"}, default "weight"
        What is removed. If it is left out, the estimators remove a linear model's inputs whole. So they do
        for any model when the strategy is given by its name alone.
    keep : iterable of int, default ()
        Columns of X that are never removed. The estimators also take their names.
    """

    unit: Unit = attrs.field(
        default=cast(Unit, Default("weight")), validator=lambda _, __, unit: check_unit(unit)
    )
    keep: tuple[int, ...] = attrs.field(default=(), converter=_as_tuple)

    def check(self, problem: Problem) -> None:
        """Refuse a problem that lacks this `unit`, or a column in `keep`."""
        self.parts(problem)

    def parts(self, problem: Problem) -> Parts:
        """Group the problem's weights into the parts that these options allow to be removed.

        Parameters
        ----------
        problem : Problem

        Returns
        -------
        Parts
        """
        return Parts(problem, self.unit, self.keep)
