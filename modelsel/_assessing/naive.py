"""The naive forecasts that a model must beat: repeating the last year, week or day, or the last values."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from modelsel._assessing.models import values_of
from modelsel._files.roles import Rows
from modelsel._inference.fitted import Fitted
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss

# A year of 52 weeks keeps the weekday, and one of the calendar keeps the date.
_SEASONS = (("year", 364.0), ("year", 365.2425), ("week", 7.0), ("day", 1.0))
_LEAST_MEAN = 0.01  # of the targets' mean. Under a log link, a forecast of 0 would have an infinite loss


def naive_forecasts(reader: Fitted, loss: Loss, training: Rows, test: Rows) -> Iterator[tuple[str, Floats]]:
    """Give what each forecast repeats, in words, and its outputs for the test rows. All rows are in time order."""
    assert training.times is not None
    assert test.times is not None
    design, count = reader.predictor.design, len(training.y)
    values = np.vstack([values_of(reader, each.X) for each in (training, test)])
    times, seasons = np.append(training.times, test.times).astype(float), list[tuple[str, float]]()
    for calendar in design.calendars:
        if np.array_equal(np.diff(values[:, calendar.position]) > 0, np.diff(times) > 0):  # it is the time
            times = values[:, calendar.position]
            step = np.median(np.diff(np.unique(times)))
            seasons = [each for each in _SEASONS if 2 * step <= each[1] <= np.ptp(times[:count]) + step]
            ahead = times[count:] - times[count - 1] - step / 2
    repeated = [("the last values", np.full(len(test.y), times[count - 1]))]
    repeated += [
        (f"the last {name}", times[count:] - days * np.ceil(ahead / days).clip(1)) for name, days in seasons
    ]
    offset = np.zeros((len(times), 1)) if (given := design.offset(values)) is None else given
    y, has_link = training.y.to_numpy(), capabilities.has_link(loss)
    rates = y / loss.mean(offset[:count])[:, 0] if has_link and given is not None else y - offset[:count, 0]
    past = pd.DataFrame(
        {"time": times[:count], "weight": training.weights, "total": training.weights * rates}
    )
    # Rows with the same levels are taken for one series, such as a shop's.
    levels = values[
        :,
        [at for at, each in enumerate(design.inputs) if each.n_levels and each.name not in design.summaries],
    ]
    series = np.unique(np.nan_to_num(levels, nan=-1), axis=0, return_inverse=True)[1].ravel()
    for name, moments in repeated:
        pooled = _nearest(past.assign(series=0), moments, 0)
        own = _nearest(past.assign(series=series[:count]), moments, series[count:]).fillna(pooled)
        for means in (own.to_numpy()[:, None], pooled.to_numpy()[:, None]):
            outputs = (
                capabilities.link(loss, np.maximum(means, _LEAST_MEAN * rates.mean())) if has_link else means
            )
            yield name, outputs + offset[count:]


def _nearest(past: pd.DataFrame, moments: Floats, series: object) -> pd.Series:
    """Give the mean of each series at its training time that is nearest to a moment, or NaN for a new series."""
    sums = past.groupby(["time", "series"], as_index=False).sum()
    asked = pd.DataFrame({"time": moments, "series": series}).sort_values("time")
    found = pd.merge_asof(asked, sums, on="time", by="series", direction="nearest").set_index(asked.index)
    return (found["total"] / found["weight"]).sort_index()
