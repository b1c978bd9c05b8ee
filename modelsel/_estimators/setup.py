"""What every model of one estimator's fit shares: the encoded rows and the settings."""

from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modelsel._data.splits import Validation
from modelsel._estimators.features import Effects, Feature
from modelsel._estimators.predictor import made_dense, readable
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._objective.chunked.dataset import ChunkedDataset
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._problem.problem import Problem
from modelsel._registry.registry import as_part
from modelsel._runtime.progress import Show
from modelsel._search.strategy import Strategies
from modelsel._tables.encoding import Encoding

_MOST_LOO_CELLS = 1e7
_MOST_LOO_WORK = 2e9


@attrs.frozen(eq=False, kw_only=True)
class Setup:
    """The rows that models are fitted to, and how to fit them.

    Attributes:
        X: The encoded rows, or what `effects` makes of them.
        chunked: Dask's rows, with their folds. The rows here are then its sample.
        labels: The column names that the user's table came with.
        candidates: The estimator's setting, as the user gave it.
        deadline: On the clock of `time.time`, which other processes share.
        show: Reports progress.
    """

    encoding: Encoding
    X: Matrix
    chunked: ChunkedDataset | None = None
    effects: Effects | None = None
    labels: pd.Index | None
    y: NDArray[Any]
    n_outputs: int
    weights: Floats
    groups: Ints | None
    loss: Loss
    regularizer: Regularizer | str | None
    strategy: Strategies
    candidates: object = None
    validation: Validation | None
    seed: int
    deadline: float
    n_jobs: int | None
    notes: tuple[str, ...]
    show: Show

    @property
    def features(self) -> tuple[Feature, ...]:
        """What turns encoded rows into the like of X."""
        return () if self.effects is None else (self.effects,)

    @property
    def owners(self) -> Ints:
        """For each column of X, the position of the table's column that it comes from."""
        owners = self.encoding.owners
        return owners if self.effects is None else owners[self.effects.sources]

    @property
    def group_names(self) -> list[str]:
        """For each column of X, the name of the group whose decay it shares by default."""
        groups = self.encoding.groups
        return groups if self.effects is None else [groups[source] for source in self.effects.sources]

    def problem(self, model: Model, leave_one_out: bool = True) -> tuple[Problem, float]:
        """The problem of one model, and what its y was divided by."""
        X = self.X
        layout = model.layout(X.shape[1], self.n_outputs)
        regularizer = self._regularizer(layout)
        # A penalty that spans a net's layers depends on the units of y.
        is_scaled = layout.has_hidden_units and capabilities.is_squared_error(self.loss)
        scale = spread_of(self.y, self.weights) if is_scaled else 1.0
        validation = self.validation
        is_loo = isinstance(validation, str) and validation == "loo"
        if validation is None or (is_loo and not leave_one_out):
            has_loo = (
                leave_one_out
                and model.is_linear
                and regularizer.is_quadratic
                and not self.encoding.is_of_matrix
            )
            validation = default_validation(
                X.shape if has_loo else None, self.loss, self.n_outputs, self.weights, self.groups
            )
        problem = Problem(
            self.chunked or (made_dense(X) if isinstance(validation, str) else readable(X, model)),
            self.y / scale if is_scaled else self.y,
            model=model,
            regularizer=regularizer,
            loss=self.loss,
            validation=validation,
            sample_weight=self.weights,
            groups=None if isinstance(validation, list) else self.groups,
            seed=self.seed,
            input_groups=self.owners,
        )
        return problem, scale

    def _regularizer(self, layout: Layout) -> Regularizer:
        if self.regularizer is not None:
            given = as_part(self.regularizer, Regularizer)
            return capabilities.for_encoded_columns(given, self.encoding.names, self.owners)
        # The weights of a formula, such as a peak's width, belong to no column.
        is_formula = self.X.shape[1] and layout.input.max(initial=-1) < 0
        if is_formula or self.encoding.is_of_matrix:
            return WeightDecay("layer")
        return WeightDecay(self.group_names)


def default_validation(
    shape: tuple[int, int] | None, loss: Loss, n_outputs: int, weights: Floats, groups: Ints | None
) -> Validation:
    """Leave-one-out where it is cheap for an X of this `shape`, which is None if the model cannot use it."""
    if shape is not None and groups is None:
        coupled = 1 if capabilities.is_squared_error(loss) else n_outputs
        cells = shape[0] * shape[1] * coupled**2
        if cells <= _MOST_LOO_CELLS and cells * coupled * min(shape) <= _MOST_LOO_WORK:
            return "loo"
    return int(np.clip(np.count_nonzero(weights) if groups is None else groups.max() + 1, 2, 5))


def spread_of(y: Floats, weights: Floats) -> float:
    deviations = y - np.average(y, axis=0, weights=weights)
    spread = float(np.sqrt(np.average(np.square(deviations), axis=0, weights=weights).mean()))
    return spread if np.ptp(y[weights > 0], axis=0).any() else 1.0
