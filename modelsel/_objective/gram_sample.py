"""A squared error and its derivatives from the rows' moments, at a cost that does not depend on their number."""

from functools import cached_property

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, read_only
from modelsel._objective.moments import Moments, MomentSource
from modelsel._objective.point import Point, SummedSample
from modelsel._objective.sample import Sample
from modelsel._objective.task import Task

_LEAST_ERROR = 1e-8  # of the terms that cancel to give it: below this, too few of its digits are right


class GramSample(SummedSample):
    """Rows that are tall enough to be read through their Gram matrix."""

    def __init__(self, task: Task, rows: Ints, source: MomentSource, centre: Floats | None = None) -> None:
        super().__init__(task, rows, centre, is_copied=False)
        self._source = source

    @cached_property
    def moments(self) -> Moments:
        moments = self._source.of(self.rows)
        return (
            moments if self.centre is None else attrs.evolve(moments, x_centre=moments.x_centre - self.centre)
        )

    def less(self, centre: Floats) -> Sample:
        return GramSample(self.task, self.rows, self._source, centre)

    def summed_point(self, weights: Floats) -> Point | None:
        point = GramPoint(self, weights)
        return point if point.is_accurate else None


class GramPoint(Point):
    def __init__(self, sample: GramSample, weights: Floats) -> None:
        super().__init__(sample, weights)
        self._moments = moments = sample.moments
        slopes, self._at_centre = self._split(weights)
        self._at_centre -= moments.y_centre
        self._covariances = moments.xx @ slopes - moments.xy  # of the columns with the residuals
        spread = moments.yy.sum() + np.vdot(slopes, self._covariances - moments.xy)
        self.error = float(spread + self._at_centre @ self._at_centre)
        terms = moments.yy.sum() + moments.xx.diagonal() @ np.square(slopes).sum(axis=1)
        self.is_accurate = self.error >= _LEAST_ERROR * terms

    @cached_property
    def gradient(self) -> Floats:
        return read_only(self._by_weight(self._covariances, self._at_centre))

    def hessian_product(self, tangent: Floats, exact: bool) -> Floats:
        slopes, at_centre = self._split(tangent)
        return self._by_weight(self._moments.xx @ slopes, at_centre)

    def hessian_along(self, tangents: Floats) -> Floats:
        count, centre = tangents.shape[1], self._moments.x_centre
        matrix = tangents.reshape(-1, self.task.n_outputs * count)  # as if they were further outputs
        slopes, biases = matrix[: len(centre)], matrix[len(centre) :]
        at_centre = (centre @ slopes + biases.sum(axis=0)).reshape(-1, count)
        about_centre = slopes.reshape(-1, count).T @ (self._moments.xx @ slopes).reshape(-1, count)
        return np.asarray(2 * (about_centre + at_centre.T @ at_centre))

    def hessian_diagonal(self, exact: bool) -> Floats:
        task, moments = self.task, self._moments
        squares = np.append(moments.xx.diagonal() + moments.x_centre**2, np.ones(int(task.has_intercept)))
        return np.asarray(2 * squares.repeat(task.n_outputs))

    def build_hessian(self, exact: bool) -> Floats:
        task, moments = self.task, self._moments
        centre = np.append(moments.x_centre, np.ones(int(task.has_intercept)))
        matrix = np.outer(centre, centre)
        matrix[: len(moments.xx), : len(moments.xx)] += moments.xx
        return np.asarray(np.kron(matrix, 2 * np.eye(task.n_outputs)))

    def _split(self, weights: Floats) -> tuple[Floats, Floats]:
        """The slopes, and the outputs at the centre of the columns."""
        centre, matrix = self._moments.x_centre, weights.reshape(-1, self.task.n_outputs)
        slopes, biases = matrix[: len(centre)], matrix[len(centre) :]
        return slopes, centre @ slopes + biases.sum(axis=0)

    def _by_weight(self, covariances: Floats, at_centre: Floats) -> Floats:
        slopes = (covariances + np.outer(self._moments.x_centre, at_centre)).ravel()
        return 2 * (np.concatenate([slopes, at_centre]) if self.task.has_intercept else slopes)
