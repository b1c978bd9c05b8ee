"""Backward elimination: rank the parts, remove the least salient, retrain, and repeat."""

import math
from itertools import islice
from numbers import Integral, Real
from typing import ClassVar, Literal

import attrs
import numpy as np

import modelsel as ms
from modelsel_pruning._criteria import Akaike, Validated
from modelsel_pruning._ranking import Ranking
from modelsel_pruning._saliency import Bools, Surgery, Zeroing

_TIE = 1e-9  # scores that differ by a smaller share are equal, and the smaller model wins
_ROUNDING = 1e-20  # the same, as a share of the smallest model's score: the lowest may be 0
_SURPRISE = 0.01  # of the error: a smaller gain from another part is not worth a retraining
_MOST_TRIES = 5
_OUT_OF_THE_RUNNING = 1.5  # times the best score: the path goes on only to be seen
_OPTIMISTIC = "The validation error is optimistic, since its rows chose the subset."

Scored = Validated | Akaike


def _count(parts: ms.Parts, mask: Bools) -> int:
    return len(np.unique(parts.labels[mask & (parts.labels >= 0)]))


def _has_risen(here: Scored, best: Scored) -> bool:
    """Whether the score is above the best by more than rounding."""
    if here.score <= best.score + _TIE * abs(best.score):
        return False
    # An exact fit's score is all rounding, so the size of the fitted signal gives the scale.
    fit = best.trained if isinstance(best.trained, ms.Fit) else best.trained.fits[0]
    signal = fit.weights @ fit.training_hessian.gauss_newton.matvec(fit.weights) / 2
    return bool(here.score > best.score + _ROUNDING * signal)


@attrs.frozen(kw_only=True)
class Pruner(ms.SubsetStrategy):
    """Records the path down to the smallest model, and chooses one point of it.

    Attributes:
        fraction: The share of the remaining parts to remove between retrainings, and at least one.
        choose: "best" for the lowest score of the whole path, or "first-rise" to end the path at the
            first removal that raises the score, and take the model before it.
        size: If given, the path ends at so many parts, and that is the choice. A step's score is then its parts.
    """

    fraction: float = attrs.field(default=0.0)
    choose: Literal["best", "first-rise", "one-se"] | None = attrs.field(default=None)
    size: int | None = attrs.field(default=None)

    rules: ClassVar[tuple[str, ...]] = ("best", "first-rise")
    expansion: ClassVar[type[Zeroing | Surgery]]
    criterion: ClassVar[type[Scored]]

    @fraction.validator
    def _check_fraction(self, _: object, fraction: object) -> None:
        if not (isinstance(fraction, Real) and 0 <= float(fraction) < 1):
            raise ms.InputError(f"fraction must be at least 0 and below 1, not {fraction!r}.")

    @choose.validator
    def _check_choose(self, _: object, choose: object) -> None:
        if choose not in (*self.rules, None):
            raise ms.InputError(f"choose must be {' or '.join(map(repr, self.rules))}, not {choose!r}.")

    @size.validator
    def _check_size(self, _: object, size: object) -> None:
        if size is None:
            return
        if isinstance(size, bool) or not isinstance(size, Integral) or int(size) < 0:
            raise ms.InputError(f"size must be a whole number of 0 or more, not {size!r}.")
        if self.choose is not None or getattr(self, "nested", False):
            raise ms.InputError("size leaves nothing to choose, so it goes with neither choose nor nested.")

    def check(self, problem: ms.Problem) -> None:
        problem.require("smooth", by="Pruning")
        problem.require("blocks" if self.unit == "weight" else "dense", by="Pruning")
        super().check(problem)

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        parts = self.parts(problem)
        best = self.criterion(problem, run.kappa, run.mask, run.start)
        if self.size is not None:
            return self._down_to_size(problem, run, parts, best)
        here: Scored | None = best
        since_best: list[tuple[ms.Step, float]] = []  # each step, and the slack that it is allowed
        try:
            while here is not None:
                if here.score < best.score:
                    best, since_best = here, []
                removed = _count(parts, best.trained.mask) - _count(parts, here.trained.mask)
                slack = self._slack(problem, run, best, removed)
                step = run.record(here.trained, here.score)
                if self.choose == "first-rise":
                    if _has_risen(here, best):
                        break
                    slack = math.inf  # it has not risen, so it stands
                since_best.append((step, slack))
                # Surgery predicts the retrained error, so retraining shows where its expansion did not hold.
                careful = self.expansion is Surgery and here.score <= _OUT_OF_THE_RUNNING * best.score
                here = self._next(problem, parts, here, _MOST_TRIES if careful else 1)
        finally:
            # A budget can end the search inside `record`. If that step is the best, it wins by its score.
            last = since_best[-1][0].score if here is None else 0.0
            for step, slack in since_best:
                if step.score <= best.score + _TIE * abs(best.score) + _ROUNDING * abs(last) + slack:
                    run.choose(step)
        return ms.Status.CONVERGED

    def _down_to_size(
        self, problem: ms.Problem, run: ms.Run, parts: ms.Parts, here: Scored | None
    ) -> ms.Status:
        while here is not None:
            run.record(here.trained, _count(parts, here.trained.mask))
            here = self._next(problem, parts, here, _MOST_TRIES if self.expansion is Surgery else 1)
        return ms.Status.CONVERGED

    def _slack(self, problem: ms.Problem, run: ms.Run, best: Scored, removed: int) -> float:
        """How much higher than the best the score may be with so many parts fewer."""
        return 0.0

    def _next(self, problem: ms.Problem, parts: ms.Parts, here: Scored, tries: int) -> Scored | None:
        """The next model of the path, or None at its end."""
        kappa, mask = here.trained.kappa, here.trained.mask
        if (count := _count(parts, mask)) <= (least := self.size or 0):
            return None
        ranking = Ranking(parts, here, self.expansion, by_blocks=self.unit == "weight")
        if int(self.fraction * count) > 1:
            # The parts that go with a dead hidden unit count too.
            left = max(count - int(self.fraction * count), least)
            while _count(parts, ranking.mask) > left and (removal := next(ranking.removals(), None)):
                ranking.apply(removal)
            return (
                None if ranking.mask is mask else self.criterion(problem, kappa, ranking.mask, here.trained)
            )
        best = None
        for removal in islice(ranking.removals(), tries):
            if best and best.error <= max(here.error + removal.saliency, 0) + _SURPRISE * here.error:
                break
            tried = self.criterion(problem, kappa, removal.mask, here.trained)
            best = best if best and best.error <= tried.error else tried
        return best


@attrs.frozen(kw_only=True)
class ValidatedPruner(Pruner):
    """Ranks and chooses by the validation error.

    Attributes:
        choose: Also "one-se", for the smallest model within one standard error of the best. By
            default "best", except that a tuned net's inputs must gain more than noise could: a useless
            one has had its decay fitted to the validation rows, so it seems to help a little.
        nested: Whether each fold prunes by itself, and the rows that it left out choose only the size.
            By default the estimators nest where they can, and `select` does not.
    """

    nested: bool | None = attrs.field(default=None)

    rules = (*Pruner.rules, "one-se")
    criterion = Validated

    @nested.validator
    def _check_nested(self, _: object, nested: object) -> None:
        if not isinstance(nested, bool | np.bool_ | None):
            raise ms.InputError(f"nested must be True or False, not {nested!r}.")

    def check(self, problem: ms.Problem) -> None:
        problem.require("evaluate", by="Pruning by the validation error")
        super().check(problem)
        if self.nested:
            problem.inner_folds()  # refuses rows that are too few to split again

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        if not self.nested:
            run.note(
                _OPTIMISTIC
                + " nested=True gives an honest one." * (self.size is None and self.nested is None)
            )
            return super().search(problem, run)
        best, parts = None, self.parts(problem)
        for step in self.nested_path(problem, run, attrs.evolve(self, nested=False, choose="best")):
            best = step if best is None or step.score < best.score else best
            removed = _count(parts, best.mask) - _count(parts, step.mask)
            slack = self._slack_above(best.score, best.standard_error or 0.0, problem, run, removed)
            if step.score <= best.score + _TIE * abs(best.score) + slack:
                run.choose(step)
            elif self.choose == "first-rise":
                break
        return ms.Status.CONVERGED

    def _slack(self, problem: ms.Problem, run: ms.Run, best: Scored, removed: int) -> float:
        assert isinstance(best, Validated)
        return self._slack_above(best.error, best.trained.standard_error, problem, run, removed)

    def _slack_above(
        self, error: float, standard_error: float, problem: ms.Problem, run: ms.Run, removed: int
    ) -> float:
        if self.choose is None and self.unit == "input" and run.start and problem.layout.has_hidden_units:
            # Each removed input takes a fitted decay with it, and so Akaike's allowance for one parameter.
            allowance = problem.loss.estimate_dispersion(error, problem.n_outputs)
            return standard_error + removed * allowance / problem.n_validation_rows
        return standard_error if self.choose == "one-se" else 0.0


@attrs.frozen(kw_only=True)
class VOBD(ValidatedPruner):
    """Prune by the change in validation error when weights are set to 0."""

    expansion = Zeroing


@attrs.frozen(kw_only=True)
class VOBS(ValidatedPruner):
    """Prune by the change in validation error when the other weights are retrained."""

    expansion = Surgery


@attrs.frozen(kw_only=True)
class OBD(Pruner):
    """Optimal brain damage: prune by the training error, and choose by the final prediction error."""

    expansion, criterion = Zeroing, Akaike


@attrs.frozen(kw_only=True)
class OBS(Pruner):
    """Optimal brain surgeon: as obd, but the other weights are retrained in the ranking."""

    expansion, criterion = Surgery, Akaike
