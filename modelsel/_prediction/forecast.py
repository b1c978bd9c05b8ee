"""What a predictor does with a date beyond the training rows."""

from collections.abc import Callable

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, Ints

_LARGEST_LOG = 300.0  # a square of the result is still finite

Outputs = Callable[[Floats], list[Floats]]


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

    def __call__(self, days: Floats, ahead: Floats) -> Floats:
        total = self.level(ahead) + self.seasons(days)
        return np.exp(np.minimum(total, _LARGEST_LOG)) if self.is_log else total

    def doubt(self, days: Floats, ahead: Floats) -> Floats:
        return self.level.doubt(ahead) * (self(days, ahead) if self.is_log else 1.0)


@attrs.frozen(eq=False, kw_only=True)
class Forecast:
    """Beyond the dates from `low` to `high`, the `paths` forecast a reference row. The models add how a row differs.

    They are asked at the same point of a cycle among the last training dates, since they know nothing of later ones.
    Without paths, their answer there is the whole forecast.

    Attributes:
        positions: Among the values, those of the time axis and then of the dates that move along with it.
        periods: The lengths in days of the cycles to go back by. The answers are averaged, and 0 means the last date.
        reference: The values of a made-up row at the last date.
        shift: What is added to the paths, since they forecast a mean and the loss may ask for something else.
        lean, noise: A quantile lies `lean` standard deviations from the mean, and the next date's is `noise`.
    """

    positions: Ints
    low: float
    high: float
    periods: Floats
    reference: Floats
    paths: tuple[Path, ...] = ()
    shift: float = 0.0
    lean: float = 0.0
    noise: float = 0.0

    def is_beyond(self, values: Floats) -> Bools:
        days = values[:, self.positions[0]]
        return np.asarray((days > self.high) | (days < self.low))

    def outputs(self, values: Floats, models: Outputs) -> list[Floats]:
        """Give each member's outputs. `models` gives them for rows within the training dates."""
        if not (is_beyond := self.is_beyond(values)).any():
            return models(values)
        beyond = values[is_beyond]
        if self.paths:
            found = self.differences(beyond, models) + self._common(beyond)
        else:
            found = self._averaged(np.array(models(self._moved_back(beyond))))
        outputs = np.empty((len(found), len(values), found.shape[2]))
        outputs[:, is_beyond] = found
        if not is_beyond.all():
            outputs[:, ~is_beyond] = models(values[~is_beyond])
        return list(outputs)

    def differences(self, values: Floats, models: Outputs) -> Floats:
        """Give how these rows differ from the reference row, with the shape (members, rows, outputs)."""
        moved = self._moved_back(values)
        days, rows = np.unique(moved[:, self.positions[0]], return_inverse=True)
        references = np.tile(self.reference, (len(days), 1))
        references[:, self.positions] += days[:, None] - self.high
        both = np.array(models(np.vstack([moved, references])))
        return self._averaged(both[:, : len(moved)] - both[:, len(moved) + rows])

    def doubt(self, values: Floats) -> Floats:
        """Give the standard deviation that each output's error has beyond that of a forecast for the next date."""
        is_beyond = self.is_beyond(values)
        doubts = np.zeros((len(values), self._n_outputs))
        for path in self.paths if is_beyond.any() else ():
            doubts[is_beyond, path.output] += path.share * path.doubt(*self._times(values[is_beyond]))
        return doubts

    def leaning(self, values: Floats) -> Floats | float:
        """Give how much further a quantile lies from the mean than it does at the next date."""
        return self.lean * (np.hypot(self.noise, self.doubt(values)) - self.noise) if self.lean else 0.0

    def _times(self, values: Floats) -> tuple[Floats, Floats]:
        """Give the rows' dates, and how far they lie beyond the training dates."""
        days = values[:, self.positions[0]]
        return days, days - np.clip(days, self.low, self.high)

    def _common(self, values: Floats) -> Floats:
        (days, ahead), common = self._times(values), np.zeros((len(values), self._n_outputs))
        for path in self.paths:
            common[:, path.output] += path.share * path(days, ahead)
        return common + self.shift + self.leaning(values)

    def _moved_back(self, values: Floats) -> Floats:
        """Repeat the rows for each period, moved by whole periods to the last training dates."""
        days = values[:, self.positions[0]]
        # Without paths, nothing makes up for the change in level, so early dates go to the first ones.
        is_early = (days < self.low) & (not self.paths)
        ahead, sides = np.where(is_early, self.low - days, days - self.high), np.where(is_early, -1, 1)
        steps = [sides * (each * np.ceil(ahead / each) if each else ahead) for each in self.periods]
        moved = np.tile(values, (len(steps), 1))
        moved[:, self.positions] -= np.concatenate(steps)[:, None]
        return moved

    def _averaged(self, outputs: Floats) -> Floats:
        return np.asarray(outputs.reshape(len(outputs), len(self.periods), -1, outputs.shape[2]).mean(axis=1))

    @property
    def _n_outputs(self) -> int:
        return self.paths[-1].output + 1 if self.paths else 1


def waves(days: Floats, frequencies: Floats, by_whole_days: bool) -> Floats:
    """Give a cosine and a sine for each frequency."""
    turns = (np.floor(days) if by_whole_days else days)[:, None] * frequencies
    return np.asarray(np.exp(2j * np.pi * turns).view(np.float64))
