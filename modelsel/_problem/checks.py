"""Checks of the arguments of `Problem` and its methods."""

import numpy as np
from numpy.typing import ArrayLike

from modelsel._data.dataset import Dataset
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import (
    Bools,
    Floats,
    Ints,
    as_array,
    as_floats,
    issparse,
    read_only,
    refuse_where,
    unshared,
)
from modelsel._interfaces.errors import InputError, PluginError, listed
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._objective import memory
from modelsel._objective.task import Task
from modelsel._problem.evaluation import Evaluation
from modelsel._problem.fit import Fit
from modelsel._solvers import choice
from modelsel._solvers.banded.sizes import require_room
from modelsel._solvers.solver import Solution


def check_rows(model: Model, data: Dataset) -> None:
    if issparse(data.X) and not capabilities.accepts_sparse(model):
        raise InputError(
            f"X is sparse, but {type(model).__name__} does not declare accepts_sparse. Pass X.toarray()."
        )


def check_chunked(loss: Loss) -> None:
    if loss.predictors:
        raise InputError(
            f"The loss {type(loss).__name__} needs all rows in one place. Compute Dask's rows, or a sample of them."
        )


def check_task(task: Task) -> None:
    """Check that the parts fit the data and each other."""
    if not (task.hyperparameters > 0).all():
        raise PluginError(f"{type(task.model).__name__}.hyperparameters must give numbers above 0.")
    if not task.n_weights:
        raise InputError("X has no columns and the model has no bias, so there is nothing to fit.")
    task.kappa_names  # noqa: B018  (a regularizer that does not fit the layout raises here)
    if task.has_kinks and not task.model.is_linear:
        raise InputError(
            f"{type(task.regularizer).__name__} needs a model that is linear in its weights, unlike "
            f"{task.model}. To make such a model sparse, use WeightDecay and the strategy vobs."
        )
    # With a second predictor, such as a scale, noisy steps stop far from the minimum.
    if (task.is_coupled or len(task.loss.predictors) > 1) and not task.model.is_double_precision:
        raise InputError(
            f"{task.loss} cannot be trained by mini-batches, so the model needs double precision."
        )
    if task.splits.is_leave_one_out:
        _check_leave_one_out(task)
    if choice.form_of(task) is choice.Form.BANDED:
        require_room(task)
    if task.bands is not None and (constant := constant_targets(task.data.targets, task.data.weights)).size:
        raise InputError(
            f"y has no variance in target {listed(list(map(str, constant)))}, so there is no decay to tune. Drop "
            f"{'it' if len(constant) == 1 else 'those'} from y."
        )


def constant_targets(targets: Floats, weights: Floats) -> Ints:
    counted = (weights > 0)[:, None]
    highest = targets.max(axis=0, where=counted, initial=-np.inf)
    return np.flatnonzero(highest == targets.min(axis=0, where=counted, initial=np.inf))


def as_positions(values: ArrayLike, count: int, name: str) -> Ints:
    """Read positions, or a flag for each of `count`, as positions."""
    given = as_array(values, name)
    given = np.flatnonzero(given) if given.dtype == bool and given.shape == (count,) else given
    if given.ndim != 1 or not given.size or given.dtype.kind not in "iu":
        raise InputError(
            f"{name} must give one or more positions as whole numbers, or a flag for each of {count}."
        )
    refuse_where(
        (given < 0) | (given >= count), given, f"{name} must lie from 0 to {count - 1}", axis="entry"
    )
    return given.astype(np.intp)


def require_smooth(task: Task, by: str) -> None:
    if task.has_kinks:
        raise InputError(
            f"{by} needs a smooth regularizer, unlike {type(task.regularizer).__name__}. Tune it on folds with "
            "the strategy lbfgs, or leave it out and choose inputs with the strategy subset."
        )


def require_banded(task: Task, by: str) -> None:
    if choice.form_of(task) is not choice.Form.BANDED:
        raise InputError(
            f"{by} needs WeightDecay(per_output=True), a linear model of a dense X in memory and the squared loss, "
            "without leave-one-out."
        )


def without_folds(task: Task, by: str) -> InputError:
    others = "" if task.has_kinks else ", or the strategies evidence, obs and obd"
    return InputError(
        f"{by} needs validation rows, but the problem was made with validation=None. Pass a number "
        f"of folds, or use what needs none: fit{others}."
    )


def _check_leave_one_out(task: Task) -> None:
    require_smooth(task, "validation='loo'")
    if task.data.groups is not None:
        reason = "would split groups"
    elif task.is_coupled:
        reason = f"needs a loss in which each row stands alone, unlike {task.loss}"
    elif not task.model.is_linear:
        reason = f"needs a model that is linear in its weights, unlike {task.model}"
    elif not task.regularizer.is_quadratic:
        reason = f"needs a quadratic regularizer, unlike {task.regularizer}"
    elif task.hyperparameters.size and not task.has_design_gradient:
        reason = f"needs a design_gradient to tune the hyperparameters of {task.model}"
    elif task.is_sparse:
        reason = "needs a dense X"
    elif choice.form_of(task) is choice.Form.MATRIX_FREE and not memory.has_room(task, task.n_weights):
        reason = "needs a factor of the Hessian, which would not fit in max_memory"
    elif len(task.data.rows) < 2:
        raise InputError("validation='loo' needs at least two rows.")
    else:
        return
    raise InputError(f"validation='loo' {reason}. Pass a number of folds.")


def as_kappa(values: ArrayLike, task: Task) -> Floats:
    kappa, count = as_floats(values, "kappa"), len(task.kappa_names)
    if kappa.ndim == 0:
        kappa = np.append(np.full(task.n_penalties, kappa), task.hyperparameters)
    if kappa.shape != (count,):
        raise InputError(f"kappa must be one number or {count}, but its shape is {kappa.shape}.")
    own = kappa[task.n_penalties :]
    refuse_where(
        own <= 0, own, "The model's hyperparameters, at the end of kappa, must be above 0", axis="entry"
    )
    if count > 1 or not choice.takes_negative_kappa(task):
        rule = "kappa must be 0 or more (except a single decay in linear least squares)"
        refuse_where(kappa < 0, kappa, rule, axis="entry")
    return read_only(kappa)


def as_mask(values: ArrayLike | None, layout: Layout) -> Bools:
    size = len(layout.layer)
    flags = np.broadcast_to(True, size) if values is None else as_array(values, "mask")
    if flags.shape == (size,) and flags.dtype == bool and (values is None or flags.all()):
        return read_only(unshared(np.broadcast_to(True, size)))
    if flags.shape != layout.layer.shape:
        raise InputError(
            f"mask must have one flag for each of the {len(layout.layer)} weights, biases too, "
            f"but its shape is {flags.shape}."
        )
    if flags.dtype != bool:
        refuse_where((flags != 0) & (flags != 1), flags, "mask must hold True or False", axis="entry")
    mask = flags.astype(bool)
    rule = "mask must keep the output bias" + " and the exempt weights" * bool(layout.is_exempt.any())
    refuse_where(~(mask | layout.penalized), mask, rule, axis="entry")
    return read_only(mask)


def as_start(start: object, n_weights: int) -> Evaluation | Fit | Solution | None:
    if start is None:
        return None
    if isinstance(start, Evaluation | Fit):
        if len(start.mask) != n_weights:
            raise InputError(f"start has {len(start.mask)} weights, but this problem has {n_weights}.")
        return start
    if (shape := as_array(start, "start").shape) != (n_weights,):
        found = f"its shape is {shape}" if shape else f"it is {start!r}"
        raise InputError(
            f"start must be an evaluation, a fit or a vector of {n_weights} weights, but {found}."
        )
    return Solution(as_floats(start, "start"), converged=False, is_given=True)
