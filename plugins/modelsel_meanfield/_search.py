"""The surrogate proposes subsets, and real retraining judges them."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

import modelsel as ms
from modelsel_meanfield._gates import Bools, Gates
from modelsel_meanfield._landscape import Landscape
from modelsel_meanfield._surrogates import LeftOut, Surrogate

_TIE = 1e-9  # errors that differ by a smaller share are equal, and the smaller model wins
_ROUNDING = 1e-20  # the same, as a share of the error with every gate shut: the lowest may be 0
_EXACT = 1e-7  # a surrogate that predicts errors to this share has nothing to learn from a new expansion
_NEIGHBOURS = 8  # how many single flips are really tried before a subset counts as a minimum
_PATIENCE = 16  # how many parts are then removed in search of a lower one


class Search:
    """One run of the strategy. Making it evaluates and records the start."""

    def __init__(
        self,
        problem: ms.Problem,
        run: ms.Run,
        gates: Gates,
        surrogate: Callable[[ms.Problem, ms.Evaluation, Gates], Surrogate],
    ) -> None:
        self._problem, self._run, self._gates, self._make_surrogate = problem, run, gates, surrogate
        self._best = problem.evaluate(run.kappa, run.mask, run.start)
        self._choice: ms.Step | None = run.record(self._best)
        self._rounding = 0.0
        self._lowest, self._tried = self._best.error, {run.mask.tobytes()}

    def run(self, restarts: int) -> None:
        """Anneal and refine in turn, until that finds nothing better or the surrogate proves exact."""
        before = None
        try:
            while len(self._gates) and self._best is not before:
                before = self._best
                if self._anneal(restarts):
                    return
                while self._refine() or self._wander():
                    pass
        finally:
            if self._choice:
                self._run.choose(self._choice)

    def _anneal(self, restarts: int) -> bool:
        """Try what each annealing finds, and say whether the surrogate predicted every error."""
        centre, rng, n_gates = self._best, self._run.rng, len(self._gates)
        landscape = self._landscape(centre)
        rounding = _ROUNDING * landscape.error(np.zeros(n_gates, dtype=bool))
        self._rounding = rounding if abs(centre.error) <= rounding else 0.0
        # A hot start forgets where it began, so the restarts are cooler.
        starts = [(np.full(n_gates, 0.5), 1.0)]
        starts += [(rng.random(n_gates).round(), rng.uniform(0, 0.5)) for _ in range(restarts)]
        matches = []
        for start in [*starts, None]:
            rough = self._last(landscape.anneal(*start)) if start else self._gates.subset(centre.mask)
            subset = self._last(landscape.descend(rough))
            if trial := self._try(subset, centre):
                matches.append(math.isclose(trial.error, landscape.error(subset), rel_tol=_EXACT))
        # Under leave-one-out these errors were evaluated, which says nothing of the predicted flips.
        return bool(matches) and all(matches) and not isinstance(centre, ms.LeaveOneOutEvaluation)

    def _refine(self) -> bool:
        """Expand at the best subset, and try ever shorter moves from it. Says whether one was better."""
        centre = self._best
        landscape, here = self._landscape(centre), self._gates.subset(centre.mask)
        path = list(self._paced(landscape.descend(here)))[1:]
        shortened = [path[(len(path) >> halvings) - 1] for halvings in range(len(path).bit_length())]
        for subset in (*shortened, *islice(landscape.neighbours(here), _NEIGHBOURS)):
            self._try(subset, centre)
            if self._best is not centre:
                return True
        return False

    def _wander(self) -> bool:
        """Shut the cheapest gate again and again, uphill too. Says whether that led to a better subset."""
        centre = here = self._best
        for _ in range(_PATIENCE):
            subset = self._gates.subset(here.mask)
            for smaller in self._landscape(here).neighbours(subset):
                if smaller.sum() < subset.sum() and (trial := self._try(smaller, here)):
                    here = trial
                    break
            else:
                break
            if self._best is not centre:
                return True
        return False

    def _landscape(self, centre: ms.Evaluation) -> Landscape:
        surrogate: Surrogate
        if isinstance(centre, ms.LeaveOneOutEvaluation):
            surrogate = LeftOut(self._problem, centre, self._gates, self._run.rng)
        else:
            surrogate = self._make_surrogate(self._problem, centre, self._gates)
        return Landscape(surrogate, len(self._gates), centre.error)

    def _try(self, subset: Bools, start: ms.Evaluation) -> ms.Evaluation | None:
        """Retrain and record `subset`, unless it has been tried or is not allowed."""
        mask = self._gates.mask(subset)
        if mask is None or mask.tobytes() in self._tried:
            return None
        self._tried.add(mask.tobytes())
        trial = self._problem.evaluate(self._run.kappa, mask, start)
        self._lowest = min(self._lowest, trial.error)
        acceptable = self._lowest + _TIE * abs(self._lowest) + self._rounding
        if self._best.error > acceptable:
            self._choice = None  # if a budget ends the search inside `record`, this step wins by its score
        step = self._run.record(trial)
        if trial.error <= acceptable and (
            self._best.error > acceptable or mask.sum() < self._best.mask.sum()
        ):
            self._best, self._choice = trial, step
        return trial

    def _paced(self, subsets: Iterable[Bools]) -> Iterator[Bools]:
        for subset in subsets:
            self._run.check_time()
            yield subset

    def _last(self, subsets: Iterable[Bools]) -> Bools:
        return list(self._paced(subsets))[-1]
