"""From a trained model and its rows to a forecast.

The rows of each date, less how the model says they differ from a reference row, make one series for each output.
"""

import time
from typing import NamedTuple

import attrs
import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, softmax

from modelsel._design.design import Calendar
from modelsel._inference.intervals.calibration import OutOfFold
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.errors import listed
from modelsel._learners.forecasting.axis import time_axis
from modelsel._learners.forecasting.levels import track
from modelsel._learners.forecasting.seasons import fit_seasons
from modelsel._learners.rows import TrainingRows, counted
from modelsel._linalg.stacks import diagonals
from modelsel._prediction.forecast import Forecast, Path
from modelsel._prediction.predictor import Predictor
from modelsel._runtime.deadline import lifted_limit
from modelsel._runtime.threads import one_blas_thread

_FEWEST_DATES = 8  # fewer show no level apart from their own values
_MOST_DATES, _MOST_ROWS, _MOST_OUTPUTS = 10_000, 40_000, 10  # these bound the time
_SHARE_OF_TIME, _USUAL_SECONDS = 0.2, 2.0  # the latter is what the most dates take
_RECENT_DATES = 600  # whose errors calibrate the intervals
_ROWS_TO_COMPARE = 2000
_LEAST_REFERENCE = 0.05  # of its largest value. A ratio to something that comes near 0 is unstable
_FARTHEST = 6.0  # median absolute residuals, which is four standard deviations of normal noise
_DATE_EFFECT = 0.3  # on a link's scale: over a smaller change, the link is nearly straight
_NEWTON_STEPS = 4
_RARE, _CLEAR_GAIN = 0.5, 2.0  # the share of the dates that have an event; and standard errors
_DEPTH = 7.0  # on a link's scale: so far below the usual level counts as none at all
_CLOSED = 2 / _DEPTH**2  # the weight at which its square is a Poisson 0's deviance from that level
_LEAST_WEIGHT = 1e-6  # of the mean information, which a class that is never in doubt lacks
# How many spans of the training dates a trend may last. A line may go on, growth by a factor must not run off, and
# log odds would soon claim a certainty that no rows have shown.
_LASTING_LINE, _LASTING_GROWTH, _LASTING_ODDS = 100.0, 10.0, 1.0
# How many dates the choice between the plain and the log scale trusts at most. Real series mix the two.
_TRUSTED_DATES = 12


class Forecasting(NamedTuple):
    """A forecast, a line for the summary, and what it forecast for the latest rows from those before, in time order."""

    forecast: Forecast
    note: str
    recent: OutOfFold | None = None


class _Series(NamedTuple):
    """One output's mean at each date, the weight behind it, and which dates were closed."""

    output: int
    days: Floats
    means: Floats
    weights: Floats
    is_closed: Bools | bool = False


def seconds_to_forecast(seconds: float) -> float:
    """Give the part of a time limit to keep back for `learn_forecast`."""
    return min(_SHARE_OF_TIME * seconds, _USUAL_SECONDS)


def learn_forecast(given: TrainingRows, predictor: Predictor, relevance: Floats) -> Forecasting:
    """The design must have a date. Under a time limit, the seasons are tuned only while it lasts."""
    rows = attrs.evolve(given, loss=predictor.loss)
    axis, held = time_axis(rows, relevance)
    at, dates = _rows_by_date(rows, axis)
    if dates[-1] + 1 < _FEWEST_DATES or rows.n_outputs > _MOST_OUTPUTS:
        return Forecasting(held, f"forecasts along {axis.name}: as for the last dates, with no trend")
    with lifted_limit() as deadline, one_blas_thread():
        working, weights = _working_targets(rows, predictor, at, dates)
        forecast, factors, amounts = _contrasts(rows, predictor, held, at)
        days, paths = _means(dates, rows.X[at, axis.position], rows.weights[at]), list[Path]()
        weights, common = weights * factors**2, np.zeros_like(working)
        for output, (targets, masses) in enumerate(
            zip(((working - amounts) / factors).T, weights.T, strict=True)
        ):
            series = _Series(
                output, days, _means(dates, targets, masses), np.bincount(dates, masses).astype(float)
            )
            if capabilities.has_link(rows.loss):
                observed = _means(dates, rows.targets[at, output], rows.weights[at])
                series = _with_closed_days(series, np.isin(observed, [0, int(rows.loss.is_categorical)]))
            found, forecasts = _paths(rows, axis, series, deadline)
            paths, common[:, output] = paths + found, forecasts[dates]
    forecast, outputs = attrs.evolve(forecast, paths=tuple(paths)), common * factors + amounts
    is_settled = dates > dates[-1] // 5  # the first forecasts had too little to go on
    if rows.n_outputs == 1 and not capabilities.is_squared_error(rows.loss):
        forecast, shift = _centred(given, forecast, at[is_settled], outputs[is_settled])
        outputs += shift
    if (level := _level_of_rare_events(rows, at, dates, outputs, amounts)) is not None:
        with lifted_limit() as deadline:
            steady, _ = _paths(
                rows, axis, _Series(0, days, np.full(len(days), level), np.ones(len(days))), deadline
            )
        forecast, outputs = attrs.evolve(forecast, paths=tuple(steady), shift=0.0), level + amounts
    is_recent = is_settled & (dates > dates[-1] - _RECENT_DATES)
    recent = OutOfFold(at[is_recent], rows.loss.mean(outputs[is_recent]))
    return Forecasting(forecast, _note(axis, forecast), recent)


def _rows_by_date(rows: TrainingRows, axis: Calendar) -> tuple[Ints, Ints]:
    """Sort rows by time, and number their dates. Of too many, half are the latest and the others are drawn."""
    rng, at = np.random.default_rng([rows.seed, 17]), counted(rows)

    def thinned(count: int, most: int) -> Ints:
        if count <= most:
            return np.arange(count)
        earlier = rng.choice(count - most // 2, most // 2, replace=False)
        return np.append(np.sort(earlier), np.arange(count - most // 2, count))

    at = at[~np.isnan(rows.X[at, axis.position])]
    at = at[np.argsort(rows.X[at, axis.position], kind="stable")]
    days = rows.X[at, axis.position]
    if len(np.unique(days)) > _MOST_DATES:  # moments within an hour, or less, then count as one
        days = np.round(days / min(np.ptp(days) / _MOST_DATES, 1 / 24))
    dates = np.unique(days, return_inverse=True)[1]
    kept = np.flatnonzero(np.isin(dates, thinned(dates[-1] + 1, _MOST_DATES)))
    kept = kept[thinned(len(kept), _MOST_ROWS)]
    return at[kept], np.unique(dates[kept], return_inverse=True)[1]


def _contrasts(
    rows: TrainingRows, predictor: Predictor, held: Forecast, at: Ints
) -> tuple[Forecast, Floats, Floats]:
    """Give the factors or else the amounts by which rows differ from the reference, whichever changed less with time.

    A large shop's sales swing more than a small one's, and a warm town's temperature does not.
    """
    values, ones = rows.X[at], np.ones_like(rows.targets[at])
    if values.shape[1] == 1:
        return held, ones, 0 * ones
    own, reference = held.beside_reference(values, predictor.mean_outputs)
    if (
        not capabilities.has_link(rows.loss)
        and (reference > _LEAST_REFERENCE * np.abs(reference).max(axis=0)).all()
    ):
        some = slice(None, None, 1 + len(at) // _ROWS_TO_COMPARE)
        last = values[some].copy()
        last[:, held.positions] += held.high - last[:, held.positions[:1]]
        own_last, reference_last = held.beside_reference(last, predictor.mean_outputs)
        by_factor = own[some] - reference[some] * own_last / reference_last
        if np.var(by_factor) < np.var(own[some] - reference[some] - own_last + reference_last):
            return attrs.evolve(held, is_ratio=True), np.where(own == 0, 1e-9, own / reference), 0 * ones
    return held, ones, own - reference


def _means(dates: Ints, values: Floats, weights: Floats) -> Floats:
    return np.bincount(dates, weights * values) / np.bincount(dates, weights)


def _working_targets(
    rows: TrainingRows, predictor: Predictor, at: Ints, dates: Ints
) -> tuple[Floats, Floats]:
    """Give targets on the link's scale and their weights, under which least squares stands in for the loss."""
    loss, targets, weights = (
        rows.loss,
        rows.targets[at],
        rows.weights[at, None].repeat(rows.n_outputs, axis=1),
    )
    if capabilities.is_squared_error(loss):
        return targets, weights
    fitted = predictor.mean_outputs(rows.X[at])
    if not capabilities.has_link(loss):  # such a loss is chosen to resist outliers
        centre = fitted + np.median(targets - fitted, axis=0)
        reach = _FARTHEST * np.median(np.abs(targets - centre), axis=0)
        return np.clip(targets, centre - reach, centre + reach), weights

    def derivatives(outputs: Floats) -> tuple[Floats, Floats]:
        found = diagonals(capabilities.expected_hessian(loss, outputs, targets))
        if loss.is_categorical and rows.n_outputs > 1:  # each class counts as a Poisson rate
            found = loss.mean(outputs)
        return loss.gradient(outputs, targets), np.maximum(found, _LEAST_WEIGHT * found.mean() + 1e-100)

    def by_date(values: Floats) -> Floats:
        return np.add.reduceat(weights / weights.mean() * values, np.unique(dates, return_index=True)[1])[
            dates
        ]

    gradients, information = derivatives(fitted)
    # A date that says much by itself is straightened around its own best output, and not around the model's.
    decay, moves = np.mean(gradients**2) / information.mean() / _DATE_EFFECT**2, np.zeros_like(fitted)
    curvatures = information
    for _ in range(_NEWTON_STEPS):
        moves -= np.clip((by_date(gradients) + decay * moves) / (by_date(curvatures) + decay), -1, 1)
        gradients, curvatures = derivatives(fitted + moves)
    # Where the model ruled out what happened, the step has no bound. No rate below one in all rows can be known.
    steps = np.clip(by_date(gradients) / by_date(curvatures), -len(at), len(at))
    return fitted + moves - steps, weights * information


def _with_closed_days(series: _Series, is_at_bound: Bools) -> _Series:
    """Give weight to the dates at which the target is 0 and was sure to be, such as a shop's Sundays.

    The loss is flat there, so least squares would ignore them, although they speak loudly against a usual level.
    """
    usual, centre = series.weights.mean(), np.average(series.means, weights=series.weights)
    is_closed = (
        is_at_bound & (series.weights < _CLOSED * usual) & (np.abs(series.means - centre) > _DEPTH / 2)
    )
    return series._replace(
        means=np.where(is_closed, centre + np.clip(series.means - centre, -_DEPTH, _DEPTH), series.means),
        weights=np.where(is_closed, _CLOSED * usual, series.weights),
        is_closed=is_closed,
    )


def _paths(rows: TrainingRows, axis: Calendar, series: _Series, deadline: float) -> tuple[list[Path], Floats]:
    """Forecast a series, and its logarithm too if it has one. Also give what they forecast for each next date."""
    output, days, means, weights, is_closed = series
    paths, forecasts, likelihoods = list[Path](), [], []
    recency = np.exp((days - days[-1]) / np.ptp(days))
    has_log = not capabilities.has_link(rows.loss) and means.min() > 0
    for is_log in (False, True)[: 1 + has_log]:
        if not (seconds := max(deadline - time.perf_counter(), 0)) and paths:
            break
        scaled = np.log(means) if is_log else means
        seasons, fitted, variance = fit_seasons(axis, days, scaled, weights, seconds / 2)
        is_exponential = is_log or capabilities.has_link(rows.loss)
        lasting = (
            _LASTING_ODDS
            if rows.loss.is_categorical
            else _LASTING_GROWTH
            if is_exponential
            else _LASTING_LINE
        )
        # A closure that the seasons foresee says nothing of the level.
        telling = ~(is_closed & (fitted < np.average(fitted, weights=weights) - _DEPTH / 2))
        level, expected, error = track(days[telling], (scaled - fitted)[telling], weights[telling], lasting)
        expected = np.interp(days, days[telling], expected)
        lift = _lift(scaled - fitted - expected, weights * recency**4) if is_log else 0.0
        level = attrs.evolve(
            level, first=level.first + lift, last=level.last + lift, variances=level.variances + variance
        )
        paths.append(Path(output=output, share=1.0, is_log=is_log, level=level, seasons=seasons))
        forecasts.append(np.exp(expected + fitted + lift) if is_log else expected + fitted)
        jacobian = np.average(scaled, weights=recency) if is_log else 0.0
        likelihoods.append(-np.log(error + variance + 1e-300) / 2 - jacobian)
    shares = softmax(min(len(days) / 4, _TRUSTED_DATES) * np.array(likelihoods))
    found = [attrs.evolve(path, share=float(share)) for path, share in zip(paths, shares, strict=True)]
    return found, shares @ np.array(forecasts)


def _lift(errors: Floats, weights: Floats) -> float:
    """Give the log of the factor by which the exponential of a mean logarithm falls short of the mean."""
    return float(logsumexp(errors, b=weights / weights.sum()) - np.average(errors, weights=weights))


def _centred(rows: TrainingRows, forecast: Forecast, at: Ints, outputs: Floats) -> tuple[Forecast, float]:
    """Shift a forecast of the mean to where the loss of its past forecasts is least, such as to a quantile."""
    targets, weights = rows.targets[at], rows.weights[at] / rows.weights[at].mean()
    loss = rows.loss.estimate_parameters(outputs, targets, weights, 0.0)  # these errors are not the model's
    noise = 1.0 if capabilities.has_link(loss) else float(np.std(targets - outputs))

    def error(lean: float) -> float:
        return float(weights @ loss.value(outputs + lean * noise, targets))

    lean = float(minimize_scalar(error, bounds=(-_FARTHEST, _FARTHEST)).x)
    if capabilities.has_link(loss):
        return attrs.evolve(forecast, shift=lean), lean
    return attrs.evolve(forecast, shift=lean * noise, lean=lean, noise=noise), lean * noise


def _level_of_rare_events(
    rows: TrainingRows, at: Ints, dates: Ints, outputs: Floats, amounts: Floats
) -> float | None:
    """Give the log of a steady rate, if most dates have no event and the past forecasts did not clearly beat it.

    Least squares on the link's scale fails on such a series: its level would jump at each event and then fall to 0.
    """
    targets, weights, loss = rows.targets[at], rows.weights[at], rows.loss
    if capabilities.link_name(loss) != "log" or rows.n_outputs > 1:
        return None
    if not 0 < np.mean(np.bincount(dates, targets[:, 0]) > 0) < _RARE:
        return None
    events, exposures = (
        np.bincount(dates, weights * each[:, 0]) for each in (targets, np.exp(amounts - amounts.max()))
    )
    while (
        len(events) > 2 * _FEWEST_DATES
    ):  # the earlier half is dropped if the later one's rate is clearly another
        is_later = np.arange(len(events)) >= len(events) // 2
        scores = events * (is_later - exposures @ is_later / exposures.sum())
        if abs(scores.sum()) <= _CLEAR_GAIN * np.linalg.norm(scores) or not events[is_later].any():
            break
        events, exposures = events[is_later], exposures[is_later]
    level = float(np.log(events.sum() / exposures.sum()) - amounts.max())
    steady, own = (
        np.bincount(dates, weights * loss.value(each, targets))[1 + dates[-1] // 5 :]
        for each in (level + amounts, outputs)
    )
    size = (
        events @ events / events.sum()
    )  # of one event: a long quiet spell gains steadily, but may be chance
    return None if np.sum(steady - own) > _CLEAR_GAIN * max(np.linalg.norm(steady - own), size) else level


def _note(axis: Calendar, forecast: Forecast) -> str:
    cycles = list(axis.harmonics) * bool(len(forecast.paths[0].seasons.frequencies))
    seasons = f"recent seasons ({listed(cycles)}), " if cycles else ""
    return (
        f"forecasts along {axis.name}: the level of {axis.last}, {seasons}and a trend that fades unless the past "
        "supports it"
    )
