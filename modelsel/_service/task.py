"""The checked data and parts that every fit of one problem shares."""

from functools import cached_property

import attrs
import numpy as np
from scipy.sparse import issparse

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._parts.linear import Linear
from modelsel._parts.losses import Squared
from modelsel._service.columns import column_means, square_sums


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Task:
    """What to fit, and to which rows."""

    X: Matrix
    targets: Floats
    row_weights: Floats
    model: Model
    loss: Loss
    regularizer: Regularizer
    layout: Layout
    exact: bool
    seed: int
    max_memory: float
    n_fits: int = 1  # the folds, and the fit on all rows

    @cached_property
    def is_sparse(self) -> bool:
        return bool(issparse(self.X))

    @property
    def n_outputs(self) -> int:
        return int(self.targets.shape[1])

    @cached_property
    def rows(self) -> Ints:
        """The rows that count."""
        return np.flatnonzero(self.row_weights)

    @cached_property
    def biases(self) -> Ints:
        """The positions of the output biases."""
        return np.flatnonzero(~self.layout.penalized)

    @property
    def has_intercept(self) -> bool:
        """Whether the model is `Linear` with a bias, so that shifting a column changes no fit."""
        return type(self.model) is Linear and self.model.bias

    @property
    def is_least_squares(self) -> bool:
        """Whether the error is quadratic in the weights. A subclass of either part may have changed that."""
        return type(self.model) is Linear and type(self.loss) is Squared

    @cached_property
    def column_variances(self) -> Floats:
        """The squared unit of each column: about its mean where a bias can take that up, and never 0."""
        centre = (
            column_means(self.X, self.row_weights, self.rows)
            if self.biases.size
            else np.zeros(self.X.shape[1])
        )
        variances = square_sums(self.X, self.rows, self.row_weights[self.rows], centre)
        # To a net, a constant column is a second bias, in the unit of its value.
        constant = 1.0 if self.model.is_linear else np.where(centre, np.square(centre), 1.0)
        return np.where(variances > 0, variances / self.row_weights.sum(), constant)

    @cached_property
    def input_variances(self) -> Floats:
        """`column_variances` by weight, with 1 for weights that read no column."""
        return np.append(self.column_variances, 1.0)[self.layout.input]

    @cached_property
    def output_variance(self) -> float:
        """The squared unit of the outputs. Those of a likelihood, such as log odds, have none."""
        if self.loss.is_likelihood:
            return 1.0
        deviations = self.targets - column_means(self.targets, self.row_weights, self.rows)
        return float(np.average(np.square(deviations).mean(axis=1), weights=self.row_weights))

    @cached_property
    def rounding_error(self) -> float:
        """An error this small is a perfect fit: outputs and targets differ in their last digits."""
        return float(1e-30 * np.square(self.targets[self.rows]).sum(axis=1).mean())
