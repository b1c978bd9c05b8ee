"""One table as several models read it, for comparing their likelihoods."""

from typing import Any

import numpy as np

from modelsel._data.chunks.collections import is_dask
from modelsel._estimators.intake.memory import Checked
from modelsel._estimators.settings import Settings
from modelsel._interfaces.errors import InputError, listed
from modelsel._interfaces.predictors import is_coupled, is_discrete
from modelsel._learners.rows import TrainingRows


def same_rows(settings: dict[Any, Settings], X: Any, y: Any, sample_weight: Any) -> list[TrainingRows]:
    """Rows count as copies only if they do so for every model, whichever columns it reads."""
    if is_dask(X):
        raise InputError("anova needs all rows in one place. Compute Dask's rows first.")
    given = [(each, Checked.of(each, X, y, sample_weight, None)) for each in settings.values()]
    if (
        len(
            {
                (is_discrete(loss), is_discrete(loss) and loss.support == "unit", is_coupled(loss))
                for loss in (checked.loss for _, checked in given)
            }
        )
        > 1
    ):
        raise InputError(
            "The probabilities of counts or classes cannot be compared with the densities of amounts."
        )
    intakes = [checked.intake(each) for each, checked in given]
    if any(not np.array_equal(each.originals, intakes[0].originals) for each in intakes):  # type: ignore[arg-type]
        intakes = [checked.intake(each, merges_copies=False) for each, checked in given]
    counted = [each.rows.weights > 0 for each in intakes]
    if any(not np.array_equal(each, counted[0]) for each in counted):
        counts = listed(
            [f"{label!r} has {each.sum():,}" for label, each in zip(settings, counted, strict=True)]
        )
        raise InputError(
            f"The models use different rows, since some read a column with empty cells: {counts}. "
            "Drop those rows from X and y first."
        )
    if is_coupled(given[0][1].loss) and any(
        not np.array_equal(each.rows.y, intakes[0].rows.y) for each in intakes
    ):
        raise InputError("The partial likelihoods of models with different strata cannot be compared.")
    return [each.rows for each in intakes]
