"""Asking a model, a loss or a regularizer what it can do.

The core asks here and not the part itself, since an inherited shortcut may no longer hold: see `protocols`.
"""

from collections.abc import Sequence

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import LinkName, Loss
from modelsel._interfaces.model import ForwardPass, Model
from modelsel._interfaces.protocols import declares
from modelsel._interfaces.regularizer import Regularizer


def design_matrix(model: Model, X: Matrix) -> Matrix | None:
    return model.design_matrix(X) if model.is_linear and declares(model, "design_matrix") else None


def has_coefficients(model: Model, n_columns: int) -> bool:
    """Tell whether the model's features are the columns themselves, so that its weights are their slopes."""
    if depends_on_rows(model):  # it may have no features until it has seen some
        return False
    row = np.sqrt(2.0 + np.arange(n_columns))[None]
    features = design_matrix(model, row)
    return features is not None and np.array_equal(features, row)


def forward_pass(model: Model, weights: Floats, X: Matrix) -> ForwardPass:
    return (
        model.forward_pass(weights, X) if declares(model, "forward_pass") else ForwardPass(model, weights, X)
    )


def accepts_sparse(model: Model) -> bool:
    return declares(model, "accepts_sparse")


def has_own_hessian(model: Model) -> bool:
    """Tell whether a Hessian costs less than a call of the products for each weight."""
    return declares(model, "hessian") or (model.is_linear and declares(model, "jacobian"))


def depends_on_rows(model: Model) -> bool:
    return declares(model, "for_rows")


def for_rows(model: Model, X: Matrix, rows: Ints, input_groups: Ints, seed: int) -> Model:
    if not depends_on_rows(model):
        return model
    counted = X if len(rows) == X.shape[0] else X[rows]
    return model.for_rows(counted, input_groups, np.random.default_rng([seed, 10]))


def is_squared_error(loss: Loss) -> bool:
    return declares(loss, "is_squared_error")


def is_softmax(loss: Loss) -> bool:
    return declares(loss, "is_softmax")


def takes_several_targets(loss: Loss) -> bool:
    return loss.takes_several_targets and not (loss.is_categorical or loss.predictors)


def has_link(loss: Loss) -> bool:
    """Tell whether the outputs are on another scale than the targets."""
    return declares(loss, "mean") or bool(loss.predictors)


def link_name(loss: Loss, output: int = 0) -> LinkName | None:
    """Name the link, or return None if the loss does not say which it has."""
    if loss.predictors:
        return list(loss.predictors.values())[output]
    if not has_link(loss):
        return "identity"
    return loss.link_name if declares(loss, "link_name") else None


def link(loss: Loss, mean: Floats) -> Floats:
    """Give the outputs of what `predictors.pooled` gave, which for most losses is the mean."""
    if loss.predictors:
        return mean
    return loss.link(mean) if declares(loss, "link") else Loss.link(loss, mean)


def expected_hessian(loss: Loss, outputs: Floats, targets: Floats) -> Floats:
    return (loss.expected_hessian if declares(loss, "expected_hessian") else loss.hessian)(outputs, targets)


def curvatures(loss: Loss, outputs: Floats, targets: Floats) -> Floats:
    """Give the diagonal of each row's expected Hessian, less any negative curvature."""
    if is_softmax(loss):  # without a matrix for each row
        probabilities = loss.mean(outputs)
        return probabilities * (1 - probabilities)
    hessians = expected_hessian(loss, outputs, targets)
    return np.maximum(hessians if hessians.ndim == 2 else hessians.diagonal(axis1=1, axis2=2), 0)


def for_encoded_columns(regularizer: Regularizer, names: Sequence[str], sources: Ints) -> Regularizer:
    return regularizer.for_encoded_columns(names, sources) if follows_encoding(regularizer) else regularizer


def follows_encoding(regularizer: Regularizer) -> bool:
    """Tell whether the regularizer takes any number of encoded columns for each of a table's."""
    return declares(regularizer, "for_encoded_columns")


def block_labels(regularizer: Regularizer, layout: Layout) -> Ints | None:
    if regularizer.is_separable:
        return np.arange(len(layout.layer))
    return regularizer.block_labels(layout) if declares(regularizer, "block_labels") else None


def zeroing_kappa(regularizer: Regularizer, gradient: Floats, layout: Layout) -> Floats:
    if declares(regularizer, "zeroing_kappa"):
        return regularizer.zeroing_kappa(gradient, layout)
    return Regularizer.zeroing_kappa(regularizer, gradient, layout)
