"""What the regressor and the classifier share: from the caller's table to a fitted model, and back."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from modelsel._data.splits import Validation
from modelsel._estimators.blend.blend import fit_blend
from modelsel._estimators.cross_fitting import for_model
from modelsel._estimators.fitted import Fitted
from modelsel._estimators.intake import encoded, set_up, silent
from modelsel._estimators.linear_or_net import fit_linear_or_net
from modelsel._estimators.nested import nested_options, without_nesting
from modelsel._estimators.predictor import Predictor
from modelsel._estimators.relevance import relevance
from modelsel._estimators.setup import Setup
from modelsel._estimators.single import fit_single
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._registry.registry import as_part
from modelsel._search.result import describe_choice
from modelsel._search.step import Status
from modelsel._search.strategy import Strategies
from modelsel._tables.describing import by_column
from modelsel._tables.encoding import listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_KEPT_NAMED = 200
_LEARNT = (
    *("_fitted", "results_", "status_", "relevance_", "kept_", "coef_", "intercept_"),
    *("classes_", "n_features_in_", "feature_names_in_"),
)


class Adaptive(BaseEstimator):  # type: ignore[misc]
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
    ) -> None:
        self.model = model
        self.regularizer = regularizer
        self.strategy = strategy
        self.validation = validation
        self.max_seconds = max_seconds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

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
            A pandas, polars or Arrow table may hold text, categories, dates and missing values.
        y : array-like of shape (rows,)
            Under the squared loss it may have several columns.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight. Only the ratios matter.
        groups : array-like of shape (rows,), optional
            Rows with the same label stay on one side of every split.

        Returns
        -------
        self
        """
        fit_estimator(self, X, y, sample_weight, groups)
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
        lines = [f"status: {self.status_.value}", *fitted.notes, f"relevance: {shares}"]
        if not self.kept_.all():
            kept = [str(name) for name in self.kept_.index[self.kept_]]
            lines.append(f"kept {len(kept)} of {len(self.kept_)} inputs: {listed(kept, _MOST_KEPT_NAMED)}")
        return "\n".join(lines)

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
    show: Callable[[str], None] = silent,
) -> None:
    """If it fails, the estimator is not fitted, and has nothing left of an earlier fit."""
    _forget(estimator)
    try:
        model = None if estimator.model is None else as_part(estimator.model, Model)
        adopt(estimator, _fitted(set_up(estimator, X, y, sample_weight, groups, show), model))
    except BaseException:
        _forget(estimator)
        raise


def _fitted(setup: Setup, model: Model | None) -> Fitted:
    if model is not None:
        outcome = fit_single(for_model(setup, model), model)[0]
    elif setup.strategy in ("auto", ["auto"]) and setup.regularizer is None:
        outcome = fit_blend(setup)
    else:
        outcome = fit_linear_or_net(setup)
    predictor = Predictor(
        setup.encoding, setup.loss, tuple(outcome.members), setup.n_outputs, outcome.extrapolation
    )
    setup.show(outcome.notes[0] if predictor.is_blend else describe_choice(outcome.results[0]))
    statuses = [outcome.status, *(result.status for result in outcome.results)]
    return Fitted(
        predictor=predictor,
        results=list(outcome.results),
        status=next((each for each in statuses if each is not Status.CONVERGED), Status.CONVERGED),
        notes=[*outcome.notes, *setup.notes],
        relevance=relevance(predictor, setup.X, setup.weights),
        labels=setup.labels,
        is_flat=setup.y.ndim == 1,
        has_coefficients=model is not None and predictor.has_coefficients,
    )


def _forget(estimator: Adaptive) -> None:
    for name in _LEARNT:
        estimator.__dict__.pop(name, None)


def adopt(estimator: Adaptive, fitted: Fitted) -> None:
    """Make the estimator a fitted one, with the attributes that users read."""
    predictor, labels = fitted.predictor, fitted.labels
    estimator._fitted = fitted
    estimator.results_, estimator.status_ = fitted.results, fitted.status
    estimator.relevance_ = pd.Series(fitted.relevance, index=labels, name="relevance")
    estimator.kept_ = pd.Series(predictor.kept(), index=labels, name="kept")
    if fitted.has_coefficients:
        slopes, intercepts = predictor.coefficients()
        table = by_column(slopes, predictor.encoding, labels)
        single = fitted.is_flat and not predictor.loss.is_categorical
        coefficients = table[0].rename("coef") if single else table.T
        estimator.coef_ = coefficients.to_numpy() if labels is None else coefficients
        estimator.intercept_ = float(intercepts[0]) if single else intercepts


def fitted_of(estimator: Adaptive) -> Fitted:
    check_is_fitted(estimator)
    fitted: Fitted = estimator._fitted
    return fitted


def predicted_means(estimator: Adaptive, X: ArrayLike) -> Floats:
    """The mean of the targets, with a column for each output."""
    fitted = fitted_of(estimator)
    predictor = fitted.predictor
    return predictor.predict(encoded(estimator, X, predictor.encoding, fitted.labels is not None))
