"""Which fit an estimator without `terms` gets: its own model, the default blend, or a linear model or a net."""

import attrs

from modelsel._estimators.blend.blend import fit_blend
from modelsel._estimators.cross_fitting import for_model
from modelsel._estimators.fitted import Fitted
from modelsel._estimators.intervals.calibration import NOT_VALIDATED, Calibration, leaving_time
from modelsel._estimators.linear_or_net import fit_linear_or_net
from modelsel._estimators.predictor import Predictor
from modelsel._estimators.relevance import relevance
from modelsel._estimators.setup import Setup
from modelsel._estimators.single import fit_single
from modelsel._interfaces import capabilities
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._models.linear import Linear
from modelsel._registry.registry import as_part
from modelsel._search.result import describe_choice
from modelsel._search.step import Status


def model_to_fit(model: Model | str | None, regularizer: Regularizer | str | None) -> Model | None:
    """It is None if the data are to choose. A regularizer with kinks leaves no choice."""
    if model is not None:
        return as_part(model, Model)
    return (
        None if regularizer is None or capabilities.is_smooth(as_part(regularizer, Regularizer)) else Linear()
    )


def fit_model(setup: Setup, model: Model | None) -> Fitted:
    deadline = setup.deadline
    setup = attrs.evolve(setup, deadline=leaving_time(deadline, setup.loss))
    if model is not None:
        outcome = fit_single(for_model(setup, model), model, with_uncertainty=True)[0]
    elif setup.strategy in ("auto", ["auto"]) and setup.regularizer is None:
        outcome = fit_blend(setup)
    else:
        outcome = fit_linear_or_net(setup)
    predictor = Predictor(
        setup.encoding,
        outcome.loss or outcome.results[0].loss,
        tuple(outcome.members),
        setup.n_outputs,
        outcome.extrapolation,
    )
    setup.show(outcome.notes[0] if predictor.is_blend else describe_choice(outcome.results[0]), 1.0)
    statuses = [outcome.status, *(result.status for result in outcome.results)]
    has_coefficients = model is not None and predictor.has_coefficients
    uncertainty = outcome.uncertainty if has_coefficients else None
    intervals, notes = None, [*outcome.notes, *setup.notes]
    if not setup.loss.is_categorical:
        intervals = Calibration(
            predictor=predictor,
            uncertainty=uncertainty,
            X=setup.X,
            y=setup.y,
            weights=setup.weights,
            groups=setup.groups,
            validation=setup.validation,
            seed=setup.seed,
            deadline=deadline,
        ).intervals(
            outcome.out_of_fold, 0.0 if outcome.out_of_fold else outcome.results[0].effective_parameters
        )
        notes += [NOT_VALIDATED] if outcome.out_of_fold is None else []
    return Fitted(
        predictor=predictor,
        results=list(outcome.results),
        status=next((each for each in statuses if each is not Status.CONVERGED), Status.CONVERGED),
        notes=notes,
        relevance=relevance(predictor, setup.X, setup.weights),
        labels=setup.labels,
        is_flat=setup.y.ndim == 1,
        has_coefficients=has_coefficients,
        uncertainty=uncertainty,
        intervals=intervals,
        shares=outcome.shares,
    )
