"""Fitting any scikit-learn estimator to `Rows`. Ours also get the time order, a cluster's rows and a progress bar."""

import warnings
from typing import Any

from sklearn.base import clone, is_classifier

from modelsel._data.chunks.collections import is_dask
from modelsel._data.forward import ForwardSplit
from modelsel._estimators import fitting
from modelsel._estimators.attributes import adopt, fitted_of
from modelsel._estimators.base import Adaptive
from modelsel._estimators.intake.new_rows import answered
from modelsel._estimators.settings import settings_of
from modelsel._files.roles import Rows
from modelsel._inference.fitted import Fitted
from modelsel._interfaces.arrays import Matrix
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.predictors import for_targets
from modelsel._interfaces.quoting import maybe_quoting, text_of
from modelsel._learners.foreign import check_estimator, fit_options, last_step, seeded, will_have
from modelsel._losses.regression import Squared
from modelsel._runtime.progress import Show, silent

_TIME_FOLDS = 4


def prepared(model: Any, name: str, seed: int) -> Any:
    """Check a model, and give an unfitted copy whose open seeds are set."""
    if not isinstance(model, Adaptive):
        if will_have(last_step(model), "predict_survival"):
            raise InputError(
                f"{name} must be an AdaptiveSurvival by itself, since a pipeline does not pass its curves on."
            )
        check_estimator(model, name)
    else:
        try:
            settings_of(model)
        except InputError as error:
            raise InputError(f"{name} has a bad setting. {error}") from error
    return seeded(model, seed)


def with_order(model: Any, y: Any) -> Any:
    """Tell a prepared classifier's loss the order of y's classes, which plain arrays of some rows would lose."""
    last = last_step(model)
    if (
        isinstance(last, Adaptive)
        and is_classifier(last)
        and (loss := settings_of(last).loss)
        and not is_dask(y)
    ):
        last.set_params(loss=for_targets(loss, y))
    return model


def loss_of(model: Any) -> Loss | None:
    """Give a regressor's loss, which is the squared one unless it is ours and names another."""
    if is_classifier(model):
        return None
    return settings_of(model).loss if isinstance(model, Adaptive) else Squared()


def own_fit(model: Any) -> Fitted | None:
    """Give what one of our estimators has learnt. Of any other, only the predictions are known."""
    return fitted_of(model) if isinstance(model, Adaptive) else None


def takes_weights(model: Any) -> bool:
    return bool(fit_options(model, sample_weight=()))


def trained(model: Any, rows: Rows, show: Show = silent, names_rows: bool = False) -> Any:
    """Fit a copy of the model."""
    model = clone(model)
    if not isinstance(model, Adaptive):
        weights = None if (rows.weights == 1).all() else rows.weights
        return model.fit(
            rows.X, rows.y.to_numpy(), **fit_options(model, sample_weight=weights, groups=rows.groups)
        )
    if rows.time_order and model.validation is None and (settings := settings_of(model)).learner.needs_folds:
        model.set_params(validation=forward_splitter(rows, settings.seed))
    X = rows.X if rows.chunks is None else rows.chunks
    adopt(model, fitting.fit(model, X, rows.y_to_fit, rows.weights, rows.groups, show, names_rows))
    return model


def warnings_of(model: Any, raised: list[warnings.WarningMessage]) -> list[str]:
    """Give the text of each warning once. Ours say themselves whether they quote the table."""
    texts = dict.fromkeys(text_of(each.message) for each in raised)
    return list(texts if isinstance(model, Adaptive) else map(maybe_quoting, texts))


def forward_splitter(rows: Rows, seed: int) -> ForwardSplit:
    return ForwardSplit(_TIME_FOLDS, rows.times, rows.loss.is_categorical, seed)


def values_of(fitted: Fitted, X: Any) -> Matrix:
    """Read rows as a model does. A level or a range that only these rows have is no news to the user."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return answered(fitted, lambda values: values, X)
