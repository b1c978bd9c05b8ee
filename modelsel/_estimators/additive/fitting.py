"""From terms and their rows to one `Problem`, and from its search to a fitted model."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from modelsel._estimators.additive.diagnostics import remarks
from modelsel._estimators.additive.intake import TermRows
from modelsel._estimators.additive.model import AdditiveModel
from modelsel._estimators.fitted import Fitted
from modelsel._estimators.intervals.calibration import Calibration, leaving_time
from modelsel._estimators.intervals.terms import intervals_of_terms
from modelsel._estimators.setup import default_validation
from modelsel._estimators.single import search_within
from modelsel._estimators.strategies import chain_on, positions_of
from modelsel._estimators.uncertainty import Uncertainty
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.errors import InputError
from modelsel._models.linear import Linear
from modelsel._problem.fit import Fit, state_of
from modelsel._problem.problem import Problem, task_of
from modelsel._registry.registry import registry
from modelsel._runtime.progress import Show
from modelsel._search.result import Result, describe_choice, details_of
from modelsel._search.step import Status, describe_step
from modelsel._search.strategy import Strategies, as_chain, strategy
from modelsel._solvers import choice
from modelsel._tables import limits
from modelsel._tables.columns import Category
from modelsel._tables.encoding import listed
from modelsel._tables.terms.encoding import TermEncoding
from modelsel._tables.terms.kinds import Plain
from modelsel._tables.terms.values import Values

# With more penalties than both of these allow, the restricted likelihood itself overfits.
_FEW_PENALTIES = 20
_ROWS_PER_PENALTY = 10
_SPREAD = 3.0  # of log kappa, under the prior that is then added


def fit_terms(rows: TermRows, asked: Strategies, show: Show) -> Fitted:
    given, encoding, values, notes = rows
    problem = _problem(rows, needs_folds=not is_restricted(asked))
    if asked in ("auto", ["auto"]):
        is_crowded = problem.n_kappa > max(_FEW_PENALTIES, problem.n_rows / _ROWS_PER_PENALTY)
        asked = strategy("evidence", shrink=_SPREAD if is_crowded else None)
        notes = [*notes, *_on_crowding(problem)] if is_crowded else notes
    chain = chain_on(asked, problem.model, partial(_encoded, encoding))
    mask = identified(encoding, given.n_outputs)
    search, result = search_within(
        problem, chain, leaving_time(given.deadline, given.loss), lambda step: show(describe_step(step)), mask
    )
    assert search.fit is not None
    show(describe_choice(result), 1.0)
    uncertainty = Uncertainty.of(search.fit, result.effective_parameters, problem.n_weights)
    model = _model(encoding, search.fit, result, uncertainty)
    # The residuals of a model that had no time to be tuned say nothing of its terms.
    doubts = () if result.status is Status.BUDGET else remarks(model, state_of(search.fit).training, values)
    intervals, on_intervals = None, list[str]()
    if not given.loss.is_categorical:
        calibration = Calibration(
            predictor=model,
            uncertainty=uncertainty,
            X=_as_for_new_rows(values, encoding),
            y=given.y,
            weights=given.weights,
            groups=given.groups,
            validation=given.validation,
            seed=given.seed,
            deadline=given.deadline,
        )
        intervals, on_intervals = intervals_of_terms(calibration, search, result.effective_parameters)
    return Fitted(
        predictor=model,
        results=[result],
        status=result.status,
        notes=[*details_of(result).notes, *notes, *_on_tuning(result), *doubts, *on_intervals],
        relevance=model.relevance(values, given.weights),
        labels=given.labels,
        is_flat=True,
        has_coefficients=False,
        uncertainty=uncertainty,
        intervals=intervals,
    )


def _as_for_new_rows(values: Values, encoding: TermEncoding) -> Values:
    """Learning the terms also reads columns in ways that no term keeps."""
    categories = [each.name for each in encoding.inputs if isinstance(each, Category)]
    numbers = {name: values.numbers[name] for name in encoding.measured}
    return Values(values.n_rows, numbers, {name: values.codes[name] for name in categories})


def is_restricted(asked: Strategies) -> bool:
    return asked in ("auto", ["auto"]) or all(
        registry.name_of(each) == "evidence" for each in as_chain(asked)
    )


def _on_tuning(result: Result) -> Iterator[str]:
    consequence = "so the terms' edf and sd are not estimates, and the intervals may be wrong."
    if result.kappa.size and result.status is Status.BUDGET:
        yield f"Tuning was cut short, {consequence}"
    elif result.kappa.size and len(result.history) > 1 == len(
        {step.kappa.tobytes() for step in result.history}
    ):
        yield f"The penalties were not tuned, {consequence} Run a strategy such as 'evidence' first."


def _on_crowding(problem: Problem) -> Iterator[str]:
    yield (
        f"The {problem.n_kappa} penalties are many for {problem.n_rows:,} rows, so they were pulled toward each "
        "other. The strategy 'evidence' tunes each by itself."
    )


def _problem(rows: TermRows, needs_folds: bool) -> Problem:
    given, encoding, values, _ = rows
    validation = given.validation
    if validation is None and needs_folds:
        shape = None if encoding.is_sparse else (len(given.y), encoding.width)
        validation = default_validation(shape, given.loss, given.n_outputs, given.weights, given.groups)
    problem = Problem(
        given.chunked or encoding.matrix(values),
        given.y,
        Linear(),
        encoding.penalties(),
        given.loss,
        validation,
        sample_weight=given.weights * (given.total_weight / given.weights.sum()),
        groups=None if isinstance(validation, list) else given.groups,
        seed=given.seed,
        input_groups=encoding.owners,
        offset=encoding.offset(values),
        absolute_weights=True,
    )
    task = task_of(problem)
    if task.n_weights > limits.MOST_DENSE_WEIGHTS and not (task.is_sparse and choice.has_factor(task)):
        widths = [
            f"{term.text} has {term.width:,}" for term in sorted(encoding.terms, key=lambda term: -term.width)
        ]
        raise InputError(
            f"The terms have too many coefficients: {listed(widths)}. The limit is {limits.MOST_DENSE_WEIGHTS:,}, "
            "apart from the random effects of one grouping and of those that it is nested in. With more than two "
            "classes, every coefficient counts once for each class."
        )
    return problem


def _encoded(encoding: TermEncoding, kept: Iterable[object]) -> Ints:
    """The design matrix's columns for some terms, and for all terms that read some of the table's columns."""
    names = [*encoding.names, *(term.text for term in encoding.terms)]
    chosen = {names[position] for position in positions_of(kept, names)}
    is_kept = [
        term.text in chosen or any(each.name in chosen for each in term.inputs) for term in encoding.terms
    ]
    return np.flatnonzero(np.array(is_kept, dtype=bool)[encoding.owners])


def identified(encoding: TermEncoding, n_outputs: int) -> Bools:
    """Only differences between classes matter, so the first class gets no weights that lack a penalty."""
    mask = np.ones((encoding.width + 1, n_outputs), dtype=bool)
    for term, block in encoding.blocks.items():
        mask[block, 0] = n_outputs == 1 or not isinstance(term, Plain)
    return mask.ravel()


def _model(
    encoding: TermEncoding, fit: Fit, result: Result, uncertainty: Uncertainty | None
) -> AdditiveModel:
    dispersion = uncertainty.scale * state_of(fit).task.data.total_weight if uncertainty else math.nan
    return AdditiveModel(
        encoding=encoding,
        loss=result.loss,
        weights=result.weights,
        mask=result.mask,
        kappa=result.kappa,
        edf=np.bincount(encoding.owners, _edf_by_column(fit), len(encoding.terms)).astype(np.float64),
        dispersion=dispersion / (2 if capabilities.is_squared_error(result.loss) else 1),
    )


def _edf_by_column(fit: Fit) -> Floats:
    """Each weight counts 1, less the share of its precision that is the penalty's."""
    state = state_of(fit)
    determined = fit.mask - fit.gauss_newton.inverse_diagonal() * state.penalty.diagonal()
    return np.asarray(determined.clip(0).reshape(-1, state.task.n_outputs)[:-1].sum(axis=1))
