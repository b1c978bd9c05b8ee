"""A strategy's side of a search."""

import math
from collections.abc import Callable

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.errors import InputError
from modelsel._running.budget import Budget, BudgetSpent
from modelsel._running.step import Step
from modelsel._service.evaluation import Evaluation
from modelsel._service.fit import Fit


class Run:
    """Where a strategy starts, and where it records what it tries. `select` makes one for each strategy.

    Attributes:
        kappa: The kappa to start from.
        mask: The weights to start with.
        start: The previous strategy's choice, to warm-start from, or None.
        rng: The only source of random numbers that a strategy should use.
    """

    def __init__(
        self,
        name: str,
        kappa: Floats,
        mask: Bools,
        start: Evaluation | Fit | None,
        rng: np.random.Generator,
        budget: Budget,
        on_step: Callable[[Step], bool],
    ) -> None:
        self.kappa, self.mask = kappa.copy(), mask.copy()
        self.start, self.rng = start, rng
        self._name, self._budget, self._on_step = name, budget, on_step
        self._candidates: dict[Step, Evaluation | Fit] = {}
        self._chosen: Step | None = None
        self._notes: list[str] = []

    def record(self, candidate: Evaluation | Fit, score: float | None = None) -> Step:
        """Add `candidate` to the history. The lowest score wins; by default it is the validation error."""
        if not isinstance(candidate, Evaluation | Fit):
            raise InputError(f"candidate must be an evaluation or a fit, not {candidate!r}.")
        error = candidate.error if isinstance(candidate, Evaluation) else None
        score = error if score is None else score
        if score is None:
            raise InputError("score must be given for a fit, which has no validation error.")
        try:
            score = float(score)
        except (TypeError, ValueError) as cause:
            raise InputError(f"score must be a number, not {score!r}.") from cause
        step = Step(
            strategy=self._name,
            kappa=candidate.kappa,
            mask=candidate.mask,
            score=score,
            validation_error=error,
            seconds=self._budget.seconds,
            evaluations=self._budget.evaluations,
        )
        self._candidates[step] = candidate._bare()
        if self._on_step(step) or self._budget.expired:
            raise BudgetSpent
        return step

    def choose(self, step: Step) -> None:
        """Make `step` the result, whatever its score."""
        if not isinstance(step, Step) or step not in self._candidates:
            raise InputError("step must be one that this run's `record` returned.")
        self._chosen = step

    def note(self, text: str) -> None:
        """Add a line to the result's summary."""
        self._notes.append(str(text))

    def check_time(self) -> None:
        """End the search if its time is up. Call it during long work between evaluations."""
        if self._candidates and self._budget.expired:
            raise BudgetSpent

    def _choice(self) -> Step | None:
        def rank(step: Step) -> float:
            return math.inf if math.isnan(step.score) else step.score

        return self._chosen or min(self._candidates, key=rank, default=None)
