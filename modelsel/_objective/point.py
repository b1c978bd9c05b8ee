"""The mean loss over some rows at one set of weights, and its derivatives in the weights."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Floats, read_only
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.model import ForwardPass, times_curvature
from modelsel._interfaces.protocols import declares
from modelsel._linalg import stacks
from modelsel._linalg.blocks import Blocks
from modelsel._linalg.columns import row_slices
from modelsel._models.linear_pass import LinearPass
from modelsel._objective import memory
from modelsel._objective.sample import Sample
from modelsel._runtime.deadline import check_time

_Answer = TypeVar("_Answer")
# A function of the outputs, the targets and the rows' shares.
OfPredictions = Callable[[Floats, Floats, Floats], _Answer]


class Point:
    """The error at one set of weights, with each derivative computed on first use. `exact=False` is Gauss-Newton."""

    is_by_row = True  # whether `curvature` is the whole Hessian in the outputs

    def __init__(self, sample: Sample, weights: Floats) -> None:
        self.sample, self.task, self.weights = sample, sample.task, weights
        self._hessians: dict[bool, Floats] = {}

    @cached_property
    def forward(self) -> ForwardPass:
        return self.sample.forward_pass(self.weights)

    @cached_property
    def outputs(self) -> Floats:
        """The model's outputs plus the offset, which the loss compares with the sample's targets."""
        outputs, shape = self.forward.outputs(), (len(self.sample.targets), self.task.n_outputs)
        if outputs.shape != shape:  # NumPy would broadcast them in silence
            raise InputError(
                f"{type(self.task.model).__name__} gives outputs of shape {outputs.shape}, but y needs {shape}: "
                "a row for each row of X, and a column for each output."
            )
        return outputs if self.sample.offset is None else outputs + self.sample.offset

    @cached_property
    def error(self) -> float:
        return float(self.sample.shares @ self.task.loss.value(self.outputs, self.sample.targets))

    def row_errors(self) -> Floats:
        return self.task.loss.value(self.outputs, self.sample.targets)

    def row_slopes(self, changes: Floats) -> Floats:
        """Differentiate each row's loss along some changes of the outputs."""
        return np.asarray(np.vecdot(self.task.loss.gradient(self.outputs, self.sample.targets), changes))

    def from_predictions(self, work: OfPredictions[_Answer], *others: "Point") -> _Answer:
        """Call `work` on the predictions for these rows and those of `others` together, wherever the rows lie."""
        points = self, *others
        weights = np.concatenate([self.task.data.weights[each.sample.rows] for each in points])
        outputs = np.concatenate([each.outputs for each in points])
        targets = np.concatenate([each.sample.targets for each in points])
        return work(outputs, targets, weights / weights.sum())

    @cached_property
    def dispersion(self) -> float:
        if declares(self.task.loss, "measure_dispersion"):
            return self.measure_dispersion()
        return self.task.loss.estimate_dispersion(self.error, self.task.n_outputs)

    def measure_dispersion(self) -> float:
        return self.from_predictions(self.task.loss.measure_dispersion)

    @cached_property
    def cotangent(self) -> Floats:
        """The error's derivative in the outputs."""
        return self.sample.shares[:, None] * self.task.loss.gradient(self.outputs, self.sample.targets)

    @cached_property
    def curvature(self) -> Floats:
        """The error's second derivative in the outputs, row by row."""
        first, *others = self._blocks(8 * self.outputs.shape[1] ** 2)
        part = self._curvature_of(first)
        if not others:
            return part
        # With many classes it is by far the largest array, so its temporaries are kept small.
        whole = np.empty((len(self.outputs), *part.shape[1:]))
        whole[first] = part
        for rows in others:
            whole[rows] = self._curvature_of(rows)
        return whole

    @cached_property
    def curvature_diagonal(self) -> Floats:
        return stacks.diagonals(self.curvature)

    @property
    def has_curvature(self) -> bool:
        return any(self._curvature_of(rows).any() for rows in self._blocks(64 * self.outputs.shape[1] ** 2))

    @cached_property
    def gradient(self) -> Floats:
        return read_only(self.forward.vjp(self.cotangent))

    @cached_property
    def hessian_blocks(self) -> Blocks:
        """The diagonal blocks of the Gauss-Newton Hessian, for a model that gives them."""
        return Blocks(self.forward.hessian_blocks(self.curvature))

    @cached_property
    def output_blocks(self) -> Floats:
        """For each output of a design matrix, the Hessian in the weights of that output alone."""
        return self.sample.design.grams(self.curvature_diagonal.T, self.task.has_intercept)

    def times_curvature_root(self, by_row: Floats) -> Floats:
        """Multiply each row by an R for which R R' is its `curvature`."""
        return stacks.by_row(stacks.square_roots(self._curvature_for(exact=False)), by_row)

    def times_curvature(self, changes: Floats) -> Floats:
        """Multiply `changes`, shaped (rows, outputs, any), by the error's Hessian in the outputs."""
        return times_curvature(self.curvature, changes)

    def product_through(self, forward: ForwardPass, tangent: Floats) -> Floats:
        """Give `hessian_product` in the weights of another linear model of the same rows."""
        return forward.hessian_product(self.curvature, None, tangent)

    def hessian_through(self, forward: LinearPass) -> Floats:
        return forward.hessian(self.curvature, None)

    def hessian_product(self, tangent: Floats, exact: bool) -> Floats:
        cotangent = self.cotangent if exact and not self.task.model.is_linear else None
        return self.forward.hessian_product(self._curvature_for(exact), cotangent, tangent)

    def hessian_along(self, tangents: Floats) -> Floats:
        """`tangents' H tangents`, for a linear model's Hessian H."""
        if isinstance(self.forward, LinearPass):
            return self.forward.hessian_along(self.curvature, tangents)
        return np.asarray(tangents.T @ self.hessian(exact=False) @ tangents)

    def rough_diagonal(self) -> Floats:
        """Give `hessian_diagonal`, or for a coupled loss a bound on it that takes one pass."""
        return Point.hessian_diagonal(self, False) if not self.is_by_row else self.hessian_diagonal(False)

    def hessian_diagonal(self, exact: bool) -> Floats:
        if isinstance(self.forward, LinearPass) and self.sample.constant_hessian is None:
            return self.forward.hessian_diagonal(self.curvature_diagonal)
        if memory.has_room(self.task, len(self.weights)):
            return self.hessian(exact).diagonal()
        return np.array([column[i] for i, column in enumerate(self._columns(exact))])

    def hessian(self, exact: bool) -> Floats:
        """Return the dense Hessian, which is shared and so read-only."""
        memory.require_dense(self.task, "This", "Use matvec and solve, or raise max_memory.")
        if self.task.has_constant_hessian:
            if self.sample.constant_hessian is None:
                self.sample.constant_hessian = read_only(self.build_hessian(exact=False))
            return self.sample.constant_hessian
        exact = exact and not self.task.model.is_linear
        if exact not in self._hessians:
            self._hessians[exact] = read_only(self.build_hessian(exact))
        return self._hessians[exact]

    def build_hessian(self, exact: bool) -> Floats:
        if self.task.is_sparse and not self.task.has_design:  # only the products need take a sparse X
            return np.array(list(self._columns(exact)))
        size, n_outputs = len(self.weights), self.outputs.shape[1]
        # The outputs share a design matrix, but each has a row of its own in a Jacobian.
        blocks = self._blocks(size + 2 * (n_outputs**2 - 1) if self.task.has_design else size * n_outputs)
        if len(blocks) == 1 or self.task.is_sparse:
            return self.forward.hessian(self._curvature_for(exact), self.cotangent if exact else None)
        matrix = np.zeros((len(self.weights),) * 2)
        for rows in blocks:
            check_time()
            forward = self.sample.forward_pass(self.weights, rows)
            curvature = self._convex[rows] if self._is_made_convex(exact) else self._curvature_of(rows)
            matrix += forward.hessian(curvature, self.cotangent[rows] if exact else None)
        return matrix

    def expected_hessian(self) -> Floats:
        """A linear model's Hessian, as a mean over the targets that it predicts."""
        curvature = self.expected_curvature()
        blocks = self._blocks(len(self.weights))
        return np.asarray(
            sum(
                self.sample.forward_pass(self.weights, rows).hessian(curvature[rows], None) for rows in blocks
            )
        )

    def expected_curvature(self) -> Floats:
        hessians = capabilities.expected_hessian(self.task.loss, self.outputs, self.sample.targets)
        return np.asarray((self.sample.shares * hessians.T).T)

    def convex_curvature(self) -> Floats:
        """Give a curvature that never bends downward: Fisher's information, or else the sizes of the eigenvalues."""
        if self.curvature.ndim == 2:
            return np.abs(self.curvature)
        if declares(self.task.loss, "expected_hessian"):
            return self.expected_curvature()
        values, vectors = np.linalg.eigh(self.curvature)
        return np.asarray(vectors * np.abs(values)[:, None] @ vectors.mT)

    @cached_property
    def _convex(self) -> Floats:
        return self.convex_curvature()

    def _is_made_convex(self, exact: bool) -> bool:
        """A net's Gauss-Newton form must be positive, and a row's Hessian in several predictors seldom is."""
        return not (exact or self.task.model.is_linear) and predictors.has_several(self.task.loss)

    def _curvature_for(self, exact: bool) -> Floats:
        return self._convex if self._is_made_convex(exact) else self.curvature

    def _blocks(self, width: int) -> list[slice]:
        return row_slices(len(self.outputs), width)

    def _curvature_of(self, rows: slice) -> Floats:
        hessians = self.task.loss.hessian(self.outputs[rows], self.sample.targets[rows])
        return (self.sample.shares[rows] * hessians.T).T

    def _columns(self, exact: bool) -> Iterator[Floats]:
        positions = np.arange(len(self.weights))
        for position in positions:
            check_time()
            yield self.hessian_product(1.0 * (positions == position), exact)


class SummedSample(Sample):
    """A sample that has a quicker way to its error and derivatives than the loss of each row."""

    def summed_point(self, weights: Floats) -> Point | None:
        """Make the point at these weights, or return None if that way would lose too many digits."""
        raise NotImplementedError
