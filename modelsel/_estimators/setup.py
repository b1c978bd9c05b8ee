"""What every model of one estimator's fit shares: the encoded rows and the settings."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._data.splits import Validation
from modelsel._estimators.features import Feature, transformed
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._problem.problem import Problem
from modelsel._registry.registry import as_part
from modelsel._search.strategy import Strategies
from modelsel._tables.encoding import Encoding

_MOST_LOO_CELLS = 1e7
_MOST_LOO_WORK = 2e9


@attrs.frozen(eq=False, kw_only=True)
class Setup:
    """`deadline` is on the clock of `time.time`, which other processes share. `show` reports progress."""

    encoding: Encoding
    X: Floats
    y: NDArray[Any]
    n_outputs: int
    weights: Floats
    groups: Ints | None
    loss: Loss
    regularizer: Regularizer | str | None
    strategy: Strategies
    validation: Validation | None
    seed: int
    deadline: float
    n_jobs: int | None
    notes: tuple[str, ...]
    show: Callable[[str], None]

    def problem(
        self, model: Model, features: tuple[Feature, ...] = (), leave_one_out: bool = True
    ) -> tuple[Problem, float]:
        """The problem of one model, and what its y was divided by."""
        X = transformed(self.X, features)
        layout = model.layout(X.shape[1], self.n_outputs)
        regularizer = self._regularizer(features, layout)
        # A penalty that spans a net's layers depends on the units of y.
        is_scaled = layout.has_hidden_units and capabilities.is_squared_error(self.loss)
        scale = _spread(self.y, self.weights) if is_scaled else 1.0
        validation = self.validation
        if (
            validation is None
            and model.is_linear
            and regularizer.is_quadratic
            and self._loo_is_cheap(*X.shape)
        ):
            validation = "loo"
        if validation is None or (isinstance(validation, str) and validation == "loo" and not leave_one_out):
            separable = np.count_nonzero(self.weights) if self.groups is None else self.groups.max() + 1
            validation = int(np.clip(separable, 2, 5))
        problem = Problem(
            X,
            self.y / scale if is_scaled else self.y,
            model=model,
            regularizer=regularizer,
            loss=self.loss,
            validation=validation,
            sample_weight=self.weights,
            groups=self.groups,
            seed=self.seed,
            input_groups=None if features else self.encoding.owners,
        )
        return problem, scale

    def _loo_is_cheap(self, n_rows: int, n_columns: int) -> bool:
        coupled = 1 if capabilities.is_squared_error(self.loss) else self.n_outputs
        cells = n_rows * n_columns * coupled**2
        work = cells * coupled * min(n_rows, n_columns)
        return self.groups is None and cells <= _MOST_LOO_CELLS and work <= _MOST_LOO_WORK

    def _regularizer(self, features: tuple[Feature, ...], layout: Layout) -> Regularizer:
        names, owners = self.encoding.names, self.encoding.owners
        if features:
            labels = [names[owner] for owner in owners]
            return WeightDecay(reduce(lambda labels, feature: feature.labels(labels), features, labels))
        # The weights of a formula, such as a peak's width, belong to no column.
        default = WeightDecay("layer" if len(owners) and layout.input.max(initial=-1) < 0 else "input")
        given = default if self.regularizer is None else self.regularizer
        return capabilities.for_encoded_columns(as_part(given, Regularizer), names, owners)


def _spread(y: Floats, weights: Floats) -> float:
    deviations = y - np.average(y, axis=0, weights=weights)
    spread = float(np.sqrt(np.average(np.square(deviations), axis=0, weights=weights).mean()))
    return spread if np.ptp(y[weights > 0], axis=0).any() else 1.0
