"""`save` and `load`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from modelsel._estimators.attributes import adopt, fitted_of
from modelsel._estimators.base import Adaptive
from modelsel._estimators.estimators import AdaptiveClassifier, AdaptiveRegressor
from modelsel._estimators.survival import AdaptiveSurvival
from modelsel._inference.fitted import Fitted
from modelsel._inference.intervals.model import Intervals
from modelsel._inference.intervals.prediction import columns_of_spread
from modelsel._inference.survival.proportionality import Proportionality
from modelsel._inference.terms.findings import Findings
from modelsel._interfaces.errors import InputError
from modelsel._learners.foreign import is_estimator
from modelsel._saving.arrays import Json, floats
from modelsel._saving.covariances import read_uncertainty, write_uncertainty
from modelsel._saving.document import Document, naming_damage, read_document, write_document
from modelsel._saving.records import read_record, write_record
from modelsel._saving.searches import read_searches, write_search
from modelsel._saving.values import read_setting, read_value, write_setting, write_value
from modelsel._search.step import Status


def save(
    estimator: AdaptiveRegressor | AdaptiveClassifier | AdaptiveSurvival, path: str | os.PathLike[str]
) -> None:
    """Write a fitted estimator as JSON that every later release can load.

    Parameters
    ----------
    estimator : AdaptiveRegressor, AdaptiveClassifier or AdaptiveSurvival
    path : str or path-like
        If writing fails, a file that was there stays whole.

    Raises
    ------
    InputError
        If the estimator is not fitted, or its model, its loss, a kind of column or a candidate with a share is of a
        class that no plugin offers, or such a part has learnt something other than plain data. Also if a
        scikit-learn estimator is among its candidates.
    """
    if not isinstance(estimator, Adaptive):
        kind = type(estimator).__name__
        raise InputError(
            f"estimator must be an AdaptiveRegressor, AdaptiveClassifier or AdaptiveSurvival, not a {kind}."
        )
    if not estimator.__sklearn_is_fitted__():
        raise InputError("estimator is not fitted, so there is nothing to save.")
    for each in filter(
        is_estimator, estimator.candidates if isinstance(estimator.candidates, Sequence) else ()
    ):
        raise InputError(
            f"Cannot save a blend with the candidate {type(each).__name__}: a saved model holds only data, and that "
            "estimator needs its own code to predict. Use pickle or joblib, or fit the blend without it."
        )
    settings = {name: write_setting(value) for name, value in estimator.get_params(deep=False).items()}
    write_document(_written(fitted_of(estimator)) | {"settings": settings}, Path(path))


def load(path: str | os.PathLike[str]) -> AdaptiveRegressor | AdaptiveClassifier | AdaptiveSurvival:
    """Read an estimator that `save` wrote. This runs no code from the file.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    AdaptiveRegressor, AdaptiveClassifier or AdaptiveSurvival

    Raises
    ------
    InputError
        If the file is damaged, or is from a newer release.
    PluginError
        If the plugin of its model, its loss or a candidate with a share is not installed.
    """
    document = read_document(Path(path))
    with naming_damage(Path(path)):
        settings = {name: read_setting(value) for name, value in document.model["settings"].items()}
        kinds = {kind.__name__: kind for kind in (AdaptiveRegressor, AdaptiveClassifier, AdaptiveSurvival)}
        estimator: Any = kinds[(fitted := read_fitted(document)).estimator_name](**settings)
        adopt(estimator, fitted)
    return estimator  # type: ignore[no-any-return]


def _written(fitted: Fitted) -> Json:
    labels, classes = fitted.labels, fitted.classes
    if classes is not None and classes.dtype.kind not in "biufUO":
        raise InputError(f"Cannot save classes of type {classes.dtype}; use text or numbers.")
    return {
        "classes": None if classes is None else write_value(classes.tolist()),
        "classes_type": None if classes is None else classes.dtype.str,
        "labels": None if labels is None else [_write_label(label) for label in labels],
        "flat": fitted.is_flat,
        "has_coefficients": fitted.has_coefficients,
        "status": fitted.status.value,
        "notes": fitted.notes,
        "relevance": fitted.relevance.tolist(),
        "shares": fitted.shares,
        "edf": None if fitted.edf is None else write_value(fitted.edf.tolist()),
        "dispersion": write_value(fitted.dispersion),
        "band_shares": fitted.band_shares,
        "assessment": fitted.assessment,
        "reading": fitted.reading,
        "predictor": write_record(fitted.predictor),
        "uncertainty": fitted.uncertainty and write_uncertainty(fitted.uncertainty),
        "intervals": fitted.intervals and write_record(fitted.intervals),
        "findings": fitted.findings and write_record(fitted.findings.without_rows()),
        "proportionality": fitted.proportionality and write_record(fitted.proportionality),
        "searches": [write_search(result) for result in fitted.results],
    }


def _write_label(label: object) -> Any:
    """Columns are matched by their text, so that will do for a label such as a date."""
    try:
        return write_value(label)
    except InputError:
        return str(label)


def read_fitted(document: Document) -> Fitted:
    model, predictor, classes = document
    fitted = Fitted(
        predictor=predictor,
        results=read_searches(model["searches"], predictor),
        status=Status(model["status"]),
        notes=model["notes"],
        relevance=floats(model["relevance"]),
        labels=None if model["labels"] is None else pd.Index(read_value(model["labels"])),
        classes=classes,
        is_flat=model["flat"],
        has_coefficients=model["has_coefficients"],
        uncertainty=model["uncertainty"] and read_uncertainty(model["uncertainty"]),
        intervals=model["intervals"] and read_record(model["intervals"], Intervals),
        shares=model["shares"],
        edf=None if model["edf"] is None else floats(read_value(model["edf"])),
        dispersion=read_value(model["dispersion"]),
        findings=model["findings"] and read_record(model["findings"], Findings),
        proportionality=model["proportionality"] and read_record(model["proportionality"], Proportionality),
        band_shares=model["band_shares"],
        assessment=model["assessment"],
        reading=model["reading"],
    )
    if intervals := fitted.intervals:
        columns_of_spread(fitted)  # it raises for a column that is not there
        if (
            len(intervals.noises)
            != (int(not intervals.scores) if predictor.loss.predictors else predictor.n_outputs)
            or set(intervals.groupings) - predictor.design.groupings.keys()
        ):
            raise ValueError("its intervals do not match its model")
    return fitted
