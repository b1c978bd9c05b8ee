"""Scoring one model on one fold, in this process or in another."""

import time
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import delayed

from modelsel._assessing.folds import Folds
from modelsel._assessing.measures import Answers, LogLoss, Measure
from modelsel._assessing.models import trained, warnings_of
from modelsel._compare.workers import in_parallel
from modelsel._data.splits import Split
from modelsel._files.roles import Rows
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError, ModelselError
from modelsel._interfaces.quoting import maybe_quoting
from modelsel._registry.pickling import ByValue
from modelsel._runtime.threads import cores, one_core

_SECONDS_WORTH_WORKERS = 4.0  # starting them takes about two
_CELLS_WORTH_WORKERS = 1e6

Job = tuple[int, int]
"""The position of a model, and that of a fold."""


class Outcome(NamedTuple):
    """The losses of a fold's rows, or None and the `fault` that prevented them."""

    losses: Floats | None
    seconds: float
    warnings: list[str]
    fault: str = ""


class Workers:
    """Runs jobs. Unless the user has said how, quick ones stay in this process and the others use every core."""

    def __init__(
        self, models: Sequence[Any], data: Rows, folds: Folds, measure: Measure, n_jobs: int | None
    ) -> None:
        self._models, self._data, self._folds, self._measure = models, data, folds, measure
        is_configured = (
            n_jobs is not None or get_active_backend()[1] is not None or effective_n_jobs(None) > 1
        )
        self._n_jobs = n_jobs if is_configured else cores()
        self._are_started = is_configured or np.prod(getattr(data.X, "shape", 0)) > _CELLS_WORTH_WORKERS
        self._seconds: list[float] = []

    @property
    def count(self) -> int:
        """How many jobs can run at once."""
        return int(effective_n_jobs(self._n_jobs)) if self._are_started else 1

    def run(self, jobs: list[Job], n_later: int) -> Iterator[Outcome]:
        """Give the outcomes in order. `n_later` is how many more jobs may follow."""
        jobs = jobs.copy()
        while jobs and self.count == 1:
            yield (outcome := _score(*self._arguments(jobs.pop(0))))
            self._seconds.append(outcome.seconds)
            self._are_started |= np.mean(self._seconds) * (len(jobs) + n_later) > _SECONDS_WORTH_WORKERS
        if jobs:
            yield from in_parallel((delayed(_score)(*self._arguments(job)) for job in jobs), self._n_jobs)

    def _arguments(self, job: Job) -> tuple[ByValue[tuple[Any, Measure]], Rows, Split, Ints]:
        model, pair = self._models[job[0]], self._folds.pairs[job[1]]
        return ByValue((model, self._measure)), self._data, pair, self._folds.units[pair[1]]


def _score(sent: ByValue[tuple[Any, Measure]], data: Rows, pair: Split, units: Ints) -> Outcome:
    (model, measure), began = sent.contents, time.perf_counter()
    try:
        with one_core(), warnings.catch_warnings(record=True, action="always") as raised:
            answers = Answers(trained(model, data.take(pair[0])), data.take(pair[1]))
            warnings.simplefilter("ignore")  # of levels and ranges that only this fold's rows have
            answers("predict_proba" if isinstance(measure, LogLoss) else "predict")
            seconds = time.perf_counter() - began
            losses = measure.losses(answers, units)
        if not np.isfinite(losses).all():
            raise InputError(f"Its {measure.name} is not finite.")
    except Exception as fault:
        reason = str(fault) if isinstance(fault, ModelselError) else f"{type(fault).__name__}: {fault}"
        return Outcome(None, time.perf_counter() - began, [], maybe_quoting(reason))
    return Outcome(losses, seconds, warnings_of(answers.model, raised))
