"""Calling estimators that are not ours, through scikit-learn's conventions."""

from typing import Any

from sklearn import get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from modelsel._interfaces.errors import InputError


def is_estimator(value: object) -> bool:
    return not isinstance(value, type) and all(
        hasattr(value, each) for each in ("get_params", "__sklearn_tags__")
    )


def check_estimator(model: Any, name: str) -> None:
    """`name` is the subject of a message."""
    if not is_estimator(model):
        hint = f" Did you mean {model.__name__}()?" if isinstance(model, type) else ""
        raise InputError(f"{name} must be a scikit-learn estimator or pipeline, not {model!r:.80}.{hint}")
    if not (is_classifier(model) or is_regressor(model)):
        raise InputError(f"{name} is neither a classifier nor a regressor.")
    if get_tags(model).input_tags.pairwise:
        raise InputError(
            f"{name} takes a precomputed kernel, but folds need an X with a row for each observation."
        )
    if type(last_step(model)).__name__ == "FrozenEstimator":
        raise InputError(f"{name} is frozen, so it cannot be fitted without the rows that test it.")


def will_have(model: Any, method: str) -> bool:
    """Tell whether a model has a method once it is fitted. A stack hides its methods until it has a last layer."""
    last = last_step(model)
    return hasattr(model, method) or (
        getattr(last, "final_estimator", 0) is None and hasattr(type(last), method)
    )


def last_step(model: Any) -> Any:
    return last_step(model[-1]) if isinstance(model, Pipeline) else model


def seeded(model: Any, seed: int) -> Any:
    """Give an unfitted copy, with this seed wherever the user has set none."""
    unset = [
        name for name, each in model.get_params().items() if name.endswith("random_state") and each is None
    ]
    return clone(model).set_params(**dict.fromkeys(unset, seed))


def fit_options(model: Any, **by_row: Any) -> dict[str, Any]:
    """Give those of `sample_weight` and `groups` that a model can use, under the names that its `fit` wants."""
    given = {name: each for name, each in by_row.items() if each is not None}
    if get_config()["enable_metadata_routing"] and not any(has_fit_parameter(model, name) for name in given):
        return {name: given[name] for name in get_routing_for_object(model).consumes("fit", given)}
    return {path: each for name, each in given.items() if (path := _path(model, name))}


def _path(model: Any, name: str) -> str | None:
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        return (inner := _path(last, name)) and f"{step}__{inner}"
    if has_fit_parameter(model, name):
        return name
    is_search = hasattr(model, "cv") and hasattr(model, "refit")
    if name == "groups":
        return name if is_search and get_routing_for_object(model.cv).consumes("split", [name]) else None
    # Searches, and models of a transformed target, hand their options on.
    inner = (
        model.estimator if is_search and hasattr(model, "estimator") else getattr(model, "regressor", None)
    )
    return None if inner is None else _path(inner, name)
