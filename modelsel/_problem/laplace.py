"""The gradient in kappa of what Laplace's approximation reads: a fit's cost and its Hessian's log determinant."""

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._linalg.factors import Factor, factorize
from modelsel._objective.coupled import CoupledPoint
from modelsel._objective.point import Point
from modelsel._objective.task import Task
from modelsel._problem.curvature import Curvature
from modelsel._problem.fit_state import FitState
from modelsel._problem.hyperparameters import HyperparameterGradient
from modelsel._problem.leave_one_out.approximate import through_curvature
from modelsel._problem.leave_one_out.jacobian import Jacobian
from modelsel._runtime.deadline import check_time
from modelsel._solvers.ridge import Ridge


def require_laplace_gradient(task: Task, by: str) -> None:
    if not task.regularizer.is_quadratic:
        raise InputError(f"{by} needs a quadratic regularizer, unlike {task.regularizer}.")
    if task.data.is_sample and not task.has_constant_hessian:
        raise InputError(
            f"{by} needs all rows in one place under this loss. Compute a sample of Dask's rows."
        )
    if not (task.has_design_gradient if task.hyperparameters.size else task.model.is_linear):
        needed = "with a design_gradient" if task.hyperparameters.size else "that is linear in its weights"
        raise InputError(f"{by} needs a model {needed}, unlike {task.model}. Use the strategy lbfgs.")


def laplace_gradient(fit: FitState, curvature: Curvature, precision: float) -> Floats:
    """Compute `Fit.laplace_gradient`, for a model that is linear in its weights and a quadratic regularizer."""
    check_time()
    task, penalty, weights = fit.task, fit.penalty, fit.solution.weights
    inverse = (
        curvature.inverse_diagonal()
        if task.regularizer.is_separable
        else curvature.solve(np.eye(len(weights)))
    )
    gradient = (precision * penalty.mixed_product(weights) + penalty.trace_derivative(inverse)) / 2
    point, own = fit.solver.centred_point(fit.solution, fit.mask), HyperparameterGradient(task)
    by_outputs = precision * point.cotangent
    if not isinstance(fit.solver, Ridge):
        factor = fit.solver.factor(fit.solution, fit.kappa, fit.mask, exact=False).inner
        through_rows = _through_rows(point, factor, own)
        adjoint = factor.solve(point.forward.vjp(through_rows))
        own.add_training(point, adjoint)
        gradient, by_outputs = gradient - penalty.mixed_product(adjoint), by_outputs + through_rows
    elif task.hyperparameters.size:
        own.add_design(point.sample, _by_ridge_design(fit.solver, fit, point))
    own.add_outputs(point.sample, point.weights, by_outputs)
    return gradient + own.in_kappa()


def _through_rows(point: Point, factor: Factor, own: HyperparameterGradient) -> Floats:
    """Return half the log determinant's derivative in the outputs, and add its derivative in the design to `own`."""
    jacobian = Jacobian(point)
    influence = jacobian.times(inverse := factor.solve(np.eye(len(point.weights))))
    if point.task.hyperparameters.size:
        own.add_design(point.sample, jacobian.in_design(point.times_curvature(influence)))
    if isinstance(point, CoupledPoint):
        return point.through_determinant(inverse)
    return through_curvature(point, jacobian.paired(influence) / 2)


def _by_ridge_design(solver: Ridge, fit: FitState, point: Point) -> Floats:
    """Differentiate half a ridge regression's log determinant in the design matrix. Like outputs share the work."""
    design = point.sample.design.dense(False)
    by_design = np.zeros_like(design)
    for system in solver.systems(fit.kappa, fit.mask):
        kept = slice(None) if system.kept.all() else system.kept
        factor = factorize(lambda: solver.matrix(system))  # noqa: B023
        by_design[:, kept] += len(system.outputs) * factor.solve(design[:, kept].T).T
    return by_design * point.sample.shares[:, None]
