"""`save` and `load`."""

from __future__ import annotations

import hashlib
import json
import os
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from modelsel._estimators.additive.model import AdditiveModel
from modelsel._estimators.attributes import adopt, fitted_of
from modelsel._estimators.base import Adaptive
from modelsel._estimators.estimators import AdaptiveClassifier, AdaptiveRegressor
from modelsel._estimators.fitted import Fitted
from modelsel._estimators.predictor import Predictor
from modelsel._interfaces.errors import InputError
from modelsel._saving.additive import read_additive, read_uncertainty, write_additive, write_uncertainty
from modelsel._saving.arrays import floats
from modelsel._saving.encodings import Json
from modelsel._saving.files import write_whole
from modelsel._saving.intervals import read_intervals, write_intervals
from modelsel._saving.migrations import migrated
from modelsel._saving.predictors import read_predictor, write_predictor
from modelsel._saving.searches import read_searches, write_search
from modelsel._saving.values import read_setting, read_value, write_setting, write_value
from modelsel._search.step import Status
from modelsel._tables import limits

FORMAT, VERSION = "modelsel", 4


def save(estimator: AdaptiveRegressor | AdaptiveClassifier, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator as JSON that every later release can load.

    Parameters
    ----------
    estimator : AdaptiveRegressor or AdaptiveClassifier
    path : str or path-like
        If writing fails, a file that was there stays whole.

    Raises
    ------
    InputError
        If the estimator is not fitted, or its model, its loss or a candidate with a share is of a class that no
        plugin offers, or such a candidate has learnt something other than plain data.
    """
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
    """Read an estimator that `save` wrote. This runs no code from the file.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    AdaptiveRegressor or AdaptiveClassifier

    Raises
    ------
    InputError
        If the file is damaged, or is from a newer release.
    PluginError
        If the plugin of its model, its loss or a candidate with a share is not installed.
    """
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
        if version not in range(1, VERSION + 1):
            raise ValueError("it was changed after it was saved")
        model = migrated(document["model"], int(document["version"]))
        # First, to name a missing plugin.
        predictor = (
            read_additive(model["additive"]) if model["additive"] else read_predictor(model["predictor"])
        )
        if document["checksum"] != _checksum(document["model"]):
            raise ValueError("it was changed after it was saved")
        predictor.predict(predictor.encoding.blank_row())
        return _read(model, predictor)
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
    fitted = fitted_of(estimator)
    predictor = fitted.predictor
    labels, is_classifier = fitted.labels, isinstance(estimator, AdaptiveClassifier)
    if is_classifier and estimator.classes_.dtype.kind not in "biufUO":
        raise InputError(f"Cannot save classes of type {estimator.classes_.dtype}; use text or numbers.")
    return {
        "classes": write_value(estimator.classes_.tolist()) if is_classifier else None,
        "classes_type": estimator.classes_.dtype.str if is_classifier else None,
        "labels": None if labels is None else [_write_label(label) for label in labels],
        "labels_are_names": hasattr(estimator, "feature_names_in_"),
        "flat": fitted.is_flat,
        "has_coefficients": fitted.has_coefficients,
        "status": estimator.status_.value,
        "notes": fitted.notes,
        "relevance": estimator.relevance_.tolist(),
        "shares": None
        if fitted.shares is None
        else {name: float(share) for name, share in fitted.shares.items()},
        "assessment": fitted.assessment,
        "reading": fitted.reading,
        "settings": {name: write_setting(value) for name, value in estimator.get_params(deep=False).items()},
        "predictor": None if isinstance(predictor, AdditiveModel) else write_predictor(predictor),
        "additive": write_additive(predictor) if isinstance(predictor, AdditiveModel) else None,
        "uncertainty": fitted.uncertainty and write_uncertainty(fitted.uncertainty),
        "intervals": fitted.intervals and write_intervals(fitted.intervals),
        "searches": [write_search(result) for result in estimator.results_],
    }


def _write_label(label: object) -> Any:
    """Columns are matched by their text, so that will do for a label such as a date."""
    try:
        return write_value(label)
    except InputError:
        return str(label)


def _read(model: Json, predictor: Predictor | AdditiveModel) -> AdaptiveRegressor | AdaptiveClassifier:
    settings = {name: read_setting(value) for name, value in model["settings"].items()}
    estimator = (AdaptiveRegressor if model["classes"] is None else AdaptiveClassifier)(**settings)
    if model["classes"] is not None:
        estimator.classes_ = np.array(read_value(model["classes"]), dtype=model["classes_type"])
    labels = None if model["labels"] is None else pd.Index(read_value(model["labels"]))
    estimator.n_features_in_ = len(predictor.encoding.columns)
    if model["labels_are_names"]:
        estimator.feature_names_in_ = np.array(labels, dtype=object)
    fitted = Fitted(
        predictor=predictor,
        results=read_searches(model["searches"], predictor),
        status=Status(model["status"]),
        notes=model["notes"],
        relevance=floats(model["relevance"]),
        labels=labels,
        is_flat=model["flat"],
        has_coefficients=model["has_coefficients"],
        uncertainty=model["uncertainty"] and read_uncertainty(model["uncertainty"]),
        intervals=model["intervals"] and read_intervals(model["intervals"]),
        shares=model["shares"],
        assessment=model["assessment"],
        reading=model["reading"],
    )
    adopt(estimator, fitted)
    return estimator
