"""The Jacobian of a sample's outputs, row by row."""

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._parts.linear import Linear
from modelsel._service.sample import Point


class Jacobian:
    """Shaped (rows, outputs, weights). Each output of a linear model has its own weights, which saves most work."""

    def __init__(self, point: Point) -> None:
        model, X = point.sample.task.model, point.sample.X
        self._n_outputs = point.outputs.shape[1]
        self._design: Floats | None = None
        if type(model) is Linear:
            self._design = np.column_stack([X, np.ones(len(X))]) if model.bias else X
        else:
            self._dense = np.ascontiguousarray(model.jacobian(point.weights, X))

    def dense(self) -> Floats:
        if self._design is None:
            return self._dense
        blocks = self._design[:, None, :, None] * np.eye(self._n_outputs)[:, None, :]
        return blocks.reshape(len(blocks), self._n_outputs, -1)

    def times(self, columns: Floats) -> Floats:
        """The change of the outputs along each column, shaped (rows, outputs, columns)."""
        flat = self._dense.reshape(-1, len(columns)) if self._design is None else self._design
        return np.reshape(flat @ columns.reshape(flat.shape[1], -1), (-1, self._n_outputs, columns.shape[1]))

    def paired(self, other: Floats) -> Floats:
        """Each row of `other`, shaped like this, times that row of this transposed."""
        if self._design is None:
            return other @ self._dense.mT
        blocks = other.reshape(len(other), self._n_outputs, -1, self._n_outputs)
        return np.asarray(np.einsum("iapb,ip->iab", blocks, self._design))
