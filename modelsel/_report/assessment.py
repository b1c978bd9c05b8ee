"""Fitting a data set: first with rows held out, for an honest test error, and then on all rows."""

import time
import warnings
from collections.abc import Iterator
from functools import cached_property

import attrs

from modelsel._estimators.attributes import fitted_of
from modelsel._estimators.base import Adaptive
from modelsel._estimators.intake.kin import with_kin
from modelsel._estimators.intake.memory import Checked
from modelsel._estimators.settings import Settings as FitSettings
from modelsel._estimators.settings import settings_of
from modelsel._files.roles import Rows
from modelsel._inference.fitted import Fitted
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.quoting import text_of
from modelsel._report import caveats
from modelsel._report.disclosure import Disclosure
from modelsel._report.intervals import Mean
from modelsel._report.scores import Score, Scorer
from modelsel._report.settings import Settings
from modelsel._report.split import merged, split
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

    @property
    def difference(self) -> float:
        """The size of the gain, as a share of the baseline's error."""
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


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Assessment:
    """The model that was fitted to all rows, and how its like did on rows that it had not seen.

    Attributes:
        distinct: The rows of `data` without their copies.
        is_baseline: Whether `estimator` is the baseline, because the default model lost to it.
        naive, repeated: The contest of `estimator` with the best naive forecast, and what that repeats.
    """

    data: Rows
    distinct: Rows
    estimator: Adaptive
    test: Rows
    contest: Contest
    is_baseline: bool
    warnings: tuple[str, ...]
    naive: Contest | None = None
    repeated: str = ""

    @property
    def fitted(self) -> Fitted:
        return fitted_of(self.estimator)

    @cached_property
    def disclosure(self) -> Disclosure:
        return Disclosure(self.fitted, self.distinct)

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


def assess(data: Rows, settings: Settings, show: Show) -> Assessment:
    checked = settings_of(settings.estimator(data))
    schedule = _Schedule(settings.max_seconds, show)
    # The fit on all rows will give these warnings again, with the right counts.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        distinct = (
            data if data.chunks is not None else _distinct(data, attrs.evolve(checked, validation=None))
        )
        training, test = split(distinct, settings.seed)
        scorer = Scorer(training, test)
        linear = schedule.fit("baseline", settings.baseline(), training, _SHARE_FOR_BASELINE, (0, 0))
        try:
            tested = schedule.fit(
                "with test rows aside", settings, training, _SHARE_FOR_TESTED, (0, _SHARE_FOR_TESTED)
            )
        except InputError as error:  # as when a combination of levels is rare
            raise InputError(f"With the test rows aside, the model cannot be fitted. {error}") from error
        baseline, model = (scorer.score(each, tested.loss_) for each in (linear, tested))
    contest = Contest(model, baseline, scorer.gain(model, baseline))
    # All forecasts from one date share their luck, so a straight line that wins once has proved nothing.
    forecasts = test.time_order and fitted_of(tested).predictor.forecast is not None
    is_baseline = settings.is_default and contest.is_lost and not forecasts
    score, naive, repeated = baseline if is_baseline else model, None, ""
    if found := scorer.naive(fitted_of(linear).predictor.design, tested.loss_):
        repeated, naive = found[0], Contest(score, found[1], scorer.gain(score, found[1]))
    doubts = [*caveats.on_test_rows(training, test), *caveats.on_interval(score.error, test)]
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as raised:
        final = schedule.fit(
            "on all rows", settings.baseline() if is_baseline else settings, data, 1.0, (_SHARE_FOR_TESTED, 1)
        )
    if not is_baseline:
        doubts += caveats.on_final_model(fitted_of(final), fitted_of(tested))
    if test.time_order and score.width and not forecasts:
        doubts += _on_width(scorer.width(final) / score.width)
    return Assessment(
        data=data,
        distinct=distinct,
        estimator=final,
        test=test,
        contest=contest,
        is_baseline=is_baseline,
        warnings=tuple(dict.fromkeys([*(text_of(each.message) for each in raised), *doubts])),
        naive=naive,
        repeated=repeated,
    )


def _distinct(data: Rows, checked: FitSettings) -> Rows:
    """Merge copies, and group what are nearly copies, as the fits will.

    Before any time is spent, this also refuses a table beyond the limits and terms that do not suit it.
    """
    found = Checked.of(checked, data.X, data.y, data.weights, None).intake(checked)
    data = data if found.originals is None else merged(data, found.originals)
    if data.groups is not None or data.time_order:
        return data
    return attrs.evolve(data, groups=with_kin(found.rows)[0].groups)


def _on_width(ratio: float) -> Iterator[str]:
    """In time order, the final model's intervals also learn from the errors on the test rows."""
    if not 1 / _OTHER_WIDTH < ratio < _OTHER_WIDTH:
        yield (
            f"The final model's intervals are {ratio:.1f} times as wide as those that were tested, since it has seen "
            "the latest rows. So the coverage here is not the final model's."
        )


class _Schedule:
    """Shares one time limit among several fits, and the work between them."""

    def __init__(self, max_seconds: float | None, show: Show) -> None:
        self._is_limited, self._show = max_seconds is not None, show
        seconds = as_seconds(max_seconds)
        self._deadline = time.monotonic() + seconds - min(_SHARE_FOR_OUTPUT * seconds, _SECONDS_FOR_OUTPUT)
        self._overrun = 0.0

    def fit(
        self, label: str, settings: Settings, rows: Rows, share: float, span: tuple[float, float]
    ) -> Adaptive:
        """Fit within a share of the time that is left, less as much as the last fit ran over.

        `span` is the share of all the work that is done before it and after it.
        """

        def show(text: str, done: float | None = None) -> None:
            self._show(f"{label}: {text}", None if done is None else span[0] + done * (span[1] - span[0]))

        began = time.monotonic()
        seconds = max(share * (self._deadline - began) - self._overrun, 0.0)
        limited = attrs.evolve(settings, max_seconds=seconds if self._is_limited else None)
        estimator = limited.fit(rows, show)
        self._overrun = max(time.monotonic() - began - seconds, 0.0)
        return estimator
