"""Fitting a data set: first with rows held out, for an honest test error, and then on all rows."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pandas as pd
from joblib import cpu_count
from numpy.typing import NDArray
from scipy.special import stdtrit
from scipy.stats import binomtest
from sklearn.model_selection import TimeSeriesSplit

from modelsel._data.labels import class_codes
from modelsel._data.splits import Holdout, make_splits
from modelsel._estimators.base import Adaptive, fit_estimator, fitted_of
from modelsel._estimators.estimators import AdaptiveClassifier, AdaptiveRegressor
from modelsel._estimators.fitted import Fitted
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._models.linear import Linear
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._search.budget import as_seconds
from modelsel._search.strategy import Strategies
from modelsel._tables.roles import Rows

_TEST_SHARE = 0.2
_LARGEST_PREDICTION = 1e72  # an interval takes its fourth power
_TIME_FOLDS = 4
_ROWS_FOR_PROCESSES = 500  # with fewer, starting them takes longer than it saves
_MOST_PROCESSES = 5  # the default model trains so many nets at a time


@attrs.frozen(kw_only=True)
class Settings:
    """What the user said of the model."""

    model: Model | None = None
    regularizer: Regularizer | None = None
    strategy: Strategies = "auto"
    max_seconds: float | None = None
    n_jobs: int | None = None
    seed: int = 0

    def fit(self, data: Rows, show: Callable[[str], None]) -> Adaptive:
        estimator = self.estimator(data)
        fit_estimator(estimator, data.X, data.y, data.weights, data.groups, show)
        return estimator

    def estimator(self, data: Rows) -> Adaptive:
        estimator = AdaptiveClassifier() if data.loss.is_categorical else AdaptiveRegressor(loss=data.loss)
        is_quick = len(data.y) < _ROWS_FOR_PROCESSES or self.max_seconds is not None
        estimator.set_params(
            model=self.model,
            regularizer=self.regularizer,
            strategy=self.strategy,
            validation=TimeSeriesSplit(_TIME_FOLDS) if data.time_order else None,
            max_seconds=self.max_seconds,
            n_jobs=self.n_jobs if self.n_jobs is not None or is_quick else min(cpu_count(), _MOST_PROCESSES),
            random_state=self.seed,
        )
        return estimator


@attrs.frozen
class Mean:
    """A mean over the test rows, with its 95% interval."""

    value: float
    low: float
    high: float


@attrs.frozen(eq=False, kw_only=True)
class Assessment:
    """The model that was fitted to all rows, and how its like did on rows that it had not seen.

    Attributes:
        predictions: Values or classes, for the test rows.
        misses: The model's and the baseline's mean squared error, or their share of wrong classes.
    """

    data: Rows
    estimator: Adaptive
    test: Rows
    predictions: NDArray[Any]
    error: Mean
    baseline_error: Mean
    gain: Mean
    misses: tuple[Mean, Mean]
    warnings: tuple[str, ...]

    @property
    def fitted(self) -> Fitted:
        return fitted_of(self.estimator)


def assess(data: Rows, settings: Settings, show: Callable[[str], None]) -> Assessment:
    deadline = time.monotonic() + as_seconds(settings.max_seconds)

    def fitted(label: str, how: Settings, rows: Rows, share_of_time: float) -> Adaptive:
        seconds = (
            None if settings.max_seconds is None else share_of_time * max(deadline - time.monotonic(), 0)
        )
        return attrs.evolve(how, max_seconds=seconds).fit(rows, lambda text: show(f"{label}: {text}"))

    training_rows, test_rows = _split(data, settings.seed)
    training, test = data.take(training_rows), data.take(test_rows)
    plain = Settings(
        model=Linear(), regularizer=WeightDecay(), strategy="conjugate-gradient", seed=settings.seed
    )
    baseline = fitted("baseline", plain, training, 0.2)
    tested = fitted("with test rows aside", settings, training, 0.45)
    targets = data.loss.targets(data.y.to_numpy())[test_rows]
    predictions, losses, misses = _test(tested, test, targets)
    _, baseline_losses, baseline_misses = _test(baseline, test, targets)
    final = fitted("on all rows", settings, data, 1.0)
    concerns = list(_straddling(data, training_rows, test_rows))
    if fitted_of(final).predictor.is_blend and not fitted_of(tested).predictor.is_blend:
        concerns.append(
            "The test error is a linear model's: only the fit to all rows had the rows or time for more."
        )
    if test.groups is not None and len(set(test.groups)) == 1:
        concerns.append("The test rows are all of one group, so the intervals leave out how groups differ.")
    return Assessment(
        data=data,
        estimator=final,
        test=test,
        predictions=predictions,
        error=_mean(losses, test, floor=0.0),
        baseline_error=_mean(baseline_losses, test, floor=0.0),
        gain=_mean(baseline_losses - losses, test),
        misses=(misses, baseline_misses),
        warnings=tuple(concerns),
    )


def _split(data: Rows, seed: int) -> tuple[Ints, Ints]:
    rows, y = np.arange(len(data.y)), data.y.to_numpy()
    classes, codes = class_codes(y) if data.loss.is_categorical else (None, None)
    if data.groups is not None:
        _check_groups(data)
    if data.time_order:
        cut = int(len(rows) * (1 - _TEST_SHARE))
        first = next(TimeSeriesSplit(_TIME_FOLDS).split(rows[:cut]))[0]
        if classes is not None and (late := set(classes) - set(y[first])):
            raise InputError(
                f"With --time-order, every class must occur in the first {len(first):,} rows, and class {min(late)} "
                "does not. Merge it with another class, or leave the option out."
            )
        training, test = rows[:cut], rows[cut:]
    else:
        ((training, test),) = make_splits(
            Holdout(_TEST_SHARE), np.empty((len(y), 0)), y, rows, codes, data.groups, seed
        )
    if classes is not None and (absent := set(classes) - set(y[training])):
        raise InputError(
            f"All rows of class {min(absent)} fall among the test rows, which leaves none to learn it from. "
            "Merge it with another class, or delete its rows."
        )
    return training, test


def _check_groups(data: Rows) -> None:
    """Testing, validating and training each take a group."""
    groups = pd.Series(data.groups)
    if groups.nunique() < 3:
        raise InputError(f"--group needs at least 3 groups, and its column has {groups.nunique()}.")
    if data.loss.is_categorical and (counts := groups.groupby(data.y.to_numpy()).nunique()).min() < 2:
        raise InputError(
            f"All rows of class {counts.idxmin()} are in one group, so with --group it cannot be both learnt and "
            "validated. Merge it with another class, or delete its rows."
        )


def _test(estimator: Adaptive, test: Rows, targets: Floats) -> tuple[NDArray[Any], Floats, Mean]:
    """The predictions, each row's loss, and the misses of `Assessment`."""
    # A level or a range that only the test rows have is no news to the user.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        predictions = estimator.predict(test.X)
    observed, predictor = test.y.to_numpy(), fitted_of(estimator).predictor
    losses = predictor.losses(predictor.encoding.transform(test.X)[0], targets)
    if test.loss.is_categorical:
        wrong = predictions != observed
        usual, exact = _mean(1.0 * wrong, test, 0.0), binomtest(int(wrong.sum()), len(wrong)).proportion_ci()
        # With few mistakes, the usual interval is far too narrow.
        return predictions, losses, Mean(usual.value, min(usual.low, exact.low), max(usual.high, exact.high))
    if np.abs(predictions).max() > _LARGEST_PREDICTION:
        raise InputError(
            f"Row {test.y.index[np.abs(predictions).argmax()]} lies so far from the others that its prediction "
            "overflows. Correct its values, or delete it."
        )
    return predictions, losses, _mean(np.square(predictions - observed), test, floor=0.0)


def _mean(values: Floats, test: Rows, floor: float = -np.inf) -> Mean:
    """The interval takes groups as independent, or else rows."""
    shares = test.weights / test.weights.sum()
    mean = float(shares @ values)
    units = np.arange(len(values)) if test.groups is None else pd.factorize(test.groups)[0]
    if units.max() == 0:
        units = np.arange(len(values))
    parts = np.bincount(units, shares * (values - mean))
    freedom = max(len(parts) - 1, 1)
    reach = float(stdtrit(freedom, 0.975) * np.sqrt(parts @ parts * len(parts) / freedom))
    return Mean(mean, max(mean - reach, floor), mean + reach)


def _straddling(data: Rows, training: Ints, test: Ints) -> tuple[str, ...]:
    hashes = pd.util.hash_pandas_object(pd.concat([data.X, data.y], axis=1), index=False).to_numpy()
    count = np.isin(hashes[test], hashes[training]).sum()
    warning = (
        f"The training rows hold a duplicate of {count:,} of the {len(test):,} test rows, which can make the "
        "test error too low. If they are copies, delete them, or name a column that ties them with --group."
    )
    return (warning,) if count else ()
