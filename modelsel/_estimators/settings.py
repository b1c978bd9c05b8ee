"""From an estimator's settings to the design that it wants and the learner that fits it."""

from numbers import Integral
from typing import Any

import attrs
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_random_state

from modelsel._data.splits import Validation
from modelsel._design.plan import Plan
from modelsel._interfaces.arrays import as_count, as_jobs
from modelsel._interfaces.errors import InputError, as_input_error
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._learners.blend import Blend
from modelsel._learners.chains import is_auto
from modelsel._learners.entries import entries_of
from modelsel._learners.learner import Learner
from modelsel._learners.named import LinearOrNet, NamedModel
from modelsel._learners.terms import TermsModel
from modelsel._models.linear import Linear
from modelsel._registry.registry import as_part


@attrs.frozen(eq=False, kw_only=True)
class Settings:
    """An estimator's settings, checked. Unless a classifier names a `loss`, its classes decide that."""

    name: str
    plan: Plan
    learner: Learner
    loss: Loss | None
    is_classifier: bool
    class_weight: Any
    validation: Validation | None
    seed: int
    n_jobs: int | None


def settings_of(estimator: BaseEstimator) -> Settings:
    given = estimator.get_params(deep=False)
    model = None if given["model"] is None else as_part(given["model"], Model)
    regularizer = None if given["regularizer"] is None else as_part(given["regularizer"], Regularizer)
    plan = Plan(
        **{name: given[name] for name in ("terms", "columns", "exposure", "offset")},
        model=model,
        regularizer=regularizer,
    )
    for_classes = is_classifier(estimator)
    loss = None if for_classes and estimator.loss is None else as_part(estimator.loss, Loss)
    if loss is not None and loss.is_categorical != for_classes:
        kind, other = ("numbers", "AdaptiveRegressor") if for_classes else ("classes", "AdaptiveClassifier")
        raise InputError(f"loss={estimator.loss!r} is for {kind}; use {other}.")
    if loss is not None and loss.is_survival and "loss" in given:
        raise InputError("Cox's loss is for the time to an event; use AdaptiveSurvival.")
    return Settings(
        name=type(estimator).__name__,
        plan=plan,
        learner=_learner(given, model, regularizer, for_classes),
        is_classifier=for_classes,
        loss=loss,
        class_weight=given.get("class_weight"),
        validation=given["validation"],
        seed=as_seed(given["random_state"]),
        n_jobs=as_jobs(given["n_jobs"]),
    )


def named_settings(given: dict[str, Any]) -> list[str]:
    """List the settings that ask for another model than the default one."""
    named = [name for name in ("model", "regularizer", "terms") if given[name] is not None]
    return named if is_auto(given["strategy"]) else [*named, "strategy"]


def _learner(
    given: dict[str, Any], model: Model | None, regularizer: Regularizer | None, for_classes: bool
) -> Learner:
    strategy, named = given["strategy"], named_settings(given)
    if not named:
        return Blend(entries_of(given["candidates"], for_classes))
    if given["candidates"] is not None:
        raise InputError(
            f"candidates are what the default model blends, so leave out either them or {' and '.join(named)}."
        )
    if "terms" in named:
        if regularizer is not None or model not in (None, Linear()):
            name = "regularizer" if model in (None, Linear()) else "model"
            raise InputError(f"terms describe the whole model and its penalties, so leave {name} out.")
        return TermsModel(strategy)
    if model is None and (regularizer is None or (regularizer.is_smooth and not regularizer.per_output)):
        return LinearOrNet(regularizer, strategy)
    # Only a linear model takes a regularizer with kinks, or one for each output.
    return NamedModel(model or Linear(), regularizer, strategy)


def as_seed(random_state: object) -> int:
    if isinstance(random_state, Integral):
        return as_count(random_state, "random_state", 0)
    with as_input_error():
        return int(check_random_state(random_state).randint(2**31))
