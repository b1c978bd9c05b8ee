"""An estimator's y, checked as scikit-learn expects, and the loss that goes with it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pandas.api import types
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from modelsel._data import limits
from modelsel._data.dataset import row_weights
from modelsel._data.labels import class_codes
from modelsel._interfaces.arrays import Floats, as_array, as_floats
from modelsel._interfaces.capabilities import takes_several_targets
from modelsel._interfaces.errors import InputError, as_input_error
from modelsel._interfaces.loss import Loss
from modelsel._losses.classification import Logistic, Softmax


def regression_targets(y: NDArray[Any], loss: Loss, may_be_several: bool) -> Floats:
    if y.dtype.kind == "c":
        raise InputError("Complex data not supported: y must hold real numbers.")
    if y.size > len(y) and not (may_be_several or loss.predictors):
        raise InputError(f"terms fit one target, but y has {y.shape[1]} columns. Fit a model to each.")
    is_column = y.ndim == 2 and y.size == len(y) and not (may_be_several and takes_several_targets(loss))
    return as_floats(column_or_1d(y, warn=True) if is_column else y, "y")


def as_labels(y: Any) -> NDArray[Any]:
    """Give truth values and numbers that are held as objects their own type, which scikit-learn's metrics need."""
    labels = np.asarray(y)
    is_plain = labels.dtype == object and types.infer_dtype(labels.ravel(), skipna=False) in (
        "boolean",
        "integer",
        "floating",
    )
    return np.array(labels.tolist()) if is_plain else labels


def class_targets(y: NDArray[Any], loss: Loss | None = None) -> tuple[NDArray[Any], Loss, NDArray[Any]]:
    """Return the labels, their loss and the classes. These are sorted, unless a loss with predictors orders them."""
    with as_input_error():
        labels = as_labels(column_or_1d(y, warn=True))
        classes, _ = class_codes(labels)
        check_classification_targets(as_array(labels.tolist(), "y"))
    if len(classes) > limits.MOST_CLASSES:
        raise InputError(f"y has {len(classes):,} classes, and the limit is {limits.MOST_CLASSES}.")
    if loss is not None and loss.predictors:
        classes = classes[np.argsort(loss.targets(classes)[:, 0], kind="stable")]
        if (count := max(loss.mean(np.zeros((1, len(loss.predictors)))).shape[1], 2)) != len(classes):
            raise InputError(f"The loss has {count} classes, but y has {len(classes)}.")
    return labels, loss or (Logistic() if len(classes) == 2 else Softmax()), classes


def with_class_weight(weights: Floats, y: NDArray[Any], class_weight: Any) -> Floats:
    """Multiply the rows' weights by those of their classes, which scikit-learn works out."""
    if class_weight is None:
        return weights
    if not isinstance(class_weight, dict) and not (
        isinstance(class_weight, str) and class_weight == "balanced"
    ):
        raise InputError(f"class_weight must be 'balanced', a dict of classes or None, not {class_weight!r}.")
    classes, codes = class_codes(y)
    if not np.bincount(codes, weights).all():
        return weights  # a class without weight is refused later, by its name
    with as_input_error():
        by_class = compute_class_weight(class_weight, classes=classes, y=y, sample_weight=weights)
    for label, weight in zip(classes.tolist(), by_class, strict=True):
        if not 0 < weight < np.inf:
            raise InputError(
                f"class_weight must be above 0 and finite, but that of class {label!r} is {weight:g}."
            )
    return row_weights(weights * by_class[codes], len(y))


def effective_share(factors: Floats, counts: Floats) -> float:
    """Class weights add no observations. Uneven ones leave only this share that counts (Kish, 1965)."""
    return float(np.average(factors, weights=counts) ** 2 / np.average(factors**2, weights=counts))
