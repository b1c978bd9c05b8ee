"""Tuning while training goes on (compare Lorraine, Vicol and Duvenaud, 2020)."""

import math

import attrs
import numpy as np

import modelsel as ms
from modelsel_tuning import _options

_GROWTH, _SHRINKAGE = 1.2, 0.5  # of a step's length, as in Rprop (Riedmiller and Braun, 1993)
_SHORTEST = 0.1  # of the longest step: the best kappa drifts as training goes on
_SETTLING = 3  # times the patience: the error may have to rise while kappa is on its way
_WARM_UP = 2  # steps in which no decay falls: a net that has hardly been trained always asks for less
_TOL = 0.015
_WIDEST_RANGE = 1e6  # times the start, or divided by it


@attrs.frozen(kw_only=True)
class Online(ms.SelectionStrategy):
    """Alternate a little training with a step against the sign of the gradient, for fits that never converge.

    Attributes:
        training_steps: The steps of training between two changes of kappa.
        max_factor: The most that a step may multiply or divide a kappa by.
        tol: A step counts as progress if it lowers the error by this share of it. By default 0.015.
        patience: The search has converged after so many steps without progress, but takes at least three
            times as many in all.
        max_steps: A limit on the steps.
    """

    training_steps: int = attrs.field(default=80, validator=_options.at_least(1))
    max_factor: float = attrs.field(default=2.0, validator=_options.above_one)
    tol: float | None = attrs.field(default=None, validator=attrs.validators.optional(_options.not_negative))
    patience: int = attrs.field(default=4, validator=_options.at_least(1))
    max_steps: int = attrs.field(default=200, validator=_options.at_least(0))

    def check(self, problem: ms.Problem) -> None:
        problem.require("evaluate", by="online")

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        start = (
            run.kappa if (run.kappa > 0).all() else np.where(run.kappa > 0, run.kappa, problem.default_kappa)
        )
        if run.start is not None and problem.uses_mini_batches:  # training may only make it worse
            run.record(problem.evaluate(run.kappa, run.mask, run.start, max_steps=0))
        here = problem.evaluate(start, run.mask, run.start, max_steps=self.training_steps)
        run.record(here)
        longest, tol = math.log(self.max_factor), _TOL if self.tol is None else self.tol
        lengths, signs = np.full(len(start), longest), np.zeros(len(start))
        level, idle = here.error, 0
        for number in range(1, self.max_steps + 1):
            # The gradient's size is far off so far from a minimum, but its sign mostly holds.
            before, signs = signs, np.sign(np.nan_to_num(here.gradient))
            if number <= _WARM_UP and problem.uses_mini_batches:
                signs = np.minimum(signs, 0)
            lengths *= np.where(signs * before < 0, _SHRINKAGE, _GROWTH)
            lengths = lengths.clip(_SHORTEST * longest, longest)
            kappa = (here.kappa * np.exp(-signs * lengths)).clip(start / _WIDEST_RANGE, start * _WIDEST_RANGE)
            here = problem.evaluate(kappa, run.mask, here, max_steps=self.training_steps)
            run.record(here)
            run.forget_others()
            level, idle = (here.error, 0) if here.error < (1 - tol) * level else (level, idle + 1)
            if idle >= self.patience and number >= _SETTLING * self.patience:
                return ms.Status.CONVERGED
        return ms.Status.BUDGET
