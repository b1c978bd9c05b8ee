"""What the regressor and the classifier share: their settings and methods."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from modelsel._data.chunks.chunks import Chunks
from modelsel._data.chunks.collections import is_dask, lazily
from modelsel._data.splits import Validation
from modelsel._estimators import inference, text_tables
from modelsel._estimators.additive.fitting import fit_terms
from modelsel._estimators.additive.intake import term_rows
from modelsel._estimators.attributes import Fittable, adopt, classes_of, fitted_of, forget
from modelsel._estimators.blend.candidate import Candidate
from modelsel._estimators.chunked import chunked_rows
from modelsel._estimators.fitting import fit_model, model_to_fit
from modelsel._estimators.intake import check_candidates, checked, encoded, set_up
from modelsel._estimators.intervals.prediction import observation_interval
from modelsel._estimators.nested import nested_options, without_nesting
from modelsel._estimators.setup import Setup
from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._runtime.progress import Show, progress_line, silent
from modelsel._search.budget import as_seconds
from modelsel._search.strategy import Strategies
from modelsel._tables.encoding import listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes


INTERVALS = {"observation": observation_interval, "mean": inference.mean_interval}
_MOST_KEPT_NAMED = 200
_MOST_TABLE_ROWS = 50


class Adaptive(Fittable):
    """The base of `AdaptiveRegressor` and `AdaptiveClassifier`. Only the regressor has a `loss`."""

    def __init__(
        self,
        model: Model | str | None = None,
        regularizer: Regularizer | str | None = None,
        strategy: Strategies = "auto",
        validation: Validation | None = None,
        max_seconds: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        *,
        terms: str | None = None,
        candidates: Sequence[Candidate | str] | None = None,
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.regularizer = regularizer
        self.strategy = strategy
        self.validation = validation
        self.max_seconds = max_seconds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.terms = terms
        self.candidates = candidates
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the estimator's settings.

        Parameters
        ----------
        deep : bool, default True
            Whether to add the options of its parts, under names such as `model__hidden`.

        Returns
        -------
        dict
        """
        settings: dict[str, Any] = super().get_params(deep)
        return nested_options(settings) | settings if deep else settings

    def set_params(self, **params: Any) -> Self:
        """Change settings, or the options of the parts that they hold.

        Parameters
        ----------
        **params
            Settings such as `model=ms.MLP()`, and options such as `model__hidden=(3,)`.

        Returns
        -------
        self
        """
        super().set_params(**without_nesting(self.get_params(deep=False), params))
        return self

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Select and train a model.

        Parameters
        ----------
        X : array-like, table or sparse matrix of shape (rows, columns)
            A pandas, polars or Arrow table may hold text, categories, dates and missing values. A Dask array
            or data frame stays on its workers, and takes `Linear()` or `terms`.
        y : array-like of shape (rows,)
            Under the squared loss it may have several columns.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight. Only the ratios matter, except with `terms` under a loss that fixes the
            dispersion, such as the Poisson or the log loss. There a weight of 2 counts as two rows.
        groups : array-like of shape (rows,), optional
            Rows with the same label stay on one side of every split.

        Returns
        -------
        self
        """
        forget(self)
        with progress_line(self.verbose, as_seconds(self.max_seconds)) as show:
            fit_estimator(self, X, y, sample_weight, groups, show)
        return self

    def summary(self) -> str:
        """Describe the fitted model and how it was chosen.

        Returns
        -------
        str
            A few lines of text.
        """
        fitted = fitted_of(self)
        shares = listed([f"{name} {share:.1%}" for name, share in fitted.ranked().items()])
        kept = self.kept_[fitted.is_offered]
        lines = [f"status: {self.status_.value}", *fitted.notes, f"relevance: {shares}"]
        if not kept.all():
            names = [str(name) for name in kept.index[kept]]
            lines.append(f"kept {len(names)} of {len(kept)} inputs: {listed(names, _MOST_KEPT_NAMED)}")
        for table in text_tables.tables(fitted, classes_of(self), _MOST_TABLE_ROWS):
            lines += ["", *table.lines()]
        return "\n".join(lines)

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """Give the coefficients of the plain terms, or those of `Linear()`, with their intervals.

        Plain terms have no penalty, so without other terms the table is that of a GLM. The coefficients of
        `Linear()` are shrunk toward 0, and have standard errors only for up to 500 weights, and not under a lasso.

        Parameters
        ----------
        level : float, default 0.95
            That of the intervals.

        Returns
        -------
        pandas.DataFrame
            The columns `estimate`, `std_error`, `lower` and `upper`, on the scale of the link. Rows have
            names such as `Intercept`, `age` and `region[north]`. With more than two classes, each class
            but the first has a block of rows, which set it against the first.

        Examples
        --------
        >>> import modelsel as ms
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ms.AdaptiveRegressor(terms="bmi + bp").fit(X, y)
        >>> print(model.coefficients().loc["bmi"].round(2).tolist())
        [8.52, 0.7, 7.13, 9.9]
        """
        return inference.coefficients(fitted_of(self), level, classes_of(self))

    def effect(self, term: str, level: float = 0.95) -> pd.DataFrame:
        """Give what one of the `terms` adds on the scale of the link, with a band around it.

        Parameters
        ----------
        term : str
            Its text, as in the index of `terms_`.
        level : float, default 0.95
            That of the band, at each point by itself.

        Returns
        -------
        pandas.DataFrame
            The columns `effect`, `lower` and `upper`. The index is a grid over the term's columns: their
            levels, and evenly spaced numbers. A curve, a surface and a plain slope have a mean of 0 over the
            training rows, and a plain category is set against its first level. `re()` gives each level's
            own intercept or slope.
        """
        fitted = fitted_of(self)
        found = inference.additive_model(fitted, "effect").term(term)
        return inference.effect(fitted, found, level, classes_of(self))

    def predict_interval(
        self, X: ArrayLike, level: float = 0.9, of: Literal["observation", "mean"] = "observation"
    ) -> Floats:
        """Give an interval for each row's target, or for its expected value.

        Parameters
        ----------
        X : array-like, table or sparse matrix of shape (rows, columns)
            As for `predict`.
        level : float, default 0.9
            The share of such intervals that should hold the true value.
        of : {"observation", "mean"}, default "observation"
            Every regressor has intervals for an "observation". They come from the residuals of rows that were
            left out, and are wider where the noise is larger. Those for the "mean" need `terms` or a small
            `Linear()`. A classifier has only these, for the probability of the second of two classes.

        Returns
        -------
        ndarray of shape (rows, 2), or (rows, outputs, 2) if y had several columns
            The lower and the upper end, in the units of the prediction.

        Examples
        --------
        >>> import modelsel as ms
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> model = ms.AdaptiveRegressor(ms.Linear()).fit(X[:300], y[:300])
        >>> lower, upper = model.predict_interval(X[300:], level=0.9).T
        >>> print(((lower <= y[300:]) & (y[300:] <= upper)).mean().round(1))
        0.9
        """
        fitted = fitted_of(self)
        if not isinstance(of, str) or of not in INTERVALS:
            raise InputError(f"Pass of='observation' or of='mean', not {of!r}.")
        if is_dask(X):
            like = INTERVALS[of](fitted, fitted.predictor.encoding.blank_row(), level)
            return lazily(partial(copy(self).predict_interval, level=level, of=of), like, X)  # type: ignore[no-any-return]
        return INTERVALS[of](fitted, _encoded(self, X), level)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the relevance of the inputs. This needs the extra `plot`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default new ones are made.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from modelsel._plots.relevance import draw_relevance

        check_is_fitted(self)
        return draw_relevance(list(self.relevance_.index), self.relevance_.to_numpy(), ax)

    @property
    def feature_importances_(self) -> Floats:
        """`relevance_` as an array, where scikit-learn's selectors look for it."""
        return np.asarray(self.relevance_)


def fit_estimator(
    estimator: Adaptive,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    show: Show = silent,
) -> None:
    """If it fails, the estimator is not fitted, and has nothing left of an earlier fit."""
    forget(estimator)
    try:
        check_candidates(estimator)
        model = None if estimator.terms is not None else model_to_fit(estimator.model, estimator.regularizer)
        if is_dask(X) or isinstance(X, Chunks):
            rows = chunked_rows(estimator, X, y, sample_weight, groups, show)
        elif estimator.terms is None:
            rows = set_up(estimator, checked(estimator, X, y, sample_weight, groups), show)
        else:
            rows = term_rows(estimator, X, y, sample_weight, groups)
        fitted = (
            fit_model(rows, model) if isinstance(rows, Setup) else fit_terms(rows, estimator.strategy, show)
        )
        adopt(estimator, fitted)
    except BaseException:
        forget(estimator)
        raise


def predicted_means(estimator: Adaptive, X: ArrayLike) -> Floats:
    """The mean of the targets, with a column for each output."""
    predictor = fitted_of(estimator).predictor
    if is_dask(X):  # the copy keeps this fit, should the estimator be fitted again before they are computed
        like = np.empty((0, predictor.n_outputs))
        return lazily(partial(predicted_means, copy(estimator)), like, X)  # type: ignore[no-any-return]
    return predictor.predict(_encoded(estimator, X))


def _encoded(estimator: Adaptive, X: ArrayLike) -> Matrix:
    fitted = fitted_of(estimator)
    return encoded(estimator, X, fitted.predictor.encoding, fitted.labels is not None)
