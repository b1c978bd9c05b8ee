"""The pipeline of every fit: from rows, through a design and a learner, to all that an estimator keeps."""

import math
import time
from contextlib import nullcontext, suppress
from operator import call
from typing import Any

import attrs
import numpy as np
from sklearn.base import BaseEstimator

from modelsel._estimators.intake.chunked import take_in
from modelsel._estimators.intake.kin import with_kin
from modelsel._estimators.intake.memory import Intake
from modelsel._estimators.settings import Settings, settings_of
from modelsel._inference.fitted import Fitted
from modelsel._inference.intervals.calibration import Calibration
from modelsel._inference.intervals.forecasts import with_forecasts
from modelsel._inference.relevance import relevance
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.predictors import is_coupled
from modelsel._learners.collapse import refuse_collapse
from modelsel._learners.edges import edges_of
from modelsel._learners.forecasting.axis import for_interpolation
from modelsel._learners.forecasting.series import learn_forecast, seconds_to_forecast
from modelsel._learners.hazards import baseline_of, proportionality_of
from modelsel._learners.learnt import Learnt
from modelsel._learners.out_of_fold import goes_forward
from modelsel._learners.recalibration import recalibrated
from modelsel._learners.rows import TrainingRows, has_all_rows
from modelsel._learners.rows import show as progress
from modelsel._learners.several_targets import fit_targets
from modelsel._learners.structure import with_structure
from modelsel._learners.totals import balancing_shift, may_shift
from modelsel._prediction.extrapolation import Edges
from modelsel._prediction.predictor import Predictor
from modelsel._registry.options import options_of
from modelsel._runtime.deadline import BudgetSpent, check_time, time_limit
from modelsel._runtime.progress import Show
from modelsel._runtime.threads import cores, cores_for, map_on_threads, own_threads
from modelsel._search.budget import as_seconds
from modelsel._search.result import describe_choice
from modelsel._search.step import Status

_SHARE_FOR_INTERVALS, _SECONDS_FOR_INTERVALS = 0.05, 0.4  # of a time limit: the smaller is kept back
_MOST_HARMFUL, _LEAST_HARM = 10, 1e-4
_NOT_VALIDATED = (
    "Intervals for observations come from the training rows' own residuals, and may be too narrow."
)


def fit(
    estimator: BaseEstimator,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    show: Show,
    names_rows: bool = False,
) -> Fitted:
    """With `names_rows`, it also looks for the rows that harm the model most."""
    seconds = as_seconds(estimator.max_seconds)
    deadline, settings = time.perf_counter() + seconds, settings_of(estimator)
    count = cores_for(settings.n_jobs)
    # One large model is better served by the threads of BLAS.
    with own_threads(count) if settings.learner.is_blend or count < cores() else nullcontext():
        with time_limit(deadline):
            intake = take_in(settings, X, y, sample_weight, groups, show)
        return _fitted(settings, intake, seconds, deadline, names_rows)


def _fitted(settings: Settings, intake: Intake, seconds: float, deadline: float, names_rows: bool) -> Fitted:
    rows, labels, classes, notes, originals = intake
    forecasts, recent = (
        settings.learner.is_blend and bool(rows.design.calendars) and not rows.loss.predictors,
        None,
    )
    rows, on_kin = with_kin(for_interpolation(rows) if forecasts else rows)
    rows, on_structure = with_structure(rows) if settings.learner.is_blend else (rows, [])
    trained_by = deadline - (classes is None) * min(_SHARE_FOR_INTERVALS * seconds, _SECONDS_FOR_INTERVALS)
    with time_limit(trained_by - forecasts * seconds_to_forecast(seconds)):
        learnt = fit_targets(settings.learner, rows)
    learnt, shift = recalibrated(rows, learnt)
    results, notes, intervals = list(learnt.results), [*learnt.notes, *notes, *on_kin, *on_structure], None
    predictor, shares = _predictor(rows, learnt, shift, is_hurried=math.isfinite(seconds))
    refuse_collapse(rows, predictor, learnt.has_coefficients)
    proportionality, notes = None, notes + _on_parameters(rows.loss, predictor.loss)
    if rows.loss.is_survival:
        predictor = attrs.evolve(predictor, baseline=baseline_of(rows, predictor, learnt))
        proportionality = proportionality_of(rows, predictor, shares)
        notes += proportionality.notes() if proportionality else []
    if forecasts:
        with time_limit(trained_by):
            forecast, note, recent = learn_forecast(rows, predictor, shares)
        predictor, notes = attrs.evolve(predictor, forecast=forecast), [*notes, note]
    progress(rows, notes[0] if predictor.is_blend else describe_choice(results[0]), 1.0)
    if classes is None and not is_coupled(rows.loss):
        calibration = Calibration(
            predictor=predictor,
            uncertainty=learnt.uncertainty,
            relevance=shares,
            values=rows.X,
            y=rows.y,
            weights=rows.weights,
            groups=rows.groups,
            goes_forward=goes_forward(rows),
            seed=rows.seed,
        )
        with time_limit(deadline):
            intervals = calibration.intervals(
                learnt.validated, results[0].effective_parameters if results else 0.0
            )
            intervals = with_forecasts(intervals, calibration, recent, learnt.validated)
        notes += [] if learnt.validated else [_NOT_VALIDATED]
    with time_limit(deadline):
        harmful = (
            _harmful_rows(learnt, originals)
            if names_rows and has_all_rows(rows) and not rows.loss.predictors
            else None
        )
    statuses = [learnt.status, *(result.status for result in results)]
    return Fitted(
        predictor=predictor,
        results=results,
        status=next((each for each in statuses if each is not Status.CONVERGED), Status.CONVERGED),
        notes=notes,
        relevance=shares,
        labels=labels,
        classes=classes,
        is_flat=rows.y.ndim == 1 or rows.loss.is_survival,
        has_coefficients=learnt.has_coefficients,
        uncertainty=learnt.uncertainty,
        intervals=intervals,
        shares=learnt.shares,
        edf=learnt.edf,
        dispersion=learnt.dispersion,
        findings=learnt.findings,
        proportionality=proportionality,
        band_shares=learnt.band_shares,
        harmful_rows=harmful or {},
    )


def _on_parameters(given: Loss, estimated: Loss) -> list[str]:
    """Name what was estimated beside the predictors, such as Student's degrees of freedom."""
    options = options_of(estimated) if given.predictors and estimated is not given else {}
    return [
        f"estimated {name}: {value:.3g}"
        for name, value in options.items()
        if isinstance(value, float) and getattr(given, name) is None
    ]


def _harmful_rows(learnt: Learnt, originals: Ints | None) -> dict[int, float] | None:
    """Find the rows without which the validation error would fall most, by their positions in the user's table."""
    with suppress(BudgetSpent, InputError):  # there may be no time, or too few rows for folds
        check_time()
        if learnt.row_gradient and (gains := learnt.row_gradient()) is not None:
            positions = np.arange(len(gains)) if originals is None else np.unique(originals)
            worst = np.argsort(-gains, kind="stable")[:_MOST_HARMFUL]
            return {int(positions[at]): float(gains[at]) for at in worst if gains[at] >= _LEAST_HARM}
    return None


def _predictor(
    rows: TrainingRows, learnt: Learnt, shift: tuple[float, ...], is_hurried: bool
) -> tuple[Predictor, Floats]:
    """Put the members together, and give the relevance of each column too."""
    loss = learnt.loss or learnt.results[0].loss
    predictor = Predictor(
        learnt.design or rows.design, loss, tuple(learnt.members), rows.n_outputs, shift=shift
    )
    if learnt.has_coefficients:  # they must describe its predictions, and their covariance gives the doubts
        return predictor, relevance(predictor, rows.X, rows.weights, rows.targets)

    def by_column() -> tuple[Floats, Edges | None]:
        shares = relevance(predictor, rows.X, rows.weights, rows.targets)
        return shares, edges_of(attrs.evolve(rows, loss=loss), predictor, learnt.line, shares)

    def balancing() -> tuple[float, ...]:
        return balancing_shift(rows, predictor, is_hurried) if may_shift(predictor, learnt.results) else ()

    run: Any = map_on_threads if predictor.is_blend and predictor.is_thread_safe else map
    (shares, edges), balanced = run(call, [by_column, balancing])
    return attrs.evolve(predictor, edges=edges, shift=shift or balanced), shares
