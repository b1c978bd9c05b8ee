"""Samples whose error, gradient and Hessian are those of all rows in some parts.

What else a point gives, row by row, is of the sampled rows alone.
"""

from __future__ import annotations

from functools import cached_property
from typing import TypeVar

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, read_only
from modelsel._objective.chunked.dataset import ChunkedDataset
from modelsel._objective.chunked.expansions import Expansion
from modelsel._objective.chunked.passes import Passes
from modelsel._objective.gram_sample import GramPoint, GramSample
from modelsel._objective.moments import Moments
from modelsel._objective.point import OfPredictions, Point, SummedSample
from modelsel._objective.sample import Sample
from modelsel._objective.task import Task

_Answer = TypeVar("_Answer")


class SurveyedSample(GramSample):
    """A least-squares sample that works from the moments of the first pass."""

    def __init__(self, task: Task, rows: Ints, data: ChunkedDataset, centre: Floats | None = None) -> None:
        Sample.__init__(self, task, rows, centre)
        self._data = data
        data.parts_of(rows)

    @cached_property
    def moments(self) -> Moments:
        moments = self._data.moments(self.rows)
        if not self.task.has_intercept:
            return moments.about_zero()
        return (
            moments if self.centre is None else attrs.evolve(moments, x_centre=moments.x_centre - self.centre)
        )

    def less(self, centre: Floats) -> Sample:
        return SurveyedSample(self.task, self.rows, self._data, centre)

    def summed_point(self, weights: Floats) -> Point:
        point = GramPoint(self, weights)
        if not point.is_accurate:  # a nearly perfect fit: the sampled rows give more of its error's digits
            point.error = Point(self, weights).error
        return point


class PassedSample(SummedSample):
    """A sample under any other loss, which takes a pass for each set of weights."""

    def __init__(
        self, task: Task, rows: Ints, parts: frozenset[int], passes: Passes, centre: Floats | None = None
    ) -> None:
        super().__init__(task, rows, centre)
        self.parts, self.passes = parts, passes

    def less(self, centre: Floats) -> Sample:
        return PassedSample(self.task, self.rows, self.parts, self.passes, centre)

    def summed_point(self, weights: Floats) -> Point:
        return _PassedPoint(self, weights)


class _PassedPoint(Point):
    """A point from a pass. All passes share one centre, so their biases differ by the slopes times `_shift`."""

    def __init__(self, sample: PassedSample, weights: Floats) -> None:
        super().__init__(sample, weights)
        self._parts, self._passes = sample.parts, sample.passes
        self._shift, self._centred = self._passes.centre, weights.copy()
        if self._shift is not None:
            self._shift = self._shift if sample.centre is None else self._shift - sample.centre
            matrix = self._centred.reshape(-1, self.task.n_outputs)
            matrix[-1] += self._shift @ matrix[:-1]

    @cached_property
    def error(self) -> float:
        return float(self._expansion.loss / self._expansion.mass)

    @cached_property
    def gradient(self) -> Floats:
        return read_only(self._in_own_weights(self._expansion.gradient / self._expansion.mass))

    def hessian_product(self, tangent: Floats, exact: bool) -> Floats:
        return self.hessian(exact) @ tangent

    def hessian_along(self, tangents: Floats) -> Floats:
        return np.asarray(tangents.T @ self.hessian(exact=False) @ tangents)

    def hessian_diagonal(self, exact: bool) -> Floats:
        return self.hessian(exact).diagonal()

    def build_hessian(self, exact: bool) -> Floats:
        return self._in_own_weights(self._in_own_weights(self._expansion.hessian / self._expansion.mass).T)

    def from_predictions(self, work: OfPredictions[_Answer], *others: Point) -> _Answer:
        points = [each for each in (self, *others) if isinstance(each, _PassedPoint)]
        weights = {part: each._centred for each in points for part in each._parts}
        return self._passes.from_predictions(weights, work)

    def measure_dispersion(self) -> float:
        return self._passes.dispersion(self._parts, self._centred)

    def expected_hessian(self) -> Floats:
        hessian = self._passes.expected_hessian(self._parts, self._centred)
        return self._in_own_weights(self._in_own_weights(hessian).T)

    @cached_property
    def _expansion(self) -> Expansion:
        return self._passes.expansion(self._parts, self._centred)

    def _in_own_weights(self, gradients: Floats) -> Floats:
        """Convert a gradient, or columns of them, from the passes' centre to this sample's."""
        if self._shift is None:
            return gradients
        by_column = gradients.reshape(len(self._shift) + 1, -1)
        return np.reshape(by_column + np.outer(np.append(self._shift, 0), by_column[-1]), gradients.shape)
