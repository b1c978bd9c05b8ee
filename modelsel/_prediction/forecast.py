"""What a predictor does with a date beyond the training rows."""

from collections.abc import Callable

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, Ints

_LARGEST_LOG = 300.0  # a square of the result is still finite
_STEADY = 12.7  # the standard errors that three points need for a slope at the 5% level
_LEAST_DOUBT = 0.3  # of a row's own trend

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
        moves: How far it goes on from the last. Each move fades exponentially, over that one of `durations`.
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
        return np.asarray(np.sqrt(np.interp(np.abs(ahead), self.horizons, self.variances) * far))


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
        lags: How many days further in the model is asked. The mean of its answers has less noise than one.
        year: The days of the yearly cycle, in whole weeks, or 0 if the dates span less.
        reference: The values of a made-up row at the last date: the means of numbers, and no level of a category.
        is_ratio: Whether a row differs from the reference by a factor, and not by an amount.
        shift: What is added in the end, since the paths forecast a mean and the loss may ask for something else.
        lean, noise: A quantile lies `lean` standard deviations from the mean, and the next date's is `noise`.
    """

    positions: Ints
    low: float
    high: float
    week: float
    lags: Floats
    year: float
    reference: tuple[float, ...]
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
            return self._carried_on(model(self._moved_inside(values)), values)[0]
        means, doubts = self.means_and_doubts(values, model)
        return means + self.lean * (np.hypot(self.noise, doubts) - self.noise)

    def means_and_doubts(self, values: Floats, model: Outputs) -> tuple[Floats, Floats]:
        """Give the outputs without the lean, and the standard deviation that errors have beyond the next date's."""
        days = values[:, self.positions[0]]
        ahead = days - np.clip(days, self.low, self.high)
        common, doubts = np.zeros((2, len(days), self.paths[-1].output + 1))
        for path in self.paths:
            mean, doubt = path(days, ahead)
            common[:, path.output] += path.share * mean
            doubts[:, path.output] += path.share * doubt
        if values.shape[1] == 1:  # every row is the reference row
            return common + self.shift, doubts
        own, reference = self.beside_reference(self._moved_inside(values), model)
        contrasts, drifts = self._carried_on(own / reference if self.is_ratio else own - reference, values)
        if self.is_ratio:
            return common * contrasts + self.shift, np.hypot(doubts * contrasts, drifts * common)
        return common + contrasts + self.shift, np.hypot(doubts, drifts)

    def beside_reference(self, values: Floats, model: Outputs) -> tuple[Floats, Floats]:
        """Give the model's outputs for these rows, and for the reference row at the same dates."""
        days, rows = np.unique(values[:, self.positions[0]], return_inverse=True)
        references = np.tile(self.reference, (len(days), 1))
        references[:, self.positions] += days[:, None] - self.high
        both = model(np.vstack([values, references]))
        return both[: len(values)], both[len(values) + rows]

    def _moved_inside(self, values: Floats) -> Floats:
        """Copy the rows to the nearest weeks of training, then to a year from those, and last to their own season."""
        days = values[:, self.positions[0]]
        beyond = days - np.clip(days, self.low, self.high)
        distances = np.abs(beyond)
        steps = (self.week * np.ceil(distances / self.week) if self.week else distances) + self.lags[:, None]
        if self.year:
            steps = np.vstack([steps, steps + self.year, self.year * np.ceil(distances / self.year)])
        moved = np.tile(values, (len(steps), 1))
        moved[:, self.positions] -= (np.sign(beyond) * steps).reshape(-1, 1)
        return moved

    def _carried_on(self, answers: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Continue the model's answers for the moved rows, and give the standard deviation of that.

        After a year, that is the last year's answer for the same season plus the change since a year ago.
        """
        days, count = values[:, self.positions[0]], len(self.lags)
        ahead = np.abs(days - np.clip(days, self.low, self.high))[:, None]
        copies = answers.reshape(2 * count + 1 if self.year else count, -1, answers.shape[1])
        now = copies[:count].mean(axis=0)
        if self.year:  # what changed so much in the last year may change as much in each of the next
            change = now - copies[count:-1].mean(axis=0)
            return copies[-1] + change, change * np.sqrt(ahead / self.year)
        if count < 3:
            return now, np.zeros_like(now)
        # A row that has moved steadily against the others goes on doing so, for about as long as it was seen to.
        times, span = self.lags.mean() - self.lags, self.lags.max()
        slopes = np.tensordot(times, copies, axes=1) / (times @ times)
        errors = np.square(copies - now - times[:, None, None] * slopes).sum(axis=0) / (times @ times)
        trust = slopes**2 / (slopes**2 + _STEADY**2 * errors + 1e-300)
        moves = slopes * (self.lags.mean() + span * np.log1p(ahead / span))
        return now + trust * moves, moves * np.maximum(1 - trust, _LEAST_DOUBT)


def waves(days: Floats, frequencies: Floats, by_whole_days: bool) -> Floats:
    """Give a cosine and a sine for each frequency."""
    turns = (np.floor(days) if by_whole_days else days)[:, None] * frequencies
    return np.asarray(np.exp(2j * np.pi * turns).view(np.float64))
