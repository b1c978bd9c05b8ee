"""The estimator of the time to an event."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from modelsel._data.dataset import row_weights
from modelsel._data.splits import Validation
from modelsel._estimators.attributes import fitted_of
from modelsel._estimators.base import Adaptive
from modelsel._estimators.intake.follow_up import follow_up
from modelsel._estimators.intake.new_rows import answered, values_of
from modelsel._inference.survival.concordance import concordance
from modelsel._inference.survival.curves import as_times, survival
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.column_kind import ColumnKind
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._learners.candidate import Candidate
from modelsel._search.strategy import Strategies


class AdaptiveSurvival(Adaptive):
    """Cox's model of the time to an event, with Efron's rule for ties. It tunes its own regularization.

    Its y is a table with the columns `time`, `event` and perhaps `start`, or scikit-survival's structured array.
    `event` is 1 if the event happened at `time`, and 0 if the row was censored then. A row is at risk after `start`.

    Parameters
    ----------
    model, regularizer, strategy, validation, max_seconds, n_jobs, random_state, candidates, columns, verbose
        As for `AdaptiveRegressor`, whose attributes it has too.
    terms : str, optional
        As for `AdaptiveRegressor`. A random effect is a frailty, and `strata(site)` gives each site its own baseline.
    exposure, offset : str or int, optional
        A column of X that multiplies the hazard, or is added to its logarithm.

    Examples
    --------
    >>> import modelsel as ms
    >>> X = {"dose": [1, 2, 3, 4, 5, 6, 7, 8]}
    >>> y = {"time": [3, 1, 6, 2, 9, 5, 8, 7], "event": [1, 1, 1, 1, 0, 1, 1, 0]}
    >>> model = ms.AdaptiveSurvival(terms="dose").fit(X, y)
    >>> model.predict_survival({"dose": [2, 7]}, [4]).round(1).tolist()
    [[0.4], [0.9]]
    """

    loss = "cox"

    def __init__(
        self,
        model: Model | str | None = None,
        regularizer: Regularizer | str | None = None,
        strategy: Strategies = "auto",
        validation: Validation | None = None,
        max_seconds: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        *,
        terms: str | None = None,
        candidates: Sequence[Candidate | str] | None = None,
        columns: Mapping[Any, ColumnKind | str] | None = None,
        exposure: str | int | None = None,
        offset: str | int | None = None,
        verbose: bool = False,
    ) -> None:
        self.__dict__.update({name: each for name, each in locals().items() if name != "self"})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the log of the hazard, relative to that of a typical training row.

        Parameters
        ----------
        X : table, dict, list of dicts, array-like or sparse matrix
            Columns with names may have any order, and others need the order that they had in `fit`.

        Returns
        -------
        ndarray of shape (rows,)
            The higher it is, the sooner the event is expected.
        """
        fitted = fitted_of(self)
        return answered(fitted, fitted.predictor.predict, X)[:, 0]  # type: ignore[no-any-return]

    def predict_survival(self, X: ArrayLike, times: ArrayLike) -> Floats:
        """Predict the chance that a row has had no event up to and including each time.

        Parameters
        ----------
        X : table, dict, list of dicts, array-like or sparse matrix
            As for `predict`. A row's inputs are taken to stay as they are, from the time 0 on.
        times : array-like of shape (times,) or (rows, times)

        Returns
        -------
        ndarray of shape (rows, times)
        """
        fitted = fitted_of(self)
        return answered(fitted, partial(survival, fitted.predictor, as_times(times)), X)  # type: ignore[no-any-return]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give Harrell's concordance: how often the row with an event has a higher hazard than one that outlives it.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        float
            It is 0.5 for a guess, and 1 at best. Only rows of one stratum are compared.
        """
        fitted, targets = fitted_of(self), follow_up(y)
        if (values := values_of(fitted, X)).shape[0] != len(targets):
            raise InputError(f"X has {values.shape[0]:,} rows, but y has {len(targets):,}.")
        if (strata := fitted.predictor.design.strata(values)) is not None:
            targets[:, 3] = strata
        return concordance(
            targets, fitted.predictor.predict(values)[:, 0], row_weights(sample_weight, len(targets))
        )

    def hazard_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """Give the factor on the hazard for each of the `coefficients`.

        Parameters
        ----------
        level : float, default 0.95
            That of the intervals.

        Returns
        -------
        pandas.DataFrame
            The columns `hazard_ratio`, `lower` and `upper`, and `p_value` where the coefficients have one.
        """
        table = (
            self.coefficients(level).drop(columns="std_error").rename(columns={"estimate": "hazard_ratio"})
        )
        with np.errstate(over="ignore"):
            return table.assign(**np.exp(table[["hazard_ratio", "lower", "upper"]]))

    def proportional_hazards(self) -> pd.DataFrame:
        """Test whether each effect stays the same over time, as the model assumes. The test is that of R's `cox.zph`.

        Returns
        -------
        pandas.DataFrame
            The chi-squared `statistic`, its `df` and its `p_value`. There is a row for each of the `terms`, or else for
            the ten most relevant inputs, and a last one for all together.
        """
        if (found := fitted_of(self).proportionality) is None:
            raise InputError("This model has no effect to test: it reads no input, or only a sparse matrix.")
        return found.table()
