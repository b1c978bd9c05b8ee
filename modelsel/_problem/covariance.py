"""The covariance of a fit's weights, up to the dispersion."""

import numpy as np
from scipy.sparse import block_diag, csr_array, diags_array, eye_array, kron

from modelsel._interfaces.arrays import Matrix
from modelsel._interfaces.predictors import has_expected_errors
from modelsel._linalg.covariance import Covariance
from modelsel._objective import memory
from modelsel._objective.sample import Sample
from modelsel._problem.fit import Fit, state_of
from modelsel._problem.fit_state import FitState
from modelsel._solvers.choice import blas_threads
from modelsel._solvers.elimination.partition import Partition, floored
from modelsel._solvers.elimination.sample import PartitionedSample
from modelsel._solvers.ridge import Ridge


def covariance_of(fit: Fit, most: int, floor: float = 0.0) -> Covariance | None:
    """The inverse of the expected Hessian of the fit's cost.

    It is None without a design matrix, and where more than `most` weights would need a dense factor.
    It is None under a lasso too, where it would ignore that the data chose the active weights.
    If the loss ignores a shift of all outputs, only contrasts between the outputs have a meaning.
    The diagonal is raised by the share `floor`. Without that, an undetermined direction has no variance.
    """
    state = state_of(fit)
    task, penalty = state.task, state.penalty
    is_partitioned = task.is_sparse and not task.loss.predictors
    is_eliminated = task.has_design and is_partitioned and task.regularizer.is_separable
    left = len(task.elimination_order.border) * task.n_outputs if is_eliminated else task.n_weights
    if not task.has_design or task.has_kinks or left > most:
        return None
    with blas_threads(task):
        if is_partitioned:
            sample = _partitioned(state.solver.sample)
            hessian, centre = _of_sparse_rows(state, sample), sample.partition.centre
            coupled = sample.partition.coupled_pairs() * task.n_outputs
        else:
            hessian, centre = _of_dense_rows(state), state.solver.coordinates.centre
            coupled = np.zeros((2, 0), dtype=np.intp)
    if is_eliminated:
        decays, curvatures = (each.diagonal().reshape(-1, task.n_outputs) for each in (penalty, hessian))
        precision = hessian + diags_array(
            floored(task, decays, curvatures[task.elimination_order.shaft]).ravel()
        )
    else:
        precision = hessian + csr_array(penalty.dense())
    precision = precision + diags_array(floor * precision.diagonal())
    kept = diags_array(1.0 * state.solver.coordinates.free(state.mask))
    centre = np.zeros(task.features.shape[1]) if centre is None else centre
    return Covariance.of(kept @ precision @ kept, centre, task.n_outputs, coupled)


def _partitioned(sample: Sample) -> PartitionedSample:
    """Return a partitioned sample of the same rows, reusing the solver's own since that holds the Gram matrix."""
    return (
        sample
        if isinstance(sample, PartitionedSample)
        else PartitionedSample(Partition(sample.task), sample.rows)
    )


def _of_dense_rows(state: FitState) -> Matrix:
    """The error's expected Hessian, in the solver's coordinates."""
    task, solver = state.task, state.solver
    if isinstance(solver, Ridge):
        slopes = csr_array(solver.gram(np.ones(task.features.shape[1], dtype=bool)))
        gram = block_diag([slopes, eye_array(1)]) if task.has_intercept else slopes
        return _for_each_output(2 * gram, task.n_outputs)
    point = solver.centred_point(state.solution, state.mask)
    if memory.has_room(task, task.n_weights) and (
        not has_expected_errors(task.loss) or np.array_equal(point.expected_curvature(), point.curvature)
    ):
        return csr_array(point.hessian(exact=False))
    return csr_array(point.expected_hessian())


def _of_sparse_rows(state: FitState, sample: PartitionedSample) -> Matrix:
    """The error's expected Hessian, about the partition's centre."""
    task = state.task
    if task.has_constant_hessian:
        gram = sample.gram(sample.shares).as_sparse()
        return _for_each_output(2 * gram, task.n_outputs)
    point = state.solver.centred_point(state.solution, state.mask)
    return sample.grams(point.expected_curvature())


def _for_each_output(gram: Matrix, n_outputs: int) -> Matrix:
    return csr_array(kron(gram, eye_array(n_outputs), format="csr"))
