"""Partial dependence: the mean prediction when one column is changed in every row."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from modelsel._assessing.models import own_fit, values_of
from modelsel._design.columns.column import Sweep
from modelsel._design.safe_sweeps import safe_sweeps
from modelsel._files.roles import Rows
from modelsel._inference.fitted import Fitted
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._report.outside import with_values

_MOST_ROWS, _FEWEST_ROWS = 300, 20
_CELLS = 80_000  # in the sample, of the table and its encoding
_CELLS_AT_ONCE = 2_000_000


class Dependence:
    """The effects of a table's columns on some of a model's outputs, over a sample of the rows.

    The design of `reader` chooses the values to try.
    """

    def __init__(self, model: Any, reader: Fitted, data: Rows, outputs: Sequence[int]) -> None:
        self._model, self._design, self._X = model, (design := reader.predictor.design), data.X
        width = len(design.columns) + (0 if design.is_sparse else design.width)
        size = min(max(_CELLS // width, _FEWEST_ROWS), _MOST_ROWS, len(data.y))
        # Evenly spaced rows could all fall on one weekday or in one shop.
        rows = np.random.default_rng(0).choice(len(data.y), size, replace=False)
        self._rows, self._outputs, self._values = rows, list(outputs), values_of(reader, data.X)
        self._sample, self._weights = self._values[rows], data.weights[rows]

    def effects(self, position: int) -> Iterator[tuple[Sweep, Floats]]:
        """Give each picture of one of the table's columns, with a row of mean predictions for each of its points."""
        design, size = self._design, len(self._sample)
        for at in np.flatnonzero(design.sources == position).tolist():
            if design.inputs[at].name in design.summaries:
                continue
            for sweep in safe_sweeps(
                design.inputs[at], self._values[:, at], self._sample[:, at], partial(self._heights, at)
            ):
                cells = np.broadcast_to(sweep.values.reshape(count := len(sweep.values), -1), (count, size))
                predicted = self._predicted(at, np.tile(np.arange(size), count), cells.ravel())
                yield sweep, np.average(predicted.reshape(count, size, -1), axis=1, weights=self._weights)

    def _heights(self, at: int, values: Floats) -> Floats:
        return self._predicted(at, np.zeros(len(values), dtype=np.intp), values)[:, 0]

    def _predicted(self, at: int, rows: Ints, values: Floats) -> Floats:
        """Predict these rows of the sample, with these values of one input."""
        parts = []
        for part in np.array_split(
            np.arange(len(rows)), 1 + len(rows) * self._sample.shape[1] // _CELLS_AT_ONCE
        ):
            parts.append(self._changed(at, rows[part], values[part]))
        return np.concatenate(parts)[:, self._outputs]

    def _changed(self, at: int, rows: Ints, values: Floats) -> Floats:
        if (fitted := own_fit(self._model)) is None:
            position = int(self._design.sources[at])
            return with_values(self._model, self._X, self._rows[rows], position, self._values[:, at], values)
        changed = self._sample[rows]
        changed[:, at] = values
        return fitted.predictor.predict(self._design.completed(changed))
