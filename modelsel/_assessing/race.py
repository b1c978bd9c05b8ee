"""Scoring models fold by fold, and dropping those that are clearly out.

All decisions rest on the first few folds of each model. Idle workers score further folds ahead of time, but those
count only when their turn comes, so the answer does not depend on the number of workers.
"""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from modelsel._assessing.folds import Folds
from modelsel._assessing.jobs import Job, Outcome, Workers
from modelsel._compare.intervals import Mean
from modelsel._compare.paired import Paired
from modelsel._interfaces.arrays import Floats
from modelsel._runtime.progress import Show

_RISK = 0.005  # of dropping the best model at one look
_GROWTH = 1.5  # of the number of folds from one look to the next
_FEWEST_ROWS = 300  # on fewer, the error of a model that is dropped would be off by over a tenth
_NOTHING = Mean(math.nan, math.nan, math.nan)


@attrs.frozen(eq=False, kw_only=True)
class Standing:
    """How one model did on the first `len(outcomes)` folds.

    Attributes:
        difference: Its error less the best model's on those folds.
        by_fold: That difference on each of them.
    """

    outcomes: Sequence[Outcome]
    difference: Mean = _NOTHING
    by_fold: Floats = attrs.Factory(lambda: np.zeros(0))

    @property
    def fault(self) -> str:
        return self.outcomes[-1].fault

    @property
    def n_folds(self) -> int:
        return len(self.outcomes) - bool(self.fault)

    @property
    def is_contender(self) -> bool:
        return self.difference.low <= 0

    @property
    def seconds(self) -> float:
        """The time of a fit and its predictions. A process's first fit may also pay for imports."""
        return float(np.median([each.seconds for each in self.outcomes]))


@attrs.frozen(eq=False)
class Finish:
    standings: list[Standing]
    best: int | None
    error: float = math.nan
    selection_error: float = math.nan


class Race:
    def __init__(self, names: Sequence[str], folds: Folds, workers: Workers, show: Show) -> None:
        self._names, self._folds, self._workers, self._show = names, folds, workers, show
        self._known: dict[Job, Outcome] = {}
        self._counts = [0] * len(names)  # of the folds that count so far
        self._n_folds = len(folds.pairs)
        # Periods differ more than random folds do, so one of them proves nothing.
        fewest = math.ceil(self._n_folds / 2) if folds.go_forward else 1
        tested = np.cumsum([len(own) for _, own in folds.pairs])
        self._first_look = max(fewest, 1 + int(tested.searchsorted(_FEWEST_ROWS)))
        self._upper_end = 1 - _RISK / (len(names) - 1)

    def run(self) -> Finish:
        while running := self._running():
            goals = {model: self._next_look(self._counts[model]) for model in running}
            self._score(goals)
            for model, goal in goals.items():
                faults = [fold for fold in range(goal) if self._known[model, fold].fault]
                self._counts[model] = faults[0] + 1 if faults else goal
        return self._finish()

    def _running(self) -> list[int]:
        """List the models that need more folds. One that was out comes back if its conqueror falls behind."""
        sound = [model for model in range(len(self._names)) if not self._has_failed(model)]
        if not sound or not self._counts[sound[0]]:
            return sound
        ahead, paired = self._leaders()
        leader, error = ahead[paired.best], paired.errors[paired.best]
        return [
            model
            for model in sound
            if self._counts[model] < self._n_folds
            and (model == leader or not self._is_out(model, leader, error))
        ]

    def _is_out(self, model: int, leader: int, leaders_error: float) -> bool:
        paired = self._paired([model, leader], self._counts[model])
        # Where folds differ greatly, as in a sorted table, losing on the easy ones is not enough.
        return bool(paired.errors[0] > leaders_error) and paired.difference(0, 1, self._upper_end).low > 0

    def _next_look(self, count: int) -> int:
        return min(max(math.ceil(_GROWTH * count), self._first_look), self._n_folds)

    def _score(self, goals: dict[int, int]) -> None:
        """Score each model up to its goal. Where the slowest would leave workers idle, it goes further."""
        seconds = {model: self._known[model, 0].seconds if self._counts[model] else 1.0 for model in goals}
        jobs = self._unknown(goals)
        if jobs:
            load = sum(seconds[model] for model, _ in jobs) / max(seconds[model] for model, _ in jobs)
            extra = round(self._workers.count / load) - 1
            jobs = self._unknown(
                {model: min(goal + max(extra, 0), self._n_folds) for model, goal in goals.items()}
            )
        jobs.sort(key=lambda job: -seconds[job[0]])
        n_later = len(self._unknown(dict.fromkeys(goals, self._n_folds))) - len(jobs)
        outcomes = self._workers.run(jobs, n_later)
        for position, (model, fold) in enumerate(jobs):
            done = len(self._known) / (len(self._known) + len(jobs) - position + n_later)
            left = f"{len(goals)} of {len(self._names)} models are left"
            self._show(f"fold {fold + 1} of {self._n_folds}: {self._names[model]} ({left})", done)
            self._known[model, fold] = next(outcomes)
        next(outcomes, None)  # joblib takes a generator that was not used up for a cancellation

    def _unknown(self, goals: dict[int, int]) -> list[Job]:
        return [
            (model, fold)
            for model in goals
            for fold in range(goals[model])
            if (model, fold) not in self._known
        ]

    def _outcomes(self, model: int, count: int) -> list[Outcome]:
        return [self._known[model, fold] for fold in range(count)]

    def _has_failed(self, model: int) -> bool:
        return bool(self._counts[model] and self._known[model, self._counts[model] - 1].fault)

    def _leaders(self) -> tuple[list[int], Paired]:
        """Pair the models that have come furthest without failing."""
        counts = [0 if self._has_failed(model) else count for model, count in enumerate(self._counts)]
        ahead = [model for model, count in enumerate(counts) if count == max(counts)]
        return ahead, self._paired(ahead, max(counts))

    def _paired(self, models: Sequence[int], count: int) -> Paired:
        losses = [[np.asarray(each.losses) for each in self._outcomes(model, count)] for model in models]
        return self._folds.paired(losses)

    def _finish(self) -> Finish:
        standings = [Standing(outcomes=self._outcomes(*each)) for each in enumerate(self._counts)]
        if all(each.fault for each in standings):
            return Finish(standings, None)
        finishers, final = self._leaders()
        best = finishers[final.best]
        for model in (model for model, each in enumerate(standings) if not each.fault):
            paired = self._paired([model, best], self._counts[model])
            upper_end = final.upper_end(finishers.index(model)) if model in finishers else self._upper_end
            standings[model] = attrs.evolve(
                standings[model],
                difference=paired.difference(0, 1, upper_end),
                by_fold=paired.by_fold(0, 1).values,
            )
        self._show(f"scored {len(self._names)} models", 1.0)
        return Finish(standings, best, float(final.errors[final.best]), final.selection_error())
