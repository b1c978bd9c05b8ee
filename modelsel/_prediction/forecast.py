"""What a predictor does with a date beyond the training rows."""

from collections.abc import Callable

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, Ints

_LARGEST_LOG = 300.0  # a square of the result is still finite
_LASTING = 0.5

Outputs = Callable[[Floats], Floats]


@attrs.frozen(eq=False)
class Seasons:
    """A sum of waves. `frequencies` are per day, and each has a cosine's and a sine's entry in `amplitudes`."""

    frequencies: Floats
    amplitudes: Floats
    by_whole_days: bool

    def __call__(self, days: Floats) -> Floats:
        distinct, rows = np.unique(days, return_inverse=True) if len(days) > 1 else (days, [0])
        return np.asarray((waves(distinct, self.frequencies, self.by_whole_days) @ self.amplitudes)[rows])


@attrs.frozen(eq=False, kw_only=True)
class Level:
    """The level of a series without its seasons, by the days after the last date. Those before the first are negative.

    Attributes:
        first, last: The level at the two ends of the training dates.
        moves: How far it goes on from the last. Each move is two thirds done after that one of `durations`.
        variances: What the error's variance has grown by at each of `horizons`, beyond that of the next date.
    """

    first: float
    last: float
    moves: Floats
    durations: Floats
    horizons: Floats
    variances: Floats

    def __call__(self, ahead: Floats) -> Floats:
        done = -np.expm1(-np.abs(ahead)[:, None] / self.durations)
        return np.where(ahead < 0, self.first, self.last + done @ self.moves)

    def doubt(self, ahead: Floats) -> Floats:
        """Give the standard deviation. Beyond the last horizon, it grows as a random walk's does."""
        far = np.maximum(np.abs(ahead) / self.horizons[-1], 1)
        return np.sqrt(np.interp(np.abs(ahead), self.horizons, self.variances) * far)


@attrs.frozen(eq=False, kw_only=True)
class Path:
    """One forecast of an `output` for the reference row: a level plus seasons, or the exponential of that sum."""

    output: int
    share: float
    is_log: bool
    level: Level
    seasons: Seasons

    def __call__(self, days: Floats, ahead: Floats) -> tuple[Floats, Floats]:
        """Give the forecast, and its level's doubt."""
        total, doubt = self.level(ahead) + self.seasons(days), self.level.doubt(ahead)
        if not self.is_log:
            return total, doubt
        return (mean := np.exp(np.minimum(total, _LARGEST_LOG))), mean * doubt


@attrs.frozen(eq=False, kw_only=True)
class Forecast:
    """Beyond the dates from `low` to `high`, the `paths` forecast a reference row, and the model how a row differs.

    The model knows nothing of later dates. So it is asked at the same point of a cycle among the last training dates.
    Without paths, its answer there is the whole forecast.

    Attributes:
        positions: Among the values, those of the time axis and then of the dates that move along with it.
        week: The days of the longest cycle below a year, or 0 if there is none.
        year: The days of the yearly cycle, in whole weeks, or 0 if the dates span less.
        reference: The values of a made-up row at the last date.
        is_ratio: Whether a row differs from the reference by a factor, and not by an amount.
        shift: What is added in the end, since the paths forecast a mean and the loss may ask for something else.
        lean, noise: A quantile lies `lean` standard deviations from the mean, and the next date's is `noise`.
    """

    positions: Ints
    low: float
    high: float
    week: float
    year: float
    reference: Floats
    paths: tuple[Path, ...] = ()
    is_ratio: bool = False
    shift: float = 0.0
    lean: float = 0.0
    noise: float = 0.0

    def is_beyond(self, values: Floats) -> Bools:
        days = values[:, self.positions[0]]
        return np.asarray((days > self.high) | (days < self.low))

    def outputs(self, values: Floats, model: Outputs) -> Floats:
        """Forecast rows that lie beyond the training dates. `model` gives the outputs of rows within them."""
        if not self.paths:
            return self._combined(model(self._moved_back(values)))
        means, doubts = self.means_and_doubts(values, model)
        return means + self.lean * (np.hypot(self.noise, doubts) - self.noise)

    def means_and_doubts(self, values: Floats, model: Outputs) -> tuple[Floats, Floats]:
        """Give the outputs without the lean, and the standard deviation that errors have beyond the next date's."""
        days, own = values[:, self.positions[0]], self.contrasts(*self.answers(values, model))
        ahead, (common, doubts) = days - np.clip(days, self.low, self.high), np.zeros((2, *own.shape))
        for path in self.paths:
            mean, doubt = path(days, ahead)
            common[:, path.output] += path.share * mean
            doubts[:, path.output] += path.share * doubt
        if self.is_ratio:
            return common * own + self.shift, doubts * np.abs(own)
        return common + own + self.shift, doubts

    def answers(self, values: Floats, model: Outputs) -> tuple[Floats, Floats]:
        """Give the model's outputs for these rows among the last dates, and for the reference row at the same ones."""
        moved = self._moved_back(values)
        if values.shape[1] == 1:  # every row is the reference row
            return (np.ones((len(moved), self.paths[-1].output + 1)),) * 2
        days, rows = np.unique(moved[:, self.positions[0]], return_inverse=True)
        references = np.tile(self.reference, (len(days), 1))
        references[:, self.positions] += days[:, None] - self.high
        both = model(np.vstack([moved, references]))
        return both[: len(moved)], both[len(moved) + rows]

    def contrasts(self, own: Floats, reference: Floats) -> Floats:
        """Say how rows differ from the reference row, from the `answers`."""
        return self._combined(own / reference if self.is_ratio else own - reference)

    def _moved_back(self, values: Floats) -> Floats:
        """Move the rows to the last week. With a yearly cycle, add copies a year before that, and in the last year."""
        days = values[:, self.positions[0]]
        # Without paths, nothing makes up for the change in level, so early dates go to the first ones.
        is_early = (days < self.low) & (not self.paths)
        ahead = np.where(is_early, self.low - days, days - self.high)
        steps = [self.week * np.ceil(ahead / self.week) if self.week else ahead]
        if self.year:
            steps += [steps[0] + self.year, self.year * np.ceil(ahead / self.year)]
        moved = np.tile(values, (len(steps), 1))
        moved[:, self.positions] -= (np.where(is_early, -1, 1) * steps).reshape(-1, 1)
        return moved

    def _combined(self, answers: Floats) -> Floats:
        """Give the last year's answer for the same season, and part of the change since a year ago."""
        if not self.year:
            return answers
        now, a_year_ago, same_season = np.split(answers, 3)
        return np.asarray(same_season + _LASTING * (now - a_year_ago))


def waves(days: Floats, frequencies: Floats, by_whole_days: bool) -> Floats:
    """Give a cosine and a sine for each frequency."""
    turns = (np.floor(days) if by_whole_days else days)[:, None] * frequencies
    return np.asarray(np.exp(2j * np.pi * turns).view(np.float64))
