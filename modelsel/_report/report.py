"""`assess`, and the `Report` that it returns."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from modelsel._assessing.assessment import assess_rows, time_limit_of
from modelsel._assessing.given import given_rows
from modelsel._assessing.models import loss_of, prepared, with_order
from modelsel._data.chunks.collections import is_dask
from modelsel._estimators.attributes import adopt
from modelsel._estimators.base import Adaptive
from modelsel._estimators.settings import as_seed
from modelsel._files.roles import Rows
from modelsel._interfaces.errors import InputError
from modelsel._report import frame, page, verdict
from modelsel._report.subject import Subject
from modelsel._runtime.files import write_whole
from modelsel._runtime.progress import Show, progress_line


def assess(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | str | None = None,
    time: ArrayLike | str | None = None,
    sample_weight: ArrayLike | None = None,
    random_state: int | np.random.RandomState | None = 0,
    *,
    verbose: bool = True,
) -> Report:
    """Test a model against a baseline on a fifth of the rows, and then fit it to all of them.

    This is what `modelsel fit` does.

    Parameters
    ----------
    estimator : scikit-learn estimator or pipeline
        A regressor, a classifier or an `AdaptiveSurvival`. It is not changed. If it is ours,
        its `max_seconds` limits all fits together.
    X : table, array-like, sparse matrix or list
        In the form that the estimator takes.
    y : array-like of shape (rows,)
    groups : array-like of shape (rows,) or str, optional
        Labels, or the column of X that holds them.
        Rows with the same label stay on one side of the test.
    time : array-like of shape (rows,) or str, optional
        Each row's date or number, or the column of X that holds them. The latest rows are then tested.
    sample_weight : array-like of shape (rows,), optional
    random_state : int, default 0
        Fixes the test rows, and any seed of the estimator that is not set.
    verbose : bool, default True
        Whether to show progress.

    Returns
    -------
    Report

    Examples
    --------
    >>> import modelsel as ms
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> print(ms.assess(DecisionTreeRegressor(), *load_diabetes(return_X_y=True)).verdict[:37])
    The model is worse than the baseline:
    """
    model = prepared(estimator, "estimator", seed := as_seed(random_state))
    if is_dask(X) and not isinstance(model, Adaptive):
        raise InputError(
            "Only modelsel's own estimators are assessed on Dask's rows. Compute the rows first."
        )
    data = given_rows(X, y, groups, time, sample_weight, loss_of(model))
    model = with_order(model, y)
    if data.y.ndim > 1:
        raise InputError(
            f"assess tests one target, but y has {data.y.shape[1]} columns. Assess each by itself."
        )
    if not data.weights.all():
        data = data.take(np.flatnonzero(data.weights))
    with progress_line(verbose, time_limit_of(model), is_prompt=False) as show:
        return report_on(model, data, seed, show)


def report_on(estimator: Any, data: Rows, seed: int, show: Show) -> Report:
    subject = Subject.of(assess_rows(estimator, data, seed, show))
    if subject.fitted:  # a saved model carries its test
        adopt(subject.estimator, attrs.evolve(subject.fitted, assessment=verdict.as_saved(subject)))
    return Report(subject)


class Report:
    """A fitted model, and how its like did on rows that it had not seen. `assess` makes these.

    It prints as text, and shows its page in a notebook.

    Attributes
    ----------
    estimator : estimator
        Fitted to all rows. If our default model clearly lost to the baseline, it is that baseline.
    measure : str
        What the error is, such as "mean squared error" or "log loss".
    test_error : float
    test_error_interval : (float, float)
        Its 95% interval.
    verdict : str
        How the model compares with the baseline, in words.
    warnings : list of str
        Those of the last fit, and any reason to doubt the test.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject, error = subject, subject.score.error
        self.estimator, self.measure = subject.estimator, subject.measure
        self.test_error, self.test_error_interval = error.value, (error.low, error.high)
        self.verdict, self.warnings = verdict.comparison(subject), list(subject.warnings)

    def __repr__(self) -> str:
        return "\n".join([*(f"Warning: {each}" for each in self.warnings), self.summary()])

    def _repr_html_(self) -> str:
        return frame.as_output(*page.content(self._subject))

    def summary(self) -> str:
        """Give the test figures, the verdict and the relevance of the inputs, as `modelsel fit` prints them.

        Returns
        -------
        str
        """
        return "\n".join(verdict.lines(self._subject))

    def to_dict(self) -> dict[str, Any]:
        """Give all figures, such as `auc` and `auc_interval`, under the keys of `modelsel fit --json`.

        Returns
        -------
        dict
        """
        return verdict.as_json(self._subject)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one page without scripts. It shows no single row.

        Parameters
        ----------
        path : str or path-like
        """
        write_whole(Path(path), frame.as_file(*page.content(self._subject)))
