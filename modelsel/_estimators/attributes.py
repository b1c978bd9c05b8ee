"""The attributes that a fit gives an estimator."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from modelsel._inference.fitted import Fitted
from modelsel._interfaces.predictors import has_several, units


class Fittable(BaseEstimator):  # type: ignore[misc]
    """An estimator that keeps its fit. Only the functions below reach that."""

    _fitted: Fitted

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")


def forget(estimator: Fittable) -> None:
    for name in [name for name in vars(estimator) if name == "_fitted" or name.endswith("_")]:
        delattr(estimator, name)


def adopt(estimator: Fittable, fitted: Fitted) -> None:
    """Make the estimator a fitted one, with the attributes that users read. It lacks those that do not apply."""
    predictor, labels = fitted.predictor, fitted.labels
    has_names = labels is not None and all(isinstance(label, str) for label in labels)
    attributes = {
        "results_": fitted.results,
        "status_": fitted.status,
        "relevance_": pd.Series(fitted.relevance, index=labels, name="relevance"),
        "kept_": pd.Series(predictor.kept(), index=labels, name="kept"),
        "loss_": predictor.loss,
        "classes_": fitted.classes,
        "n_features_in_": len(predictor.design.columns),
        "feature_names_in_": np.array(labels, dtype=object) if has_names else None,
        "shares_": None if fitted.shares is None else pd.Series(fitted.shares, name="share", dtype=float),
        "selection_frequency_": fitted.selection_frequency(),
        "band_shares_": fitted.band_shares and pd.DataFrame(fitted.band_shares).rename_axis("target"),
        "terms_": fitted.terms(),
        "dispersion_": fitted.dispersion,
    }
    if fitted.has_coefficients and (
        found := predictor.design.slopes_by_column(predictor.slopes * units(predictor.loss), labels)
    ):
        (table, intercepts), single = found, fitted.is_flat and fitted.classes is None
        if has_several(predictor.loss):
            table, single = table.set_axis(list(predictor.loss.predictors), axis=1), False
        slopes = table[0].rename("coef") if single else table.T
        attributes["coef_"] = slopes.to_numpy() if labels is None else slopes
        attributes["intercept_"] = float(intercepts[0]) if single else intercepts
    estimator.__dict__.update({name: each for name, each in attributes.items() if each is not None})
    estimator._fitted = fitted


def fitted_of(estimator: Fittable) -> Fitted:
    if not estimator.__sklearn_is_fitted__():
        check_is_fitted(estimator)  # for scikit-learn's own error
    return estimator._fitted
