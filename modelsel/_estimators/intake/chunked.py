"""The intake's one door, and the way of Dask's rows through it.

One pass learns their columns, and the next measures them as encoded. Learners then get a sample of the rows, whose
problems have all rows behind them. What is done row by row, such as calibrating intervals, is done on the sample.
"""

import itertools
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from modelsel._data.chunks.census import census_of, weights_of
from modelsel._data.chunks.chunks import Census, Chunk, Chunks
from modelsel._data.chunks.collections import as_chunks, is_dask
from modelsel._data.chunks.drawing import Parting
from modelsel._data.splits import Validation
from modelsel._design.design import Design
from modelsel._design.digest import MOST_LEVELS, Digest, as_table, from_digest
from modelsel._design.plan import Plan, Remarks
from modelsel._estimators.intake.memory import Checked, Intake, weights_for
from modelsel._estimators.intake.targets import effective_share, with_class_weight
from modelsel._estimators.settings import Settings
from modelsel._interfaces.arrays import Matrix
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._objective.chunked.blocks import targets_of
from modelsel._objective.chunked.dataset import ChunkedDataset, read_chunks, require_sums
from modelsel._objective.memory import USUAL_MEMORY
from modelsel._problem.checks import check_chunked
from modelsel._problem.problem import Problem
from modelsel._runtime.progress import Show

_FOLDS = 5


def take_in(settings: Settings, X: Any, y: Any, sample_weight: Any, groups: Any, show: Show) -> Intake:
    """X may also be `Chunks` that hold the other arguments."""
    if settings.loss is not None and (isinstance(X, Chunks) or is_dask(X)):
        check_chunked(settings.loss)
    if isinstance(X, Chunks):
        return _of_chunks(settings, X, True, show)
    if is_dask(X):
        return _of_chunks(
            settings, as_chunks(X, y, sample_weight=sample_weight, groups=groups), hasattr(X, "columns"), show
        )
    return Checked.of(settings, X, y, sample_weight, groups).intake(settings, show=show)


def _of_chunks(settings: Settings, chunks: Chunks, has_names: bool, show: Show) -> Intake:
    model, passes, amounts, seed = (
        settings.learner.one_model,
        itertools.count(1),
        None if settings.is_classifier else settings.loss,
        settings.seed,
    )
    if model is None:
        raise InputError(
            "The default model has trees, kernels and nets, which need all rows in one place. For Dask's rows, pass "
            "model=Linear() or terms='auto'. Or compute a sample of the rows, and fit to that."
        )
    require_sums(model, chunks.n_columns)
    Parting.of(settings.validation, Census(lengths=()), seed)  # it refuses leave-one-out
    chunks = attrs.evolve(chunks, on_pass=lambda purpose: show(f"pass {next(passes)}: {purpose}"))
    census = chunks.census or census_of(chunks, is_categorical=amounts is None)
    chunks = attrs.evolve(chunks, census=census, lengths=census.lengths)
    checking = chunks.then(partial(_with_checked_targets, amounts)) if amounts else chunks
    design, remarks, loss, has_gaps = from_digest(checking, seed, partial(_learn, settings, has_names))
    if settings.class_weight is not None:
        chunks = chunks.then(partial(_weighted_by_class, _class_factors(census, settings.class_weight)))
    if settings.plan.needs_complete_rows and has_gaps:
        chunks = chunks.then(partial(_without_gaps, settings.plan, design))
    if design.offsets:
        chunks = chunks.then(partial(_with_offset, design))
    chunks = attrs.evolve(chunks, encode=partial(_matrix, design), n_columns=design.width)
    validation = _validation(settings, chunks, census)
    data = read_chunks(
        chunks, model, loss, validation, seed, design.owners, design.counts_weights, USUAL_MEMORY
    )
    sample = Checked.of(settings, data.survey.sample["X"], data.y, None, data.group_labels)
    given = attrs.evolve(sample, weights=data.weights)
    return given.through(
        settings, design, remarks, given.values(design), show=show, new_problem=partial(_problem, data)
    )


def _problem(data: ChunkedDataset, X: Matrix, **options: Any) -> Problem:
    """The data set has its own rows and folds, which take the place of the sample's."""
    return Problem(data, **options)


def _validation(settings: Settings, chunks: Chunks, census: Census) -> Validation | None:
    """The folds must be known before the first pass. A regressor's intervals need them if the rows are grouped."""
    needs_folds = settings.learner.needs_folds or ("groups" in chunks.pieces and not settings.is_classifier)
    if settings.validation is not None or not needs_folds:
        return settings.validation
    return int(np.clip(chunks.n_rows if census.groups is None else len(census.groups), 2, _FOLDS))


def _learn(settings: Settings, has_names: bool, digest: Digest) -> tuple[Design, Remarks, Loss, bool]:
    given = Checked.of(
        settings, digest.table if has_names else digest.table.to_numpy(), digest.y, digest.weights, None
    )
    design, remarks = given.design(settings, digest.gaps_in_words())
    for column, source in zip(design.inputs, design.sources, strict=True):
        if column.n_levels and digest.is_crowded[source]:
            raise InputError(
                f"Column {column.name!r} has more than {MOST_LEVELS:,} levels, which is the limit for Dask's rows. "
                "Leave it out, or merge its rare levels."
            )
    return design.settled(), remarks._replace(values=None), given.loss, bool(digest.gaps.any())


def _class_factors(census: Census, class_weight: Any) -> pd.Series:
    """Each class counts here as one row, with the weight of all of its own."""
    assert census.class_masses is not None
    assert census.classes is not None
    masses = census.class_masses.to_numpy()
    factors = with_class_weight(masses, census.classes, class_weight) / np.where(masses, masses, 1)
    factors *= effective_share(factors, masses) / np.average(factors, weights=masses)
    return pd.Series(factors, index=census.classes)


def _with_checked_targets(loss: Loss, chunk: Chunk) -> Chunk:
    """Later, a refusal could no longer name the chunk."""
    targets_of(np.asarray(chunk.y), loss, None)
    return chunk


def _weighted_by_class(factors: pd.Series, chunk: Chunk) -> Chunk:
    weights, by_class = weights_of(chunk), factors.reindex(np.ravel(chunk.y)).to_numpy()
    return attrs.evolve(chunk, sample_weight=by_class if weights is None else weights * by_class)


def _without_gaps(plan: Plan, design: Design, chunk: Chunk) -> Chunk:
    values, weights = _values(design, chunk.X), weights_of(chunk)
    return attrs.evolve(
        chunk, sample_weight=weights_for(plan, values, np.ones(len(values)) if weights is None else weights)
    )


def _with_offset(design: Design, chunk: Chunk) -> Chunk:
    return attrs.evolve(chunk, offset=design.offset_of(as_table(chunk.X).set_axis(design.names, axis=1)))


def _matrix(design: Design, X: Any) -> Matrix:
    return design(_values(design, X))


def _values(design: Design, X: Any) -> Matrix:
    return design.read(as_table(X).set_axis(design.names, axis=1))[0]
