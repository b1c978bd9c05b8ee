"""Estimates with their intervals: a table of coefficients, the effect of a term, and the mean of new rows."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from modelsel._estimators.additive.grids import grid_of
from modelsel._estimators.additive.model import AdditiveModel
from modelsel._estimators.fitted import Fitted
from modelsel._estimators.uncertainty import as_level
from modelsel._estimators.variances import output_variances, with_bias
from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._tables.columns import Date, Number, as_number
from modelsel._tables.describing import coefficient_names
from modelsel._tables.terms.kinds import Offset, Plain, Term

INTERCEPT = "Intercept"

Classes = NDArray[Any] | None


def coefficients(fitted: Fitted, level: float, classes: Classes) -> pd.DataFrame:
    names, rows = _plain_rows(fitted) if isinstance(fitted.predictor, AdditiveModel) else _slope_rows(fitted)
    table = _estimates(fitted, rows, pd.Index(names), as_level(level), classes)
    table.loc[table["std_error"] == 0, ["std_error", "lower", "upper"]] = np.nan  # it was pruned
    return table


def effect(fitted: Fitted, term: Term, level: float, classes: Classes) -> pd.DataFrame:
    model = additive_model(fitted, "effect")
    if isinstance(term, Offset):
        raise InputError(f"{term.text} is added as it is, so it has no effect to estimate.")
    values, index = grid_of(term)
    match term:
        case Plain(inputs=(Number() | Date() as column,)):  # a slope counts from the mean
            values.numbers[column.name] -= as_number(column).mean
    rows = with_bias(model.encoding.matrix(values, [term]), 0.0)
    table = _estimates(fitted, rows, index, as_level(level), classes)
    return table.drop(columns="std_error").rename(columns={"estimate": "effect"})


def mean_interval(fitted: Fitted, X: Matrix, level: float) -> Floats:
    """It is symmetric on the scale of the link."""
    predictor, uncertainty, level = fitted.predictor, fitted.uncertainty, as_level(level)
    if predictor.n_outputs > 1:
        raise InputError("An interval needs a model with one output: one target, or two classes.")
    if uncertainty is None and isinstance(predictor, AdditiveModel):
        raise InputError("This model has no intervals, since it passes through every row. Use fewer terms.")
    if uncertainty is None:
        raise InputError(
            "An interval for the mean needs the covariance of the weights, which this model does not have. "
            "Fit again with terms, such as 'auto', or with a linear model of at most 500 weights and no lasso."
        )
    variances = output_variances(predictor, uncertainty, X)
    if isinstance(predictor, AdditiveModel):
        outputs = predictor.outputs(X)
        variances += uncertainty.scale * predictor.variances_of_new_levels(X)[:, None]
    else:
        (outputs,) = predictor.outputs(X)
    reach = uncertainty.reach(level) * np.sqrt(variances)
    return np.sort(np.hstack([predictor.loss.mean(outputs + side * reach) for side in (-1, 1)]), axis=1)


def additive_model(fitted: Fitted, needed_by: str) -> AdditiveModel:
    if not isinstance(fitted.predictor, AdditiveModel):
        raise InputError(f"{needed_by} needs a model that was fitted with terms=, such as terms='auto'.")
    return fitted.predictor


def _plain_rows(fitted: Fitted) -> tuple[list[str], Matrix]:
    encoding = additive_model(fitted, "coefficients").encoding
    names, columns = [INTERCEPT], [encoding.width]
    for term, block in encoding.blocks.items():
        if isinstance(term, Plain):
            names += term.names
            columns += range(block.start, block.stop)
    return names, _picking(columns, np.ones(len(columns)), encoding.width + 1)


def _slope_rows(fitted: Fitted) -> tuple[list[str], Matrix]:
    """Those of a linear model of the encoded columns, in the table's units."""
    predictor = fitted.predictor
    if isinstance(predictor, AdditiveModel) or not fitted.has_coefficients:
        raise InputError("coefficients needs a model that was fitted with terms=, or with model=Linear().")
    encoding, width = predictor.encoding, len(predictor.slopes)
    named, (means, scales) = coefficient_names(encoding), encoding.units
    rows = _picking(list(named), 1 / scales[list(named)], width)
    if width == len(scales):
        return list(named.values()), rows
    intercept = np.append(-means / scales * encoding.centred, 1.0)
    return [INTERCEPT, *named.values()], csr_array(hstack([csr_array(intercept[:, None]), rows.T]).T)


def _picking(columns: list[int], factors: Floats, width: int) -> Matrix:
    return csr_array((factors, columns, np.arange(len(columns) + 1)), shape=(len(columns), width))


def _estimates(fitted: Fitted, rows: Matrix, index: pd.Index, level: float, classes: Classes) -> pd.DataFrame:
    """Of `rows @ weights`. Several outputs get a block of rows each, and a class is set against the first."""
    predictor, uncertainty = fitted.predictor, fitted.uncertainty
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
