"""All that a fitted estimator holds beyond its settings. It is what a saved model restores."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd

from modelsel._estimators.additive.model import AdditiveModel
from modelsel._estimators.intervals.model import Intervals
from modelsel._estimators.predictor import Predictor
from modelsel._estimators.uncertainty import Uncertainty
from modelsel._interfaces.arrays import Bools, Floats
from modelsel._search.result import Result
from modelsel._search.step import Status
from modelsel._tables.columns import LeftOut


@attrs.frozen(eq=False, kw_only=True)
class Fitted:
    """The trained models, and how they were found.

    Attributes:
        labels: The column names of a data frame, or None for an array.
        is_flat: Whether y had one dimension.
        has_coefficients: Whether the model is `Linear`, with a slope for each encoded column.
        intervals: A regressor's, unless an earlier release saved it.
        shares: Of a blend, by the name of each candidate.
        assessment: The command line's test of this model.
        reading: How the command line read the training file, so that it reads new files alike.
    """

    predictor: Predictor | AdditiveModel
    results: list[Result]
    status: Status
    notes: list[str]
    relevance: Floats
    labels: pd.Index | None
    is_flat: bool
    has_coefficients: bool
    uncertainty: Uncertainty | None = None
    intervals: Intervals | None = None
    shares: Mapping[str, float] | None = None
    assessment: dict[str, Any] | None = None
    reading: dict[str, Any] | None = None

    @property
    def is_offered(self) -> Bools:
        """For each of the table's columns, whether it was an input: all are, but for those that no term names."""
        columns = self.predictor.encoding.columns
        return np.array(
            [not (isinstance(each, LeftOut) and each.reason == "unused") for each in columns], bool
        )

    @property
    def has_table(self) -> bool:
        """Whether its coefficients are worth showing. Without standard errors, a linear model's are too many."""
        return isinstance(self.predictor, AdditiveModel) or self.uncertainty is not None or self.omits_zeros

    @property
    def omits_zeros(self) -> bool:
        """Whether its table has only the coefficients that are not 0, as after a lasso or `subset`."""
        if not self.has_coefficients or self.results[0].mask.all():
            return False
        return self.uncertainty is None or self.results[0].selection_frequency is not None

    def ranked(self) -> pd.Series:
        """The inputs' relevance, from the highest."""
        shares = pd.Series(self.relevance, index=self.labels)[self.is_offered]
        return shares.sort_values(ascending=False, kind="stable")

    def selection_frequency(self) -> pd.Series | None:
        """After a nested search, the share of the folds that kept each column's most often kept weight."""
        by_weight = None if self.predictor.is_blend else self.results[0].selection_frequency
        if by_weight is None:
            return None
        shares = [self.predictor.reading(by_weight >= level) * level for level in np.unique(by_weight)]
        return pd.Series(np.max(shares, axis=0), index=self.labels, name="selection frequency")
