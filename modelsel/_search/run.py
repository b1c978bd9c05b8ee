"""A strategy's side of a search."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Bools, Floats, as_floats, read_only, unshared
from modelsel._interfaces.errors import InputError
from modelsel._problem.evaluation import Evaluation, without_caches
from modelsel._problem.fit import Fit, state_of
from modelsel._runtime.deadline import BudgetSpent
from modelsel._search.budget import Budget
from modelsel._search.step import Step


@attrs.frozen(eq=False)
class Nested:
    """What each outer fold chose by itself, scored on the rows that it left out.

    Attributes:
        evaluation: Its fits differ in their kappa and masks, so only its errors have a meaning.
        frequency: For each weight, the share of the folds that kept it.
    """

    evaluation: Evaluation
    frequency: Floats

    @classmethod
    def of(cls, evaluations: Sequence[Evaluation]) -> Nested:
        if (
            not isinstance(evaluations, Sequence)
            or not evaluations
            or not all(map(_is_of_one_fold, evaluations))
        ):
            raise InputError("nested must list an evaluation of each problem that `outer_folds` gives.")
        fits = [each.fits[0] for each in evaluations]
        masses = np.array([state_of(fit).validation.sample.mass for fit in fits])
        frequency = np.mean([fit.active for fit in fits], axis=0)
        return cls(Evaluation(fits, read_only(masses / masses.sum())), read_only(frequency))

    def without_caches(self) -> Nested:
        evaluation = without_caches(self.evaluation)
        assert isinstance(evaluation, Evaluation)
        return Nested(evaluation, self.frequency)


def _is_of_one_fold(evaluation: object) -> bool:
    return (
        isinstance(evaluation, Evaluation)
        and len(evaluation.fits) == 1
        and state_of(evaluation.fits[0]).held_out is not None
    )


@attrs.define(eq=False)
class Log:
    """What one strategy has recorded, with None for forgotten steps. If `on_step` returns True, the search ends.

    `tuners` are the earlier strategies of the chain, if a nested search is to repeat them in each fold.
    """

    strategy: str
    budget: Budget
    on_step: Callable[[Step], bool]
    is_last: bool = True
    tuners: Sequence[Any] = ()
    candidates: dict[Step, Evaluation | Fit | None] = attrs.Factory(dict)
    nested: dict[Step, Nested] = attrs.Factory(dict)
    frequencies: dict[Step, Floats] = attrs.Factory(dict)
    notes: list[str] = attrs.Factory(list)
    chosen: Step | None = None

    def best(self) -> Step | None:
        def rank(step: Step) -> float:
            return math.inf if math.isnan(step.score) else step.score

        held = (step for step, candidate in self.candidates.items() if candidate is not None)
        return self.chosen or min(held, key=rank, default=None)


class Run:
    """Where a strategy starts, and where it records what it tries. `select` makes one for each strategy.

    Attributes
    ----------
    kappa : ndarray of shape (kappa,)
        The kappa to start from.
    mask : ndarray of bool, of shape (weights,)
        The weights to start with.
    start : Evaluation, Fit or None
        The previous strategy's choice, or the `start` given to `select`. Pass it on as a warm start.
    rng : numpy.random.Generator
        The only source of random numbers that a strategy should use.
    """

    def __init__(
        self, kappa: Floats, mask: Bools, start: Evaluation | Fit | None, rng: np.random.Generator, log: Log
    ) -> None:
        self.kappa, self.mask = kappa.copy(), unshared(mask)
        self.start, self.rng = start, rng
        self._log = log

    @property
    def choice(self) -> Step | None:
        """The step that would be the result if the search ended now, or None before the first."""
        return self._log.best()

    @property
    def is_last(self) -> bool:
        """Whether its choice is the result. Otherwise the next strategy of a list starts from it."""
        return self._log.is_last

    def record(
        self,
        candidate: Evaluation | Fit,
        score: float | None = None,
        *,
        nested: Sequence[Evaluation] | None = None,
        frequency: ArrayLike | None = None,
    ) -> Step:
        """Add a candidate to the history, and return its step. The one with the lowest score wins.

        Parameters
        ----------
        candidate : Evaluation or Fit
        score : float, optional
            By default the validation error. A fit has none, so it needs a score.
        nested : sequence of Evaluation, optional
            What the same procedure chose on each of `Problem.outer_folds`. Their error is then the step's
            validation error, and the result reports how often they kept each weight.
        frequency : array-like of shape (weights,), optional
            How often resamples of the strategy's own kept each weight. It is the result's `selection_frequency`.
        """
        if not isinstance(candidate, Evaluation | Fit):
            raise InputError(f"candidate must be an evaluation or a fit, not {candidate!r}.")
        folds = None if nested is None else Nested.of(nested)
        judged = folds.evaluation if folds else candidate
        error = judged.error if isinstance(judged, Evaluation) else None
        score = error if score is None else score
        if score is None:
            raise InputError("score must be given for a fit, which has no validation error.")
        try:
            score = float(score)
        except (TypeError, ValueError) as cause:
            raise InputError(f"score must be a number, not {score!r}.") from cause
        shares = (
            as_floats(frequency, "frequency") if frequency is not None else folds.frequency if folds else None
        )
        if shares is not None and shares.shape != candidate.mask.shape:
            raise InputError(
                f"frequency must have an entry for each weight, but its shape is {shares.shape}."
            )
        log = self._log
        step = Step(
            strategy=log.strategy,
            kappa=candidate.kappa,
            mask=candidate.mask,
            score=score,
            validation_error=error,
            seconds=log.budget.seconds,
            evaluations=log.budget.evaluations,
            standard_error=folds.evaluation.standard_error if folds else None,
        )
        if folds:
            log.nested[step] = folds.without_caches()
        if shares is not None:
            log.frequencies[step] = shares
        log.candidates[step] = without_caches(candidate)
        if log.on_step(step) or log.budget.expired:
            raise BudgetSpent
        return step

    def choose(self, step: Step) -> None:
        """Make a step the result, whatever its score. It must be one that `record` returned in this run."""
        if not isinstance(step, Step) or self._log.candidates.get(step) is None:
            raise InputError("step must be one that this run's `record` returned, and that is not forgotten.")
        self._log.chosen = step

    def forget_others(self) -> None:
        """Free the weights of all steps but `choice`. They stay in the history, and can no longer be chosen."""
        log, choice = self._log, self.choice
        log.candidates = {step: each if step is choice else None for step, each in log.candidates.items()}

    def note(self, text: str) -> None:
        """Add a line to the result's summary."""
        self._log.notes.append(str(text))

    def check_time(self) -> None:
        """End the search if its time is up. Call it during long work between evaluations."""
        if self._log.candidates and self._log.budget.expired:
            raise BudgetSpent


def tuners_of(run: Run) -> Sequence[Any]:
    return run._log.tuners
