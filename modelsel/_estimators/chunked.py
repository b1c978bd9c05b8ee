"""An estimator's intake of Dask's rows. One pass learns the columns, and the next measures them as encoded.

The fit that follows is the usual one. What it does row by row, such as calibrating intervals, it does on the sample.
"""

import itertools
import time
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from modelsel._data.chunks.census import census_of, weights_of
from modelsel._data.chunks.chunks import Census, Chunk, Chunks
from modelsel._data.chunks.collections import as_chunks
from modelsel._data.chunks.drawing import Parting
from modelsel._data.splits import Validation
from modelsel._estimators.additive.fitting import is_restricted
from modelsel._estimators.additive.intake import TermRows, check_terms, learn_term_encoding
from modelsel._estimators.fitting import model_to_fit
from modelsel._estimators.intake import Checked, Remarks, as_seed, checked, learn_encoding, set_up
from modelsel._estimators.setup import Setup
from modelsel._estimators.targets import effective_share, with_class_weight
from modelsel._interfaces.arrays import Matrix
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._models.linear import Linear
from modelsel._objective.chunked.blocks import targets_of
from modelsel._objective.chunked.dataset import read_chunks, require_sums
from modelsel._objective.memory import USUAL_MEMORY
from modelsel._registry.registry import as_part
from modelsel._runtime.progress import Show
from modelsel._search.budget import as_seconds
from modelsel._tables.columns import Category
from modelsel._tables.digest import MOST_LEVELS, Digest, as_table, from_digest
from modelsel._tables.encoding import Encoding
from modelsel._tables.terms.encoding import TermEncoding
from modelsel._tables.terms.kinds import Offset
from modelsel._tables.terms.values import Values

_FOLDS = 5


def chunked_rows(
    estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any, groups: Any, show: Show
) -> Setup | TermRows:
    """X is a Dask collection, or `Chunks` that hold the other arguments too."""
    deadline, seed = time.time() + as_seconds(estimator.max_seconds), as_seed(estimator.random_state)
    chunks = X if isinstance(X, Chunks) else as_chunks(X, y, sample_weight=sample_weight, groups=groups)
    model, passes = _model_of(estimator, chunks.n_columns), itertools.count(1)
    Parting.of(estimator.validation, Census(lengths=()), seed)  # it refuses leave-one-out
    amounts = as_part(estimator.loss, Loss) if hasattr(estimator, "loss") else None
    chunks = attrs.evolve(chunks, on_pass=lambda purpose: show(f"pass {next(passes)}: {purpose}"))
    census = chunks.census or census_of(chunks, is_categorical=amounts is None)
    chunks = attrs.evolve(chunks, census=census, lengths=census.lengths)

    checking = chunks.then(partial(_with_checked_targets, amounts)) if amounts else chunks
    has_names = isinstance(X, Chunks) or hasattr(X, "columns")
    encoding, remarks, loss = from_digest(checking, seed, partial(_learn, clone(estimator), has_names))

    if amounts is None and estimator.class_weight is not None:
        chunks = chunks.then(partial(_weighted_by_class, _class_factors(census, estimator.class_weight)))
    has_terms = isinstance(encoding, TermEncoding)
    if isinstance(encoding, TermEncoding):
        chunks = chunks.then(partial(_with_offset, encoding))
    chunks = attrs.evolve(chunks, encode=partial(_matrix, encoding), n_columns=len(encoding.owners))
    validation = _validation(estimator, chunks, census)
    data = read_chunks(chunks, model, loss, validation, seed, encoding.owners, has_terms, USUAL_MEMORY)

    sample = checked(estimator, data.survey.sample["X"], data.y, None, data.group_labels)
    given = attrs.evolve(sample, weights=data.weights, seed=seed, deadline=deadline, chunked=data)
    if isinstance(encoding, Encoding):
        return set_up(estimator, given, show, (encoding, remarks))
    remarks.warn()
    return TermRows(given, encoding, _values(encoding, given.rows), remarks.notes)


def _model_of(estimator: BaseEstimator, n_columns: int) -> Model:
    if estimator.terms is not None:
        check_terms(estimator)
        return Linear()
    model = model_to_fit(estimator.model, estimator.regularizer)
    if model is None:
        raise InputError(
            "The default model has trees, kernels and nets, which need all rows in one place. For Dask's rows, pass "
            "model=Linear() or terms='auto'. Or compute a sample of the rows, and fit to that."
        )
    require_sums(model, n_columns)
    return model


def _validation(estimator: BaseEstimator, chunks: Chunks, census: Census) -> Validation | None:
    """Terms need no folds to be tuned, but the intervals of grouped rows need them."""
    has_intervals_by_group = "groups" in chunks.pieces and hasattr(estimator, "loss")
    needs_none = (
        estimator.terms is not None and is_restricted(estimator.strategy) and not has_intervals_by_group
    )
    if estimator.validation is not None or needs_none:
        return estimator.validation  # type: ignore[no-any-return]
    return int(np.clip(chunks.n_rows if census.groups is None else len(census.groups), 2, _FOLDS))


def _learn(
    estimator: BaseEstimator, has_names: bool, digest: Digest
) -> tuple[Encoding | TermEncoding, Remarks, Loss]:
    table = digest.table if has_names else digest.table.to_numpy()
    given = attrs.evolve(
        checked(estimator, table, digest.y, digest.weights, None), gaps=digest.gaps_in_words()
    )
    encoding, remarks = _of_kind(estimator, given)
    crowded = set(itertools.compress(encoding.names, digest.is_crowded))
    for column in encoding.inputs if isinstance(encoding, TermEncoding) else encoding.columns:
        if isinstance(column, Category) and column.name in crowded:
            raise InputError(
                f"Column {column.name!r} has more than {MOST_LEVELS:,} levels, which is the limit for Dask's rows. "
                "Leave it out, or merge its rare levels."
            )
    return encoding, remarks, given.loss


def _of_kind(estimator: BaseEstimator, given: Checked) -> tuple[Encoding | TermEncoding, Remarks]:
    return (
        learn_encoding(estimator, given)
        if estimator.terms is None
        else learn_term_encoding(estimator, given)[:2]
    )


def _class_factors(census: Census, class_weight: Any) -> pd.Series:
    """Each class counts here as one row, with the weight of all of its own."""
    assert census.class_masses is not None
    assert census.classes is not None
    masses = census.class_masses.to_numpy()
    factors = with_class_weight(masses, census.classes, census.classes, class_weight) / np.where(
        masses, masses, 1
    )
    factors *= effective_share(factors, masses) / np.average(factors, weights=masses)
    return pd.Series(factors, index=census.classes)


def _with_checked_targets(loss: Loss, chunk: Chunk) -> Chunk:
    """Later, a refusal could no longer name the chunk."""
    targets_of(np.asarray(chunk.y), loss, None)
    return chunk


def _weighted_by_class(factors: pd.Series, chunk: Chunk) -> Chunk:
    weights, by_class = weights_of(chunk), factors.reindex(np.ravel(chunk.y)).to_numpy()
    return attrs.evolve(chunk, sample_weight=by_class if weights is None else weights * by_class)


def _with_offset(encoding: TermEncoding, chunk: Chunk) -> Chunk:
    offsets = attrs.evolve(encoding, terms=tuple(term for term in encoding.terms if isinstance(term, Offset)))
    return attrs.evolve(chunk, offset=offsets.offset(_values(offsets, chunk.X)))


def _matrix(encoding: Encoding | TermEncoding, X: Any) -> Matrix:
    if isinstance(encoding, TermEncoding):
        return encoding.matrix(_values(encoding, X))
    return encoding.transform(as_table(X))[0]


def _values(encoding: TermEncoding, X: Any) -> Values:
    return encoding.transform(as_table(X).set_axis(encoding.names, axis=1))[0]
