"""Asking a model, a loss or a regularizer what it can do.

A shortcut such as `Linear.design_matrix` is true of the methods beside it. A subclass that overrides
`outputs` inherits the shortcut though it no longer holds, so the core asks here and not the part itself.
"""

import inspect
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import LinkName, Loss
from modelsel._interfaces.model import ForwardPass, Model
from modelsel._interfaces.regularizer import Regularizer

_MODEL_FORMULAS = ("layout", "outputs", "jvp", "vjp", "second_order", "jacobian", "hessian")
_LOSS_FORMULAS = ("value", "gradient", "hessian", "mean")


def design_matrix(model: Model, X: Matrix) -> Matrix | None:
    holds = model.is_linear and _holds(model, "design_matrix", _MODEL_FORMULAS)
    return model.design_matrix(X) if holds else None


def has_coefficients(model: Model, n_columns: int) -> bool:
    """Whether the model's features are the columns themselves, so that its weights are their slopes."""
    if depends_on_rows(model):  # it may have no features until it has seen some
        return False
    row = np.sqrt(2.0 + np.arange(n_columns))[None]
    features = design_matrix(model, row)
    return features is not None and np.array_equal(features, row)


def forward_pass(model: Model, weights: Floats, X: Matrix) -> ForwardPass:
    holds = _holds(model, "forward_pass", _MODEL_FORMULAS)
    return model.forward_pass(weights, X) if holds else ForwardPass(model, weights, X)


def accepts_sparse(model: Model) -> bool:
    readers = (*_MODEL_FORMULAS, "design_matrix", "forward_pass", "initial_weights")
    return model.accepts_sparse and _holds(model, "accepts_sparse", readers)


def has_own_hessian(model: Model) -> bool:
    """Whether a Hessian costs less than a call of the products for each weight."""
    kind = type(model)
    return kind.hessian is not Model.hessian or (model.is_linear and kind.jacobian is not Model.jacobian)


def has_hessian_blocks(model: Model) -> bool:
    return _defines(model, Model, "hessian_blocks")


def has_trainer(model: Model) -> bool:
    return _defines(model, Model, "trainer")


def depends_on_rows(model: Model) -> bool:
    return _defines(model, Model, "for_rows")


def for_rows(model: Model, X: Matrix, rows: Ints, input_groups: Ints, seed: int) -> Model:
    if not depends_on_rows(model):
        return model
    counted = X if len(rows) == X.shape[0] else X[rows]
    return model.for_rows(counted, input_groups, np.random.default_rng([seed, 10]))


def has_hyperparameters(model: Model) -> bool:
    """A model that cannot be moved to other values uses the name `hyperparameters` for something else."""
    return _defines(model, Model, "with_hyperparameters")


def hyperparameters(model: Model) -> Mapping[str, float]:
    return model.hyperparameters() if has_hyperparameters(model) else {}


def has_hyperparameter_gradient(model: Model) -> bool:
    return _defines(model, Model, "hyperparameter_gradient")


def has_design_gradient(model: Model) -> bool:
    formulas = (*_MODEL_FORMULAS, "design_matrix")
    return _defines(model, Model, "design_gradient") and _holds(model, "design_gradient", formulas)


def is_squared_error(loss: Loss) -> bool:
    return loss.is_squared_error and _holds(loss, "is_squared_error", _LOSS_FORMULAS)


def is_softmax(loss: Loss) -> bool:
    return loss.is_softmax and _holds(loss, "is_softmax", (*_LOSS_FORMULAS, "targets"))


def has_link(loss: Loss) -> bool:
    """Whether the outputs are on another scale than the targets."""
    return type(loss).mean is not Loss.mean


def link_name(loss: Loss) -> LinkName | None:
    """Name the link, or return None if the loss does not say which it has."""
    if not has_link(loss):
        return "identity"
    return loss.link_name if _holds(loss, "link_name", ("mean",)) else None


def has_own_link(loss: Loss) -> bool:
    # A loss may have an option named `link`, which hides the method.
    return callable(loss.link) and type(loss).link is not Loss.link and _holds(loss, "link", ("mean",))


def link(loss: Loss, mean: Floats) -> Floats:
    return loss.link(mean) if has_own_link(loss) else Loss.link(loss, mean)


def has_expected_hessian(loss: Loss) -> bool:
    is_declared = type(loss).expected_hessian is not Loss.expected_hessian
    return is_declared and _holds(loss, "expected_hessian", _LOSS_FORMULAS)


def expected_hessian(loss: Loss, outputs: Floats, targets: Floats) -> Floats:
    return (loss.expected_hessian if has_expected_hessian(loss) else loss.hessian)(outputs, targets)


def measures_dispersion(loss: Loss) -> bool:
    """Whether its dispersion takes more than the mean loss."""
    is_declared = type(loss).measure_dispersion is not Loss.measure_dispersion
    return is_declared and _holds(loss, "measure_dispersion", (*_LOSS_FORMULAS, "estimate_dispersion"))


def estimates_parameters(loss: Loss) -> bool:
    return type(loss).estimate_parameters is not Loss.estimate_parameters


def takes_several_targets(loss: Loss) -> bool:
    return loss.takes_several_targets and not loss.is_categorical


def for_encoded_columns(regularizer: Regularizer, names: Sequence[str], sources: Ints) -> Regularizer:
    return regularizer.for_encoded_columns(names, sources) if follows_encoding(regularizer) else regularizer


def follows_encoding(regularizer: Regularizer) -> bool:
    """Whether it takes any number of encoded columns for each of a table's."""
    is_declared = type(regularizer).for_encoded_columns is not Regularizer.for_encoded_columns
    return is_declared and _holds(regularizer, "for_encoded_columns", ("__init__", "kappa_names"))


def is_smooth(regularizer: Regularizer) -> bool:
    """A regularizer may use these names for something else, and is then trained as a smooth one."""
    return not _defines(regularizer, Regularizer, "proximal") or bool(regularizer.is_smooth)


def block_labels(regularizer: Regularizer, layout: Layout) -> Ints | None:
    if regularizer.is_separable:
        return np.arange(len(layout.layer))
    return regularizer.block_labels(layout) if _follows_proximal(regularizer, "block_labels") else None


def zeroing_kappa(regularizer: Regularizer, gradient: Floats, layout: Layout) -> Floats:
    if _follows_proximal(regularizer, "zeroing_kappa"):
        return regularizer.zeroing_kappa(gradient, layout)
    return Regularizer.zeroing_kappa(regularizer, gradient, layout)


def _follows_proximal(regularizer: Regularizer, shortcut: str) -> bool:
    return _defines(regularizer, Regularizer, shortcut) and _holds(
        regularizer, shortcut, ("proximal", "value")
    )


def _defines(part: object, interface: type, name: str) -> bool:
    """Whether it has a method of its own by that name, which takes the interface's arguments."""
    method, default = getattr(part, name), getattr(interface, name)
    if not callable(method) or getattr(method, "__func__", None) is default:
        return False
    arguments = list(inspect.signature(default).parameters)[1:]
    try:
        inspect.signature(method).bind(*arguments)
    except TypeError:
        return False
    return True


def _holds(part: object, shortcut: str, methods: tuple[str, ...]) -> bool:
    kind: type = type(part)
    return shortcut in getattr(part, "__dict__", ()) or _is_declared_last(kind, shortcut, methods)


@lru_cache(maxsize=256)
def _is_declared_last(kind: type, shortcut: str, methods: tuple[str, ...]) -> bool:
    """Whether no class overrides one of `methods` below the class that declares `shortcut`."""
    nearest = next(
        vars(each) for each in kind.__mro__ if not vars(each).keys().isdisjoint((shortcut, *methods))
    )
    return shortcut in nearest
