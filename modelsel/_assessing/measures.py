"""What a model's predictions are scored by. A measure gives each row a loss, and lower is better."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier

from modelsel._assessing.models import loss_of
from modelsel._files.roles import Rows
from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._learners.foreign import last_step, will_have
from modelsel._problem.loss_parameters import Predictions
from modelsel._registry.registry import registry

EPSILON = float(np.finfo(float).eps)  # as in scikit-learn, no probability counts as less
_LARGEST_PREDICTION = 1e72  # an interval takes its fourth power
_LOSS_NAMES = {"poisson": "Poisson loss", "quantile": "pinball loss"}


class Answers:
    """What a fitted model says of some rows. Each of its methods is called once at most."""

    def __init__(self, model: Any, rows: Rows) -> None:
        self.model, self.rows = model, rows
        self._known: dict[str, NDArray[Any]] = {}

    def __call__(self, method: str) -> NDArray[Any]:
        if method not in self._known:
            self._known[method] = np.asarray(getattr(self.model, method)(self.rows.X))
        return self._known[method]

    @property
    def means(self) -> Floats:
        """A regressor's predictions, with a column for each target."""
        means = self("predict").astype(np.float64).reshape(len(self.rows.y), -1)
        if not (is_usable := np.abs(means) <= _LARGEST_PREDICTION).all():
            at = (~is_usable).any(axis=1).argmax()
            if np.isnan(means[at]).any():
                raise InputError(f"The prediction for row {self.rows.y.index[at]} is NaN.")
            raise InputError(
                f"Row {self.rows.y.index[at]} lies so far from the others that its prediction overflows. Correct "
                "its values, or delete it."
            )
        return means

    @property
    def observed(self) -> Ints:
        """The position of each row's class among the model's."""
        return np.asarray(pd.Index(self.model.classes_).get_indexer(self.rows.y))


class Measure(ABC):
    """`method` is what a model must have, and `is_for_classes` says which kind of model it scores."""

    name: str
    method = "predict"
    is_for_classes = False
    most_units: int | None = None  # if each unit costs a further pass over the rows

    @abstractmethod
    def losses(self, answers: Answers, units: Ints) -> Floats:
        """Give each row's loss. Their weighted mean is the measure."""

    def doubts(self, tests: list[Rows]) -> list[str]:
        """Say why its figures on these folds may mislead."""
        return []

    def check(self, models: Mapping[str, Any], tests: list[Rows]) -> None:
        """Refuse, before any fit, a model or rows that it cannot score. The keys name the models in a message."""
        for name, model in models.items():
            if is_classifier(model) != self.is_for_classes:
                kind = "classifier" if is_classifier(model) else "regressor"
                raise InputError(f"{name} is a {kind}, which the {self.name} cannot score.")
            if not will_have(model, self.method):
                raise InputError(f"{name} has no {self.method}, which the {self.name} needs.")


@attrs.frozen
class PowerError(Measure):
    """The mean over the targets of the squared or the absolute error."""

    name: str = "mean squared error"
    power: int = 2

    def losses(self, answers: Answers, units: Ints) -> Floats:
        means = answers.means
        return np.asarray(
            (np.abs(means - answers.rows.y.to_numpy().reshape(means.shape)) ** self.power).mean(axis=1)
        )


class LogLoss(Measure):
    name, method, is_for_classes = "log loss", "predict_proba", True

    def losses(self, answers: Answers, units: Ints) -> Floats:
        chances = answers(self.method)[np.arange(len(units)), answers.observed]
        return np.asarray(-np.log(chances.astype(np.float64).clip(EPSILON, 1)))


class LogScore(Measure):
    """Minus the log of the density or the probability that a regressor gave to the target."""

    name, method = "log score", "predict_distribution"

    def losses(self, answers: Answers, units: Ints) -> Floats:
        distribution, y = answers.model.predict_distribution(answers.rows.X), answers.rows.y.to_numpy()
        logs = (distribution.logpmf if hasattr(distribution, "logpmf") else distribution.logpdf)(y)
        return np.asarray(-logs.reshape(len(y), -1).sum(axis=1))

    def check(self, models: Mapping[str, Any], tests: list[Rows]) -> None:
        super().check(models, tests)
        if obstacle := self.obstacle(models, any((each.y == 0).any(axis=None) for each in tests)):
            raise InputError(obstacle)

    @classmethod
    def obstacle(cls, models: Mapping[str, Any], has_zeros: bool) -> str | None:
        """Say why these regressors' log scores cannot be compared."""
        kinds = {}
        for name, model in models.items():
            loss = loss_of(last_step(model))
            if not (loss and hasattr(model, cls.method) and predictors.has_distribution(loss)):
                return f"{name} predicts no distribution, which the {cls.name} needs."
            has_mass = has_zeros and loss.support == "non-negative"
            kinds[
                "probabilities"
                if predictors.is_discrete(loss)
                else "a probability of 0"
                if has_mass
                else "densities"
            ] = name
        (first, one), *others = kinds.items()
        return next(
            (
                f"{one} gives {first}. {other} gives {kind}, so their log scores cannot be compared."
                for kind, other in others
            ),
            None,
        )


class Misclassified(Measure):
    name, is_for_classes = "share misclassified", True

    def losses(self, answers: Answers, units: Ints) -> Floats:
        return np.asarray(answers("predict").ravel() != answers.rows.y.to_numpy(), dtype=np.float64)


@attrs.frozen
class MeanLoss(Measure):
    """One of our losses for amounts, with none of its parameters left open."""

    loss: Loss
    name: str

    def losses(self, answers: Answers, units: Ints) -> Floats:
        means, y, support = answers.means, answers.rows.y.to_numpy(), self.loss.support
        low, high = -np.inf if support == "real" else 0.0, 1.0 if support == "unit" else np.inf
        if means.min() < low or means.max() > high:
            wrong = means.min() if means.min() < low else means.max()
            raise InputError(f"It predicts {wrong:.3g}, which the {self.name} cannot score.")
        inside = means if support == "real" else means.clip(low + EPSILON * np.abs(y).mean(), high - EPSILON)
        outputs = capabilities.link(self.loss, inside) if capabilities.has_link(self.loss) else means
        # A loss may refuse rows that are all alike, as a fold's can be.
        usual = np.full((1, *y.shape[1:]), 0.5 if support == "unit" else 1.0)
        return self.loss.value(outputs, self.loss.targets(np.concatenate([y, usual]))[:-1])


def measure_of(loss: Loss, data: Rows) -> Measure:
    """Score by a loss. Its open parameters are estimated from the targets alone, so as to favour no model."""
    if loss.is_categorical:
        return LogLoss()
    if loss.predictors and predictors.has_distribution(loss):
        return LogScore()
    if capabilities.is_squared_error(loss) or loss.predictors:
        return PowerError()
    if not data.loss.is_categorical:  # for classes, `check` gives the reason
        targets = loss.targets(data.y.to_numpy())
        mean = np.average(targets, axis=0, weights=data.weights)[None]
        outputs = capabilities.link(loss, mean).repeat(len(targets), axis=0)
        loss = Predictions(outputs, targets, data.weights / data.weights.mean(), 1.0).estimate(loss)
    return MeanLoss(loss, f"mean {_LOSS_NAMES.get(registry.name_of(loss), 'loss')}")


def measure_of_classes(models: list[Any]) -> Measure:
    return LogLoss() if all(will_have(model, LogLoss.method) for model in models) else Misclassified()
