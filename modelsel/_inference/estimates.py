"""A linear or additive model's coefficients, effects and variances, with their intervals."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from modelsel._design.terms.design import Terms
from modelsel._design.terms.written import INTERCEPT
from modelsel._inference.fitted import Fitted
from modelsel._inference.terms.components import Variance
from modelsel._inference.uncertainty import as_level, for_contrast
from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._prediction.predictor import Predictor


def coefficients(fitted: Fitted, level: float) -> pd.DataFrame:
    """Only plain terms have p-values. A shrunk coefficient's would test nothing."""
    table = estimates_of(fitted, *_coefficient_rows(fitted), as_level(level))
    table.loc[table["std_error"] == 0, ["std_error", "lower", "upper", "p_value"]] = np.nan  # it was pruned
    return table if fitted.findings else table.drop(columns="p_value")


def covariance(fitted: Fitted) -> pd.DataFrame | None:
    if not (fitted.has_coefficients and (uncertainty := fitted.uncertainty)):
        return None
    from scipy.sparse import vstack

    (index, rows), (contrasts, outputs) = _coefficient_rows(fitted), _contrasts(fitted)
    wide = vstack([for_contrast(rows, each, is_sparse=True) for each in contrasts.T], format="csr")
    labels = index if outputs is None else pd.MultiIndex.from_product([outputs, index])
    return pd.DataFrame(uncertainty.scale * uncertainty.covariance.between(wide), labels, labels)


def effect(fitted: Fitted, term: str, level: float) -> pd.DataFrame:
    table = estimates_of(fitted, *fitted.predictor.design.effect_rows(term), as_level(level))
    return table.drop(columns=["std_error", "p_value"]).rename(columns={"estimate": "effect"})


def pictured(term: str, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split a term's effect into pictures, by their titles. Correlated effects have different units."""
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
    """Give a column for each of `contribution_names`, and that for each output in turn."""
    slopes, design = predictor.slopes, terms_of(predictor, "contributions")
    parts = [slopes[-1:].repeat(len(values), axis=0), *design.contributions(values, slopes)]
    return np.stack(parts, axis=2).reshape(len(values), -1)


def contribution_names(predictor: Predictor) -> list[str]:
    return [INTERCEPT, *(term.text for term in terms_of(predictor, "contributions").terms)]


def terms_of(predictor: Predictor, method: str) -> Terms:
    if not isinstance(design := predictor.design, Terms):
        raise InputError(f"{method} needs a model that was fitted with terms=, such as terms='auto'.")
    return design


def estimates_of(fitted: Fitted, index: pd.Index, rows: Matrix, level: float) -> pd.DataFrame:
    """Estimate `rows @ weights`. Several outputs get a block of rows each, and a class is set against the first."""
    (contrasts, outputs), uncertainty, tables = _contrasts(fitted), fitted.uncertainty, []
    for contrast in contrasts.T:
        estimates = rows @ fitted.predictor.slopes @ contrast
        unknown = np.full((3, len(estimates)), np.nan)
        variances, freedom, factors = (
            uncertainty.of_rows(for_contrast(rows, contrast)) if uncertainty else unknown
        )
        units = np.sqrt(variances * factors)
        reach = units * stdtrit(freedom, (1 + level) / 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            p_values = 2 * stdtr(freedom, -np.abs(estimates / units))
        ends = {"lower": estimates - reach, "upper": estimates + reach}
        tables.append(
            pd.DataFrame(
                {"estimate": estimates, "std_error": np.sqrt(variances), **ends, "p_value": p_values}, index
            )
        )
    return tables[0] if outputs is None else pd.concat(tables, keys=outputs)


def _coefficient_rows(fitted: Fitted) -> tuple[pd.Index, Matrix]:
    if not fitted.has_coefficients:
        raise InputError("coefficients needs a model that was fitted with terms=, or with model=Linear().")
    design = fitted.predictor.design
    names, rows = design.coefficient_rows(has_bias=len(fitted.predictor.slopes) > design.width)
    return pd.Index(names), rows


def _contrasts(fitted: Fitted) -> tuple[Floats, pd.Index | None]:
    """Give a column over the outputs for each block of a table, and the blocks' labels if there are several."""
    units = np.eye(fitted.predictor.n_outputs)
    if len(units) > 1 and fitted.classes is not None:
        return units[:, 1:] - units[:, :1], pd.Index(fitted.classes[1:], name="class")
    return units, pd.RangeIndex(len(units), name="output") if len(units) > 1 else None
