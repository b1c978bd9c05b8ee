"""`anova`: likelihood ratio tests between models of terms."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from modelsel._estimators.base import Adaptive
from modelsel._estimators.intake.same_rows import same_rows
from modelsel._estimators.settings import Settings, settings_of
from modelsel._inference.terms.tests import ratio_p_value
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.protocols import declares
from modelsel._learners.likelihoods import Maximum, maximum_likelihood

_NOT_NESTED = 0.05  # in log likelihood: a model that contains another is never worse by more


def anova(
    models: Mapping[Any, Adaptive], X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> pd.DataFrame:
    """Fit models of terms by maximum likelihood, and test each against the one before.

    Parameters
    ----------
    models : dict of AdaptiveRegressor, AdaptiveClassifier or AdaptiveSurvival
        Estimators with `terms`, by their labels. Each should contain the one before it. They are not changed.
    X, y, sample_weight
        As for `fit`.

    Returns
    -------
    pandas.DataFrame
        For each label its `log_likelihood`, the number of its `parameters`, its `aic` and `bic`, and the `p_value` of
        the likelihood ratio test. That allows for variances that cannot fall below 0. It is NaN where neither model
        can contain the other.

    Raises
    ------
    InputError
        If the models would use different rows, as when only one of them reads a column with empty cells.

    Examples
    --------
    >>> import modelsel as ms
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> models = {terms: ms.AdaptiveRegressor(terms=terms) for terms in ("bmi", "bmi + age")}
    >>> print(ms.anova(models, X, y)["p_value"].round(3).tolist())
    [nan, 0.036]
    """
    if not isinstance(models, Mapping) or not models:
        raise InputError(
            "models must be a dict of estimators by their labels, such as {'small': a, 'large': b}."
        )
    rows = same_rows({label: _settings(label, each) for label, each in models.items()}, X, y, sample_weight)
    found = [maximum_likelihood(each, quadrature=True) for each in rows]
    if any(
        each.is_approximate for each in found
    ):  # the error of Laplace's approximation cancels only against itself
        found = [
            maximum_likelihood(own, False) if each.is_integrated else each
            for own, each in zip(rows, found, strict=True)
        ]
    logs, counts = (
        np.array([each.log_likelihood for each in found]),
        np.array([each.n_parameters for each in found]),
    )
    columns = {
        "log_likelihood": logs,
        "parameters": counts,
        "aic": 2 * (counts - logs),
        "bic": counts
        * math.log(np.count_nonzero(rows[0].weights * (rows[0].y[:, 1] if rows[0].loss.is_survival else 1)))
        - 2 * logs,
        "p_value": [math.nan, *(_p_value(*pair) for pair in pairwise(found))],
    }
    return pd.DataFrame(columns, pd.Index(list(models), tupleize_cols=False))


def _settings(label: object, model: object) -> Settings:
    if not isinstance(model, Adaptive) or model.terms is None:
        raise InputError(
            f"anova needs estimators with terms, unlike {label!r}. For an intercept alone, use terms='1'."
        )
    settings = settings_of(model)
    if settings.loss is not None and not declares(settings.loss, "log_density"):
        raise InputError(
            f"anova needs a likelihood, but the loss of {label!r} has no log_density: {settings.loss}."
        )
    if settings.class_weight is not None:
        raise InputError(
            f"anova needs a likelihood, which class_weight would distort. Leave it out of {label!r}."
        )
    return settings


def _p_value(first: Maximum, second: Maximum) -> float:
    smaller, larger = sorted((first, second), key=lambda each: each.n_parameters)
    gain, extra = larger.log_likelihood - smaller.log_likelihood, larger.n_parameters - smaller.n_parameters
    if not extra or gain < -_NOT_NESTED - larger.has_curves:
        return math.nan
    new = larger.variances.keys() - smaller.variances.keys()
    at_bounds = [name for name in sorted(new) if new.issuperset(larger.variances[name])][:extra]
    return ratio_p_value(
        2 * gain, extra - len(at_bounds), [larger.chances.get(name, 0.5) for name in at_bounds]
    )
