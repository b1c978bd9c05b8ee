"""Chunked rows as the engine sees them: a sample that stands for them, and exact sums over each part."""

from __future__ import annotations

from functools import reduce
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from modelsel._data.chunks.census import census_of, is_few
from modelsel._data.chunks.chunks import Census, Chunks
from modelsel._data.chunks.drawing import Parting
from modelsel._data.dataset import Dataset
from modelsel._data.splits import Splits, Validation
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints, Matrix, issparse
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.protocols import declares
from modelsel._objective import memory
from modelsel._objective.chunked.blocks import Reader
from modelsel._objective.chunked.survey import Survey, survey_of
from modelsel._objective.moments import Moments, joined


@attrs.frozen(eq=False, kw_only=True, slots=False)
class ChunkedDataset(Dataset):
    """Chunked rows, with the arrays of a sample. Its weights are scaled so that each part has its true share.

    Attributes:
        parts: For each row of the sample. Its rows in some parts stand for all rows in those parts.
    """

    chunks: Chunks
    reader: Reader
    survey: Survey
    parts: Ints
    is_sample = True

    @property
    def has_costly_passes(self) -> bool:
        return not is_few(self.chunks.n_rows)

    def splits(self, is_categorical: bool) -> Splits:
        parting = self.reader.parting
        return Splits.of(parting.pairs(self.parts) or None, self, is_categorical, parting.seed)

    def parts_of(self, rows: Ints) -> frozenset[int]:
        counts = np.bincount(self.parts[rows])
        if not np.array_equal(counts, np.bincount(self.parts)[: len(counts)] * (counts > 0)):
            raise InputError(
                "Dask's rows cannot be split any further than into their folds. Pass three or more."
            )
        return frozenset(np.flatnonzero(counts).tolist())

    def moments(self, rows: Ints) -> Moments:
        """Return the centred moments of all rows in the parts that these sampled rows stand for."""
        return reduce(joined, [self.survey.moments[part] for part in sorted(self.parts_of(rows))])

    def count(self, rows: Ints) -> int:
        return sum(self.survey.counts[part] for part in self.parts_of(rows))

    def column_moments(self, features: Matrix, centred: bool) -> tuple[Floats, Floats]:
        moments = self.moments(self.rows)
        centre, variances = moments.x_centre, moments.xx.diagonal().clip(0)
        return (centre, variances) if centred else (np.zeros_like(centre), variances + centre**2)

    def mean_target(self) -> Floats:
        return self.moments(self.rows).y_centre

    def target_variance(self, offset: Floats | None) -> float:
        if offset is not None:
            return super().target_variance(offset)
        return float(self.moments(self.rows).yy.clip(0).mean())

    def without_inputs(self, loss: Loss) -> Dataset:
        constant = super().without_inputs(loss)
        if capabilities.is_squared_error(loss):  # two rows can have the mean and the variance of all
            moments = self.moments(self.rows)
            targets = moments.y_centre + np.sqrt(moments.yy.clip(0)) * [[-1], [1]]
            return attrs.evolve(constant.take(self.rows[[0, 0]]), targets=targets)
        return constant


def read_chunks(
    chunks: Chunks,
    model: Model,
    loss: Loss,
    validation: Validation | None,
    seed: int,
    input_groups: ArrayLike | None,
    absolute_weights: bool,
    max_memory: float,
) -> ChunkedDataset:
    """Count, split and survey the chunks. Whatever can be refused early is refused before the pass over X."""
    require_sums(model, chunks.n_columns)
    n_parts = Parting.of(validation, Census(lengths=()), seed).n_parts
    _check_size(model, chunks.n_columns, 1, n_parts, max_memory)
    census = chunks.census or census_of(chunks, loss.is_categorical)
    if census.classes is not None:
        _check_size(model, chunks.n_columns, loss.targets(census.classes).shape[1], n_parts, max_memory)
    chunks, parting = attrs.evolve(chunks, lengths=census.lengths), Parting.of(validation, census, seed)
    reader = Reader(
        model=model,
        loss=loss,
        classes=census.classes,
        parting=parting,
        n_columns=chunks.n_columns,
        encode=chunks.encode,
    )
    survey = survey_of(chunks, reader)
    if not survey.moments:
        raise InputError("sample_weight is zero in every row; at least one weight must be above zero.")
    sample, parts = survey.sample, survey.sample["part"]
    if census.classes is not None:
        _check_classes(census.classes, sample["y"])
    weights = sample.get("sample_weight", np.ones(len(parts)))
    masses = np.array([survey.moments[part].mass for part in parts.tolist()])
    weights = weights * masses / np.bincount(parts, weights)[parts]
    X = reader.encoded(sample["X"])
    X = X.toarray() if issparse(X) else X
    rows = X, sample["y"], loss, weights, sample.get("groups"), input_groups, sample.get("offset")
    plain = attrs.asdict(Dataset.checked(*rows, absolute_weights), recurse=False)
    return ChunkedDataset(**plain, chunks=chunks, reader=reader, survey=survey, parts=parts)


def require_sums(model: Model, n_columns: int) -> None:
    is_fixed = not (capabilities.depends_on_rows(model) or declares(model, "hyperparameters"))
    if not is_fixed or capabilities.design_matrix(model, np.ones((1, n_columns))) is None:
        raise InputError(
            f"{model} needs all rows in one place. For Dask's rows, use Linear() or an estimator with terms. "
            "Or compute a sample of the rows, and fit to that."
        )


def _check_size(model: Model, n_columns: int, n_outputs: int, n_parts: int, max_memory: float) -> None:
    size = len(model.layout(n_columns, n_outputs).layer)
    if (needed := memory.dense_bytes(size, n_parts + 1)) > max_memory:
        raise InputError(
            f"Dask's rows are summed into matrices over all {size:,} weights, which would take {needed / 1e9:,.3g} "
            f"GB, and max_memory is {max_memory / 1e9:,.3g} GB. Use fewer columns, levels or classes."
        )


def _check_classes(classes: Any, sampled: Any) -> None:
    for label in np.setdiff1d(classes, sampled).tolist():
        raise InputError(
            f"sample_weight is zero in every row of class {label!r}. Give it some weight, or drop its rows."
        )
