"""The attributes that a fit gives an estimator."""

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from modelsel._estimators import inference, text_tables
from modelsel._estimators.additive.model import AdditiveModel
from modelsel._estimators.fitted import Fitted
from modelsel._tables.describing import by_column

_LEARNT = (
    *("_fitted", "results_", "status_", "relevance_", "kept_", "coef_", "intercept_"),
    *("loss_", "terms_", "dispersion_", "selection_frequency_", "shares_"),
    *("classes_", "n_features_in_", "feature_names_in_"),
)


class Fittable(BaseEstimator):  # type: ignore[misc]
    """An estimator that keeps its fit. Only the functions below reach that."""

    _fitted: Fitted

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")


def forget(estimator: Fittable) -> None:
    for name in _LEARNT:
        estimator.__dict__.pop(name, None)


def adopt(estimator: Fittable, fitted: Fitted) -> None:
    """Make the estimator a fitted one, with the attributes that users read."""
    predictor, labels = fitted.predictor, fitted.labels
    estimator._fitted = fitted
    estimator.results_, estimator.status_ = fitted.results, fitted.status
    estimator.relevance_ = pd.Series(fitted.relevance, index=labels, name="relevance")
    estimator.kept_ = pd.Series(predictor.kept(), index=labels, name="kept")
    estimator.loss_ = predictor.loss
    if fitted.shares is not None:
        estimator.shares_ = pd.Series(fitted.shares, name="share", dtype=float)
    if (frequency := fitted.selection_frequency()) is not None:
        estimator.selection_frequency_ = frequency
    if isinstance(predictor, AdditiveModel):
        estimator.terms_, estimator.dispersion_ = (
            text_tables.terms_of(fitted, predictor),
            predictor.dispersion,
        )
    elif fitted.has_coefficients:
        slopes, intercepts = predictor.coefficients()
        table = by_column(slopes, predictor.encoding, labels)
        single = fitted.is_flat and not predictor.loss.is_categorical
        coefficients = table[0].rename("coef") if single else table.T
        estimator.coef_ = coefficients.to_numpy() if labels is None else coefficients
        estimator.intercept_ = float(intercepts[0]) if single else intercepts


def fitted_of(estimator: Fittable) -> Fitted:
    check_is_fitted(estimator)
    return estimator._fitted


def classes_of(estimator: Fittable) -> inference.Classes:
    return getattr(estimator, "classes_", None)
