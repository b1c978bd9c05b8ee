"""The interface of models."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.errors import PluginError
from modelsel._interfaces.extension import Extension
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.trainer import Trainer


class Model(Extension, kind="model"):
    """A function f(X; w) of the rows and the weights, described by its products with vectors.

    A model holds settings, never weights, and changes none of its arguments. The weights are one flat
    vector. The six abstract methods are enough for every strategy. The optional members form four protocols:

    - Linearity: `is_linear`, `design_matrix`.
    - Fast derivatives: `jacobian`, `hessian`, `hessian_blocks`, `forward_pass`, `accepts_sparse`.
    - Training: `trainer`, `is_smooth`, `is_double_precision`, `is_thread_safe`.
    - Hyperparameters: `for_rows`, `hyperparameters`, `with_hyperparameters`, `design_gradient`,
      `hyperparameter_gradient`.

    A member that is declared wrongly, or without one that it needs, raises `PluginError`.

    Attributes
    ----------
    is_linear : bool, default False
        Whether the outputs are linear in the weights.
    is_smooth : bool, default True
        Whether the outputs have continuous derivatives in the weights. Set it to False for a model with
        kinks, such as a ReLU net. The gradient of its validation error is then known to be unreliable.
    accepts_sparse : bool, default False
        Whether `initial_weights`, `design_matrix`, `outputs` and the products take X as a SciPy CSR array.
    is_double_precision : bool, default True
        Whether it computes in float64, as Newton's method needs. If not, its own `trainer` is always used.
    is_thread_safe : bool, default True
        Whether several folds may call it at once.

    Notes
    -----
    `design_matrix`, `forward_pass` and `accepts_sparse` describe the methods of the class that declares
    them. If a subclass overrides one of those methods, modelsel uses them only if it declares them again.

    An argument has the same meaning and shape in every method:

    - `weights`, and a `tangent` along which they move: (weights,).
    - `X`: (rows, inputs).
    - `cotangent`, the derivative of some sum in the outputs: (rows, outputs).
    - `curvature`, that sum's second derivative in the outputs: either shape of `Loss.hessian`.
    - `n_inputs`, `n_outputs`: the number of columns of X, and of outputs for each row.
    - `rng`, `seed`: the only source of random numbers to use.
    """

    is_linear: ClassVar[bool] = False
    is_smooth: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = False
    is_double_precision: ClassVar[bool] = True
    is_thread_safe: ClassVar[bool] = True

    @abstractmethod
    def layout(self, n_inputs: int, n_outputs: int) -> Layout:
        """Describe each weight's layer, input and hidden unit, for a model of this size.

        Raises
        ------
        InputError
            If the model cannot have this size, such as a curve that is asked for two outputs. The checks
            in `modelsel.testing` skip the sizes that are refused in this way.
        """

    @abstractmethod
    def initial_weights(self, X: Floats, n_outputs: int, rng: np.random.Generator) -> Floats:
        """Give the weights that training starts from, unless the caller passes a start. X has all rows.

        If scaling the last layer scales the outputs, as in a net, aim at outputs of about unit size:
        modelsel scales that layer to the targets and sets the output biases. Other weights are used as
        given, and their output biases are replaced only if that lowers the error. A model that has its own
        `trainer` starts from exactly these weights.
        """

    @abstractmethod
    def outputs(self, weights: Floats, X: Floats) -> Floats:
        """Compute f(X; w) on the scale of the loss's link, shaped (rows, outputs)."""

    @abstractmethod
    def jvp(self, weights: Floats, X: Floats, tangent: Floats) -> Floats:
        """Differentiate the outputs along `tangent`: the Jacobian times a vector, shaped (rows, outputs)."""

    @abstractmethod
    def vjp(self, weights: Floats, X: Floats, cotangent: Floats) -> Floats:
        """Give the gradient of `sum(cotangent * outputs)` in the weights, shaped (weights,)."""

    @abstractmethod
    def second_order(self, weights: Floats, X: Floats, cotangent: Floats, tangent: Floats) -> Floats:
        """Differentiate `vjp` along `tangent`, with `cotangent` held fixed. A linear model gives zeros."""

    def jacobian(self, weights: Floats, X: Floats) -> Floats:
        """Give the Jacobian, shaped (rows, outputs, weights). The default calls `jvp` once per weight."""
        return np.stack([self.jvp(weights, X, unit) for unit in np.eye(len(weights))], axis=-1)

    def hessian(self, weights: Floats, X: Floats, curvature: Floats, cotangent: Floats | None) -> Floats:
        """Give the Hessian of a sum of losses, one for each row, shaped (weights, weights).

        A `cotangent` of None asks for the Gauss-Newton form. The default calls the products once per weight.
        Because that is slow, a large model that does not override this method is trained by products alone.
        """
        jacobian = self.jacobian(weights, X)
        matrix: Floats = np.tensordot(jacobian, times_curvature(curvature, jacobian), axes=([0, 1], [0, 1]))
        if cotangent is not None and not self.is_linear:
            matrix += [self.second_order(weights, X, cotangent, unit) for unit in np.eye(len(weights))]
        return matrix

    def hessian_blocks(self, weights: Floats, X: Floats, curvature: Floats) -> Sequence[Floats]:
        """Give blocks along the diagonal of the Gauss-Newton Hessian, which then stand in for all of it.

        With them, a model of too many weights for a dense Hessian can be pruned weight by weight. Training
        steps and the gradient in kappa ignore what lies between the blocks.

        Returns
        -------
        sequence of ndarray
            Square matrices over consecutive runs of the weights. The runs are the same in every call. The
            default is the whole matrix.
        """
        return [self.hessian(weights, X, curvature, None)]

    def trainer(
        self, X: Floats, targets: Floats, shares: Floats, offset: Floats | None, loss: Loss, seed: int
    ) -> Trainer:
        """Offer training by mini-batches, for a model that Newton's method does not suit.

        modelsel uses it under a weight decay, unless the model is small, smooth and in double precision.

        Parameters
        ----------
        X : ndarray of shape (rows, inputs)
            The training rows of one fold, or all rows.
        targets : ndarray of shape (rows, outputs)
            As `Loss.targets` encodes them.
        shares : ndarray of shape (rows,)
            Each row's part of the mean loss. They sum to 1.
        offset : ndarray of shape (rows, outputs), or None
            What to add to the outputs before the loss reads them.
        """
        raise PluginError(f"{type(self).__name__} does not define a trainer.")

    def design_matrix(self, X: Matrix) -> Matrix | None:
        """Give the features whose weighted sum the model is, so that it is solved as `Linear` is.

        A model that returns them promises that `weights.reshape(-1, n_outputs)` has a row for each
        feature, followed by a row of biases if its layout has output biases. It must set `is_linear`.
        It then gets closed forms, Gram matrices, the dual form and centred columns.

        Returns
        -------
        ndarray or CSR array of shape (rows, features), or None
            Without a column of ones. `Linear` returns X itself, and the default is None.
        """
        return None

    def forward_pass(self, weights: Floats, X: Matrix) -> ForwardPass:
        """Fix the weights and the rows, so that many derivatives can share one forward pass.

        The default shares nothing. Return a subclass of `ForwardPass` that keeps the activations.
        """
        return ForwardPass(self, weights, X)

    def for_rows(self, X: Matrix, input_groups: Ints, rng: np.random.Generator) -> Model:
        """Fill in the settings that depend on the rows, such as a kernel's inducing points.

        A `Problem` calls this once with its rows that have weight, and works with the answer. `input_groups`
        has, for each column, the number of the input that it belongs to. Settings that were given must stay
        as they are. The default returns `self`.
        """
        return self

    def hyperparameters(self) -> Mapping[str, float]:
        """Name the settings that are tuned as the last entries of kappa, and give their present values.

        A model that has any also defines `with_hyperparameters`, and one of `design_gradient` and
        `hyperparameter_gradient`.

        Returns
        -------
        dict
            From names to numbers above 0, which are where a search starts. By default it is empty.
        """
        return {}

    def with_hyperparameters(self, values: Floats) -> Model:
        """Give the same model, with the same layout, at other `values` in the order of `hyperparameters`."""
        raise PluginError(f"{type(self).__name__} does not define with_hyperparameters.")

    def hyperparameter_gradient(self, weights: Floats, X: Matrix, cotangent: Floats) -> Floats:
        """Give the gradient of `sum(cotangent * outputs)` in the hyperparameters, with the weights held fixed.

        It has an entry for each. The default serves a model that defines `design_gradient`.
        """
        if (design := self.design_matrix(X[:1])) is None:
            raise PluginError(f"{type(self).__name__} does not define hyperparameter_gradient.")
        slopes = weights.reshape(-1, cotangent.shape[1])[: design.shape[1]]
        return self.design_gradient(X, cotangent @ slopes.T)

    def design_gradient(self, X: Matrix, cotangent: Floats) -> Floats:
        """Give the gradient of `sum(cotangent * design_matrix(X))`, with an entry for each hyperparameter.

        Here `cotangent` is shaped (rows, features). With this method, the hyperparameters can also be tuned
        by leave-one-out and by the evidence.
        """
        raise PluginError(f"{type(self).__name__} does not define design_gradient.")


class ForwardPass:
    """A model at one set of weights and rows. `Model.forward_pass` makes it.

    Each method calls the model's method of the same name. A subclass computes what they share once, such
    as a net's activations, and overrides the methods that can use it.

    Attributes
    ----------
    model, weights, X
        As given, in the shapes that `Model` describes.
    """

    def __init__(self, model: Model, weights: Floats, X: Matrix) -> None:
        self.model, self.weights, self.X = model, weights, X

    def outputs(self) -> Floats:
        """Compute `Model.outputs` at these weights and rows."""
        return self.model.outputs(self.weights, self.X)

    def jvp(self, tangent: Floats) -> Floats:
        """Compute `Model.jvp` at these weights and rows."""
        return self.model.jvp(self.weights, self.X, tangent)

    def vjp(self, cotangent: Floats) -> Floats:
        """Compute `Model.vjp` at these weights and rows."""
        return self.model.vjp(self.weights, self.X, cotangent)

    def second_order(self, cotangent: Floats, tangent: Floats) -> Floats:
        """Compute `Model.second_order` at these weights and rows."""
        return self.model.second_order(self.weights, self.X, cotangent, tangent)

    def hessian(self, curvature: Floats, cotangent: Floats | None) -> Floats:
        """Compute `Model.hessian` at these weights and rows."""
        return self.model.hessian(self.weights, self.X, curvature, cotangent)

    def hessian_blocks(self, curvature: Floats) -> Sequence[Floats]:
        """Compute `Model.hessian_blocks` at these weights and rows."""
        return self.model.hessian_blocks(self.weights, self.X, curvature)

    def hessian_product(self, curvature: Floats, cotangent: Floats | None, tangent: Floats) -> Floats:
        """Multiply `hessian` by `tangent`. The default calls `jvp`, `vjp` and `second_order`."""
        product = self.vjp(times_curvature(curvature, self.jvp(tangent)[:, :, None])[:, :, 0])
        return product if cotangent is None else product + self.second_order(cotangent, tangent)


def times_curvature(curvature: Floats, changes: Floats) -> Floats:
    """Multiply `changes`, shaped (rows, outputs, any), by each row's loss Hessian."""
    return curvature[:, :, None] * changes if curvature.ndim == 2 else curvature @ changes
