"""An estimator's y, checked as scikit-learn expects, and the loss that goes with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from modelsel._data.labels import class_codes
from modelsel._interfaces.arrays import Floats, as_array, as_floats
from modelsel._interfaces.capabilities import accepts_targets
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._losses.classification import Logistic, Softmax
from modelsel._registry.registry import as_part
from modelsel._tables import limits


def regression_targets(y: NDArray[Any], given: Loss | str) -> tuple[Floats, Loss]:
    loss = as_part(given, Loss)
    if loss.is_categorical:
        raise InputError(f"loss={given!r} is for classes; use AdaptiveClassifier.")
    if y.dtype.kind == "c":
        raise InputError("Complex data not supported: y must hold real numbers.")
    is_column = y.ndim == 2 and y.size == len(y) and not takes_several_outputs(loss)
    return as_floats(column_or_1d(y, warn=True) if is_column else y, "y"), loss


def class_targets(y: NDArray[Any]) -> tuple[NDArray[Any], Loss, NDArray[Any]]:
    """The labels, their loss and the sorted classes."""
    with as_input_error():
        labels = column_or_1d(y, warn=True)
        classes, _ = class_codes(labels)
        check_classification_targets(as_array(labels.tolist(), "y"))
    if len(classes) > limits.MOST_CLASSES:
        raise InputError(f"y has {len(classes):,} classes, and the limit is {limits.MOST_CLASSES}.")
    return labels, Logistic() if len(classes) == 2 else Softmax(), classes


def takes_several_outputs(loss: Loss) -> bool:
    return accepts_targets(loss, np.ones((2, 2))) or accepts_targets(loss, np.full((2, 2), 0.5))


@contextmanager
def as_input_error() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error
