"""Checks for models, losses and the other parts of a plugin, and Hypothesis strategies for problems.

A check that fails raises `AssertionError`, which names the method at fault and shows the numbers and the example.
"""

from importlib import import_module as _import_module

try:
    _import_module("hypothesis")
    _import_module("pytest")
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"modelsel.testing needs {error.name}. Install modelsel with its extra: modelsel[testing].",
        name=error.name,
    ) from error

from modelsel.testing._drawing import datasets, kappas, masks, problems, weights
from modelsel.testing._kit import (
    check_candidate,
    check_column_kind,
    check_estimator,
    check_loss,
    check_model,
    check_regularizer,
    check_strategy,
    parametrize_with_checks,
)

__all__ = [
    "check_candidate",
    "check_column_kind",
    "check_estimator",
    "check_loss",
    "check_model",
    "check_regularizer",
    "check_strategy",
    "datasets",
    "kappas",
    "masks",
    "parametrize_with_checks",
    "problems",
    "weights",
]
