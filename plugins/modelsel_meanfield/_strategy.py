"""The strategy and its options."""

from numbers import Integral

import attrs
import numpy as np

import modelsel as ms
from modelsel_meanfield._gates import Gates
from modelsel_meanfield._search import Search
from modelsel_meanfield._surrogates import Frozen, Retrained

_OPTIMISTIC = "The validation error is optimistic, since its rows chose the subset."


@attrs.frozen(kw_only=True)
class MeanField(ms.SubsetStrategy):
    """Choose a subset by annealing a gate on each part, so that a removed part can come back.

    Attributes:
        retrain: Whether the annealing lets the other weights follow a gate. Recorded subsets are
            retrained either way.
        restarts: How many more times to anneal, from random subsets.
        nested: Whether each fold searches by itself, and the rows that it left out choose only the size.
            By default the estimators nest where they can, and `select` does not.
    """

    retrain: bool = attrs.field(default=True)
    restarts: int = attrs.field(default=16)
    nested: bool | None = attrs.field(default=None)

    @retrain.validator
    @nested.validator
    def _check_flag(self, option: "attrs.Attribute[bool]", flag: object) -> None:
        if not isinstance(flag, bool | np.bool_) and flag is not option.default:
            raise ms.InputError(f"{option.name} must be True or False, not {flag!r}.")

    @restarts.validator
    def _check_restarts(self, _: object, restarts: object) -> None:
        if isinstance(restarts, bool) or not isinstance(restarts, Integral) or int(restarts) < 0:
            raise ms.InputError(f"restarts must be a whole number of 0 or more, not {restarts!r}.")

    def check(self, problem: ms.Problem) -> None:
        problem.require("smooth", by="mean-field")
        problem.require("dense", by="mean-field")
        problem.require("evaluate", by="mean-field")
        super().check(problem)
        if self.nested:
            problem.inner_folds()  # refuses rows that are too few to split again

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        if self.nested:
            # Annealing ends at one size, so vobs supplies the smaller ones.
            chain = [attrs.evolve(self, nested=False), ms.strategy("vobs", unit=self.unit, keep=self.keep)]
            run.choose(min(reversed([*self.nested_path(problem, run, chain)]), key=lambda step: step.score))
            return ms.Status.CONVERGED
        run.note(_OPTIMISTIC + " nested=True gives an honest one." * (self.nested is None))
        # Under a negative kappa, a larger model's cost may have no minimum.
        gates = Gates(self.parts(problem), run.mask, reopen=bool((run.kappa >= 0).all()))
        Search(problem, run, gates, Retrained if self.retrain else Frozen).run(self.restarts)
        return ms.Status.CONVERGED
