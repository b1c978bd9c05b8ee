"""The strategy that picks another."""

import math

import attrs

import modelsel as ms
from modelsel_tuning import _by_output, _options
from modelsel_tuning._conjugate import ConjugateGradient
from modelsel_tuning._evidence import Evidence
from modelsel_tuning._lbfgs import LBFGS
from modelsel_tuning._newton import Newton
from modelsel_tuning._objective import Objective
from modelsel_tuning._online import Online
from modelsel_tuning._prior import has_only_strengths
from modelsel_tuning._scan import has_kinks
from modelsel_tuning._spaces import Log
from modelsel_tuning._sparse import may_be_sparse, try_a_subset

_SPREAD = 0.5  # of log kappa where each has one weight; a larger group can tell more about its own
_WIDEST_SPREAD = 3.0
_HYPERPARAMETER_SPREAD = 1.5
_ROUGH = 1e-3  # a tolerance for tuning that is only to be validated
_NET_LEVELS = (1.0, 0.1)
_MOST_WEIGHTS_FOR_EVIDENCE = 2000  # it inverts the Hessian


@attrs.frozen(kw_only=True)
class Auto(ms.SelectionStrategy):
    """Pick the criterion and the search from the model, the loss and the size.

    Attributes:
        tol: As for the strategy that it picks.
        sparse: Whether a linear model with many inputs for its rows may become a subset of them, if no
            other strategy follows.
    """

    tol: float | None = attrs.field(default=None, validator=attrs.validators.optional(_options.not_negative))
    sparse: bool = attrs.field(default=True, validator=_options.flag)

    def check(self, problem: ms.Problem) -> None:
        if has_kinks(problem):
            problem.require("evaluate", by=f"Tuning {type(problem.regularizer).__name__}")
        elif not problem.n_validation_rows:
            Evidence().check(problem)

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        if _by_output.applies(problem, run):
            return _by_output.automatically(problem, run, self.tol)
        if problem.uses_mini_batches and problem.n_validation_rows:
            run.note("auto: online, since training is by mini-batches")
            return Online(tol=self.tol).search(problem, run)
        if problem.n_hyperparameters:
            return _with_hyperparameters(problem, run, self.tol)
        if problem.layout.has_hidden_units and _suits_evidence(problem):
            return _by_evidence(problem, run, self.tol)
        if not problem.n_validation_rows:
            run.note("auto: evidence, since there are no validation rows")
            return Evidence(tol=self.tol).search(problem, run)
        # Only decays are alike enough to be pulled together.
        has_decays = has_only_strengths(problem) and problem.model.is_linear
        if has_decays and problem.n_kappa > 1:
            status, level_error = _by_level_and_detail(problem, run, self.tol)
        elif has_decays:
            run.note("auto: newton on the validation error")
            status, level_error = Newton(tol=self.tol).search(problem, run), None
        else:
            run.note("auto: conjugate-gradient on the validation error")
            status, level_error = ConjugateGradient(tol=self.tol).search(problem, run), None
        # A later strategy could not bring back the inputs that a subset left out.
        if self.sparse and run.is_last and may_be_sparse(problem, run):
            tuning = attrs.evolve(self, sparse=False, tol=max(self.tol or 0, _ROUGH))
            try_a_subset(problem, run, tuning, level_error)
        return status


def _suits_evidence(problem: ms.Problem) -> bool:
    try:
        Evidence().check(problem)
    except ms.InputError:
        return False
    return problem.n_weights <= _MOST_WEIGHTS_FOR_EVIDENCE


def _evidence(problem: ms.Problem, shrink: float, tol: float | None) -> Evidence:
    """Counts often vary more than their loss says. Classes cannot, and named predictors say how much y does."""
    is_whole = problem.loss.is_categorical or problem.loss.predictors
    return Evidence(shrink=shrink, tol=tol, overdispersed=not is_whole)


def _with_hyperparameters(problem: ms.Problem, run: ms.Run, tol: float | None) -> ms.Status:
    if _suits_evidence(problem) or not problem.n_validation_rows:
        run.note("auto: evidence on all rows, for the penalties and the model's hyperparameters")
        return _evidence(problem, _HYPERPARAMETER_SPREAD, tol).search(problem, run)
    run.note("auto: lbfgs on the validation error, for the penalties and the model's hyperparameters")
    return LBFGS(shrink=_HYPERPARAMETER_SPREAD, tol=tol).search(problem, run)


def _by_level_and_detail(problem: ms.Problem, run: ms.Run, tol: float | None) -> tuple[ms.Status, float]:
    """Tune one factor on all decays, then each decay under a prior around that level.

    Return the status, and the validation error at that level.
    """
    size = problem.layout.penalized.sum() / (problem.n_outputs * problem.n_kappa)
    spread = min(_SPREAD * math.sqrt(max(size, 1)), _WIDEST_SPREAD)
    run.note(
        "auto: newton on the validation error, "
        f"for the decays' level and then each within a spread of {spread:.2g}"
    )
    newton = Newton(shrink=spread, tol=tol)
    together = Objective(problem, run.mask, Log(), spread, together=True)
    level = newton.minimize(together, run, together.begin(run.kappa, run.start))[1]
    apart = Objective(problem, run.mask, Log(), spread, anchor=level.kappa)
    return newton.minimize(apart, run, apart.begin_at(level))[0], level.error


def _by_evidence(problem: ms.Problem, run: ms.Run, tol: float | None) -> ms.Status:
    run.note(f"auto: evidence on all rows, the better of {len(_NET_LEVELS)} starting levels of kappa")
    evidence = _evidence(problem, 2.5, tol)
    ends = [evidence.iterate(problem, run, level * run.kappa, run.start) for level in _NET_LEVELS]
    step, status = min(ends, key=lambda end: end[0].score)
    run.choose(step)
    return status
