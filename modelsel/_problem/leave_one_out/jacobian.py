"""The Jacobian of a sample's outputs, row by row."""

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._objective.point import Point


class Jacobian:
    """The Jacobian, shaped (rows, outputs, weights). That of a model with a design matrix is not formed."""

    def __init__(self, point: Point) -> None:
        sample, task = point.sample, point.task
        self._n_outputs, self._n_features = task.n_outputs, task.features.shape[1]
        self._design = sample.design.dense(task.has_intercept) if task.has_design else None
        if self._design is None:
            self._dense = np.ascontiguousarray(task.model.jacobian(point.weights, sample.features))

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
        """Compute `other[i] @ jacobian[i].T` for each row i. `other` has the Jacobian's shape."""
        if self._design is None:
            return other @ self._dense.mT
        blocks = other.reshape(len(other), self._n_outputs, -1, self._n_outputs)
        return np.asarray(np.einsum("iapb,ip->iab", blocks, self._design))

    def in_design(self, cotangent: Floats) -> Floats:
        """Turn a derivative in the Jacobian into a derivative in the design matrix."""
        blocks = cotangent.reshape(len(cotangent), self._n_outputs, -1, self._n_outputs)
        return np.asarray(np.einsum("iapa->ip", blocks)[:, : self._n_features])
