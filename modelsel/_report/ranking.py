"""`compare_models`, and the `Ranking` that it returns."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from modelsel._assessing.given import given_rows
from modelsel._assessing.models import loss_of, with_order
from modelsel._assessing.ranking import Ranked, checked_models, rank
from modelsel._data.chunks.collections import is_dask
from modelsel._data.splits import Validation
from modelsel._estimators.settings import as_seed
from modelsel._interfaces.arrays import as_jobs
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._losses.regression import Squared
from modelsel._report import frame, ranking_page
from modelsel._report import ranking_words as words
from modelsel._report.text import aligned, printable
from modelsel._runtime.files import write_whole
from modelsel._runtime.progress import progress_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def compare_models(
    models: Mapping[Any, Any],
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | str | None = None,
    sample_weight: ArrayLike | None = None,
    validation: Validation | None = None,
    scoring: str | Loss | Callable[..., float] | None = None,
    random_state: int | np.random.RandomState | None = 0,
    *,
    time: ArrayLike | str | None = None,
    n_jobs: int | None = None,
    verbose: bool = True,
) -> Ranking:
    """Score any models on the same folds, and find out which of them may be the best.

    Each fold fits a copy of each model, with all of its tuning. A model that is clearly out gets no further folds,
    and one that fails is reported while the others go on.

    Parameters
    ----------
    models : dict
        From labels to scikit-learn estimators or pipelines, ours included. All are regressors, all classifiers, or
        all `AdaptiveSurvival`.
    X : table, array-like, sparse matrix or list
        The models get its rows in this form.
    y : array-like of shape (rows,), or (rows, targets) for regressors
    groups : array-like of shape (rows,) or str, optional
        Labels, or the column of X that holds them.
        Rows with the same label stay on one side of every fold. There must be five groups or more.
    sample_weight : array-like of shape (rows,), optional
        It counts in the errors, and in the fits of the models that take it.
    validation : int, Holdout, "loo", splitter or list of (training rows, validation rows), optional
        By default five folds, or ten under 1,000 rows. Classes keep their proportions.
    scoring : str, Loss or scorer, optional
        One of our losses, or a scorer of scikit-learn's or its name. By default it is the loss that the models
        share, or else the squared error. For classifiers it is the log loss, if all give probabilities.
        "log-score" ranks whole distributions, and is the default where a loss has several predictors. Survival models
        get the Brier score.
    random_state : int, default 0
        Fixes the folds, and any seed of a model that is not set.
    time : array-like of shape (rows,) or str, optional
        Each row's date or number, or the column of X that holds them. Folds then test on later rows.
    n_jobs : int, optional
        As for joblib, whose `parallel_config` applies. By default every core is used, unless the work is too
        short for that to pay. The numbers do not depend on it.
    verbose : bool, default True
        Whether to show progress.

    Returns
    -------
    Ranking

    Examples
    --------
    >>> import modelsel as ms
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> models = {"formula": ms.AdaptiveRegressor(terms="bmi + bp + s5"), "tree": DecisionTreeRegressor()}
    >>> ms.compare_models(models, X, y).summary()["is_contender"].to_dict()
    {'formula': True, 'tree': False}
    """
    checked = checked_models(models, seed := as_seed(random_state))
    if is_dask(X):
        raise InputError("compare_models needs all rows in one place. Compute a sample of Dask's rows.")
    loss = loss_of(next(iter(checked.values())))
    data = given_rows(
        X, y, groups, time, sample_weight, loss if loss is None or loss.is_survival else Squared()
    )
    checked = {label: with_order(model, y) for label, model in checked.items()}
    with progress_line(verbose, is_prompt=False) as show:
        return Ranking(
            rank(
                checked,
                data,
                validation=validation,
                scoring=scoring,
                seed=seed,
                n_jobs=as_jobs(n_jobs),
                show=show,
            )
        )


class Ranking:
    """How several models did on the same folds. `compare_models` makes these.

    It prints as text, and shows its page in a notebook.

    Attributes
    ----------
    best : label
        The model with the lowest error.
    selection_error : float
        The error to expect of it on new rows. Its own `test_error` is too low if others came close.
    measure : str
        What the errors are, such as "mean squared error" or "log loss". Lower is always better.
    verdict : str
        Which model is best, or which ones the rows cannot tell apart, in words.
    warnings : list of str
        The models that failed, each with the reason, and what the others warned of.
    """

    def __init__(self, ranked: Ranked) -> None:
        self._ranked = ranked
        self.best, self.selection_error, self.measure = ranked.best, ranked.selection_error, ranked.measure
        self.verdict, self.warnings = words.verdict(ranked), ranked.warnings

    def __repr__(self) -> str:
        ranked = self._ranked
        lines = [
            words.caption(ranked),
            *aligned(words.table(ranked)),
            self.verdict,
            words.expectation(ranked),
        ]
        return "\n".join(map(printable, [*lines, *self.warnings, *words.notes(ranked)]))

    def _repr_html_(self) -> str:
        return frame.as_output(*ranking_page.content(self._ranked))

    def summary(self) -> pd.DataFrame:
        """Give a row for each label, in the order in which the models were given.

        Returns
        -------
        pandas.DataFrame
            `difference` is `test_error` less that of the best, with a 95% interval from `difference_low` to
            `difference_high`. `is_contender` marks a set of models that holds the truly best one in 95% of cases.
            `seconds` is the time of one fit and its predictions, and `folds` counts those that were scored.
            `failure` is empty unless the model failed, and then its errors are NaN.
        """
        rows = [
            {
                "test_error": self._ranked.error + each.difference.value,
                "difference": each.difference.value,
                "difference_low": each.difference.low,
                "difference_high": each.difference.high,
                "is_contender": each.is_contender,
                "seconds": each.seconds,
                "folds": each.n_folds,
                "failure": str(each.fault),
            }
            for each in self._ranked.standings.values()
        ]
        return pd.DataFrame(rows, pd.Index(list(self._ranked.standings), name="model", tupleize_cols=False))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each model's difference from the best on each fold, and their mean with its interval.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default new ones are made. This needs the extra `plot`.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from modelsel._plots.by_name import draw_differences

        labels, standings = zip(
            *(each for each in words.in_order(self._ranked) if not each[1].fault), strict=True
        )
        return draw_differences(
            labels,
            rows=np.repeat(np.arange(len(labels)), [len(each.by_fold) for each in standings]),
            differences=np.concatenate([each.by_fold for each in standings]),
            means=np.array([each.difference.value for each in standings]),
            ends=np.array([(each.difference.low, each.difference.high) for each in standings]),
            baseline=str(self.best),
            dot="fold",
            ax=ax,
        )

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the ranking as one page without scripts.

        Parameters
        ----------
        path : str or path-like
        """
        write_whole(Path(path), frame.as_file(*ranking_page.content(self._ranked)))
