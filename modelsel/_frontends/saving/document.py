"""`save` and `load`."""

import hashlib
import json
import os
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from modelsel._frontends import limits
from modelsel._frontends.estimators import Adaptive, AdaptiveClassifier, AdaptiveRegressor
from modelsel._frontends.files import write_whole
from modelsel._frontends.predictor import Predictor
from modelsel._frontends.saving.predictors import Json, floats, read_predictor, write_predictor
from modelsel._frontends.saving.searches import read_search, write_search
from modelsel._frontends.saving.values import read_setting, read_value, write_setting, write_value
from modelsel._interfaces.errors import InputError
from modelsel._running.step import Status

FORMAT, VERSION = "modelsel", 1


def save(estimator: AdaptiveRegressor | AdaptiveClassifier, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator as JSON that every later release can load. A failure leaves the old file whole."""
    if not isinstance(estimator, Adaptive):
        kind = type(estimator).__name__
        raise InputError(f"estimator must be an AdaptiveRegressor or an AdaptiveClassifier, not a {kind}.")
    if not estimator.__sklearn_is_fitted__():
        raise InputError("estimator is not fitted, so there is nothing to save.")
    model = _write(estimator)
    head = {"format": FORMAT, "version": VERSION, "release": metadata.version("modelsel")}
    text = json.dumps({**head, "checksum": _checksum(model), "model": model}, allow_nan=False)
    limits.check_saved(len(text))
    write_whole(Path(path), text + "\n")


def load(path: str | os.PathLike[str]) -> AdaptiveRegressor | AdaptiveClassifier:
    """Read what `save` wrote. It runs no code from the file."""
    document = _parsed(Path(path))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved modelsel model.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{path} is of format version {version}, from a newer modelsel. This one reads up to version "
            f"{VERSION}: upgrade it."
        )
    try:
        predictor = read_predictor(document["model"]["predictor"])  # first, to name a missing plugin
        if version != VERSION or document["checksum"] != _checksum(document["model"]):
            raise ValueError("it was changed after it was saved")
        predictor.predict(np.zeros((1, len(predictor.encoding.owners))))
        return _read(document["model"], predictor)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is damaged: {reason}.") from error


def _parsed(path: Path) -> Any:
    try:
        limits.check_saved(path.stat().st_size)
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged or is no saved model: it is not valid JSON ({error})."
        ) from error


def _checksum(model: Json) -> str:
    """Of the values, not the text, so that a tool may lay the file out anew."""
    values = json.loads(json.dumps(model), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _write(estimator: Adaptive) -> Json:
    labels, is_classifier = estimator._labels, isinstance(estimator, AdaptiveClassifier)
    if is_classifier and estimator.classes_.dtype.kind not in "biufUO":
        raise InputError(f"Cannot save classes of type {estimator.classes_.dtype}; use text or numbers.")
    return {
        "classes": write_value(estimator.classes_.tolist()) if is_classifier else None,
        "classes_type": estimator.classes_.dtype.str if is_classifier else None,
        "labels": None if labels is None else [_write_label(label) for label in labels],
        "labels_are_names": hasattr(estimator, "feature_names_in_"),
        "flat": estimator._flat,
        "has_coefficients": hasattr(estimator, "coef_"),
        "status": estimator.status_.value,
        "notes": estimator._notes,
        "relevance": estimator.relevance_.tolist(),
        "assessment": estimator._assessment,
        "settings": {name: write_setting(value) for name, value in estimator.get_params(deep=False).items()},
        "predictor": write_predictor(estimator._predictor),
        "searches": [write_search(result) for result in estimator.results_],
    }


def _write_label(label: object) -> Any:
    """Columns are matched by their text, so that will do for a label such as a date."""
    try:
        return write_value(label)
    except InputError:
        return str(label)


def _read(model: Json, predictor: Predictor) -> AdaptiveRegressor | AdaptiveClassifier:
    settings = {name: read_setting(value) for name, value in model["settings"].items()}
    estimator = (AdaptiveRegressor if model["classes"] is None else AdaptiveClassifier)(**settings)
    if model["classes"] is not None:
        estimator.classes_ = np.array(read_value(model["classes"]), dtype=model["classes_type"])
    labels = None if model["labels"] is None else pd.Index(read_value(model["labels"]))
    estimator.n_features_in_ = len(predictor.encoding.columns)
    if model["labels_are_names"]:
        estimator.feature_names_in_ = np.array(labels, dtype=object)
    pairs = zip(model["searches"], predictor.members, strict=True)
    estimator.results_ = [read_search(search, member, predictor) for search, member in pairs]
    estimator.status_, estimator._notes = Status(model["status"]), model["notes"]
    estimator._flat, estimator._assessment = model["flat"], model["assessment"]
    estimator._adopt(predictor, floats(model["relevance"]), labels, model["has_coefficients"])
    return estimator
