"""What the gradient strategies share: their options, their start and their stopping rule."""

import math
from abc import abstractmethod
from typing import Literal

import attrs
import numpy as np
from scipy.linalg import eigvalsh

import modelsel as ms
from modelsel_tuning import _by_output, _options
from modelsel_tuning._objective import Objective, Trial, has_features_to_learn
from modelsel_tuning._scan import has_kinks, starting_point
from modelsel_tuning._spaces import SPACES, Floats

_NOT_SMOOTH = (
    "The model is not smooth, so the gradient of the validation error is unreliable. Use a smooth activation, "
    "or a strategy that needs no such gradient, such as evidence."
)


@attrs.frozen(kw_only=True)
class Tuner(ms.SelectionStrategy):
    """A search along the gradient of the validation error.

    Attributes:
        space: The coordinates of the search: "log", "linear" (1996) or "exp-linear" (1998).
        tol: A step that changes the error by less than this share of it is a small one. By default
            1e-5. It is 3e-4 for nets and kernels, whose evaluations cost more, and for lassos, whose error has kinks.
        patience: The search has converged after so many small steps in a row.
        max_steps: A limit on the steps.
        shrink: The spread of a normal prior that pulls each log kappa toward the mean of them all. A
            model's hyperparameters have a mean of their own.
        max_factor: The most that a step may multiply or divide a kappa by, or None. One long step can
            switch a net off, and the gradient then vanishes for good.
        start: "eigenvalue" ignores the given kappa and starts as the 1998 paper does.
    """

    space: Literal["log", "linear", "exp-linear"] = attrs.field(
        default="log", validator=_options.one_of(*SPACES)
    )
    tol: float | None = attrs.field(default=None, validator=attrs.validators.optional(_options.not_negative))
    patience: int = attrs.field(default=2, validator=_options.at_least(1))
    max_steps: int = attrs.field(default=200, validator=_options.at_least(0))
    shrink: float | None = attrs.field(default=None, validator=_options.positive_or_none)
    max_factor: float | None = attrs.field(default=20.0, validator=_options.positive_or_none)
    start: Literal["given", "eigenvalue"] = attrs.field(
        default="given", validator=_options.one_of("given", "eigenvalue")
    )

    def __attrs_post_init__(self) -> None:
        if self.max_factor is not None and self.max_factor <= 1:
            raise ms.InputError(f"max_factor must be above 1, not {self.max_factor!r}.")

    def check(self, problem: ms.Problem) -> None:
        problem.require("evaluate", by="Tuning by the gradient")
        if self.start == "eigenvalue":
            problem.require("dense", by="start='eigenvalue'")

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        if _by_output.applies(problem, run):
            return _by_output.by_validation(problem, run, self.tol, self.max_steps, self.shrink)
        if not problem.model.is_smooth:
            run.note(_NOT_SMOOTH)
        kappa, start = self.first_kappa(problem, run)
        objective = Objective(problem, run.mask, SPACES[self.space], self.shrink)
        if has_kinks(problem):
            start = starting_point(objective, run, kappa, start)
            kappa = start.kappa
        return self.minimize(objective, run, objective.begin(kappa, start))[0]

    def first_kappa(self, problem: ms.Problem, run: ms.Run) -> tuple[Floats, ms.Evaluation | ms.Fit | None]:
        """Where the search begins, and what training starts from there."""
        return (run.kappa, run.start) if self.start == "given" else _eigenvalue_start(problem, run)

    def minimize(self, objective: Objective, run: ms.Run, first: Trial) -> tuple[ms.Status, ms.Evaluation]:
        """Run the search from `first`, and return why it ended and where."""
        descent = Descent(self, objective, run, first)
        status = ms.Status.CONVERGED if descent.is_stationary else self.descend(descent)
        return status, descent.here.evaluation

    @abstractmethod
    def descend(self, descent: "Descent") -> ms.Status:
        """Hand `descent` one lower trial after another, until it says to stop or there is none."""


class Descent:
    """The state of one search: where it stands, and whether it should go on."""

    def __init__(self, options: Tuner, objective: Objective, run: ms.Run, first: Trial) -> None:
        self.objective, self.here = objective, first
        self._options, self._run = options, run
        self._steps = self._small_steps = 0
        self._has_kinks = has_kinks(objective.problem)
        usual = 3e-4 if has_features_to_learn(objective.problem) or self._has_kinks else 1e-5
        self._tol = usual if options.tol is None else options.tol
        run.record(first.evaluation, first.score)

    @property
    def is_stationary(self) -> bool:
        return self.here.is_perfect or not self.here.gradient.any()

    @property
    def negligible(self) -> float:
        """A gain that is not worth an evaluation."""
        return max(self._tol / 10, 1e-14)

    def box(self, factor: float | None = None) -> tuple[Floats, Floats]:
        """The positions that one step may reach."""
        factor = factor or self._options.max_factor or 1e30
        space, kappa = self.objective.space, self.here.evaluation.kappa
        low, high = space.box(kappa, self.objective.problem.default_kappa, factor)
        # The prior is on log kappa, so with it no space may reach 0.
        return low if self._options.shrink is None else space.position(kappa / factor), high

    def max_step(self, direction: Floats, factor: float | None = None) -> float:
        """The multiple of `direction` that takes the search to the edge of `box`."""
        moving = np.abs(direction) > 1e-200
        room = np.where(direction < 0, *self.box(factor)) - self.here.position
        return float(np.min(room[moving] / direction[moving], initial=math.inf if moving.any() else 0.0))

    def advance(self, trial: Trial) -> ms.Status | None:
        """Step to `trial`. A status says that the search is over."""
        if self._steps == self._options.max_steps:
            return ms.Status.BUDGET  # known only now: without a further step, it would have converged
        before, self.here = self.here, trial
        self._steps += 1
        self._run.record(trial.evaluation, trial.score)
        if self.is_stationary:
            return ms.Status.CONVERGED
        move = trial.position - before.position
        # Far from the optimum the error is flat in log kappa too, but there the slope grows step by step.
        on_plateau = self._options.space != "linear" and trial.slope(move) < before.slope(move)
        small = before.value - trial.value < self._tol and not on_plateau
        self._small_steps = self._small_steps + 1 if small else 0
        return ms.Status.CONVERGED if self._small_steps >= self._options.patience else None

    def final_status(self, nearest: Trial | None) -> ms.Status:
        """Judge a search that found nothing lower, by the `nearest` trial that it made."""
        downhill = -self.here.gradient
        flat = -self.here.slope(downhill) * self.max_step(downhill, math.e) < math.sqrt(self.negligible)
        bracketed = nearest is not None and nearest.slope(nearest.position - self.here.position) >= 0
        at_a_kink = self._has_kinks and nearest is not None  # the slope on one side says little there
        return ms.Status.CONVERGED if flat or bracketed or at_a_kink else ms.Status.STALLED


def _eigenvalue_start(problem: ms.Problem, run: ms.Run) -> tuple[Floats, ms.Evaluation]:
    """Ten training steps at kappa = 1e-6, then every kappa at the Hessian's largest eigenvalue over 1e4."""
    rough = problem.evaluate(1e-6, run.mask, run.start, max_steps=10)
    largest = [
        eigvalsh(fit.curvature.dense()[np.ix_(run.mask, run.mask)]).max(initial=0) for fit in rough.fits
    ]
    kappa = rough.kappa.copy()
    kappa[: problem.n_kappa - problem.n_hyperparameters] = rough.shares @ largest / 1e4
    return kappa, rough
