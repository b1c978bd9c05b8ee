"""All that a fitted estimator holds beyond its settings. It is what a saved model restores."""

from typing import Any

import attrs
import pandas as pd

from modelsel._estimators.predictor import Predictor
from modelsel._interfaces.arrays import Floats
from modelsel._search.result import Result
from modelsel._search.step import Status


@attrs.frozen(eq=False, kw_only=True)
class Fitted:
    """The trained models, and how they were found.

    Attributes:
        labels: The column names of a data frame, or None for an array.
        is_flat: Whether y had one dimension.
        assessment: The command line's test of this model.
        reading: How the command line read the training file, so that it reads new files alike.
    """

    predictor: Predictor
    results: list[Result]
    status: Status
    notes: list[str]
    relevance: Floats
    labels: pd.Index | None
    is_flat: bool
    has_coefficients: bool
    assessment: dict[str, Any] | None = None
    reading: dict[str, Any] | None = None

    def ranked(self) -> pd.Series:
        """The inputs' relevance, from the highest."""
        return pd.Series(self.relevance, index=self.labels).sort_values(ascending=False, kind="stable")
