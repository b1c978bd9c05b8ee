"""What the regressor and the classifier share: from the caller's table to a fitted model, and back."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from modelsel._data.dataset import group_codes, per_row, row_weights
from modelsel._data.splits import Validation
from modelsel._estimators.blend.blend import fit_blend
from modelsel._estimators.fitted import Fitted
from modelsel._estimators.linear_or_net import fit_linear_or_net
from modelsel._estimators.nested import nested_options, without_nesting
from modelsel._estimators.predictor import Predictor
from modelsel._estimators.setup import Setup
from modelsel._estimators.single import fit_single
from modelsel._estimators.targets import as_input_error, class_targets, regression_targets
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, as_array, as_count, as_jobs
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._registry.registry import as_part
from modelsel._search.budget import as_seconds
from modelsel._search.result import describe_choice
from modelsel._search.step import Status
from modelsel._search.strategy import Strategies
from modelsel._tables.describing import by_column, doubts_on, notes_on
from modelsel._tables.encoding import Encoding, listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _silent(text: str) -> None:
    """The default way to show progress."""


class Adaptive(BaseEstimator):  # type: ignore[misc]
    """The base of `AdaptiveRegressor` and `AdaptiveClassifier`. Only the regressor has a `loss`."""

    def __init__(
        self,
        model: Model | str | None = None,
        regularizer: Regularizer | str | None = None,
        strategy: Strategies = "auto",
        validation: Validation | None = None,
        max_seconds: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.model = model
        self.regularizer = regularizer
        self.strategy = strategy
        self.validation = validation
        self.max_seconds = max_seconds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the estimator's settings.

        Parameters
        ----------
        deep : bool, default True
            Whether to add the options of its parts, under names such as `model__hidden`.

        Returns
        -------
        dict
        """
        settings: dict[str, Any] = super().get_params(deep)
        return nested_options(settings) | settings if deep else settings

    def set_params(self, **params: Any) -> Self:
        """Change settings, or the options of the parts that they hold.

        Parameters
        ----------
        **params
            Settings such as `model=ms.MLP()`, and options such as `model__hidden=(3,)`.

        Returns
        -------
        self
        """
        super().set_params(**without_nesting(self.get_params(deep=False), params))
        return self

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Select and train a model.

        Parameters
        ----------
        X : array-like or pandas.DataFrame of shape (rows, columns)
            A data frame may hold text, categories and missing values.
        y : array-like of shape (rows,)
            Under the squared loss it may have several columns.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight. Only the ratios matter.
        groups : array-like of shape (rows,), optional
            Rows with the same label stay on one side of every split.

        Returns
        -------
        self
        """
        fit_estimator(self, X, y, sample_weight, groups)
        return self

    def summary(self) -> str:
        """Describe the fitted model and how it was chosen.

        Returns
        -------
        str
            A few lines of text.
        """
        fitted = fitted_of(self)
        shares = listed([f"{name} {share:.1%}" for name, share in fitted.ranked().items()])
        lines = [f"status: {self.status_.value}", *fitted.notes, f"relevance: {shares}"]
        if not self.kept_.all():
            kept = self.kept_.index[self.kept_]
            lines.append(f"kept {len(kept)} of {len(self.kept_)} inputs: {', '.join(map(str, kept))}")
        return "\n".join(lines)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the relevance of the inputs. This needs the extra `plot`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default new ones are made.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from modelsel._plots.relevance import draw_relevance

        check_is_fitted(self)
        return draw_relevance(list(self.relevance_.index), self.relevance_.to_numpy(), ax)

    @property
    def feature_importances_(self) -> Floats:
        """`relevance_` as an array, where scikit-learn's selectors look for it."""
        return np.asarray(self.relevance_)


def fit_estimator(
    estimator: Adaptive,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    show: Callable[[str], None] = _silent,
) -> None:
    for name in ("_fitted", "coef_", "intercept_"):
        estimator.__dict__.pop(name, None)
    model = None if estimator.model is None else as_part(estimator.model, Model)
    setup = set_up(estimator, X, y, sample_weight, groups, show)
    if model is not None:
        outcome = fit_single(setup, model)[0]
    elif estimator.strategy in ("auto", ["auto"]) and estimator.regularizer is None:
        outcome = fit_blend(setup)
    else:
        outcome = fit_linear_or_net(setup)
    predictor = Predictor(
        setup.encoding, setup.loss, tuple(outcome.members), setup.n_outputs, outcome.extrapolation
    )
    show(outcome.notes[0] if predictor.is_blend else describe_choice(outcome.results[0]))
    statuses = [outcome.status, *(result.status for result in outcome.results)]
    fitted = Fitted(
        predictor=predictor,
        results=list(outcome.results),
        status=next((each for each in statuses if each is not Status.CONVERGED), Status.CONVERGED),
        notes=[*outcome.notes, *setup.notes],
        relevance=predictor.relevance(setup.X, setup.weights),
        labels=X.columns if isinstance(X, pd.DataFrame) else None,
        is_flat=setup.y.ndim == 1,
        has_coefficients=model is not None and predictor.has_coefficients,
    )
    adopt(estimator, fitted)


def set_up(
    estimator: Adaptive,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    show: Callable[[str], None] = _silent,
) -> Setup:
    """Check and encode the data."""
    deadline = time.time() + as_seconds(estimator.max_seconds)
    frame = _as_frame(estimator, X, reset=True)
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    weights = row_weights(sample_weight, len(frame))
    if np.count_nonzero(weights) < 2:
        raise InputError("X has only 1 sample to learn from, and choosing a model takes at least two rows.")
    labels: NDArray[Any] = per_row(y, "y", len(frame), max_dimensions=2)
    if hasattr(estimator, "loss"):
        labels, loss = regression_targets(labels, estimator.loss)
    else:
        labels, loss, estimator.classes_ = class_targets(labels)
    n_outputs, encoding = loss.targets(labels).shape[1], Encoding.learn(frame, weights)
    if estimator.model is not None and _passes_through_zero(
        as_part(estimator.model, Model), encoding, n_outputs
    ):
        encoding = Encoding.learn(frame, weights, centred=False)
    for doubt in doubts_on(encoding):
        warnings.warn(doubt, stacklevel=4)
    validation = estimator.validation
    return Setup(
        encoding=encoding,
        X=encoding.transform(frame)[0],
        y=labels,
        n_outputs=n_outputs,
        weights=weights,
        groups=group_codes(groups, len(frame)),
        loss=loss,
        regularizer=estimator.regularizer,
        strategy=estimator.strategy,
        validation=list(validation) if isinstance(validation, Iterator) else validation,
        seed=_as_seed(estimator.random_state),
        deadline=deadline,
        n_jobs=as_jobs(estimator.n_jobs),
        notes=tuple(notes_on(frame, encoding)),
        show=show,
    )


def adopt(estimator: Adaptive, fitted: Fitted) -> None:
    """Make the estimator a fitted one, with the attributes that users read."""
    predictor, labels = fitted.predictor, fitted.labels
    estimator._fitted = fitted
    estimator.results_, estimator.status_ = fitted.results, fitted.status
    estimator.relevance_ = pd.Series(fitted.relevance, index=labels, name="relevance")
    estimator.kept_ = pd.Series(predictor.kept(), index=labels, name="kept")
    if fitted.has_coefficients:
        slopes, intercepts = predictor.coefficients()
        table = by_column(slopes, predictor.encoding, labels)
        single = fitted.is_flat and not predictor.loss.is_categorical
        coefficients = table[0].rename("coef") if single else table.T
        estimator.coef_ = coefficients.to_numpy() if labels is None else coefficients
        estimator.intercept_ = float(intercepts[0]) if single else intercepts


def fitted_of(estimator: Adaptive) -> Fitted:
    check_is_fitted(estimator)
    fitted: Fitted = estimator._fitted
    return fitted


def predicted_means(estimator: Adaptive, X: ArrayLike) -> Floats:
    """The mean of the targets, with a column for each output."""
    fitted = fitted_of(estimator)
    frame, encoding = _as_frame(estimator, X, reset=False), fitted.predictor.encoding
    # scikit-learn compares names only where they are text.
    if isinstance(X, pd.DataFrame) and fitted.labels is not None and list(frame) != encoding.names:
        raise InputError(
            f"X must have the columns it had at fit, in the same order: {listed(encoding.names)}."
        )
    matrix, concerns = encoding.transform(frame)
    for concern in concerns:
        warnings.warn(concern, stacklevel=3)
    return fitted.predictor.predict(matrix)


def _passes_through_zero(model: Model, encoding: Encoding, n_outputs: int) -> bool:
    """Such a model has no bias to take up the means, so its columns must not be centred."""
    width = len(encoding.owners)
    return capabilities.has_coefficients(model, width) and bool(
        model.layout(width, n_outputs).penalized.all()
    )


def _as_seed(random_state: object) -> int:
    if isinstance(random_state, Integral):
        return as_count(random_state, "random_state", 0)
    with as_input_error():
        return int(check_random_state(random_state).randint(2**31))


def _as_frame(estimator: Adaptive, X: Any, reset: bool) -> pd.DataFrame:
    """X with column names of type str."""
    with as_input_error():
        if not isinstance(X, pd.DataFrame):
            numbers = check_array(as_array(X, "X"), dtype=np.float64, ensure_all_finite=False, input_name="X")
            frame = pd.DataFrame(numbers, copy=False)
        elif X.empty:
            raise InputError(f"X has no {'columns' if len(X) else 'rows'}.")
        else:
            frame = X.set_axis([str(name) for name in X.columns], axis=1)
            for name in frame.columns[frame.columns.duplicated()]:
                raise InputError(f"X has two columns named {name!r}.")
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    return frame if isinstance(X, pd.DataFrame) else frame.rename(columns=str)
