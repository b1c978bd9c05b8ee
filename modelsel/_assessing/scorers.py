"""The argument `scoring`: one of our losses, or one of scikit-learn's scorers."""

import inspect
import re
import warnings
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer, get_scorer_names

from modelsel._assessing.measures import (
    Answers,
    LogLoss,
    LogScore,
    Measure,
    Misclassified,
    PowerError,
    measure_of,
    measure_of_classes,
)
from modelsel._assessing.models import loss_of
from modelsel._assessing.survival import Brier
from modelsel._files.roles import Rows
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError, counted
from modelsel._interfaces.loss import Loss
from modelsel._learners.foreign import will_have
from modelsel._registry.registry import UnknownName, as_part, registry

_METHODS = ("predict", "predict_proba", "decision_function")
_FEW = 10  # rows of a class in a fold
_OF_ONE_CLASS = ("f1", "precision", "recall", "jaccard", "average_precision")
_BY_ROW: dict[str, Measure] = {
    "neg_mean_squared_error": PowerError(),
    "neg_mean_absolute_error": PowerError("mean absolute error", 1),
    "neg_log_loss": LogLoss(),
    "accuracy": Misclassified(),
}


def chosen_measure(scoring: Any, models: Mapping[str, Any], data: Rows) -> tuple[Measure, list[str]]:
    """Give the measure that the user asked for or that suits all models, and the reason if that may surprise."""
    if data.events is not None:
        if scoring is not None:
            raise InputError("Survival models are compared by their Brier score, so leave scoring out.")
        return Brier.of(data), []
    if isinstance(scoring, str) and scoring == "log-score":
        return LogLoss() if data.loss.is_categorical else LogScore(), []
    if scoring is None:
        return _common_measure(models, data)
    if isinstance(scoring, str) and scoring in get_scorer_names():
        return (_BY_ROW[scoring], []) if scoring in _BY_ROW else _by_name(scoring, data)
    if callable(scoring) and not isinstance(scoring, type | Loss):
        return _by_scorer(scoring), []
    if not isinstance(scoring, str | type | Loss):
        raise InputError(f"scoring must be one scorer or loss, or the name of one, not {scoring!r}.")
    try:
        return measure_of(as_part(scoring, Loss), data), []
    except UnknownName:
        losses = [offer.name for offer in registry.offers("loss")]
        near = get_close_matches(str(scoring), [*losses, "log-score", *get_scorer_names()], n=1)
        raise InputError(
            f"There is no scorer or loss {scoring!r}. {f'Did you mean {near[0]!r}? ' if near else ''}The losses are "
            f"{', '.join(losses)}. Among scikit-learn's scorers are {', '.join(_BY_ROW)}, r2 and roc_auc."
        ) from None


def _by_name(name: str, data: Rows) -> tuple[Measure, list[str]]:
    """Of two classes, scikit-learn takes the one called 1 for positive. Where there is none, it is the second."""
    labels = np.unique(data.y).tolist() if data.loss.is_categorical else []
    positive = labels[1] if len(labels) == 2 and 1 not in labels else None
    notes = [f"The class {positive!r} counts as positive."] * (positive is not None and name in _OF_ONE_CLASS)
    if name.startswith("neg_"):
        return Scored(get_scorer(name), name.removeprefix("neg_").replace("_", " "), 0.0, positive), notes
    return Scored(get_scorer(name), f"shortfall of {name} from 1", 1.0, positive), notes


def _by_scorer(scorer: Callable[..., float]) -> Measure:
    if "y_true" in inspect.signature(scorer).parameters and inspect.isfunction(scorer):
        raise InputError(f"{scorer.__name__} compares predictions, so wrap it in scikit-learn's make_scorer.")
    name = match[1] if (match := re.match(r"make_scorer\((\w+)", repr(scorer))) else "score"
    if "greater_is_better=False" in repr(scorer):
        return Scored(scorer, name, 0.0)
    if name.endswith(("_error", "_loss", "_deviance")):
        raise InputError(f"A lower {name} is better, so pass greater_is_better=False to make_scorer.")
    return Scored(scorer, f"negative {name}", 0.0)


def _common_measure(models: Mapping[str, Any], data: Rows) -> tuple[Measure, list[str]]:
    if data.loss.is_categorical:
        lacking = [name for name, model in models.items() if not will_have(model, LogLoss.method)]
        notes = [
            f"{name} gives no probabilities, so all are scored by their classes." for name in lacking[:1]
        ]
        return measure_of_classes(list(models.values())), notes
    first, *others = map(loss_of, models.values())
    if first is not None and all(each == first for each in others):
        return measure_of(first, data), []
    if any(each and each.predictors for each in (first, *others)) and not LogScore.obstacle(
        models, bool((data.y == 0).any(axis=None))
    ):
        return LogScore(), []
    return PowerError(), [
        "The models have different losses, so all are scored on how well they predict the mean. For a quantile, or "
        "by another loss, name it as the scoring."
    ]


@attrs.frozen
class Scored(Measure):
    """A scorer of whole folds, such as the AUC. The error is `ceiling` less its score.

    Each unit's loss is the jackknife's pseudo-value, which tells how much the fold's error owes to that unit.
    """

    scorer: Callable[..., float]
    name: str
    ceiling: float
    positive: Any = None  # the class that the scorer is to see as 1, beside 0

    most_units = 50

    def losses(self, answers: Answers, units: Ints) -> Floats:
        weights, rows = answers.rows.weights, np.arange(len(units))
        classes = getattr(answers.model, "classes_", None)
        order = slice(None) if classes is None else np.argsort(classes)  # scorers expect them sorted

        def answer(method: str) -> NDArray[Any]:
            return answers(method)[:, order] if method == "predict_proba" else answers(method)

        replay = _Replay(answers.model, answer, None if classes is None else classes[order], self.positive)
        if not np.isfinite(error := self._error(replay, answers.rows, rows)):
            raise InputError(f"Its {self.name} is {error}.")
        deviations = np.zeros(len(rows))
        for is_own in (units == unit for unit in np.unique(units)):
            try:
                without = self._error(replay, answers.rows, rows[~is_own])
            except ValueError:  # the other units have no row, or lack a class
                continue
            deviations[is_own] = (
                np.nan_to_num(error - without) * weights[~is_own].sum() / weights[is_own].sum()
            )
        return np.asarray(error + deviations - np.average(deviations, weights=weights))

    def check(self, models: Mapping[str, Any], tests: list[Rows]) -> None:
        """Try the scorer on made-up predictions, through the methods that each model has."""
        if min(len(each.y) for each in tests) == 1:
            raise InputError(
                f"The {self.name} is computed on each fold, which takes more than one row. Use fewer folds."
            )
        classes = (
            np.unique(np.concatenate([each.y for each in tests])) if tests[0].loss.is_categorical else None
        )
        for position, (name, model) in enumerate(models.items()):
            for rows in tests[: 1 if position else None]:
                try:
                    error = self._error(
                        _Replay(model, _made_up(rows, classes), classes, self.positive),
                        rows,
                        np.arange(len(rows.y)),
                    )
                except Exception as fault:
                    reason = str(fault).replace(_Replay.__name__, "It")
                    raise InputError(f"{name} cannot be scored by {self.name}: {reason}") from fault
                if np.isnan(error):
                    raise InputError(
                        f"The {self.name} is not defined on a fold of {len(rows.y):,} rows, which may lack a class. "
                        "Use fewer folds, or another scoring."
                    )

    def doubts(self, tests: list[Rows]) -> list[str]:
        is_classes = tests[0].loss.is_categorical
        fewest = min(each.y.value_counts().min() if is_classes else len(each.y) for each in tests)
        size = counted(fewest, "row") + " of a class" * is_classes
        doubt = (
            f"The score is a mean over folds, of which one has only {size}. The score of many new rows can be far "
            "from that. Use fewer folds, or the default scoring."
        )
        return [doubt] if fewest < _FEW else []

    def _error(self, replay: "_Replay", rows: Rows, at: Ints) -> float:
        weighted = {"sample_weight": rows.weights[at]} if np.ptp(rows.weights) else {}
        y = rows.y.to_numpy()[at]
        y = y if self.positive is None else 1 * (y == self.positive)
        with warnings.catch_warnings(action="ignore"), config_context(enable_metadata_routing=False):
            return self.ceiling - float(self.scorer(replay, at[:, None], y, **weighted))


class _Replay:
    """Stands in for a model before a scorer. Its X holds the positions of rows whose answers are known."""

    def __init__(
        self, model: Any, answers: Callable[[str], NDArray[Any]], classes: Any, positive: Any
    ) -> None:
        self.__sklearn_tags__ = model.__sklearn_tags__
        if is_classifier(model):
            self.classes_ = classes if positive is None else np.arange(2)
        for method in (each for each in _METHODS if will_have(model, each)):
            setattr(self, method, _replaying(method, answers, positive if method == "predict" else None))


def _replaying(
    method: str, answers: Callable[[str], NDArray[Any]], positive: Any
) -> Callable[[Ints], NDArray[Any]]:
    def replay(positions: Ints) -> NDArray[Any]:
        own = answers(method)[positions[:, 0]]
        return own if positive is None else 1 * (own == positive)

    replay.__name__ = method  # scikit-learn tells the methods apart by this
    return replay


def _made_up(rows: Rows, classes: NDArray[Any] | None) -> Callable[[str], NDArray[Any]]:
    rng, y = np.random.default_rng(0), rows.y.to_numpy()
    if classes is None:
        return {"predict": rng.uniform(0.1, 0.9, y.shape)}.__getitem__
    chances = rng.dirichlet(np.ones(len(classes)), len(y))
    margins = chances[:, 1] if len(classes) == 2 else chances
    return dict(
        zip(_METHODS, (classes[np.arange(len(y)) % len(classes)], chances, margins), strict=True)
    ).__getitem__
