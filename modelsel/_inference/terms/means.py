"""Estimated marginal means: each level's prediction, with all other columns made alike."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from modelsel._design.terms.means import mean_rows
from modelsel._inference.estimates import estimates_of, for_every_output, terms_of
from modelsel._inference.fitted import Fitted
from modelsel._inference.uncertainty import as_level
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.predictors import has_thresholds

_MOST_MEANS, _MOST_COMPARED = 2000, 100


def marginal_means(fitted: Fitted, names: str | Sequence[str], pairs: bool, level: float) -> pd.DataFrame:
    design, level = terms_of(fitted.predictor, "marginal_means"), as_level(level)
    index, rows = mean_rows(design, names, _MOST_COMPARED if pairs else _MOST_MEANS)
    rows[:, -1] *= not has_thresholds(fitted.predictor.loss)
    if not pairs:
        table = estimates_of(
            fitted,
            for_every_output(fitted, index if index.nlevels > 1 else index.get_level_values(0), rows),
            level,
        )
        loss = fitted.predictor.loss
        has_mean = capabilities.has_link(loss) and fitted.predictor.n_outputs == 1 and not loss.predictors
        table = table.drop(columns="p_value")
        return table.assign(mean=loss.mean(table[["estimate"]].to_numpy())[:, 0]) if has_mean else table
    first, second = np.transpose(list(combinations(range(len(index)), 2)))
    labels = [f"{':'.join(index[i])} - {':'.join(index[j])}" for i, j in zip(first, second, strict=True)]
    table = estimates_of(
        fitted,
        for_every_output(fitted, pd.Index(labels, name=":".join(index.names)), rows[first] - rows[second]),
        level,
    )
    table = (
        table[table["std_error"] != 0] if design.predictors else table
    )  # a predictor may not read these levels
    return table.assign(adjusted_p_value=_by_holm(table["p_value"].to_numpy()))


def _by_holm(p_values: Floats) -> Floats:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
