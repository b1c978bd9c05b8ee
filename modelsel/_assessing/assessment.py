"""Fitting a data set: first with rows held out, for an honest test error, and then on all rows."""

import math
import time
import warnings
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from sklearn.base import clone

from modelsel._assessing import caveats
from modelsel._assessing.baselines import constant_baseline, is_default, linear_baseline
from modelsel._assessing.copies import copies_in
from modelsel._assessing.measures import LogScore, measure_of, measure_of_classes
from modelsel._assessing.models import own_fit, takes_weights, trained, warnings_of
from modelsel._assessing.scores import Score, Scorer
from modelsel._assessing.split import merged, split
from modelsel._assessing.survival import Brier
from modelsel._compare.intervals import Mean
from modelsel._estimators.base import Adaptive
from modelsel._estimators.intake.kin import with_kin
from modelsel._estimators.intake.memory import Checked
from modelsel._estimators.settings import settings_of
from modelsel._files.roles import Rows
from modelsel._inference.fitted import Fitted
from modelsel._interfaces.errors import InputError
from modelsel._runtime.progress import Show
from modelsel._search.budget import as_seconds

_LEAST_DIFFERENCE = 0.01  # of the baseline's error
_OTHER_WIDTH = 1.5  # so much wider, a normal 90% interval holds 99%, and so much narrower 73%
# Shares of the time that is left. The last fit has a quarter more rows than the one that is tested.
_SHARE_FOR_BASELINE = 0.2
_SHARE_FOR_TESTED = 0.45
# The smaller of these is kept back for saving the model and drawing the report.
_SHARE_FOR_OUTPUT = 0.1
_SECONDS_FOR_OUTPUT = 1.5


@attrs.frozen(eq=False)
class Contest:
    """The model and the baseline on the same test rows. `gain` is how much lower the model's error is."""

    model: Score
    baseline: Score
    gain: Mean
    is_log_score: bool = False

    @property
    def difference(self) -> float:
        """The size of the gain, as a share of the baseline's error. A log score has no 0 to count from."""
        if self.is_log_score:
            return abs(self.gain.value)
        return abs(self.gain.value / self.baseline.error.value) if self.baseline.error.value else 0.0

    @property
    def is_tie(self) -> bool:
        return self.difference < _LEAST_DIFFERENCE

    @property
    def is_won(self) -> bool:
        return self.gain.low > 0 and not self.is_tie

    @property
    def is_lost(self) -> bool:
        return self.gain.high < 0 and not self.is_tie


@attrs.frozen(eq=False, kw_only=True)
class Assessment:
    """The model that was fitted to all rows, and how its like did on rows that it had not seen.

    Attributes:
        distinct: The rows of `data` without their copies.
        tested: The model that was fitted without the test rows.
        reader: A fit of ours whose design reads the table: the estimator's own, or else the linear baseline's.
        is_baseline: Whether `estimator` is the baseline, because the default model lost to it.
        naive, repeated: The contest of `estimator` with the best naive forecast, and what that repeats.
    """

    data: Rows
    distinct: Rows
    estimator: Any
    tested: Any
    reader: Fitted | None
    measure: str
    test: Rows
    contest: Contest
    is_baseline: bool
    warnings: tuple[str, ...]
    naive: Contest | None = None
    repeated: str = ""

    @property
    def fitted(self) -> Fitted | None:
        return own_fit(self.estimator)

    @property
    def score(self) -> Score:
        """The test figures that belong to `estimator`."""
        return self.contest.baseline if self.is_baseline else self.contest.model

    @property
    def hardest(self) -> Contest:
        """The contest with the baseline that has the lowest error."""
        if self.naive and self.naive.baseline.error.value < self.contest.baseline.error.value:
            return self.naive
        return self.contest


def assess_rows(estimator: Any, data: Rows, seed: int, show: Show) -> Assessment:
    schedule = _Schedule(time_limit_of(estimator), show)
    # The fit on all rows will give these warnings again, with the right counts.
    with warnings.catch_warnings(action="ignore"):
        distinct = data if data.chunks is not None else _distinct(estimator, data)
        training, test = split(distinct, seed)
        simple = _baseline(estimator, training, seed, schedule)
        try:
            tested = schedule.fit(
                "with test rows aside", estimator, training, _SHARE_FOR_TESTED, (0, _SHARE_FOR_TESTED)
            )
        except ValueError as error:  # as when a combination of levels is rare
            raise InputError(f"With the test rows aside, the model cannot be fitted. {error}") from error
        own, reader = own_fit(tested), own_fit(simple)
        loss = own.predictor.loss if own else data.loss
        measure = measure_of_classes([tested]) if loss.is_categorical else measure_of(loss, training)
        measure = measure if training.events is None else Brier.of(distinct)
        scorer, is_log = Scorer(training, test, measure), isinstance(measure, LogScore)
        baseline, model = scorer.score(simple), scorer.score(tested)
    contest = Contest(model, baseline, scorer.gain(model, baseline), is_log)
    # All forecasts from one date share their luck, so a straight line that wins once has proved nothing.
    forecasts = test.time_order and own is not None and own.predictor.forecast is not None
    is_baseline = is_default(estimator) and contest.is_lost and not forecasts
    score, naive, repeated = baseline if is_baseline else model, None, ""
    if found := reader and scorer.naive(reader, loss):
        repeated, naive = found[0], Contest(score, found[1], scorer.gain(score, found[1]))
    doubts = [
        *caveats.on_test_rows(training, test),
        *(() if is_log else caveats.on_interval(score.error, test)),
    ]
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as raised:
        chosen = linear_baseline(estimator, data, seed) if is_baseline else estimator
        final = schedule.fit("on all rows", chosen, data, 1.0, (_SHARE_FOR_TESTED, 1))
    if own and (last := own_fit(final)) and not is_baseline:
        doubts += caveats.on_final_model(last, own)
    if test.time_order and score.width and not forecasts:
        doubts += _on_width(scorer.width(final) / score.width)
    if np.ptp(data.weights) and not takes_weights(estimator):
        doubts.append("The model takes no weights, so it was fitted without them.")
    return Assessment(
        data=data,
        distinct=distinct,
        estimator=final,
        tested=tested,
        reader=own_fit(final) or reader,
        measure=measure.name,
        test=test,
        contest=contest,
        is_baseline=is_baseline,
        warnings=(*warnings_of(final, raised), *doubts),
        naive=naive,
        repeated=repeated,
    )


def time_limit_of(estimator: Any) -> float:
    """Give the seconds that all fits of an assessment may take together."""
    return as_seconds(estimator.max_seconds if isinstance(estimator, Adaptive) else None)


def _baseline(estimator: Any, training: Rows, seed: int, schedule: "_Schedule") -> Any:
    linear = linear_baseline(estimator, training, seed)
    if not isinstance(estimator, Adaptive):
        try:
            Checked.of(settings := settings_of(linear), training.X, training.y, None, None).design(settings)
        except InputError:  # texts, say, which only the user's model reads
            return trained(constant_baseline(training), training)
    return schedule.fit("baseline", linear, training, _SHARE_FOR_BASELINE)


def _distinct(estimator: Any, data: Rows) -> Rows:
    """Merge copies, and group what are nearly copies.

    Our estimators find them as their fits will. Before any time is spent, that also refuses a table beyond the
    limits and terms that do not suit it.
    """
    if isinstance(estimator, Adaptive):
        settings = attrs.evolve(settings_of(estimator), validation=None)
        found = Checked.of(
            settings, data.X, data.y if data.events is None else data.y_to_fit, data.weights, None
        ).intake(settings, fits_blocks=False)
        data = data if found.originals is None else merged(data, found.originals)
        kin = None if data.groups is not None or data.time_order else with_kin(found.rows)[0].groups
    else:
        originals, kin = copies_in(data)
        data, kin = merged(data, originals), None if kin is None else kin[np.unique(originals)]
    return data if data.groups is not None or data.time_order else attrs.evolve(data, groups=kin)


def _on_width(ratio: float) -> Iterator[str]:
    """In time order, the final model's intervals also learn from the errors on the test rows."""
    if not 1 / _OTHER_WIDTH < ratio < _OTHER_WIDTH:
        yield (
            f"The final model's intervals are {ratio:.1f} times as wide as those that were tested, since it has seen "
            "the latest rows. So the coverage here is not the final model's."
        )


class _Schedule:
    """Shares one time limit among several fits, and the work between them."""

    def __init__(self, seconds: float, show: Show) -> None:
        self._is_limited, self._show = math.isfinite(seconds), show
        self._deadline = time.monotonic() + seconds - min(_SHARE_FOR_OUTPUT * seconds, _SECONDS_FOR_OUTPUT)
        self._overrun = 0.0

    def fit(
        self, label: str, model: Any, rows: Rows, share: float, span: tuple[float, float] = (0, 0)
    ) -> Any:
        """Fit within a share of the time that is left, less as much as the last fit ran over.

        `span` is the share of all the work that is done before it and after it.
        """

        def show(text: str, done: float | None = None) -> None:
            self._show(f"{label}: {text}", None if done is None else span[0] + done * (span[1] - span[0]))

        show("fitting", 0.0)
        is_last = span[1] == 1
        if not self._is_limited:
            return trained(model, rows, show, is_last)
        began = time.monotonic()
        seconds = max(share * (self._deadline - began) - self._overrun, 0.0)
        estimator = trained(clone(model).set_params(max_seconds=seconds), rows, show, is_last)
        self._overrun = max(time.monotonic() - began - seconds, 0.0)
        return estimator.set_params(max_seconds=model.max_seconds)
