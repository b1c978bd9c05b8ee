"""The learner for a user who writes terms."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, cast

import attrs
import numpy as np

from modelsel._data import limits
from modelsel._data.splits import Validation
from modelsel._design.terms.design import Terms
from modelsel._design.terms.diagnostics import Diagnosis
from modelsel._inference.intervals.calibration import MOST_ROWS, Validated
from modelsel._inference.terms.components import on_singular_fits, variances_of
from modelsel._inference.terms.findings import Findings, Residuals
from modelsel._inference.terms.posterior import Posterior
from modelsel._inference.terms.tests import p_values
from modelsel._inference.uncertainty import Uncertainty
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError, listed
from modelsel._interfaces.model import Model
from modelsel._interfaces.predictors import is_coupled
from modelsel._learners.chains import chain_for, is_auto
from modelsel._learners.learner import Learner
from modelsel._learners.learnt import Learnt, with_members
from modelsel._learners.out_of_fold import (
    all_folds,
    by_leverage,
    enough,
    goes_forward,
    means_of,
    over_folds,
    row_gradient,
    validation_for,
)
from modelsel._learners.rows import TrainingRows, counted, problem_of, validation_of
from modelsel._learners.single import search_by
from modelsel._models.linear import Linear
from modelsel._problem.evaluation import Evaluation
from modelsel._problem.fit import state_of
from modelsel._problem.marginal.criterion import is_restricted_by_default, obstacle
from modelsel._problem.marginal.laplace import Laplace
from modelsel._problem.marginal.likelihood import laplace_at
from modelsel._problem.problem import Problem, folds_of, task_of
from modelsel._registry.registry import registry
from modelsel._runtime.deadline import BudgetSpent, check_time, is_out_of_time, lifted_limit, time_limit
from modelsel._search.result import Result, details_of
from modelsel._search.search import Search
from modelsel._search.step import Status
from modelsel._search.strategy import Strategies, as_chain, strategy
from modelsel._solvers import choice

# With more penalties than both of these allow, the restricted likelihood itself overfits.
_FEW_PENALTIES = 20
_ROWS_PER_PENALTY = 10
_SPREAD = 3.0  # of log kappa, under the prior that is then added
_ENOUGH_GROUPS = 200  # to calibrate intervals on
_ROUGH = 2e-3  # in log likelihood: nobody reads a smoothness to three digits
_UNEVEN = "The noise is uneven, so the standard errors and bands rest on each row's own residual."
_NO_NOISE = (
    "The model passes through every row, so nothing is left to measure the noise by. It has no intervals."
)


@attrs.frozen
class TermsModel(Learner):
    """A linear model of the terms' columns. The strategy "auto" tunes it by the marginal likelihood."""

    strategy: Strategies

    @property
    def one_model(self) -> Model:
        return Linear()

    @property
    def needs_folds(self) -> bool:
        is_evidence = all(registry.name_of(each) == "evidence" for each in as_chain(self.strategy))
        return not (is_evidence or is_auto(self.strategy))

    def fit(self, rows: TrainingRows) -> Learnt:
        with lifted_limit() as deadline:
            terms, asked, notes = cast(Terms, rows.design), self.strategy, []
            shape = None if terms.is_sparse else (len(rows.y), terms.width)
            problem = checked_problem(
                rows, validation_for(rows, shape) if self.needs_folds else validation_of(rows)
            )
            if is_auto(asked):
                is_crowded = problem.n_kappa > max(_FEW_PENALTIES, problem.n_rows / _ROWS_PER_PENALTY)
                tol = None if terms.grouped or not problem.n_kappa else _ROUGH / problem.n_rows
                asked = strategy("evidence", shrink=_SPREAD if is_crowded else None, tol=tol)
                notes = [_on_crowding(problem)] if is_crowded else []
            chain = chain_for(asked, problem.model, terms, np.arange(terms.width))
            mask = terms.identified(problem.n_outputs, rows.loss.is_categorical)
            search, result = search_by(deadline, rows, problem, chain, mask=mask)
            is_tuned = registry.name_of(chain[-1]) == "evidence" and result.status is not Status.BUDGET
            with choice.blas_threads(task_of(problem)):
                point, design = _marginal(search), terms.tuned(result.kappa)
                edf = np.bincount(terms.owners, _edf_by_column(point), len(terms.terms)).astype(np.float64)
                diagnosis = Diagnosis(point.point, terms, rows.X, result.mask)
                posterior = Posterior(point, terms, is_tuned, diagnosis.is_uneven)
                uncertainty, findings, remarks = _concluded(posterior, diagnosis, deadline)
                # The residuals of a model that had no time to be tuned say nothing of its terms.
                if result.status is not Status.BUDGET:
                    remarks += diagnosis.remarks(edf) if uncertainty else [_NO_NOISE]
                validated = (
                    None
                    if rows.loss.is_categorical or is_coupled(rows.loss)
                    else _validated(rows, search, posterior, deadline)
                )
            dispersion = uncertainty.scale * problem.total_weight if uncertainty else math.nan
            return attrs.evolve(
                with_members(Learnt.of(result), features=(design,)),
                notes=[*details_of(result).notes, *notes, *_on_tuning(result, point), *remarks],
                has_coefficients=True,
                uncertainty=uncertainty,
                edf=edf,
                dispersion=dispersion / (2 if capabilities.is_squared_error(result.loss) else 1),
                validated=validated,
                findings=findings,
                design=design,
                row_gradient=partial(_row_gradient, rows, result),
            )


def terms_problem(rows: TrainingRows, terms: Terms, values: Floats, **options: Any) -> Problem:
    return problem_of(
        rows, terms(values), Linear(), regularizer=terms.penalties(), input_groups=terms.owners, **options
    )


def checked_problem(rows: TrainingRows, validation: Validation | None) -> Problem:
    """Make the problem of the terms that the rows were read by, unless they are too many."""
    terms = cast(Terms, rows.design)
    problem = terms_problem(rows, terms, rows.X, validation=validation)
    if obstacle(task_of(problem)):
        widths = [
            f"{term.text} has {term.width:,}" for term in sorted(terms.terms, key=lambda term: -term.width)
        ]
        raise InputError(
            f"The terms have too many coefficients: {listed(widths)}. The limit is {limits.MOST_DENSE_WEIGHTS:,}, "
            "apart from random effects. With more than two classes or on Dask, those count too. Every coefficient "
            "counts once for each class."
        )
    return problem


def _row_gradient(rows: TrainingRows, result: Result) -> Floats | None:
    problem = checked_problem(attrs.evolve(rows, loss=result.loss), validation_for(rows, None))
    return row_gradient(problem, result)


def _marginal(search: Search) -> Laplace:
    """Give the marginal likelihood of the search's fit, whichever strategy chose it."""
    fit, problem = search.fit, search.problem
    assert fit is not None
    kappa = np.maximum(fit.kappa, 1e-12 * problem.default_kappa)
    return state_of(fit).marginal or laplace_at(folds_of(problem).systems, kappa, fit.mask, fit, True)


def _concluded(
    posterior: Posterior, diagnosis: Diagnosis, deadline: float
) -> tuple[Uncertainty | None, Findings | None, list[str]]:
    """Only the work that can do without stops at the deadline."""
    if not posterior.has_noise:
        return None, Findings((math.nan,) * len(posterior.terms.terms), (), None), []
    uncertainty, variances = posterior.uncertainty, list(variances_of(posterior))
    with time_limit(deadline):
        tests = tuple(p_values(posterior, variances).tolist())
    residuals = diagnosis.residuals()
    findings = Findings(
        tests,
        tuple(each for _, each in variances),
        residuals and Residuals.of(*residuals),
        posterior.errors_of_intercepts,
    )
    notes = list(on_singular_fits(posterior, variances)) if posterior.is_tuned else []
    return (
        uncertainty,
        findings,
        notes + [_UNEVEN] * (diagnosis.is_uneven and posterior.robust is not posterior.modelled),
    )


def _on_crowding(problem: Problem) -> str:
    return (
        f"The {problem.n_kappa} penalties are many for {problem.n_rows:,} rows, so they were pulled toward each "
        "other. The strategy 'evidence' tunes each by itself."
    )


def _on_tuning(result: Result, point: Laplace) -> Iterator[str]:
    consequence = "so the terms' edf and sd are not estimates, and the intervals may be wrong."
    tried = {step.kappa.tobytes() for step in result.history}
    if result.kappa.size and result.status is Status.BUDGET:
        yield f"Tuning was cut short, {consequence}"
    elif result.kappa.size and len(result.history) > 1 == len(tried):
        yield f"The penalties were not tuned, {consequence} Run a strategy such as 'evidence' first."
    elif point.criterion.restricted and not is_restricted_by_default(point.task, result.mask):
        yield (
            "The coefficients are those of the mode of all weights, which are too near 0 if the groups are small. "
            "The default strategy has no such bias."
        )


def _edf_by_column(point: Laplace) -> Floats:
    return np.asarray(point.determined_weights.clip(0).reshape(-1, point.task.n_outputs)[:-1].sum(axis=1))


def _validated(rows: TrainingRows, search: Search, posterior: Posterior, deadline: float) -> Validated | None:
    """Leave rows out for the intervals, since the marginal likelihood has left none out."""
    evaluation = search.evaluation
    by_rows = evaluation is None and rows.groups is None and validation_of(rows) is None
    left_out, usual = by_leverage(rows, posterior.point) if by_rows else (None, 0.0)
    if left_out:
        return Validated(left_out, usual_variance=None if posterior.is_corrected else posterior.scale * usual)
    with time_limit(deadline), suppress(BudgetSpent, InputError):  # there may be no time, or only one group
        evaluation = evaluation or _over_folds(rows, search)
    if evaluation is None:
        return None
    at = counted(rows)
    groupings = rows.design.groupings.items() if rows.groups is not None else ()
    nested = tuple(
        name for name, column in groupings if _is_nested(rows.X[at, column], cast(Ints, rows.groups)[at])
    )
    is_known = nested and not goes_forward(rows)
    return Validated(
        means_of(evaluation), nested, by_leverage(rows, posterior.point)[0] if is_known else None
    )


def _over_folds(rows: TrainingRows, search: Search) -> Evaluation | None:
    """Evaluate the chosen kappa, on only as many folds as leave enough rows and groups out."""
    check_time()
    fit, n_rows = search.fit, len(counted(rows))
    assert fit is not None
    n_groups = n_rows if rows.groups is None else rows.groups.max() + 1
    folds = task_of(search.problem).splits.pairs or enough(
        all_folds(rows), max(MOST_ROWS, _ENOUGH_GROUPS * n_rows / n_groups)
    )
    evaluation = over_folds(search.problem, folds, fit.kappa, fit.mask, fit) if folds else None
    # A fold that was cut short still knows its own rows from the start.
    return (
        None
        if evaluation and is_out_of_time() and not all(each.converged for each in evaluation.fits)
        else evaluation
    )


def _is_nested(levels: Floats, groups: Ints) -> bool:
    """Tell whether each level lies within one group."""
    return len(np.unique(levels * (groups.max() + 1) + groups)) == len(np.unique(levels))
