"""scikit-learn estimators."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from modelsel._frontends import limits
from modelsel._frontends.blending.blend import fit_blend
from modelsel._frontends.blending.choice import fit_either
from modelsel._frontends.describing import by_column, doubts_on, notes_on
from modelsel._frontends.encoding import Encoding, listed
from modelsel._frontends.predictor import Predictor
from modelsel._frontends.study import Study
from modelsel._interfaces.arrays import Floats, as_array, as_count, as_floats, as_jobs
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._parts.linear import Linear
from modelsel._parts.losses import Logistic, Softmax, class_codes
from modelsel._parts.validation import Validation
from modelsel._running.budget import as_seconds
from modelsel._running.select import Strategies
from modelsel._running.step import Status
from modelsel._service import checks
from modelsel._service.names import as_part

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Adaptive(BaseEstimator):  # type: ignore[misc]
    """What the regressor and the classifier share."""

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
        self.model, self.regularizer, self.strategy, self.validation = (
            model,
            regularizer,
            strategy,
            validation,
        )
        self.max_seconds, self.n_jobs, self.random_state = max_seconds, n_jobs, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Select and train a model. Rows with the same label in `groups` stay on one side of every split."""
        return self._fit(X, y, sample_weight, groups, None)

    def summary(self) -> str:
        """A few lines of text on the fitted model and how it was chosen."""
        check_is_fitted(self)
        ranked = self._ranked()
        shares = listed([f"{name} {share:.1%}" for name, share in ranked.items()])
        lines = [f"status: {self.status_.value}", *self._notes, f"relevance: {shares}"]
        if not self.kept_.all():
            kept = self.kept_.index[self.kept_]
            lines.append(f"kept {len(kept)} of {len(self.kept_)} inputs: {', '.join(map(str, kept))}")
        return "\n".join(lines)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the relevance of the inputs."""
        from modelsel._frontends.plots import relevance

        check_is_fitted(self)
        return relevance(self.relevance_, ax)

    @property
    def feature_importances_(self) -> Floats:
        """`relevance_` as an array, where scikit-learn's selectors look for it."""
        return np.asarray(self.relevance_)

    def _ranked(self) -> pd.Series:
        return self.relevance_.sort_values(ascending=False, kind="stable")

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, show: Callable[[str], None] | None
    ) -> Self:
        for name in ("_predictor", "coef_", "intercept_"):
            self.__dict__.pop(name, None)
        model = None if self.model is None else as_part(self.model, "model", Model)
        study = self._study(X, y, sample_weight, groups, show)
        if model is not None:
            outcome = study.fit(model)
        elif self.strategy in ("auto", ["auto"]) and self.regularizer is None:
            outcome = fit_blend(study)
        else:
            outcome = fit_either(study)
        n_outputs = study.loss.targets(study.y).shape[1]
        predictor = Predictor(study.encoding, study.loss, tuple(outcome.members), n_outputs, outcome.outside)
        self.results_ = list(outcome.results)
        statuses = [outcome.status, *(result.status for result in self.results_)]
        self.status_ = next((each for each in statuses if each is not Status.CONVERGED), Status.CONVERGED)
        self._notes = [*outcome.notes, *study.notes]
        self._flat = study.y.ndim == 1
        self._assessment: dict[str, Any] | None = None  # the command line's test of this model
        labels = X.columns if isinstance(X, pd.DataFrame) else None
        self._adopt(predictor, predictor.relevance(study.X, study.weights), labels, type(model) is Linear)
        return self

    def _study(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, show: Callable[[str], None] | None = None
    ) -> Study:
        """Check and encode the data."""
        deadline = time.time() + as_seconds(self.max_seconds)
        frame = self._frame(X, reset=True)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        weights = checks.row_weights(sample_weight, len(frame))
        if np.count_nonzero(weights) < 2:
            raise InputError(
                "X has only 1 sample to learn from, and choosing a model takes at least two rows."
            )
        targets, loss = self._targets(checks.per_row(y, "y", len(frame), max_dimensions=2))
        encoding = Encoding.learn(frame, weights, centred=self.model != Linear(bias=False))
        for doubt in doubts_on(encoding):
            warnings.warn(doubt, stacklevel=4)
        return Study(
            encoding=encoding,
            X=encoding.transform(frame)[0],
            y=targets,
            weights=weights,
            groups=checks.group_codes(groups, len(frame)),
            loss=loss,
            regularizer=self.regularizer,
            strategy=self.strategy,
            validation=list(self.validation) if isinstance(self.validation, Iterator) else self.validation,
            seed=self._seed(),
            deadline=deadline,
            n_jobs=as_jobs(self.n_jobs),
            notes=tuple(notes_on(frame, encoding)),
            show=show,
        )

    def _adopt(
        self, predictor: Predictor, relevance: Floats, labels: pd.Index | None, is_linear: bool
    ) -> None:
        """Set what follows from the trained models. `labels` are a data frame's column names."""
        self._predictor, self._labels = predictor, labels
        self.relevance_ = pd.Series(relevance, index=labels, name="relevance")
        self.kept_ = pd.Series(predictor.kept(), index=labels, name="kept")
        if is_linear:
            slopes, intercepts = predictor.coefficients()
            table = by_column(slopes, predictor.encoding, labels)
            single = self._flat and not predictor.loss.is_categorical
            coefficients = table[0].rename("coef") if single else table.T
            self.coef_ = coefficients.to_numpy() if labels is None else coefficients
            self.intercept_ = float(intercepts[0]) if single else intercepts

    def _targets(self, y: NDArray[Any]) -> tuple[NDArray[Any], Loss]:
        raise NotImplementedError

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return as_count(self.random_state, "random_state", 0)
        with _as_input_error():
            return int(check_random_state(self.random_state).randint(2**31))

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """X with column names of type str."""
        with _as_input_error():
            if not isinstance(X, pd.DataFrame):
                numbers = check_array(
                    as_array(X, "X"), dtype=np.float64, ensure_all_finite=False, input_name="X"
                )
                frame = pd.DataFrame(numbers, copy=False)
            elif X.empty:
                raise InputError(f"X has no {'columns' if len(X) else 'rows'}.")
            else:
                frame = X.set_axis([str(name) for name in X.columns], axis=1)
                for name in frame.columns[frame.columns.duplicated()]:
                    raise InputError(f"X has two columns named {name!r}.")
            validate_data(self, X, reset=reset, skip_check_array=True)
        return frame if isinstance(X, pd.DataFrame) else frame.rename(columns=str)

    def _means(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        frame, encoding = self._frame(X, reset=False), self._predictor.encoding
        # scikit-learn compares names only where they are text.
        if isinstance(X, pd.DataFrame) and self._labels is not None and list(frame) != encoding.names:
            raise InputError(
                f"X must have the columns it had at fit, in the same order: {listed(encoding.names)}."
            )
        matrix, concerns = encoding.transform(frame)
        for concern in concerns:
            warnings.warn(concern, stacklevel=3)
        return self._predictor.predict(matrix)


class AdaptiveRegressor(RegressorMixin, Adaptive):  # type: ignore[misc]
    """A regression model that tunes its own regularization. It takes arrays and data frames as they come.

    Args:
        model: By default a linear model and small nets are fitted, and blended by out-of-sample error.
        regularizer: By default one decay per column of X.
        strategy: As for `select`.
        validation: As for `Problem`. By default it follows from the model and the size of X.
        loss: "squared", "poisson" for counts, or a plugin's.
        max_seconds: A limit on the whole fit, which still gives a model.
        n_jobs: How many nets to fit at once. The result does not depend on it.
        random_state: Fixes the folds and the starting weights.

    Attributes:
        relevance_: By column, the mean squared change in prediction when it is set to its mean, as shares.
        kept_: By column, whether the model reads it.
        status_: `Status.CONVERGED` if every search did.
        results_: The `Result` of each search. Their kappa and weights refer to the encoded columns.
        coef_: With `model=Linear()` only: the slopes in the units of X, by column and by level.
        intercept_: With `model=Linear()` only.
    """

    def __init__(
        self,
        model: Model | str | None = None,
        regularizer: Regularizer | str | None = None,
        strategy: Strategies = "auto",
        validation: Validation | None = None,
        loss: Loss | str = "squared",
        max_seconds: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(model, regularizer, strategy, validation, max_seconds, n_jobs, random_state)
        self.loss = loss

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        tags.target_tags.multi_output = self.loss == "squared"
        return tags

    def predict(self, X: ArrayLike) -> Floats:
        """The expected value of y for each row."""
        means = self._means(X)
        return means[:, 0] if self._flat else means

    def _targets(self, y: NDArray[Any]) -> tuple[NDArray[Any], Loss]:
        loss = as_part(self.loss, "loss", Loss)
        if loss.is_categorical:
            raise InputError(f"loss={self.loss!r} is for classes; use AdaptiveClassifier.")
        if y.dtype.kind == "c":
            raise InputError("Complex data not supported: y must hold real numbers.")
        return as_floats(
            column_or_1d(y, warn=True) if self.loss == "poisson" and y.size == len(y) else y, "y"
        ), loss


class AdaptiveClassifier(ClassifierMixin, Adaptive):  # type: ignore[misc]
    """A classifier that tunes its own regularization for the log loss.

    Its arguments and attributes are those of `AdaptiveRegressor`, without `loss` and with `classes_`.
    """

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each class in `classes_`, for each row."""
        return self._probabilities(self._means(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most probable class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    @staticmethod
    def _probabilities(means: Floats) -> Floats:
        return np.hstack([1 - means, means]) if means.shape[1] == 1 else means

    def _targets(self, y: NDArray[Any]) -> tuple[NDArray[Any], Loss]:
        with _as_input_error():
            labels = column_or_1d(y, warn=True)
            classes, _ = class_codes(labels)
            check_classification_targets(as_array(labels.tolist(), "y"))
        if len(classes) > limits.MOST_CLASSES:
            raise InputError(f"y has {len(classes):,} classes, and the limit is {limits.MOST_CLASSES}.")
        self.classes_ = classes
        return labels, Logistic() if len(classes) == 2 else Softmax()


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error
