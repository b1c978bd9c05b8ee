"""From the user's options to an estimator for a table's rows."""

import attrs

from modelsel._design.plan import Plan
from modelsel._estimators.base import Adaptive
from modelsel._estimators.estimators import AdaptiveClassifier, AdaptiveRegressor
from modelsel._estimators.settings import named_settings
from modelsel._estimators.survival import AdaptiveSurvival
from modelsel._files.roles import Rows
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._search.budget import as_seconds
from modelsel._search.strategy import Strategies

_LEAST_SHARE_TO_FIT = 0.6  # of a time limit: a slow start must not leave the model untuned


@attrs.frozen(kw_only=True)
class Settings:
    """What the user said of the model."""

    model: Model | None = None
    regularizer: Regularizer | None = None
    strategy: Strategies = "auto"
    plan: Plan = attrs.Factory(Plan)
    candidates: list[str] | None = None
    max_seconds: float | None = None
    n_jobs: int | None = None
    seed: int = 0

    @property
    def is_default(self) -> bool:
        """Whether the user left the choice of the model to us."""
        given = {
            "model": self.model,
            "regularizer": self.regularizer,
            "terms": self.plan.terms,
            "strategy": self.strategy,
        }
        return self.candidates is None and not named_settings(given)

    def after(self, seconds: float) -> "Settings":
        """Keep the time that is left once so much has gone on starting up and reading."""
        if self.max_seconds is None:
            return self
        limit = as_seconds(self.max_seconds)
        return attrs.evolve(self, max_seconds=max(limit - seconds, _LEAST_SHARE_TO_FIT * limit))

    def estimator(self, data: Rows) -> Adaptive:
        estimator: Adaptive = AdaptiveRegressor(loss=data.loss) if data.events is None else AdaptiveSurvival()
        if data.loss.is_categorical:
            estimator = AdaptiveClassifier(loss=data.loss if data.loss.predictors else None)
        estimator.set_params(
            model=self.model,
            regularizer=self.regularizer,
            strategy=self.strategy,
            **{name: getattr(self.plan, name) for name in ("terms", "columns", "exposure", "offset")},
            candidates=self.candidates,
            max_seconds=self.max_seconds,
            n_jobs=self.n_jobs,
            random_state=self.seed,
        )
        return estimator
