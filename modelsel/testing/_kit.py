"""Running the checks: all at once, or each as a pytest case.

The first module of a suite makes its `examples`. Every other public function of its modules is a check.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import pytest
from numpy.typing import ArrayLike

from modelsel._estimators.base import Adaptive
from modelsel._interfaces.column_kind import ColumnKind
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._learners.candidate import Candidate
from modelsel._problem.problem import Problem
from modelsel._registry.registry import as_part
from modelsel._search.strategy import SelectionStrategy
from modelsel.testing import (
    _candidate,
    _column,
    _distribution,
    _estimator,
    _hyperparameters,
    _loss,
    _loss_in_use,
    _model,
    _model_in_use,
    _regularizer,
    _regularizer_in_use,
    _strategy,
)

_Check = Callable[[Any], None]

_SUITES: dict[type[Any], list[ModuleType]] = {
    Model: [_model, _hyperparameters, _model_in_use],
    Loss: [_loss, _distribution, _loss_in_use],
    Regularizer: [_regularizer, _regularizer_in_use],
    SelectionStrategy: [_strategy],
    Candidate: [_candidate],
    ColumnKind: [_column],
    Adaptive: [_estimator],
}


def check_model(model: Model | str, *, X: ArrayLike | None = None) -> None:
    """Check a model's derivatives, shapes, shortcuts and hyperparameters, and that it is smooth.

    The model is tried with one, two and three outputs, or with up to 100 if it takes none of those. To skip
    a size, raise `InputError` from `layout`. As in a `Problem`, `for_rows` is called first, and the checks
    are on its answer.

    Parameters
    ----------
    model : Model or str
    X : array-like of shape (rows, inputs), optional
        A few rows, for a model that cannot take standard normal ones.

    Examples
    --------
    >>> import modelsel as ms
    >>> from modelsel import testing
    >>> testing.check_model(ms.MLP((2,)))
    """
    _check(model, Model, X=X)


def check_loss(loss: Loss | str, *, y: ArrayLike | None = None) -> None:
    """Check a loss's derivatives, shapes and link, for residuals from a ten-thousandth to a million.

    If it has a distribution, its density must integrate to 1, and agree with its quantiles and with the loss.

    Parameters
    ----------
    loss : Loss or str
    y : array-like, optional
        A few targets, for a loss that takes neither values, counts, shares nor class labels.
    """
    _check(loss, Loss, y=y)


def check_regularizer(regularizer: Regularizer | str, *, layout: Layout | None = None) -> None:
    """Check a regularizer's derivatives, shapes and flags, and its proximal step if it has one.

    Parameters
    ----------
    regularizer : Regularizer or str
    layout : Layout, optional
        The weights to penalize, for a regularizer that fits no small `Linear` or `MLP`.
    """
    _check(regularizer, Regularizer, layout=layout)


def check_strategy(strategy: SelectionStrategy | str, *, problems: Sequence[Problem] | None = None) -> None:
    """Check that a strategy is repeatable, respects budgets and masks, and ends no worse than its start.

    Parameters
    ----------
    strategy : SelectionStrategy or str
    problems : sequence of Problem, optional
        Small problems, for a strategy whose `check` refuses all of the kit's own.
    """
    _check(strategy, SelectionStrategy, problems=problems)


def check_candidate(candidate: Candidate | str, *, losses: Sequence[Loss | str] | None = None) -> None:
    """Check that a plugin's candidate is repeatable, can be saved, and never reads the targets that it predicts.

    It is tried on small, easy tables, on which it must not lose badly to a constant. To skip a loss, return
    `math.inf` from `cost`.

    Parameters
    ----------
    candidate : Candidate or str
    losses : sequence of Loss or str, optional
        By default "squared", "logistic", "softmax" and "poisson".
    """
    _check(candidate, Candidate, losses=losses)


def check_column_kind(kind: ColumnKind | str, *, cells: ArrayLike | None = None) -> None:
    """Check that a kind of column encodes each cell by itself, takes empty cells and text, and can be saved.

    Parameters
    ----------
    kind : ColumnKind or str
    cells : array-like, optional
        Ten or more typical cells, for a kind that does not take numbers above 0.
    """
    _check(kind, ColumnKind, cells=cells)


def check_estimator(estimator: Adaptive, *, tables: int = 5) -> None:
    """Check what users rely on in any estimator, such as one with a plugin's model, loss or candidate.

    Predictions do not depend on a column's units or origin, or on the scale of another target. Their total over the
    training rows is that of y. A copy of a row adds no confidence. Saving and loading change nothing.

    Parameters
    ----------
    estimator : AdaptiveRegressor or AdaptiveClassifier
        It is not fitted itself. Its parts must be registered, since it is saved. The tables have a column of numbers
        `x`, and up to three others.
    tables : int, default 5
        How many tables Hypothesis draws for each property. Each takes one or two fits.

    Examples
    --------
    >>> import modelsel as ms
    >>> from modelsel import testing
    >>> testing.check_estimator(ms.AdaptiveRegressor(ms.Linear(), loss="gamma"), tables=2)
    """
    _run(_checks_of(_SUITES[Adaptive]), _SUITES[Adaptive], estimator, tables=tables)


def parametrize_with_checks(
    instances: Iterable[Model | Loss | Regularizer | SelectionStrategy | Candidate | ColumnKind | Adaptive],
    **example: Any,
) -> pytest.MarkDecorator:
    """Decorate `def test(check): check()` to make a pytest case of each check of each instance.

    Parameters
    ----------
    instances : iterable of Model, Loss, Regularizer, SelectionStrategy, Candidate, ColumnKind or estimators
    **example
        Passed on as the keyword of `check_model`, `check_loss`, `check_regularizer`, `check_strategy`,
        `check_candidate`, `check_column_kind` or `check_estimator`.
    """
    cases = []
    for instance in instances:
        suite = next((suite for base, suite in _SUITES.items() if isinstance(instance, base)), None)
        if suite is None:
            raise InputError(
                f"instances must hold models, losses, regularizers, strategies, candidates, kinds of column or "
                f"estimators, not {instance!r}."
            )
        for check in _checks_of(suite):
            case = partial(_run, [check], suite, instance, **example)
            cases.append(pytest.param(case, id=f"{type(instance).__name__}-{check.__name__}"))
    return pytest.mark.parametrize("check", cases)


def _checks_of(suite: list[ModuleType]) -> list[_Check]:
    """List a suite's checks, in the order in which they are defined."""
    return [
        function
        for module in suite
        for name, function in vars(module).items()
        if inspect.isfunction(function) and function.__module__ == module.__name__
        if name != "examples" and not name.startswith("_")
    ]


def _check(given: object, base: type[Any], **example: object) -> None:
    _run(_checks_of(_SUITES[base]), _SUITES[base], as_part(given, base), **example)


def _run(checks: list[_Check], suite: list[ModuleType], instance: object, **example: object) -> None:
    for case in suite[0].examples(instance, **example):  # the smallest comes first
        for check in checks:
            check(case)
