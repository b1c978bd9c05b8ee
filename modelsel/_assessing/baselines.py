"""The simple models that an assessed one must beat."""

from typing import Any

from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor

from modelsel._design import frames
from modelsel._estimators.base import Adaptive
from modelsel._estimators.estimators import AdaptiveClassifier, AdaptiveRegressor
from modelsel._estimators.settings import named_settings, settings_of
from modelsel._files.roles import Rows
from modelsel._models.linear import Linear
from modelsel._penalties.weight_decay import WeightDecay


def is_default(estimator: Any) -> bool:
    """Tell whether the user left the choice of the model to us."""
    return (
        isinstance(estimator, Adaptive)
        and estimator.candidates is None
        and not named_settings(estimator.get_params(deep=False))
    )


def linear_baseline(estimator: Any, data: Rows, seed: int) -> Adaptive:
    """Give a linear model with one tuned weight decay. It reads the table as the estimator does, if that is ours."""
    linear = {"model": Linear(), "regularizer": WeightDecay(), "strategy": "conjugate-gradient"}
    if not isinstance(estimator, Adaptive):
        kind = AdaptiveClassifier if data.loss.is_categorical else AdaptiveRegressor
        return kind(random_state=seed).set_params(**linear)
    named = frames.with_names(data.X)
    count = len(data.X[0]) if isinstance(data.X, list) else data.X.shape[-1]
    plan = settings_of(estimator).plan.without_terms(
        [f"x{at}" for at in range(count)] if named is None else map(str, named.columns)
    )
    baseline: Adaptive = clone(estimator).set_params(
        **linear,
        terms=None,
        candidates=None,
        columns=plan.columns,
        exposure=plan.exposure,
        offset=plan.offset,
    )
    return baseline


def constant_baseline(data: Rows) -> Any:
    return DummyClassifier() if data.loss.is_categorical else DummyRegressor()
