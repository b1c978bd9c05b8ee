"""Everything that defines a problem, and what follows from it without any training."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from scipy.sparse import vstack

from modelsel._data.dataset import Dataset
from modelsel._data.splits import Splits
from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Floats, Ints, Matrix, as_matrix, issparse
from modelsel._interfaces.errors import PluginError
from modelsel._interfaces.layout import Layout, by_output, output_biases
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.protocols import declares
from modelsel._interfaces.regularizer import Regularizer
from modelsel._interfaces.row_sum import RowSum
from modelsel._linalg.columns import pattern_of
from modelsel._linalg.order import MOST_FACTORED, Order, diagonal_blocks, longest_disjoint_run, rows_of_pairs

TRAINING_STEPS = 500
# Iteration is quicker from here on. Under a link it has a price: the standard errors are less exact.
_MOST_FACTORED_IN_LEAST_SQUARES = 400
# The cached properties that take a pass over X, and do not depend on the loss.
_OF_THE_FEATURES = ("_design", "elimination_order", "column_moments")


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Task:
    """What to fit, to which rows, and how to validate it.

    Attributes:
        open_loss: The loss as it was given, if it has parameters to estimate. `loss` then has the latest estimates.
        most_factored: How many crossed random effects get a dense factor, if its exact determinant is worth the time.
    """

    data: Dataset
    splits: Splits
    model: Model
    loss: Loss
    regularizer: Regularizer
    layout: Layout
    exact: bool
    seed: int
    max_memory: float
    open_loss: Loss | None = None
    max_steps: int = TRAINING_STEPS
    most_factored: int | None = None

    def with_loss(self, loss: Loss) -> "Task":
        """Return the task under the loss with other parameters, keeping what is known of the features."""
        twin = attrs.evolve(self, loss=loss)
        vars(twin).update({name: vars(self)[name] for name in _OF_THE_FEATURES if name in vars(self)})
        return twin

    def of_outputs(self, outputs: Ints) -> dict[str, Any]:
        """Give the fields that change if only these targets are kept."""
        return {
            "data": self.data.of_outputs(outputs),
            "layout": self.model.layout(self.data.X.shape[1], len(outputs)),
        }

    @property
    def n_outputs(self) -> int:
        return predictors.n_outputs(self.loss, self.data.targets)

    @cached_property
    def is_coupled(self) -> bool:
        """Whether a row's cost depends on the other rows."""
        return predictors.is_coupled(self.loss)

    def row_sums(self, rows: Ints) -> Callable[[Floats], RowSum]:
        """Prepare a coupled loss's mean over some rows. That sorts them, so all samples of those rows share it."""
        if self._row_sums.get(id(rows), (None,))[0] is not rows:
            shares = self.data.weights[rows] / self.data.weights[rows].sum()
            self._row_sums[id(rows)] = rows, self.loss.over_rows(self.data.targets[rows], shares)
        return self._row_sums[id(rows)][1]

    @cached_property
    def usual_curvature(self) -> float:
        """A coupled loss's mean curvature where all outputs are equal."""
        return float(self.row_sums(self.data.rows)(np.zeros((len(self.data.rows), 1))).curvature.sum()) or 1.0

    @cached_property
    def _row_sums(self) -> dict[int, tuple[Ints, Callable[[Floats], RowSum]]]:
        return {}

    @property
    def n_weights(self) -> int:
        return len(self.layout.layer)

    @property
    def n_fits(self) -> int:
        """The number of fits: one for each fold, and one on all rows."""
        return len(self.splits.pairs) + 1

    @cached_property
    def kappa_names(self) -> tuple[str, ...]:
        return tuple(self.regularizer.kappa_names(self.layout))

    @cached_property
    def hyperparameters(self) -> Floats:
        """The values of the model's hyperparameters, which are the last entries of kappa."""
        return np.array(list(self.model.hyperparameters().values()), dtype=np.float64)

    @property
    def n_penalties(self) -> int:
        """The number of entries of kappa that belong to the regularizer."""
        return len(self.kappa_names) - len(self.hyperparameters)

    @property
    def has_design_gradient(self) -> bool:
        return self.has_design and declares(self.model, "design_gradient")

    @cached_property
    def bands(self) -> Ints | None:
        """If each output is a dense ridge regression with decays of its own, the decay that each feature has."""
        is_ridge = self.has_design and self.has_constant_hessian and not self.hyperparameters.size
        if (
            not (declares(self.regularizer, "per_output") and is_ridge)
            or self.is_sparse
            or self.data.is_sample
        ):
            return None
        layout = by_output(self.layout)[0]
        count, ones = len(self.regularizer.kappa_names(layout)), np.ones(len(layout.layer))
        numbers, squares = (
            self.regularizer.hessian_product(ones, np.arange(1.0, count + 1) ** power, layout, ones) / 2
            for power in (1, 2)
        )
        numbers, squares = numbers[: self.features.shape[1]], squares[: self.features.shape[1]]
        # Only a feature with exactly one decay, at a strength of 1, has the square of its number there.
        is_plain = (numbers > 0) & (numbers == numbers.round()) & (squares == numbers**2)
        return numbers.astype(np.intp) - 1 if is_plain.size and is_plain.all() else None

    @cached_property
    def has_trainer(self) -> bool:
        return declares(self.model, "trainer")

    @cached_property
    def has_hessian_blocks(self) -> bool:
        return declares(self.model, "hessian_blocks") and self.regularizer.is_separable

    @cached_property
    def has_kinks(self) -> bool:
        """Whether the regularizer holds weights at 0 by a proximal step."""
        return not self.regularizer.is_smooth

    @cached_property
    def biases(self) -> Ints:
        """The positions of the output biases."""
        return output_biases(self.layout)

    @property
    def has_design(self) -> bool:
        """Whether the model is a weighted sum of `features`."""
        return self._design is not None

    @property
    def features(self) -> Matrix:
        """The model's design matrix if it has one, and otherwise X."""
        return self.data.X if self._design is None else self._design

    @cached_property
    def is_sparse(self) -> bool:
        return bool(issparse(self.features))

    @cached_property
    def elimination_order(self) -> Order:
        """The order in which to eliminate sparse features. A bias is one more column of the border, after them."""
        rows = self.features
        if declares(self.regularizer, "sparse_hessian"):  # what it links is eliminated as if a row held it
            links = self.regularizer.sparse_hessian(np.ones(len(self.kappa_names)), self.layout)[0].tocoo()
            pairs = rows_of_pairs(links.row // self.n_outputs, links.col // self.n_outputs, rows.shape[1])
            rows = vstack([pattern_of(rows), pairs], format="csr")
        run = longest_disjoint_run(rows)
        # A single column would gain nothing, and lose its centring.
        first = [np.arange(run.start, run.stop)] if run.stop - run.start > 1 else []
        order = Order(diagonal_blocks(rows, run) or first, rows.shape[1] + self.has_intercept)
        may_iterate = (
            self.n_outputs == 1 and not self.is_coupled and self.regularizer.random_effects(self.layout).any()
        )
        most = self.most_factored or (
            _MOST_FACTORED_IN_LEAST_SQUARES if self.has_constant_hessian else MOST_FACTORED
        )
        return order.with_crossed(rows, most) if may_iterate else order

    @cached_property
    def has_sparse_hessian(self) -> bool:
        return self.n_outputs == 1 and declares(self.regularizer, "sparse_hessian")

    @cached_property
    def is_linear_in_kappa(self) -> bool:
        return self.regularizer.is_quadratic and not self.regularizer.nonlinear_kappa(self.layout).any()

    @property
    def has_intercept(self) -> bool:
        """Whether shifting a column of `features` changes no fit."""
        return self.has_design and bool(self.biases.size)

    @cached_property
    def has_redundant_bias(self) -> bool:
        """Whether the loss ignores a shift of all outputs."""
        if self.n_outputs < 2 or self.loss.predictors or len(self.biases) != self.n_outputs:
            return False
        targets = self.data.targets[self.data.rows[:100]]
        hessians = self.loss.hessian(np.zeros_like(targets), targets)
        return hessians.ndim == 3 and bool(np.abs(hessians.sum(axis=2)).max() < 1e-12 * hessians.max())

    @cached_property
    def has_constant_hessian(self) -> bool:
        """Whether the error is quadratic in the weights."""
        return self.model.is_linear and capabilities.is_squared_error(self.loss)

    @cached_property
    def column_moments(self) -> tuple[Floats, Floats]:
        """Each feature's mean, or 0 where no bias can take that up, and its mean square about that."""
        return self.data.column_moments(self.features, centred=bool(self.biases.size))

    @cached_property
    def column_variances(self) -> Floats:
        """The squared unit of each feature, which is never 0."""
        centre, variances = self.column_moments
        # Where columns are not centred, a constant one is a second bias, in the unit of its value.
        constant = 1.0 if self.model.is_linear else np.where(centre, np.square(centre), 1.0)
        return np.where(variances > 0, variances, constant)

    @cached_property
    def input_variances(self) -> Floats:
        return self.by_weight(self.column_variances, 1.0)

    def by_weight(self, by_column: Floats, other: float) -> Floats:
        """Give each weight the value of the column of `features` that it reads, or `other` if it reads none."""
        columns = np.arange(self.n_weights) // self.n_outputs if self.has_design else self.layout.input
        return np.append(by_column, other)[columns]

    @cached_property
    def mean_target(self) -> Floats:
        return self.data.mean_target()

    @cached_property
    def output_variance(self) -> float:
        """The squared unit of the outputs. Those of a likelihood, such as log odds, have none."""
        if self.loss.is_likelihood:
            return 1.0
        if not capabilities.has_link(self.loss):
            return self.data.target_variance(self.data.output_offset)
        variance = self.data.target_variance(None)
        # The delta method carries the targets' spread over to the link's scale.
        ends = self.mean_target + np.sqrt(variance) * np.array([[-1e-4], [1e-4]])
        linked = float(np.square(np.diff(capabilities.link(self.loss, ends), axis=0) / 2e-4).mean())
        return linked if 0 < linked < np.inf else 1.0

    @cached_property
    def rounding_error(self) -> float:
        """The error below which a fit is perfect: outputs and targets then differ only in their last digits."""
        if self.loss.predictors:
            return 0.0
        return float(1e-30 * np.square(self.data.targets[self.data.rows]).sum(axis=1).mean())

    @cached_property
    def _design(self) -> Matrix | None:
        X, name = self.data.X, f"{type(self.model).__name__}.design_matrix"
        design = capabilities.design_matrix(self.model, X)
        if design is None:
            return None
        design = X if design is X else as_matrix(design, name)
        size = design.shape[1] * self.n_outputs
        biases_are_last = np.array_equal(self.biases, np.arange(size, self.n_weights))
        if (
            design.shape[0] != X.shape[0]
            or not biases_are_last
            or self.n_weights - size not in (0, self.n_outputs)
        ):
            raise PluginError(
                f"{name} has the shape {design.shape}, which does not fit the layout's {self.n_weights} weights. "
                "They must be one for each feature and output, followed by any output biases."
            )
        return design
