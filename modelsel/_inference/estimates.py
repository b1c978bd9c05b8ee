"""A linear or additive model's coefficients, effects and variances, with their intervals."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from modelsel._design.terms.design import Terms
from modelsel._design.terms.written import INTERCEPT
from modelsel._inference.fitted import Fitted
from modelsel._inference.terms.components import Variance
from modelsel._inference.uncertainty import NORMAL, as_level, for_contrast
from modelsel._interfaces import predictors
from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.protocols import declares
from modelsel._prediction.predictor import Predictor

Blocks = dict[
    int, tuple[pd.Index, Matrix]
]  # by the position of an output or a contrast: labels, and their rows


def coefficients(fitted: Fitted, level: float) -> pd.DataFrame:
    """Only plain terms have p-values. A shrunk coefficient's would test nothing."""
    table = estimates_of(fitted, _coefficient_rows(fitted), level := as_level(level))
    if declares(fitted.predictor.loss, "named_intercepts") and INTERCEPT in table.index:
        own, table = _named_intercepts(fitted, table["estimate"].iloc[0], level), table.iloc[1:]
        table = pd.concat([table, own]) if len(own) else table
    table.loc[table["std_error"] == 0, ["std_error", "lower", "upper", "p_value"]] = np.nan  # it was pruned
    return table if fitted.findings else table.drop(columns="p_value")


def covariance(fitted: Fitted) -> pd.DataFrame | None:
    if not (fitted.has_coefficients and (uncertainty := fitted.uncertainty)):
        return None
    from scipy.sparse import vstack

    (contrasts, outputs), blocks = _contrasts(fitted), _coefficient_rows(fitted)
    wide = vstack(
        [for_contrast(rows, contrasts[:, at], True) for at, (_, rows) in blocks.items()], format="csr"
    )
    labels = _stacked({at: pd.DataFrame(index=index) for at, (index, _) in blocks.items()}, outputs).index
    table = pd.DataFrame(uncertainty.scale * uncertainty.covariance.between(wide), labels, labels)
    has_no_intercept = declares(fitted.predictor.loss, "named_intercepts") and INTERCEPT in labels
    return table.iloc[1:, 1:] if has_no_intercept else table


def effect(fitted: Fitted, term: str, level: float) -> pd.DataFrame:
    blocks, is_named = (
        fitted.predictor.design.effect_rows(term),
        predictors.has_several(fitted.predictor.loss),
    )
    table = estimates_of(
        fitted, blocks if is_named else for_every_output(fitted, *blocks[0]), as_level(level)
    )
    if is_named and term.startswith(f"{table.index[0][0]}: " if len(table) else ()):
        table = table.droplevel(0)
    return table.drop(columns=["std_error", "p_value"]).rename(columns={"estimate": "effect"})


def pictured(term: str, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split a term's effect into pictures, by their titles. Correlated effects have different units."""
    if table.index.nlevels > 1 and table.index.names[0] == "predictor":
        blocks = table.groupby(level=0, sort=False)
        return {
            title: each
            for name, own in blocks
            for title, each in pictured(f"{name}: {term}", own.droplevel(0)).items()
        }
    if table.index.nlevels == 1 or table.index.names[0] != "coefficient":
        return {term: table}
    return {f"{name} in {term}": own.droplevel(0) for name, own in table.groupby(level=0, sort=False)} or {
        term: table
    }


def variance_components(fitted: Fitted, level: float) -> pd.DataFrame:
    design, level = terms_of(fitted.predictor, "variance_components"), as_level(level)
    if fitted.findings and fitted.findings.variances:
        variances = list(fitted.findings.variances)
    else:  # there was no noise to measure their errors by, or an earlier release did not keep those
        scale, result = fitted.uncertainty.scale if fitted.uncertainty else np.nan, fitted.results[0]
        variances = [
            Variance(each.name, "cor", each.value)
            if each.between
            else Variance(each.name, "sd", scale * each.value)
            for _, each in design.components(result.kappa, result.mask)
        ]
        variances += Variance.of_noise(fitted.predictor.loss, fitted.dispersion or 0.0)
    index = pd.Index([each.name for each in variances], dtype=object)
    return pd.DataFrame(
        [each.row(level) for each in variances], index, ["estimate", "lower", "upper"], dtype=float
    )


def contributions(predictor: Predictor, values: Floats) -> Floats:
    """Give a column for each of `contribution_names`."""
    slopes, design = predictor.slopes * predictors.units(predictor.loss), terms_of(predictor, "contributions")
    intercepts = 0 * slopes[-1:] if predictors.has_thresholds(predictor.loss) else slopes[-1:]
    parts = [intercepts.repeat(len(values), axis=0), *design.contributions(values, slopes)]
    return np.column_stack(
        [(parts[part] + 0 * parts[0])[:, output] for output, part in _contributors(predictor)]
    )


def contribution_names(predictor: Predictor, classes: Any) -> pd.Index:
    outputs, parts = _contributors(predictor).T
    names = pd.Index([INTERCEPT, *(term.text for term in predictor.design.terms)])[parts]
    if predictor.n_outputs == 1:
        return names
    named = predictor.loss.predictors
    labels = pd.Index(list(named), name="predictor") if named else pd.Index(classes, name="class")
    return pd.MultiIndex.from_arrays([labels[outputs], names])


def _contributors(predictor: Predictor) -> Ints:
    """Pair each output with its intercept, which is 0, and with its terms, which count from 1."""
    design = terms_of(predictor, "contributions")
    has = np.ones((predictor.n_outputs, 1 + len(design.terms)), dtype=bool)
    if design.predictors:
        has[:, 1:] = np.arange(predictor.n_outputs)[:, None] == design.outputs
    return np.argwhere(has)


def terms_of(predictor: Predictor, method: str) -> Terms:
    if not isinstance(design := predictor.design, Terms):
        raise InputError(f"{method} needs a model that was fitted with terms=, such as terms='auto'.")
    return design


def estimates_of(fitted: Fitted, blocks: Blocks, level: float) -> pd.DataFrame:
    """Estimate `rows @ weights` for each block. A class is set against the first."""
    (contrasts, outputs), uncertainty, tables = _contrasts(fitted), fitted.uncertainty, {}
    for at, (index, rows) in blocks.items():
        unknown = np.full((3, len(index)), np.nan)
        errors = uncertainty.of_rows(for_contrast(rows, contrasts[:, at])) if uncertainty else unknown
        tables[at] = _table(index, rows @ fitted.predictor.slopes @ contrasts[:, at], errors, level)
    return _stacked(tables, outputs)


def for_every_output(fitted: Fitted, index: pd.Index, rows: Matrix) -> Blocks:
    return dict.fromkeys(range(_contrasts(fitted)[0].shape[1]), (index, rows))


def _table(index: pd.Index, estimates: Floats, errors: Floats, level: float) -> pd.DataFrame:
    """`errors` is as `Uncertainty.of_rows` gives it."""
    variances, freedom, factors = errors
    units = np.sqrt(variances * factors)
    reach = units * stdtrit(freedom, (1 + level) / 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = 2 * stdtr(freedom, -np.abs(estimates / units))
    ends = {"lower": estimates - reach, "upper": estimates + reach}
    return pd.DataFrame(
        {"estimate": estimates, "std_error": np.sqrt(variances), **ends, "p_value": p_values}, index
    )


def _stacked(tables: dict[int, pd.DataFrame], outputs: pd.Index | None) -> pd.DataFrame:
    return tables[0] if outputs is None else pd.concat(tables.values(), keys=outputs[list(tables)])


def _named_intercepts(fitted: Fitted, bias: float, level: float) -> pd.DataFrame:
    """A threshold of 0 means nothing, so none has a p-value."""
    named = fitted.predictor.loss.named_intercepts(bias)
    errors = np.array((fitted.findings and fitted.findings.errors_of_intercepts) or [np.nan] * len(named))
    errors = np.array([errors**2, np.full(len(named), NORMAL), np.ones(len(named))])
    return _table(pd.Index(list(named)), np.array(list(named.values())), errors, level).assign(p_value=np.nan)


def _coefficient_rows(fitted: Fitted) -> Blocks:
    if not fitted.has_coefficients:
        raise InputError("coefficients needs a model that was fitted with terms=, or with model=Linear().")
    design, size = fitted.predictor.design, fitted.predictor.n_outputs
    names, rows = design.coefficient_rows(has_bias=len(fitted.predictor.slopes) > design.width)
    if not predictors.has_several(fitted.predictor.loss):
        return for_every_output(fitted, pd.Index(names), rows)
    is_own = abs(rows) @ design.identified(size, False).reshape(-1, size)[: rows.shape[1]] > 0
    return {at: (pd.Index(names)[own], rows[np.flatnonzero(own)]) for at, own in enumerate(is_own.T)}


def _contrasts(fitted: Fitted) -> tuple[Floats, pd.Index | None]:
    """Give a column over the outputs for each block of a table, and the blocks' labels if there are several."""
    loss = fitted.predictor.loss
    units = np.eye(fitted.predictor.n_outputs) * predictors.units(loss)
    if len(units) == 1:
        return units, None
    if loss.predictors:
        return units, pd.Index(list(loss.predictors), name="predictor")
    if fitted.classes is not None:
        return units[:, 1:] - units[:, :1], pd.Index(fitted.classes[1:], name="class")
    return units, pd.RangeIndex(len(units), name="output")
