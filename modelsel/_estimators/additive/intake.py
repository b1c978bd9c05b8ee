"""From an estimator's `terms` and checked rows to terms that suit those rows."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from modelsel._estimators.intake import Checked, Remarks, checked
from modelsel._estimators.suspicions import suspicions
from modelsel._interfaces import capabilities
from modelsel._interfaces.errors import InputError
from modelsel._models.linear import Linear
from modelsel._tables.columns import Category, Column
from modelsel._tables.describing import notes_on_left_out, notes_on_merged
from modelsel._tables.doubts import doubts_on
from modelsel._tables.encoding import listed
from modelsel._tables.terms.auto import automatic_terms
from modelsel._tables.terms.collinearity import refuse_collinear
from modelsel._tables.terms.encoding import TermEncoding
from modelsel._tables.terms.kinds import Missing, Offset, Plain, Random, Term
from modelsel._tables.terms.learning import Columns, learn_terms
from modelsel._tables.terms.syntax import parse_unless_auto
from modelsel._tables.terms.values import Values


class TermRows(NamedTuple):
    """The arguments of `fit`, the terms that were learnt from them, and the values that those read."""

    given: Checked
    encoding: TermEncoding
    values: Values
    notes: list[str]


def term_rows(estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any, groups: Any) -> TermRows:
    check_terms(estimator)
    given = checked(estimator, X, y, sample_weight, groups)
    encoding, remarks, values = learn_term_encoding(estimator, given)
    remarks.warn()
    return TermRows(given, encoding, values, remarks.notes)


def check_terms(estimator: BaseEstimator) -> None:
    for name, allowed in (("model", (None, "linear", Linear())), ("regularizer", (None,))):
        if getattr(estimator, name) not in allowed:
            raise InputError(f"terms describe the whole model and its penalties, so leave {name} out.")
    parse_unless_auto(estimator.terms)


def learn_term_encoding(estimator: BaseEstimator, given: Checked) -> tuple[TermEncoding, Remarks, Values]:
    written = parse_unless_auto(estimator.terms)
    notes, is_automatic = list[str](), written is None
    # An array's columns are called x0, x1 and so on, as in scikit-learn.
    frame = given.rows.add_prefix("x") if given.labels is None else given.rows
    columns = Columns(frame, given.weights, given.loss.targets(given.y))
    if written is None:
        written, found = automatic_terms(columns, given.weights)
        notes += [f"terms: {' + '.join(term.text for term in written) or '1'}", *notes_on_left_out(found)]
    encoding = learn_terms(written, columns)
    for term in encoding.terms:
        _check_against_loss(term, given)
    _refuse_fixed_and_random(encoding)
    refuse_collinear(encoding, columns.values.take(columns.counted))
    used = frame[[column.name for column in encoding.columns if column.width]]
    doubts = list(doubts_on(frame, encoding.inputs if is_automatic else _without_groupings(encoding)))
    doubts += suspicions(used, given.y, given.weights, given.loss)
    notes += [*notes_on_merged(frame, encoding.inputs), *_on_gaps(encoding, columns.values, given.gaps)]
    return encoding, Remarks([*notes, *_on_exposures(encoding, given)], doubts), columns.values


def _check_against_loss(term: Term, given: Checked) -> None:
    if isinstance(term, Offset) and given.n_outputs > 1:
        raise InputError(f"{term.text} needs two classes: with more, it would move them all alike.")
    is_intercept = isinstance(term, Random) and term.slope is None
    if is_intercept and term.width == np.count_nonzero(given.weights) and not given.loss.is_likelihood:
        raise InputError(
            f"{term.text} has a level for each row, so it cannot be told apart from the noise. "
            "A random effect needs several rows for some of its levels."
        )


def _refuse_fixed_and_random(encoding: TermEncoding) -> None:
    plain = {frozenset(term.inputs): term for term in encoding.terms if isinstance(term, Plain)}
    for term in encoding.terms:
        if isinstance(term, Random) and (twin := plain.get(frozenset(term.inputs))):
            raise InputError(
                f"{twin.text} already fits each level freely, which leaves nothing for {term.text}. Leave one out."
            )


def _on_exposures(encoding: TermEncoding, given: Checked) -> Iterator[str]:
    for term in encoding.terms:
        if isinstance(term, Offset) and term.is_exposure and not capabilities.has_link(given.loss):
            yield (
                f"Warning: this loss has no log link, so {term.text} adds a logarithm to the prediction and does not "
                "multiply it. For counts, use the loss 'poisson'."
            )


def _without_groupings(encoding: TermEncoding) -> list[Column]:
    """A column that the user groups by is meant to be a category, whatever it looks like."""
    plain = {column for term in encoding.terms if isinstance(term, Plain) for column in term.inputs}
    return [each for each in encoding.inputs if each in plain or not isinstance(each, Category)]


def _on_gaps(encoding: TermEncoding, values: Values, in_all_rows: Sequence[str]) -> Iterator[str]:
    counts = {name: np.isnan(values.numbers[name]).sum() for name in encoding.measured}
    told = dict(zip(encoding.names, in_all_rows, strict=False))
    if gaps := [f"{name} ({told.get(name, count)})" for name, count in counts.items() if count]:
        yield (
            f"missing values have their column's mean effect: {listed(gaps)}. That biases the coefficients of "
            "correlated columns. To do as R does, drop those rows first."
        )
    if own := [term.text for term in encoding.terms if isinstance(term, Missing)]:
        yield f"terms were added for what being missing tells: {listed(own)}"
