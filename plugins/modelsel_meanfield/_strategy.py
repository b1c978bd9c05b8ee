"""The strategy and its options."""

from numbers import Integral

import attrs
import numpy as np

import modelsel as ms
from modelsel_meanfield._gates import Gates
from modelsel_meanfield._search import Search
from modelsel_meanfield._surrogates import Frozen, Retrained


@attrs.frozen(kw_only=True)
class MeanField(ms.SubsetStrategy):
    """Choose a subset by annealing a gate on each part, so that a removed part can come back.

    Attributes:
        retrain: Whether the annealing lets the other weights follow a gate. Recorded subsets are
            retrained either way.
        restarts: How many more times to anneal, from random subsets.
    """

    retrain: bool = attrs.field(default=True)
    restarts: int = attrs.field(default=16)

    @retrain.validator
    def _check_retrain(self, _: object, retrain: object) -> None:
        if not isinstance(retrain, bool | np.bool_):
            raise ms.InputError(f"retrain must be True or False, not {retrain!r}.")

    @restarts.validator
    def _check_restarts(self, _: object, restarts: object) -> None:
        if isinstance(restarts, bool) or not isinstance(restarts, Integral) or int(restarts) < 0:
            raise ms.InputError(f"restarts must be a whole number of 0 or more, not {restarts!r}.")

    def check(self, problem: ms.Problem) -> None:
        problem.require("smooth", by="mean-field")
        problem.require("dense", by="mean-field")
        problem.require("evaluate", by="mean-field")
        super().check(problem)

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        # Under a negative kappa, a larger model's cost may have no minimum.
        gates = Gates(self.parts(problem), run.mask, reopen=bool((run.kappa >= 0).all()))
        Search(problem, run, gates, Retrained if self.retrain else Frozen).run(self.restarts)
        return ms.Status.CONVERGED
