"""From an estimator's `terms` and rows to one `Problem`, and from its search to a fitted model."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from modelsel._data.splits import Validation
from modelsel._estimators.additive.diagnostics import Residuals, remarks
from modelsel._estimators.additive.model import AdditiveModel
from modelsel._estimators.fitted import Fitted
from modelsel._estimators.intake import Checked, checked, with_term_names
from modelsel._estimators.setup import default_validation
from modelsel._estimators.single import search_within
from modelsel._estimators.strategies import chain_on, positions_of
from modelsel._estimators.suspicions import suspicions
from modelsel._estimators.uncertainty import Uncertainty
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.errors import InputError, warn
from modelsel._models.linear import Linear
from modelsel._problem.fit import Fit, state_of
from modelsel._problem.problem import Problem
from modelsel._search.result import Result, describe_choice, details_of
from modelsel._search.step import describe_step
from modelsel._search.strategy import Strategies
from modelsel._tables import limits
from modelsel._tables.columns import Category, Column
from modelsel._tables.describing import notes_on_left_out
from modelsel._tables.doubts import doubts_on
from modelsel._tables.encoding import listed
from modelsel._tables.terms.auto import automatic_terms
from modelsel._tables.terms.collinearity import refuse_collinear
from modelsel._tables.terms.encoding import TermEncoding
from modelsel._tables.terms.kinds import Missing, Offset, Plain, Random, Term
from modelsel._tables.terms.learning import Columns, learn_terms
from modelsel._tables.terms.syntax import Written, parse_unless_auto
from modelsel._tables.terms.values import Values

_WITHOUT_FOLDS = ("auto", "evidence")


def written_terms(estimator: BaseEstimator) -> list[Written] | None:
    """None for "auto". The text is checked before the rows are."""
    for name in ("model", "regularizer"):
        if (part := getattr(estimator, name)) is not None and part not in (Linear(), "linear"):
            raise InputError(f"terms describe the whole model and its penalties, so leave {name} out.")
    return parse_unless_auto(estimator.terms)


def check_terms(estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any) -> None:
    """Refuse terms that do not suit these rows, without fitting them."""
    written, given = written_terms(estimator), checked(estimator, X, y, sample_weight, None)
    _learnt(written, with_term_names(given.rows, given.labels), given)


def fit_terms(
    written: list[Written] | None, strategy: Strategies, given: Checked, show: Callable[[str], None]
) -> Fitted:
    frame = with_term_names(given.rows, given.labels)
    encoding, values, notes = _learnt(written, frame, given)
    used = frame[[column.name for column in encoding.columns if column.width]]
    for doubt in [
        *doubts_on(frame, _taken_as_found(encoding, written is None)),
        *suspicions(used, given.y, given.weights, given.loss),
    ]:
        warn(doubt)
    is_restricted = isinstance(strategy, str) and strategy in _WITHOUT_FOLDS
    problem = _problem(
        encoding, values, given, given.validation if is_restricted else _folds(encoding, given)
    )
    try:
        problem.require("inverse_diagonal", by="The model")
    except InputError as error:
        raise InputError(_too_large(encoding)) from error
    chain = chain_on("evidence" if is_restricted else strategy, problem.model, partial(_encoded, encoding))
    mask = _identified(encoding, given.n_outputs)
    search, result = search_within(
        problem, chain, given.deadline, lambda step: show(describe_step(step)), mask
    )
    assert search.fit is not None
    show(describe_choice(result))
    uncertainty = Uncertainty.of(search.fit, result.effective_parameters, problem.n_weights)
    model = _model(encoding, search.fit, result, uncertainty)
    return Fitted(
        predictor=model,
        results=[result],
        status=result.status,
        notes=[
            *details_of(result).notes,
            *notes,
            *remarks(model, Residuals(state_of(search.fit).training, values)),
        ],
        relevance=model.relevance(values, given.weights),
        labels=given.labels,
        is_flat=True,
        has_coefficients=False,
        uncertainty=uncertainty,
    )


def _learnt(
    written: list[Written] | None, frame: pd.DataFrame, given: Checked
) -> tuple[TermEncoding, Values, list[str]]:
    columns, notes = Columns(frame, given.weights), list[str]()
    if written is None:
        written, found = automatic_terms(columns, given.weights, given.loss.targets(given.y))
        notes += [f"terms: {' + '.join(term.text for term in written) or '1'}", *notes_on_left_out(found)]
    encoding = learn_terms(written, columns)
    for term in encoding.terms:
        _check_against_loss(term, given)
    refuse_collinear(encoding, columns.values.take(columns.counted))
    return encoding, columns.values, [*notes, *_on_gaps(encoding, columns.values)]


def _taken_as_found(encoding: TermEncoding, is_automatic: bool) -> list[Column]:
    """The inputs, but for those that the user has made groups, which are meant to be categories."""
    plain = {column for term in encoding.terms if isinstance(term, Plain) for column in term.inputs}
    return [
        each for each in encoding.inputs if is_automatic or each in plain or not isinstance(each, Category)
    ]


def _check_against_loss(term: Term, given: Checked) -> None:
    if isinstance(term, Offset) and given.n_outputs > 1:
        raise InputError(f"{term.text} needs two classes: with more, it would move them all alike.")
    is_intercept = isinstance(term, Random) and term.slope is None
    if is_intercept and term.width == np.count_nonzero(given.weights) and not given.loss.is_likelihood:
        raise InputError(
            f"{term.text} has a level for each row, so it cannot be told apart from the noise. "
            "A random effect needs several rows for some of its levels."
        )


def _on_gaps(encoding: TermEncoding, values: Values) -> Iterator[str]:
    own = {term.column.name for term in encoding.terms if isinstance(term, Missing)}
    counts = {name: np.isnan(values.numbers[name]).sum() for name in encoding.measured}
    if gaps := [f"{name} ({count})" for name, count in counts.items() if count]:
        addition = ", and a term missing() adds what being empty tells" if own else ""
        yield f"no row was dropped: missing values count as their column's mean{addition}: {listed(gaps)}"


def _folds(encoding: TermEncoding, given: Checked) -> Validation:
    if given.validation is not None:
        return given.validation
    shape = None if encoding.is_sparse else (len(given.y), encoding.width)
    return default_validation(shape, given.loss, given.n_outputs, given.weights, given.groups)


def _problem(
    encoding: TermEncoding, values: Values, given: Checked, validation: Validation | None
) -> Problem:
    return Problem(
        encoding.matrix(values),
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


def _too_large(encoding: TermEncoding) -> str:
    widest = sorted(encoding.terms, key=lambda term: -term.width)
    return (
        f"The terms have too many coefficients: {listed([f'{term.text} has {term.width:,}' for term in widest])}. "
        f"The limit is {limits.MOST_DENSE_WEIGHTS:,}, apart from the random effects of one grouping and of those "
        "nested in it. With more than two classes, every coefficient counts once for each class."
    )


def _encoded(encoding: TermEncoding, kept: Iterable[object]) -> Ints:
    """The design matrix's columns for some terms, and for all terms that read some of the table's columns."""
    names = [*encoding.names, *(term.text for term in encoding.terms)]
    chosen = {names[position] for position in positions_of(kept, names)}
    is_kept = [
        term.text in chosen or any(each.name in chosen for each in term.inputs) for term in encoding.terms
    ]
    return np.flatnonzero(np.array(is_kept, dtype=bool)[encoding.owners])


def _identified(encoding: TermEncoding, n_outputs: int) -> Bools:
    """Only differences between classes matter, so the first class gets no weights that lack a penalty."""
    mask = np.ones((encoding.width + 1, n_outputs), dtype=bool)
    for term, block in encoding.blocks.items():
        mask[block, 0] = n_outputs == 1 or not isinstance(term, Plain)
    return mask.ravel()


def _model(
    encoding: TermEncoding, fit: Fit, result: Result, uncertainty: Uncertainty | None
) -> AdditiveModel:
    state = state_of(fit)
    dispersion = uncertainty.scale * state.task.data.total_weight if uncertainty else math.nan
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
