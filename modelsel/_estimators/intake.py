"""From the arguments of an estimator's `fit` and `predict` to checked and encoded rows."""

import time
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from modelsel._data.dataset import group_codes, per_row, row_weights, warn_of_unlike_indexes
from modelsel._data.splits import Validation, is_foreign, make_splits, warn_of_split_groups
from modelsel._estimators.setup import Setup
from modelsel._estimators.suspicions import suspicions
from modelsel._estimators.targets import (
    as_input_error,
    class_targets,
    effective_share,
    regression_targets,
    with_class_weight,
)
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints, Matrix, as_array, as_count, as_floats, as_jobs
from modelsel._interfaces.errors import InputError, warn
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._objective.chunked.dataset import ChunkedDataset
from modelsel._registry.registry import as_part
from modelsel._runtime.progress import Show, silent
from modelsel._search.budget import as_seconds
from modelsel._tables import frames, limits
from modelsel._tables.describing import notes_on
from modelsel._tables.doubts import doubts_on
from modelsel._tables.encoding import MOST_DENSE_LEVELS, Encoding, listed
from modelsel._tables.terms.encoding import TermEncoding


@attrs.frozen(eq=False, kw_only=True)
class Checked:
    """The arguments of `fit`, before the rows are encoded.

    Attributes:
        labels: The column names that X came with.
        weights: Scaled so that the largest is 1. `total_weight` is the observations that they stand for.
        deadline: On the clock of `time.time`.
        gaps: If these are only some of the rows, each column's empty cells in all of them, in words.
        chunked: Dask's rows, of which these are then the sample.
    """

    rows: pd.DataFrame | Matrix
    labels: pd.Index | None
    y: NDArray[Any]
    loss: Loss
    n_outputs: int
    weights: Floats
    total_weight: float
    groups: Ints | None
    validation: Validation | None
    seed: int
    deadline: float
    gaps: Sequence[str] = ()
    chunked: ChunkedDataset | None = None


class Remarks(NamedTuple):
    """On the columns and the target: `notes` for the summary, and `doubts` to warn of."""

    notes: list[str]
    doubts: list[str]

    def warn(self) -> None:
        for doubt in self.doubts:
            warn(doubt)


def check_candidates(estimator: BaseEstimator) -> None:
    """Only the default model has candidates, and each of these settings asks for another model."""
    others = [name for name in ("model", "regularizer", "terms") if getattr(estimator, name) is not None]
    others += [] if estimator.strategy in ("auto", ["auto"]) else ["strategy"]
    if estimator.candidates is not None and others:
        raise InputError(
            f"candidates are what the default model blends, so leave out either them or {' and '.join(others)}."
        )


def checked(estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any, groups: Any) -> Checked:
    deadline = time.time() + as_seconds(estimator.max_seconds)
    has_terms = estimator.terms is not None
    is_large = issparse(X) and (X.shape[-1] > MOST_DENSE_LEVELS or np.prod(X.shape) > limits.MOST_CELLS)
    rows, names = _checked_rows(estimator, X, is_large and not has_terms, reset=True)
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    n_rows = rows.shape[0]
    weights = row_weights(sample_weight, n_rows)
    if np.count_nonzero(weights) < 2:
        raise InputError("X has only 1 sample to learn from, and choosing a model takes at least two rows.")
    total_weight = float(n_rows if sample_weight is None else as_floats(sample_weight, "sample_weight").sum())
    labels: NDArray[Any] = per_row(y, "y", n_rows, max_dimensions=2)
    if hasattr(estimator, "loss"):
        labels, loss = regression_targets(labels, estimator.loss, has_terms)
    else:
        labels, loss, estimator.classes_ = class_targets(labels)
        given, weights = (
            weights,
            with_class_weight(weights, labels, estimator.classes_, estimator.class_weight),
        )
        total_weight *= effective_share(weights[given > 0] / given[given > 0], given[given > 0])
    n_outputs, codes = loss.targets(labels).shape[1], group_codes(groups, n_rows)
    warn_of_unlike_indexes(X, y=y, sample_weight=sample_weight, groups=groups)
    return Checked(
        rows=rows,
        labels=names,
        y=labels,
        loss=loss,
        n_outputs=n_outputs,
        weights=weights,
        total_weight=total_weight,
        groups=codes,
        validation=_listed_folds(estimator.validation, X, labels, groups, codes),
        seed=as_seed(estimator.random_state),
        deadline=deadline,
    )


def learn_encoding(estimator: BaseEstimator, given: Checked) -> tuple[Encoding, Remarks]:
    rows, weights = given.rows, given.weights
    if issparse(rows):
        encoding, notes, doubts = Encoding.of_matrix(rows, weights), [], []
    else:
        encoding = _encoding(estimator, rows, weights, given.n_outputs)
        notes, doubts = list(notes_on(rows, encoding, given.gaps)), list(doubts_on(rows, encoding.columns))
    doubts += suspicions(None if given.labels is None else rows, given.y, weights, given.loss)
    return encoding, Remarks(notes, doubts)


def set_up(
    estimator: BaseEstimator,
    given: Checked,
    show: Show = silent,
    learnt: tuple[Encoding, Remarks] | None = None,
) -> Setup:
    """Encode the rows."""
    encoding, remarks = learnt or learn_encoding(estimator, given)
    remarks.warn()
    return Setup(
        encoding=encoding,
        X=encoding.transform(given.rows)[0],
        chunked=given.chunked,
        labels=given.labels,
        y=given.y,
        n_outputs=given.n_outputs,
        weights=given.weights,
        groups=given.groups,
        loss=given.loss,
        regularizer=estimator.regularizer,
        strategy=estimator.strategy,
        candidates=estimator.candidates,
        validation=given.validation,
        seed=given.seed,
        deadline=given.deadline,
        n_jobs=as_jobs(estimator.n_jobs),
        notes=tuple(remarks.notes),
        show=show,
    )


def encoded(estimator: BaseEstimator, X: Any, encoding: Encoding | TermEncoding, has_names: bool) -> Matrix:
    """New rows for a fitted estimator. `has_names` says whether it was fitted to a table with column names."""
    if isinstance(encoding, TermEncoding):
        rows = _rows_for_terms(estimator, X, encoding, has_names)
    else:
        rows, names = _checked_rows(estimator, X, encoding.is_of_matrix and issparse(X), reset=False)
        # scikit-learn compares names only where they are text.
        if has_names and names is not None and list(rows) != encoding.names:
            raise InputError(
                f"X must have the columns it had at fit, in the same order: {listed(encoding.names)}."
            )
    matrix, concerns = encoding.transform(rows)
    for concern in concerns:
        warn(concern)
    return matrix


def _rows_for_terms(
    estimator: BaseEstimator, X: Any, encoding: TermEncoding, has_names: bool
) -> pd.DataFrame:
    """Terms find their columns by name, so a table needs no others and may have any order."""
    named = frames.with_names(X) if has_names else None
    if named is None:
        return _checked_rows(estimator, X, False, reset=False)[0].set_axis(encoding.names, axis=1)
    rows = frames.as_frame(named)
    for term in encoding.terms:
        for name in (column.name for column in term.inputs if column.name not in rows):
            raise InputError(f"X lacks the column {name!r}, which the term {term.text} reads.")
    return rows


def _checked_rows(
    estimator: BaseEstimator, X: Any, stays_sparse: bool, reset: bool
) -> tuple[pd.DataFrame | Matrix, pd.Index | None]:
    """The rows, and the column names that X came with."""
    with as_input_error():
        named = frames.with_names(X)
        given = X if named is None else named
        rows = frames.as_sparse(X) if stays_sparse else frames.as_frame(given)
        validate_data(estimator, given, reset=reset, skip_check_array=True)
    return rows, None if named is None else named.columns


def _encoding(estimator: BaseEstimator, frame: pd.DataFrame, weights: Floats, n_outputs: int) -> Encoding:
    """One that suits the user's model and regularizer."""
    encoding, regularizer = Encoding.learn(frame, weights), estimator.regularizer
    takes_more = regularizer is None or capabilities.follows_encoding(as_part(regularizer, Regularizer))
    if estimator.model is not None:
        model, width = as_part(estimator.model, Model), len(encoding.without_indicators().owners)
        has_coefficients, layout = capabilities.has_coefficients(model, width), model.layout(width, n_outputs)
        if has_coefficients and layout.penalized.all():  # it has no bias to take up the means
            encoding = Encoding.learn(frame, weights, centred=False)
        # A formula reads its columns by position.
        takes_more &= has_coefficients or layout.has_hidden_units or capabilities.depends_on_rows(model)
    return encoding if takes_more else encoding.without_indicators()


def _listed_folds(
    validation: Validation | None, X: Any, y: NDArray[Any], groups: Any, codes: Ints | None
) -> Validation | None:
    """A splitter runs here, once, since it may read the user's own columns and groups."""
    if validation is None or not is_foreign(validation):
        return validation
    X, groups = (
        each if each is None or hasattr(each, "shape") else as_array(each, "X") for each in (X, groups)
    )
    pairs = make_splits(validation, X, y, np.arange(len(y)), None, groups, seed=0)
    warn_of_split_groups(pairs, codes)
    return pairs


def as_seed(random_state: object) -> int:
    if isinstance(random_state, Integral):
        return as_count(random_state, "random_state", 0)
    with as_input_error():
        return int(check_random_state(random_state).randint(2**31))
