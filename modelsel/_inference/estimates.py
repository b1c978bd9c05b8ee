"""A linear or additive model's coefficients and effects, with their intervals."""

import numpy as np
import pandas as pd

from modelsel._inference.fitted import Fitted
from modelsel._inference.uncertainty import as_level
from modelsel._interfaces.arrays import Matrix
from modelsel._interfaces.errors import InputError


def coefficients(fitted: Fitted, level: float) -> pd.DataFrame:
    if not fitted.has_coefficients:
        raise InputError("coefficients needs a model that was fitted with terms=, or with model=Linear().")
    design = fitted.predictor.design
    names, rows = design.coefficient_rows(has_bias=len(fitted.predictor.slopes) > design.width)
    table = _estimates(fitted, pd.Index(names), rows, as_level(level))
    table.loc[table["std_error"] == 0, ["std_error", "lower", "upper"]] = np.nan  # it was pruned
    return table


def effect(fitted: Fitted, term: str, level: float) -> pd.DataFrame:
    table = _estimates(fitted, *fitted.predictor.design.effect_rows(term), as_level(level))
    return table.drop(columns="std_error").rename(columns={"estimate": "effect"})


def _estimates(fitted: Fitted, index: pd.Index, rows: Matrix, level: float) -> pd.DataFrame:
    """Estimate `rows @ weights`. Several outputs get a block of rows each, and a class is set against the first."""
    predictor, uncertainty, classes = fitted.predictor, fitted.uncertainty, fitted.classes
    contrasts, outputs = np.eye(predictor.n_outputs), pd.RangeIndex(predictor.n_outputs, name="output")
    if classes is not None and predictor.n_outputs > 1:
        contrasts, outputs = contrasts[:, 1:] - contrasts[:, :1], pd.Index(classes[1:], name="class")
    estimates = rows @ predictor.slopes @ contrasts
    errors = (
        np.sqrt(uncertainty.variances(rows, contrasts)) if uncertainty else np.full_like(estimates, np.nan)
    )
    reach = errors * (uncertainty.reach(level) if uncertainty else 1)
    tables = [
        pd.DataFrame({"estimate": e, "std_error": s, "lower": e - r, "upper": e + r}, index=index)
        for e, s, r in zip(estimates.T, errors.T, reach.T, strict=True)
    ]
    return tables[0] if predictor.n_outputs == 1 else pd.concat(tables, keys=outputs)
