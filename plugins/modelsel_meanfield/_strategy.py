"""The strategy and its options."""

from collections.abc import Iterable
from numbers import Integral
from typing import Literal

import attrs
import numpy as np

import modelsel as ms
from modelsel_meanfield._gates import Gates
from modelsel_meanfield._search import Search
from modelsel_meanfield._surrogates import Frozen, Retrained


def _as_tuple(keep: Iterable[int] | int | None) -> tuple[int, ...]:
    if keep is None:
        return ()
    return tuple(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else (keep,)


@attrs.frozen(kw_only=True)
class MeanField(ms.SelectionStrategy):
    """Choose a subset by annealing a gate on each part, so that a removed part can come back.

    Attributes:
        unit: What a gate switches: a "weight", an "input" or a "hidden" unit.
        keep: Columns of X that are never removed.
        retrain: Whether the annealing lets the other weights follow a gate. Recorded subsets are
            retrained either way.
        restarts: How many more times to anneal, from random subsets.
    """

    unit: Literal["weight", "input", "hidden"] = attrs.field(default="weight")
    keep: tuple[int, ...] = attrs.field(default=(), converter=_as_tuple)
    retrain: bool = attrs.field(default=True)
    restarts: int = attrs.field(default=16)

    @unit.validator
    def _check_unit(self, _: object, unit: object) -> None:
        if unit not in ("weight", "input", "hidden"):
            raise ms.InputError(f"unit must be 'weight', 'input' or 'hidden', not {unit!r}.")

    @retrain.validator
    def _check_retrain(self, _: object, retrain: object) -> None:
        if not isinstance(retrain, bool | np.bool_):
            raise ms.InputError(f"retrain must be True or False, not {retrain!r}.")

    @restarts.validator
    def _check_restarts(self, _: object, restarts: object) -> None:
        if isinstance(restarts, bool) or not isinstance(restarts, Integral) or int(restarts) < 0:
            raise ms.InputError(f"restarts must be a whole number of 0 or more, not {restarts!r}.")

    def check(self, problem: ms.Problem) -> None:
        problem.require("dense", by="mean-field")
        ms.Parts(problem, self.unit, self.keep)

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        # Under a negative kappa, a larger model's cost may have no minimum.
        gates = Gates(ms.Parts(problem, self.unit, self.keep), run.mask, reopen=bool((run.kappa >= 0).all()))
        Search(problem, run, gates, Retrained if self.retrain else Frozen).run(self.restarts)
        return ms.Status.CONVERGED
