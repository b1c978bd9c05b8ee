"""What the estimators share: their settings and methods."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from modelsel._estimators import fitting
from modelsel._estimators.attributes import Fittable, adopt, fitted_of, forget
from modelsel._estimators.intake.new_rows import absent_groupings, answered
from modelsel._estimators.intake.scores import score
from modelsel._estimators.nested import nested_options, without_nesting
from modelsel._estimators.plots import drawn
from modelsel._inference import estimates, text_tables
from modelsel._inference.intervals.prediction import mean_interval, observation_interval
from modelsel._inference.terms.means import marginal_means
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError, listed
from modelsel._runtime.progress import progress_line
from modelsel._search.budget import as_seconds

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_KEPT_NAMED = 200
_MOST_TABLE_ROWS = 50


class Adaptive(Fittable):
    """The base of `AdaptiveRegressor`, `AdaptiveClassifier` and `AdaptiveSurvival`."""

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
            A pandas, polars or Arrow table, or a list of dicts, may hold text, categories, dates and missing
            values. A Dask array or data frame stays on its workers, and takes `Linear()` or `terms`.
        y : array-like of shape (rows,)
            Under the squared loss it may have several columns. For `AdaptiveSurvival` it has times and events.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight. Only the ratios matter, except with `terms` under a loss that fixes the
            dispersion, such as the Poisson or the log loss. There a weight of 2 counts as two rows.
        groups : array-like of shape (rows,), optional
            Rows with the same label stay on one side of every split.

        Returns
        -------
        self
        """
        forget(self)  # a fit that fails leaves nothing of an earlier one
        with progress_line(self.verbose, as_seconds(self.max_seconds)) as show:
            adopt(self, fitting.fit(self, X, y, sample_weight, groups, show))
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
        for table in text_tables.tables(fitted, _MOST_TABLE_ROWS):
            lines += ["", *table.lines()]
        return "\n".join(lines)

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """Give the coefficients of the plain terms, or those of `Linear()`, with their intervals.

        Plain terms have no penalty, so without other terms and with even noise the table is that of a GLM. The
        coefficients of `Linear()` are shrunk toward 0, and have no p-values. They have standard errors only for up to
        500 weights, and not under a lasso.

        Parameters
        ----------
        level : float, default 0.95
            That of the intervals.

        Returns
        -------
        pandas.DataFrame
            The columns `estimate`, `std_error`, `lower` and `upper`, on the scale of the link, and `p_value`. With
            random effects, the last three have Satterthwaite's degrees of freedom. Rows have names such as
            `Intercept`, `age` and `region[north]`. With more than two classes, each class but the first has a block of
            rows, which set it against the first. So has each of a loss's several predictors.

        Examples
        --------
        >>> import modelsel as ms
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ms.AdaptiveRegressor(terms="bmi + bp").fit(X, y)
        >>> print(model.coefficients().loc["bmi"].round(2).tolist())
        [8.52, 0.72, 7.1, 9.94, 0.0]
        """
        return estimates.coefficients(fitted_of(self), level)

    def effect(self, term: str, level: float = 0.95) -> pd.DataFrame:
        """Give what one of the `terms` adds on the scale of the link, with a band around it.

        Parameters
        ----------
        term : str
            Its text, as in the index of `terms_`. Of several predictors, each that has the term gets a block of rows,
            unless one is named, as in "scale: s(t)".
        level : float, default 0.95
            That of the band, at each point by itself.

        Returns
        -------
        pandas.DataFrame
            The columns `effect`, `lower` and `upper`. The index is a grid over the term's columns: their
            levels, and evenly spaced numbers. A curve, a surface and a plain slope have a mean of 0 over the
            training rows, and a plain category is set against its first level. Random effects give each
            level's own intercept or slopes.
        """
        return estimates.effect(fitted_of(self), term, level)

    def variance_components(self, level: float = 0.95) -> pd.DataFrame:
        """Give the standard deviations and correlations of the random effects, and the size of the noise.

        Parameters
        ----------
        level : float, default 0.95
            That of the intervals.

        Returns
        -------
        pandas.DataFrame
            The columns `estimate`, `lower` and `upper`. Rows have names such as `sd(Intercept | shop)`,
            `cor(Intercept, x | shop)`, `cor(ar1)` and `sd(residual)`.
        """
        return estimates.variance_components(fitted_of(self), level)

    def marginal_means(
        self, column: str | Sequence[str], pairs: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """Give the prediction for each level of a category, with all else alike, on the scale of the link.

        Numbers are at their means, the levels of other categories count equally, and random effects and offsets are 0.

        Parameters
        ----------
        column : str or list of str
            A category among the `terms`, or several for their combinations.
        pairs : bool, default False
            Whether to give the difference between each two levels instead.
        level : float, default 0.95
            That of the intervals.

        Returns
        -------
        pandas.DataFrame
            The columns `estimate`, `std_error`, `lower` and `upper`. Under a link, `mean` has the estimate in the units
            of y. Pairs have a `p_value`, and an `adjusted_p_value` that allows for their number by Holm's method.
        """
        return marginal_means(fitted_of(self), column, pairs, level)

    def contributions(self, X: ArrayLike) -> pd.DataFrame:
        """Split each row's prediction, on the scale of the link, into what each of the `terms` adds.

        Parameters
        ----------
        X : table, dict, list of dicts or array-like
            As for `predict`.

        Returns
        -------
        pandas.DataFrame
            The column `Intercept`, and one for each term. Each of more than two classes, or of several predictors,
            has such a block.
        """
        fitted = fitted_of(self)
        columns = estimates.contribution_names(fitted.predictor, fitted.classes)
        parts = np.asarray(answered(fitted, partial(estimates.contributions, fitted.predictor), X))
        return pd.DataFrame(parts, X.index if isinstance(X, pd.DataFrame) else None, columns)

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
        if not isinstance(of, str) or of not in ("observation", "mean"):
            raise InputError(f"Pass of='observation' or of='mean', not {of!r}.")
        interval = partial(observation_interval, fitted, level)
        if of == "mean":
            interval = partial(mean_interval, fitted, level, absent=absent_groupings(fitted, X))
        return answered(fitted, interval, X)  # type: ignore[no-any-return]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give a regressor's R² or a classifier's accuracy. Dask's rows are scored on their workers.

        Parameters
        ----------
        X : array-like, table or sparse matrix of shape (rows, columns)
        y, sample_weight : array-like

        Returns
        -------
        float
        """
        return score(self.predict, fitted_of(self).classes is not None, X, y, sample_weight)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        kind: Literal["relevance", "effects", "residuals"] = "relevance",
        term: str | None = None,
    ) -> Axes:
        """Draw the relevance of the inputs, or the effects or residuals of `terms`. This needs the extra `plot`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default a new figure is made, with as many panels as are needed.
        kind : {"relevance", "effects", "residuals"}, default "relevance"
            Effects have 95% bands. A saved model keeps no single rows, so it shows its residuals only in bins.
        term : str, optional
            The one term whose effect to draw.

        Returns
        -------
        matplotlib.axes.Axes
            The first panel. Its `figure` has them all.
        """
        return drawn(fitted_of(self), kind, term, ax)

    @property
    def covariance_(self) -> pd.DataFrame:
        """The covariance of the estimates that `coefficients` gives, where they have standard errors."""
        if (table := estimates.covariance(fitted_of(self))) is None:
            raise AttributeError(
                "covariance_ needs a model whose coefficients have standard errors, as terms do."
            )
        return table

    @property
    def feature_importances_(self) -> Floats:
        """`relevance_` as an array, where scikit-learn's selectors look for it."""
        return np.asarray(self.relevance_)
