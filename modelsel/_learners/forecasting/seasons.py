"""The seasons of a series as they are at its end.

One ridge regression holds the waves of each cycle, their drift, and the wandering of the level, which could otherwise
pass for a season. A random walk is a decay on its steps, and the evidence sets every decay.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from modelsel._design.design import Calendar
from modelsel._interfaces.arrays import Floats
from modelsel._models.linear import Linear
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._prediction.forecast import Seasons, waves
from modelsel._problem.problem import Problem
from modelsel._search.budget import Budget
from modelsel._search.search import Search
from modelsel._search.strategy import strategy

YEAR = 365.2425
# In its first year, a short wave cannot be told from the weather. Further years tell them apart, up to the waves of six
# days that fixed holidays need. With all from the start, errors on a year of hourly rows were up to 6 times as large.
_FEWEST_HARMONICS, _FIRST_HARMONICS, _HARMONICS_PER_YEAR, _MOST_HARMONICS = 2, 5, 16, 60
_DATES_PER_HARMONIC = 4  # so that the waves are never the rows' own values
_YEARLY_BANDS = (0, 2, 10, _MOST_HARMONICS)  # each has its own decay
_DRIFTING = 6  # harmonics: a change of the shorter waves cannot be measured
_AGEING = 3.0  # each stretch of drift reaches so much further back than the last
# With fewer waves or with one decay, the level was too stiff, and its wandering passed for a season.
_LEVEL_WAVES, _OCTAVES_PER_DECAY = 150, 2
_LEAST_NOISE = (
    1e-4  # of the series' spread. With no noise every decay goes to 0, and waves take on part of a trend
)
_SPREAD = 2.0  # of log kappa, as in the additive model


class _Band(NamedTuple):
    """Waves that share a decay. The first `drifting` may change, over stretches of at least `stretch` days."""

    name: str
    frequencies: Floats
    drifting: int
    stretch: float


class Seasonal(NamedTuple):
    """The seasons at the end, their part in each date, and the variance that their estimate adds to an error."""

    seasons: Seasons
    fitted: Floats
    variance: float


def fit_seasons(
    calendar: Calendar, days: Floats, series: Floats, weights: Floats, seconds: float
) -> Seasonal:
    bands, by_whole_days = list(_bands(calendar, days)), "daily" not in calendar.harmonics
    if not bands or not (unit := float(series.std())):
        return Seasonal(Seasons(np.zeros(0), np.zeros(0), by_whole_days), np.zeros(len(days)), 0.0)
    # Waves of the size 1 / k keep a curve smooth under one decay.
    sizes = [np.repeat(band.frequencies[0] / band.frequencies, 2) for band in bands]
    present = [
        waves(days, band.frequencies, by_whole_days) * size for band, size in zip(bands, sizes, strict=True)
    ]
    ages = days[-1] - days
    blocks = [(band.name, each) for band, each in zip(bands, present, strict=True)]
    blocks += [
        drift for band, each in zip(bands, present, strict=True) for drift in _drifts(band, each, ages)
    ]
    n_present, n_seasonal = sum(map(len, sizes)), sum(each.shape[1] for _, each in blocks)
    blocks += _wandering(ages / ages[0])
    X, labels = np.hstack([each for _, each in blocks]), [name for name, each in blocks for _ in each.T]
    targets = (series - series.mean()) / unit + np.random.default_rng(0).normal(0, _LEAST_NOISE, len(days))
    problem = Problem(X, targets, Linear(), WeightDecay(labels), "squared", None, weights)
    search = Search(problem, Budget(seconds))
    search.run([strategy("evidence", exact=False, tol=1e-4, shrink=_SPREAD)])
    result = search.result_as_trained()
    slopes, fit = unit * result.weights, problem.fit(result.kappa, start=result.weights)
    covariance = fit.curvature.solve(np.eye(len(slopes), n_present))[:n_present]
    covariance *= unit**2 * fit.dispersion / max(len(days) - result.effective_parameters, 1)
    variance = float(np.sum(covariance * np.cov(X[:, :n_present].T, bias=True)))
    frequencies = np.concatenate([band.frequencies for band in bands])
    return Seasonal(
        Seasons(frequencies, slopes[:n_present] * np.concatenate(sizes), by_whole_days),
        X[:, :n_seasonal] @ slopes[:n_seasonal],
        2 * variance,  # it is missing from the training residuals, and comes on top in new ones
    )


def _bands(calendar: Calendar, days: Floats) -> Iterator[_Band]:
    found = calendar.harmonics
    if "yearly" in found:
        repeats = np.ptp(days) / YEAR - 1
        known = _FEWEST_HARMONICS if repeats < 0 else _FIRST_HARMONICS + _HARMONICS_PER_YEAR * repeats
        visible = max(found["yearly"], round(YEAR / np.median(np.diff(days))) // 2)
        harmonics = np.arange(1, int(min(known, visible, len(days) / _DATES_PER_HARMONIC)) + 1)
        for start, end in pairwise(_YEARLY_BANDS):
            if len(own := harmonics[start:end]):
                yield _Band(f"yearly from {start}", own / YEAR, int(sum(own <= _DRIFTING)), 2 * YEAR)
    if "weekly" in found:
        yield _Band("weekly", np.arange(1, 4) / 7, 3, 8 * 7)
    if "daily" in found:
        visible = max(found["daily"], min(round(1 / np.median(np.diff(days))), 24) // 2)
        yield _Band("daily", np.arange(1.0, visible + 1), min(visible, 4), 2 * 7)
        # The waves of a week that lie between those of a day give each weekday its own hours.
        between = np.arange(4, 7 * min(visible, _DRIFTING))
        if "weekly" in found:
            yield _Band("daily by weekday", between[between % 7 > 0] / 7, 0, math.inf)


def _drifts(band: _Band, present: Floats, ages: Floats) -> Iterator[tuple[str, Floats]]:
    """Give the steps of a random walk of the band's waves, back from the last date."""
    if band.drifting and (span := ages[0]) > band.stretch:
        count = math.ceil(math.log(span / band.stretch, _AGEING))
        for start, end in pairwise([0, *np.geomspace(band.stretch, span, count + 1)]):
            ramp = np.clip((ages - start) / (end - start), 0, 1) * math.sqrt((end - start) / span)
            yield f"drift of {band.name}", present[:, : 2 * band.drifting] * ramp[:, None]


def _wandering(ages: Floats) -> Iterator[tuple[str, Floats]]:
    """Give a line, and the principal components of a random walk over ages from 0 to 1.

    Bands of them have their own decays, since a level that keeps coming back has less of the slow ones.
    """
    yield "trend", np.column_stack([ages, ages**2])  # the waves below are flat at both ends
    harmonics = np.arange(1, min(_LEVEL_WAVES, len(ages) // 2) + 1)
    bands = np.log2(harmonics[-1] / harmonics) // _OCTAVES_PER_DECAY
    for band in np.unique(bands):
        own = harmonics[bands == band]
        yield f"level {band}", np.cos(np.pi * ages[:, None] * own) / own
