"""The scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from modelsel._data.splits import Validation
from modelsel._design.plan import Plan
from modelsel._estimators.attributes import fitted_of
from modelsel._estimators.base import Adaptive
from modelsel._estimators.intake.new_rows import absent_groupings, answered, values_of
from modelsel._inference.distributions import distribution_of
from modelsel._inference.fitted import Fitted
from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._interfaces.capabilities import takes_several_targets
from modelsel._interfaces.column_kind import ColumnKind
from modelsel._interfaces.errors import ModelselError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._learners.candidate import Candidate
from modelsel._prediction.predictor import class_probabilities
from modelsel._registry.registry import as_part
from modelsel._search.strategy import Strategies


class _WithDistribution(Adaptive):
    def predict_distribution(self, X: ArrayLike) -> Any:
        """Predict the whole distribution of each row's target, as the loss describes it.

        Parameters
        ----------
        X : table, dict, list of dicts, array-like or sparse matrix
            As for `predict`. The effect of a level that a random effect has not seen is part of the spread.

        Returns
        -------
        distribution
            It has the methods of a frozen one from `scipy.stats`, each with an answer for every row: `mean`, `var`,
            `std`, `cdf`, `ppf`, `interval`, `rvs`, and `logpdf` or `logpmf`. A classifier's take and give its labels.
        """
        fitted = fitted_of(self)
        return distribution_of(fitted, values_of(fitted, X), absent_groupings(fitted, X))


class AdaptiveRegressor(RegressorMixin, _WithDistribution):  # type: ignore[misc]
    """A regression model that tunes its own regularization. It takes arrays and data frames as they come.

    Parameters
    ----------
    model : Model or str, optional
        By default the `candidates` are fitted, and blended by their errors on rows that they did not see.
    regularizer : Regularizer or str, optional
        By default one weight decay for each column of X and each cycle of a date, or one for all of a large
        sparse matrix. With "lasso", "elastic-net" or "group-lasso", the default model is a linear one.
        `Linear()` gives each of over ten targets decays of its own, as `WeightDecay(per_output=True)` does for any.
    strategy : str, SelectionStrategy or a list of them, default "auto"
        As for `select`.
    validation : optional
        As for `Problem`, except that None picks leave-one-out or folds from the model and the size of X.
    loss : Loss or str, default "squared"
        "poisson" and "negative-binomial" are for counts, "gamma" for amounts above 0, "tweedie" for amounts
        that are often 0, and "quantile" for a quantile in place of the mean. "normal", "student", "beta",
        "zero-inflated-poisson" and "zero-inflated-negative-binomial" fit two predictors, such as a mean and a scale.
        A plugin's loss works too.
    max_seconds : float, optional
        A limit on the whole fit. When it is reached, there is still a model. The default model spends a generous
        one on more folds and rounds.
    n_jobs : int, optional
        How many cores to use. By default it is all that variables such as `OMP_NUM_THREADS` allow. The default
        model's result does not depend on it.
    random_state : int or numpy.random.RandomState, optional
        Fixes the folds and the initial weights.
    terms : str or dict, optional
        An additive or mixed model, such as "sex + s(age) + re(shop)", or "auto" for a term for each column.
        It takes the place of `model` and `regularizer`. The strategy "auto" then tunes its penalties by the
        restricted likelihood (REML). A dict has terms for each predictor, as in `{"mean": "s(t)", "scale": "t"}`.
        One that it leaves out is a constant.
    candidates : list of str, Candidate or scikit-learn estimator, optional
        The kinds of model that the default model may blend. By default they are "linear", "trees", "additive",
        "kernel" and "nets". A plugin's candidate takes part only if it is listed. This cannot be
        combined with `model`, `regularizer`, `terms` or a `strategy`.
    columns : dict, optional
        The kind of some columns, such as `{"zip": "category"}`, in place of the one that is guessed. The kinds are
        "number", "category", "date", "text" and "ignore", or a plugin's `ColumnKind`.
    exposure : str or int, optional
        A column of X that multiplies the prediction, such as the years that a policy ran. It needs a loss with a
        log link, and works with every model.
    offset : str or int, optional
        A column of X that is added as it is, on the scale of the loss's link.
    verbose : bool, default False
        Whether to show the progress of `fit`, in a terminal, a notebook or a log.

    Attributes
    ----------
    relevance_ : pandas.Series
        For each column, the mean squared change in the predictions when it is the same in every row. These
        are shares, which sum to 1.
    kept_ : pandas.Series of bool
        For each column, whether the model reads it.
    status_ : Status
        `CONVERGED` if that is the status of every search.
    results_ : list of Result
        The search behind each model. Their kappa and weights refer to the encoded columns. Trees and the
        candidates of plugins have none.
    shares_ : pandas.Series
        Only for the default model. Each candidate's share of the blend, by its name. They sum to 1.
    coef_ : pandas.Series, pandas.DataFrame or ndarray
        The slopes in the units of X, for each column and each level. A date's is its trend per day. Only with
        `model=Linear()`, or another model whose design matrix is X itself. A slope's size depends on its
        units, so give `SelectFromModel` and `RFE` the argument `importance_getter="feature_importances_"`.
    intercept_ : float or ndarray
        Only where there is a `coef_`.
    selection_frequency_ : pandas.Series
        Only after a nested search, such as `subset`. For each column, the share of the folds that chose it.
    band_shares_ : pandas.DataFrame
        Only where each target has its own decays. A row for each target, and a column for each group of columns that
        share a decay, with its share of the variance of that target's predictions. A row sums to 1.
    loss_ : Loss
        The loss, with any parameter of its own as it was estimated.
    terms_ : pandas.DataFrame
        Only with `terms`. For each by its text: the effective degrees of freedom `edf`, the strength `kappa`
        of its penalty, and the standard deviation `sd` of a random effect.
    dispersion_ : float
        Only with `terms`. Under the squared loss it is the variance of the noise, and under a loss that
        fixes it, 1.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X was a data frame with names that are text.

    Examples
    --------
    >>> import modelsel as ms
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ms.AdaptiveRegressor(ms.Linear()).fit(X, y).relevance_.idxmax()
    's5'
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
        *,
        terms: str | Mapping[str, str] | None = None,
        candidates: Sequence[Candidate | BaseEstimator | str] | None = None,
        columns: Mapping[Any, ColumnKind | str] | None = None,
        exposure: str | int | None = None,
        offset: str | int | None = None,
        verbose: bool = False,
    ) -> None:
        self.__dict__.update({name: each for name, each in locals().items() if name != "self"})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(ModelselError):  # it is for `fit` to report a bad loss
            loss = as_part(self.loss, Loss)
            tags.target_tags.positive_only = loss.support != "real"
            tags.target_tags.multi_output = Plan(
                terms=self.terms
            ).takes_several_targets and takes_several_targets(loss)
        return tags

    score = Adaptive.score

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the expected value of y.

        Parameters
        ----------
        X : table, dict, list of dicts, array-like or sparse matrix
            Columns with names may have any order, and others need the order that they had in `fit`.

        Returns
        -------
        ndarray of shape (rows,), or (rows, outputs) if y had columns
            For Dask's rows, it is a Dask array that has not been computed.
        """
        fitted = fitted_of(self)
        means: Floats = answered(fitted, fitted.predictor.predict, X)
        return means[:, 0] if fitted.is_flat else means


class AdaptiveClassifier(ClassifierMixin, _WithDistribution):  # type: ignore[misc]
    """A classifier that tunes its own regularization for the log loss.

    Parameters
    ----------
    model, regularizer, strategy, validation, max_seconds, n_jobs, random_state, terms, candidates, verbose
        As for `AdaptiveRegressor`.
    columns, exposure, offset
        As for `AdaptiveRegressor`. The last two need two classes.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows, as in scikit-learn. The probabilities are then those of
        the reweighted classes.
    loss : Loss or str, optional
        "ordinal" is for classes in an order: that of an ordered categorical y, or of y's numbers.

    Attributes
    ----------
    classes_ : ndarray
        The class labels, sorted, or under "ordinal" in their own order. The other attributes are those
        of `AdaptiveRegressor`.

    Examples
    --------
    >>> import modelsel as ms
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> ms.AdaptiveClassifier(ms.Linear()).fit(X, y).predict(X[::50]).tolist()
    [0, 1, 2]
    """

    def __init__(
        self,
        model: Model | str | None = None,
        regularizer: Regularizer | str | None = None,
        strategy: Strategies = "auto",
        validation: Validation | None = None,
        max_seconds: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        class_weight: dict[Any, float] | str | None = None,
        *,
        loss: Loss | str | None = None,
        terms: str | Mapping[str, str] | None = None,
        candidates: Sequence[Candidate | BaseEstimator | str] | None = None,
        columns: Mapping[Any, ColumnKind | str] | None = None,
        exposure: str | int | None = None,
        offset: str | int | None = None,
        verbose: bool = False,
    ) -> None:
        self.__dict__.update({name: each for name, each in locals().items() if name != "self"})

    score = Adaptive.score

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Predict the probability of each class.

        Parameters
        ----------
        X : table, dict, list of dicts, array-like or sparse matrix
            Columns with names may have any order, and others need the order that they had in `fit`.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes_`.
        """
        fitted = fitted_of(self)
        return answered(fitted, partial(_probabilities, fitted), X)  # type: ignore[no-any-return]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the most probable class.

        Parameters
        ----------
        X : table, dict, list of dicts, array-like or sparse matrix
            Columns with names may have any order, and others need the order that they had in `fit`.

        Returns
        -------
        ndarray of shape (rows,)
        """
        fitted = fitted_of(self)
        return answered(fitted, partial(_likeliest, fitted), X)  # type: ignore[no-any-return]


def _probabilities(fitted: Fitted, values: Matrix) -> Floats:
    return class_probabilities(fitted.predictor.predict(values))


def _likeliest(fitted: Fitted, values: Matrix) -> NDArray[Any]:
    return np.asarray(fitted.classes)[_probabilities(fitted, values).argmax(axis=1)]  # type: ignore[no-any-return]
