"""All that a fitted estimator holds beyond its settings. It is what a saved model restores."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modelsel._inference.intervals.model import Intervals
from modelsel._inference.survival.proportionality import Proportionality
from modelsel._inference.terms.findings import Findings
from modelsel._inference.terms.posterior import VANISHED
from modelsel._inference.uncertainty import Uncertainty
from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.predictors import units
from modelsel._prediction.predictor import Predictor
from modelsel._search.result import Result
from modelsel._search.step import Status

_OF_TERMS = pd.Index(["edf", "kappa", "sd", "p_value"])


@attrs.frozen(eq=False, kw_only=True)
class Fitted:
    """The trained models, and how they were found.

    Attributes:
        results: The search behind each member that has a model.
        labels: The column names of a data frame, or None for an array.
        is_flat: Whether y had one dimension.
        has_coefficients: Whether the user asked for one linear model of the design matrix.
        intervals: A regressor's, unless an earlier release saved it.
        shares: A blend's, by the name of each candidate.
        edf: The effective degrees of freedom of each term that the user wrote.
        dispersion: In a GLM's sense. Under the squared loss, it is the variance of the noise.
        findings: The tests, variances and residuals of terms, unless an earlier release saved them.
        band_shares: Under `per_output`, each group of columns' share of each target's fit.
        harmful_rows: In `assess`, how much the validation error would fall without some rows. It is not saved.
        assessment: What `assess` found of this model.
        reading: How the command line read the training file, so that it reads new files alike.
    """

    predictor: Predictor
    results: list[Result]
    status: Status
    notes: list[str]
    relevance: Floats
    labels: pd.Index | None
    classes: NDArray[Any] | None
    is_flat: bool
    has_coefficients: bool
    uncertainty: Uncertainty | None
    intervals: Intervals | None
    shares: Mapping[str, float] | None
    edf: Floats | None
    dispersion: float | None
    findings: Findings | None = None
    proportionality: Proportionality | None = None
    band_shares: Mapping[str, Sequence[float]] | None = None
    harmful_rows: Mapping[int, float] = attrs.Factory(dict)
    assessment: dict[str, Any] | None = None
    reading: dict[str, Any] | None = None

    @property
    def estimator_name(self) -> str:
        if self.predictor.baseline:
            return "AdaptiveSurvival"
        return "AdaptiveRegressor" if self.classes is None else "AdaptiveClassifier"

    @property
    def is_offered(self) -> Bools:
        """For each of the table's columns, whether the user meant it as an input."""
        return np.array([each.is_offered for each in self.predictor.design.columns], dtype=bool)

    @property
    def has_table(self) -> bool:
        """Whether its coefficients are worth showing. Shrunk ones without standard errors are too many."""
        is_short = (
            not self.predictor.design.shrinks_coefficients or self.uncertainty is not None or self.omits_zeros
        )
        return self.has_coefficients and is_short

    @property
    def omits_zeros(self) -> bool:
        """Whether its table has only the coefficients that are not 0, as after a lasso or `subset`."""
        if (
            not (self.has_coefficients and self.predictor.design.shrinks_coefficients)
            or self.results[0].mask.all()
        ):
            return False
        return self.uncertainty is None or self.results[0].selection_frequency is not None

    def ranked(self) -> pd.Series:
        """Give the inputs' relevance, from the highest."""
        shares = pd.Series(self.relevance, index=self.labels)[self.is_offered]
        return shares.sort_values(ascending=False, kind="stable")

    def terms(self) -> pd.DataFrame | None:
        if (
            self.edf is None
            or (table := self.predictor.design.table(self.results[0].kappa, self.results[0].mask)) is None
        ):
            return None
        design = self.predictor.design
        kappa, variances = table.to_numpy().T
        sd = np.sqrt(variances * (self.uncertainty.scale if self.uncertainty else math.nan))
        sd *= units(self.predictor.loss)[[design.output_of(term) for term in design.terms]]
        sd *= (self.edf >= VANISHED) | (self.findings is None)
        columns = [self.edf, kappa, sd, *([self.findings.p_values] if self.findings else [])]
        return pd.DataFrame(np.column_stack(columns), table.index, _OF_TERMS[: len(columns)])

    def selection_frequency(self) -> pd.Series | None:
        """After a nested search, give the share of the folds that kept each column's most often kept weight."""
        by_weight = None if self.predictor.is_blend else self.results[0].selection_frequency
        if by_weight is None:
            return None
        shares = [self.predictor.kept(by_weight >= level) * level for level in np.unique(by_weight)]
        return pd.Series(np.max(shares, axis=0), index=self.labels, name="selection frequency")
