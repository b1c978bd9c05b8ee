"""Which weights a marginal likelihood integrates out, and what is left as its parameters."""

from functools import cached_property

import numpy as np

from modelsel._data import limits
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.protocols import declares
from modelsel._objective import memory
from modelsel._objective.task import Task
from modelsel._problem.marginal.prior import Priors
from modelsel._problem.marginal.quadrature import Groups
from modelsel._problem.marginal.system import Systems, is_partitioned
from modelsel._solvers.choice import Form, form_of


def obstacle(task: Task) -> str | None:
    """Say what the marginal likelihood needs that this task lacks."""
    if not task.regularizer.is_quadratic:
        return f"a quadratic regularizer, unlike {task.regularizer}"
    if not task.has_design or task.hyperparameters.size:
        return f"a model with a design matrix and no hyperparameters, unlike {task.model}"
    if task.n_outputs > 1 and not task.loss.is_likelihood:
        return "one target"
    is_eliminated = is_partitioned(task) and form_of(task) is Form.ELIMINATION
    size = task.n_outputs * len(task.elimination_order.border) if is_partitioned(task) else task.n_weights
    if not (is_eliminated or (size <= limits.MOST_DENSE_WEIGHTS and memory.has_room(task, size))):
        return f"a dense matrix over {size:,} weights, which is too large"
    return None


def has_density(task: Task) -> bool:
    """Tell whether the loss is a whole likelihood, so that the weights need not all be integrated out."""
    if task.data.share_at_hand < 1:  # a sample cannot tell the dispersion as exactly as the error is known
        return task.loss.is_likelihood and task.open_loss is None
    return task.loss.is_likelihood or declares(task.loss, "log_density")


def has_joint_parameters(task: Task) -> bool:
    """The open parameters of a loss with named predictors, such as thresholds, are found together with the weights."""
    return bool(task.loss.predictors and task.open_loss and len(task.loss.free_parameters()))


def is_restricted_by_default(task: Task, mask: Bools) -> bool:
    """Under a link, the mode of all weights together has slopes that are too flat if the groups are small."""
    has_groups = (task.regularizer.random_effects(task.layout) & mask).any()
    is_joint = has_joint_parameters(task)
    return not ((has_groups or is_joint) and has_density(task)) or capabilities.is_squared_error(task.loss)


class Criterion:
    """The restricted likelihood integrates all weights out. The full one does that only to the random effects.

    Its parameters are the logs of the `tuned` kappa. The full likelihood adds any of: the log of the dispersion, the
    loss's own free parameters, and the `outer` weights.
    """

    def __init__(self, systems: Systems, mask: Bools, restricted: bool) -> None:
        task = systems.task
        if not (restricted or has_density(task)):
            raise InputError(
                f"The full likelihood needs a loss with a log_density and all rows in one place, unlike {task.loss}."
            )
        self.task, self.systems, self.mask, self.restricted = task, systems, mask, restricted
        self.usual: Floats = systems.starts.kappa
        random = task.regularizer.random_effects(task.layout)
        if not (restricted or declares(task.regularizer, "random_effects")):
            random = Priors(task, self.usual, mask).at(self.usual).diagonal > 0
        by_column = np.asarray(random.reshape(-1, task.n_outputs).any(axis=1))[: task.features.shape[1]]
        self.system = systems.keeping(by_column)
        if task.is_coupled:  # a fixed level would hold the random effects' mean at 0
            random = random | np.isin(np.arange(task.n_weights), task.biases)
        self.free = self.system.coordinates.free(mask)
        self.integrated: Bools = self.free if restricted else self.free & random
        self.outer: Ints = np.flatnonzero(self.free & ~self.integrated)
        self.priors = Priors(task, self.usual, self.integrated)
        self._first = self.priors.at(self.usual)
        self.tuned: Ints = np.union1d(self._first.owners, np.arange(0))
        self.has_dispersion = not (restricted or task.loss.is_likelihood)
        self.estimates_loss = (
            not restricted and task.open_loss is not None and declares(task.loss, "free_parameters")
        )

    @cached_property
    def is_strength(self) -> Bools:
        """For each tuned kappa, whether it is one over a variance."""
        return self.priors.is_linear[self.tuned]

    @cached_property
    def groups(self) -> Groups | None:
        """The sets to integrate by quadrature, if that is possible and changes anything."""
        if self.restricted or self.task.has_constant_hessian or self.task.is_coupled:
            return None
        return Groups.of(self.system.sample, self.integrated, self._first)

    @property
    def is_estimated(self) -> bool:
        """Whether the gradient rests on random probes or a sample of the rows, and so is not quite the value's."""
        has_sample = self.task.data.share_at_hand < 1 and not self.task.has_constant_hessian
        return bool(self.system.order.stages) or has_sample
