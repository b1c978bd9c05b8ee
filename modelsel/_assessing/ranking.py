"""Ranking any models on the same folds: the checks before the race, and what is known after it."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np
from sklearn.base import is_classifier
from threadpoolctl import threadpool_limits

from modelsel._assessing.folds import Folds, folds_of
from modelsel._assessing.jobs import Workers
from modelsel._assessing.measures import LogScore
from modelsel._assessing.models import prepared, takes_weights
from modelsel._assessing.race import Finish, Race, Standing
from modelsel._assessing.scorers import chosen_measure
from modelsel._data.splits import Validation
from modelsel._estimators.survival import AdaptiveSurvival
from modelsel._files.roles import Rows
from modelsel._interfaces.errors import InputError, ModelselError, listed
from modelsel._interfaces.quoting import Quoting, discreet
from modelsel._runtime.progress import Show


@attrs.frozen(eq=False, kw_only=True)
class Ranked:
    """All that a ranking knows. It holds no row."""

    standings: dict[Any, Standing]
    best: Any
    error: float
    selection_error: float
    measure: str
    target: str
    n_rows: int
    folds: Folds
    is_grouped: bool
    notes: list[str]
    warnings: list[str]

    @property
    def has_zero(self) -> bool:
        """Whether a difference can be told as a share of the error."""
        return self.error >= 0 and self.measure != LogScore.name

    @property
    def size(self) -> float:
        """What a difference is small or large against. One of 0.01 in a log score is 1% in the density."""
        return 1.0 if self.measure == LogScore.name else abs(self.error)


def checked_models(models: object, seed: int) -> dict[Any, Any]:
    if not isinstance(models, Mapping):
        raise InputError(
            "models must be a dict of estimators by their labels, such as {'line': a, 'forest': b}."
        )
    if len(models) < 2:
        raise InputError(f"Comparing takes at least two models, not {len(models)}. To test one, use assess.")
    checked = {label: prepared(model, _named(label), seed) for label, model in models.items()}
    if len(kinds := {_kind(model): label for label, model in checked.items()}) > 1:
        (first, one), (second, other), *_ = sorted(kinds.items())
        raise InputError(
            f"{_named(one)} is a {first} and {other!r} is a {second}, so they cannot be compared."
        )
    return checked


def rank(
    models: dict[Any, Any],
    data: Rows,
    *,
    validation: Validation | None,
    scoring: Any,
    seed: int,
    n_jobs: int | None,
    show: Show,
) -> Ranked:
    named = {_named(label): model for label, model in models.items()}
    measure, notes = chosen_measure(scoring, named, data)
    folds = folds_of(data, validation, seed)
    measure.check(named, tests := [data.take(own) for _, own in folds.pairs])
    if measure.most_units:
        folds = _in_batches(folds, measure.most_units)
    if np.ptp(data.weights[data.weights > 0]) and (
        unweighted := [repr(label) for label, model in models.items() if not takes_weights(model)]
    ):
        notes.append(f"Some models take no weights, and were fitted without them: {listed(unweighted)}.")
    workers = Workers(list(models.values()), data, folds, measure, n_jobs)
    with threadpool_limits(1, "openmp"):  # as in the workers, so that the times are comparable
        finish = Race(list(map(str, models)), folds, workers, show).run()
    standings = dict(zip(models, finish.standings, strict=True))
    if finish.best is None:
        faults = " ".join(f"{label!r}: {each.fault}" for label, each in list(standings.items())[:3])
        raise ModelselError(f"Every model failed. {faults}")
    return Ranked(
        standings=standings,
        best=list(models)[finish.best],
        error=finish.error,
        selection_error=finish.selection_error,
        measure=measure.name,
        target=data.y.name if data.y.ndim == 1 else "y",
        n_rows=int(np.count_nonzero(data.weights)),
        folds=folds,
        is_grouped=data.groups is not None and not folds.doubts,
        notes=[*notes, *folds.notes],
        warnings=[*folds.doubts, *measure.doubts(tests), *_warnings(list(models), finish)],
    )


def _kind(model: Any) -> str:
    return (
        "survival model"
        if isinstance(model, AdaptiveSurvival)
        else "classifier"
        if is_classifier(model)
        else "regressor"
    )


def _named(label: object) -> str:
    return f"The model {label!r}"


def _in_batches(folds: Folds, most: int) -> Folds:
    """Merge the units into a few batches, each of neighbours in one fold."""
    order = np.random.default_rng(0).permutation
    tested = np.concatenate([folds.units[own if folds.go_forward else order(own)] for _, own in folds.pairs])
    units = tested[np.sort(np.unique(tested, return_index=True)[1])]
    batches = np.zeros(folds.units.max() + 1, dtype=np.intp)
    batches[units] = np.arange(len(units)) * min(most, len(units)) // len(units)
    return attrs.evolve(folds, units=batches[folds.units])


def _warnings(labels: list[Any], finish: Finish) -> Iterator[str]:
    """Tell of each failure, and of the first fold on which a model warned, since the others say much the same."""
    for label, standing in zip(labels, finish.standings, strict=True):
        first = next((each.warnings for each in standing.outcomes if each.warnings), [])
        said = [("failed", standing.fault)] if standing.fault else [("warned", each) for each in first]
        for verb, text in said:
            yield Quoting(f"{_named(label)} {verb}: {text}", f"{_named(label)} {verb}: {discreet(text)}")
